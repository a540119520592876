"""Drives tests/helpers/subject.c. Each method returns once the process is in the new state."""

import os
import re
import subprocess
from pathlib import Path

from . import KIB, PATIENCE_SECONDS, SUBJECT


def kernel_figures(path):
    """The sizes in a file like /proc/meminfo, in bytes."""
    lines = re.findall(rb"^(\w+):\s+(\d+) kB$", Path(path).read_bytes(), re.MULTILINE)
    return {key.decode(): int(size) * KIB for key, size in lines}


class Subject:
    """`pid` is the PID in its own namespace, and `outer_pid` the one in the test's.

    Its command line is `argv0`, `name` and `arguments`. If `wrapper` forks, `outer_pid` is the wrapper's.
    """

    def __init__(self, name, namespace=None, arguments=(), argv0=None, wrapper=()):
        self.name = name
        program = [SUBJECT] if argv0 is None else ["bash", "-c", 'exec -a "$0" "$@"', argv0, SUBJECT]
        self.child = (namespace.popen if namespace else subprocess.Popen)(
            [*wrapper, *program, name, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.outer_pid = self.child.pid
        self.pid = self._answer()

    def _answer(self):
        line = self.child.stdout.readline()
        if not line.startswith(b"ok "):
            raise RuntimeError(f"the subject answered {line!r}")
        return int(line.split()[1])

    def send(self, line):
        """Unlike the rest, this does not wait."""
        self.child.stdin.write(os.fsencode(line) + b"\n")
        self.child.stdin.flush()

    def command(self, line):
        self.send(line)
        return self._answer()

    def touch(self, size):
        self.command(f"anon {size}")

    def touch_and_free_lazily(self, size):
        self.command(f"lazy {size}")

    def touch_shared(self, size):
        self.command(f"shared {size}")

    def touch_file(self, size):
        # Not /tmp, which is often a tmpfs and then counts as shared memory.
        self.command(f"file {size} /var/tmp")

    def reserve(self, size):
        self.command(f"reserve {size}")

    def free(self, size):
        self.command(f"free {size}")

    def rename(self, name):
        self.command(f"rename {os.fsencode(name).hex()}")
        self.name = name

    def become_user(self, uid):
        self.command(f"user {uid}")

    def exec(self, path, *words):
        self.command(" ".join(["exec", str(path), *words]))
        self.name = words[0] if words else Path(path).name

    def fork(self, name=""):
        return self.command(f"fork {name}")

    def fork_zombie(self):
        return self.command("zombie")

    def end_main_thread(self):
        self.command("end-main-thread")

    def status(self):
        return kernel_figures(f"/proc/{self.outer_pid}/status")

    def rollup(self):
        return kernel_figures(f"/proc/{self.outer_pid}/smaps_rollup")

    def exit(self):
        """End it and its children, and reap it. It may be called again."""
        self.child.stdin.close()
        self.child.stdout.close()
        self.child.wait(PATIENCE_SECONDS)
