"""A PID namespace with its own /proc, where a test knows every process and chooses the PIDs. Needs root."""

import ctypes
import os
import subprocess
from pathlib import Path

from . import PATIENCE_SECONDS, SUBJECT

CLONE_NEWPID = 0x20000000
libc = ctypes.CDLL(None, use_errno=True)


def bear_children_in(path):
    with open(path) as namespace:
        if libc.setns(namespace.fileno(), CLONE_NEWPID) < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), path)


class Namespace:
    """Its PID 1 is an idle process named "init". `procfs` is its /proc, as a path that works outside.

    With None for `proc_options`, no other process has run, so the next has PID 2.
    """

    def __init__(self, proc_options="rw"):
        script = 'mount -t proc -o "$1" proc /proc && exec "$2" init'
        init = ["sh", "-c", script, "sh", proc_options, SUBJECT] if proc_options else [
            "--mount-proc", SUBJECT, "init"]
        self._keeper = subprocess.Popen(["unshare", "--pid", "--mount", "--kill-child", *init],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if self._keeper.stdout.readline() != b"ok 1\n":
            raise RuntimeError("cannot make a PID namespace")
        self._keeper_proc = Path(f"/proc/{self._keeper.pid}")
        self.procfs = self._keeper_proc / "root/proc"

    def popen(self, command, **options):
        """Unlike "nsenter --pid", this leaves no process in between to swallow signals or take a PID."""
        bear_children_in(self._keeper_proc / "ns/pid_for_children")
        try:
            return subprocess.Popen(["nsenter", f"--mount={self._keeper_proc}/ns/mnt", *command], **options)
        finally:
            bear_children_in("/proc/self/ns/pid")

    def set_next_pid(self, pid):
        # The file belongs to the namespace of whoever writes it.
        writer = self.popen(["sh", "-c", f"echo {pid - 1} >/proc/sys/kernel/ns_last_pid"])
        assert writer.wait(PATIENCE_SECONDS) == 0

    def cover(self, path, file):
        """Show `file` at `path`, in here alone."""
        assert self.popen(["mount", "--bind", file, path]).wait(PATIENCE_SECONDS) == 0

    def close(self):
        # Left to itself, PID 1 would wait for the orphans that it has adopted.
        self._keeper.kill()
        self._keeper.communicate(timeout=PATIENCE_SECONDS)
