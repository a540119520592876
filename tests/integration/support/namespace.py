"""A PID namespace with its own /proc, where a test knows every process and chooses the PIDs. Needs root."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

from . import PATIENCE_SECONDS, SUBJECT

CLONE_PARENT = 0x8000
CLONE_NEWPID = 0x20000000
SYS_CLONE3 = 435
libc = ctypes.CDLL(None, use_errno=True)


def bear_children_in(path):
    with open(path) as namespace:
        if libc.setns(namespace.fileno(), CLONE_NEWPID) < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), path)


def move_to_pid(pid, report_fd):
    """Between fork and exec: go on as a sibling that has this PID, and report its PID outside."""
    wanted = ctypes.c_int(pid)
    # In struct clone_args, the flags come first, and set_tid and its length are the ninth and tenth.
    arguments = (ctypes.c_uint64 * 10)(CLONE_PARENT, *[0] * 7, ctypes.addressof(wanted), 1)
    result = 0 if os.getpid() == pid else libc.syscall(SYS_CLONE3, arguments, ctypes.sizeof(arguments))

    if result < 0:
        raise OSError(ctypes.get_errno(), "clone3")
    if result > 0:
        os._exit(0)
    os.write(report_fd, os.readlink("/proc/self").encode())


def popen_with_pid(pid, command, **options):
    reader, writer = os.pipe()
    with open(reader, "rb", 0) as report, open(writer, "wb"):
        child = subprocess.Popen(command, preexec_fn=lambda: move_to_pid(pid, writer), **options)
        outer_pid = int(report.read(20))
    if outer_pid != child.pid:
        os.waitpid(child.pid, 0)
        child.pid = outer_pid
    return child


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
        self._next_pid = None

    def popen(self, command, **options):
        """Unlike "nsenter --pid", this leaves no process in between to swallow signals or take a PID."""
        command = ["nsenter", f"--mount={self._keeper_proc}/ns/mnt", *command]
        pid, self._next_pid = self._next_pid, None
        bear_children_in(self._keeper_proc / "ns/pid_for_children")
        try:
            return popen_with_pid(pid, command, **options) if pid else subprocess.Popen(command, **options)
        finally:
            bear_children_in("/proc/self/ns/pid")

    def set_next_pid(self, pid):
        """For the next popen() alone."""
        self._next_pid = pid

    def skip_pids(self, count):
        """So that the lower ones stay free."""
        program = f"import threading\nfor _ in range({count}): threading.Thread().start()"
        assert self.popen([sys.executable, "-IS", "-c", program]).wait(PATIENCE_SECONDS) == 0

    def cover(self, path, file):
        """Show `file` at `path`, in here alone."""
        assert self.popen(["mount", "--bind", file, path]).wait(PATIENCE_SECONDS) == 0

    def close(self):
        # Left to itself, PID 1 would wait for the orphans that it has adopted.
        self._keeper.kill()
        self._keeper.communicate(timeout=PATIENCE_SECONDS)
