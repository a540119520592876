"""Jams a process as a dead file server does: one thread waits for a page while it holds the lock of the
address space, another queues to change a mapping, and whoever reads the command line queues behind that.

The file is a FUSE mount that never answers a read. It needs root, and is mounted in a Namespace only.
"""

import errno
import os
import select
import stat
import struct
from pathlib import Path

from . import MIB, PAGE, PATIENCE_SECONDS, wait_for

# From linux/fuse.h
GETATTR, OPEN, READ, INIT = 3, 14, 15, 26
REPLIES = {
    INIT: struct.pack("=II56x", 7, 31),
    GETATTR: struct.pack("=16xQQ44xII20x", 1, PAGE, stat.S_IFREG | 0o644, 1),
    OPEN: bytes(16),
}


class Stall:
    def __init__(self):
        self._device = open("/dev/fuse", "r+b", buffering=0)

    def cover(self, namespace, path):
        """Whoever then looks at that file in the namespace waits."""
        fd = self._device.fileno()
        options = f"fd={fd},rootmode={stat.S_IFREG:o},user_id=0,group_id=0,allow_other"
        mount = namespace.popen(["mount", "-ic", "-t", "fuse", "-o", options, "silent", path], pass_fds=[fd])
        assert mount.wait(PATIENCE_SECONDS) == 0

    def jam(self, subject, namespace, folder):
        path = folder / "silent"
        path.touch()
        self.cover(namespace, path)
        subject.send(f"fault {path}")
        self._serve_until_read()
        subject.send(f"reserve {MIB}")
        wait_for(lambda: ") D " in Path(f"/proc/{subject.outer_pid}/stat").read_text(), "the process to jam")

    def _serve_until_read(self):
        while True:
            assert select.select([self._device], [], [], PATIENCE_SECONDS)[0], "the file was never read"
            opcode, request = struct.unpack_from("=4xIQ", os.read(self._device.fileno(), 2 * MIB))
            if opcode == READ:
                return
            reply = REPLIES.get(opcode, b"")
            error = 0 if reply else -errno.ENOSYS
            self._device.write(struct.pack("=IiQ", 16 + len(reply), error, request) + reply)

    def close(self):
        """Fail the read, which frees the process."""
        self._device.close()
