"""Programs that run under the native agent, and what their profiles hold."""

import contextlib
import os
import platform
import select
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from . import BUILD, PATIENCE_SECONDS, wait_for
from .daemon import environment

AGENT = BUILD / "libmemmon.so"
HOSTS = BUILD / "tests/hosts"
BLOCK = 100000

own_unwinder = pytest.mark.skipif(platform.machine() != "x86_64", reason="libgcc unwinds on this processor")


def under_agent(runtime_dir, beneath=(), agent=AGENT, **variables):
    """The variables that preload the agent, ahead of the libraries `beneath`. It samples every allocation."""
    return {"LD_PRELOAD": " ".join(map(str, [agent, *beneath])), "MEMMON_RUNTIME_DIR": str(runtime_dir),
            "MEMMON_SAMPLE_BYTES": "0"} | variables


def under_filter(*calls, **variables):
    """A command that executes the rest with these variables, under a filter that kills for these calls."""
    return [sys.executable, "-c", f"""
import ctypes, os, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7fff0000))
for name in {calls}:
    seccomp.seccomp_rule_add(rules, 0x80000000, seccomp.seccomp_syscall_resolve_name(name.encode()), 0)
assert seccomp.seccomp_load(rules) == 0
os.execvp("env", ["env", *sys.argv[1:]])
""", *(f"{name}={value}" for name, value in variables.items())]


def children_of(pid):
    return {int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()}


def has_table(pid):
    return "/memfd:" in Path(f"/proc/{pid}/maps").read_text()


class Host:
    """A program that prints a word at each stage, and goes on at a byte of input. See tests/hosts/host.h."""

    def __init__(self, command, env):
        self._errors = tempfile.TemporaryFile()
        self.child = subprocess.Popen(command, env=environment(env), stdin=subprocess.PIPE, bufsize=0,
                                      stdout=subprocess.PIPE, stderr=self._errors, start_new_session=True)
        self.pid = self.child.pid

    @property
    def errors(self):
        return os.pread(self._errors.fileno(), 1 << 16, 0).decode()

    def expect(self, word):
        assert select.select([self.child.stdout], [], [], PATIENCE_SECONDS)[0], "the host hangs"
        line = self.child.stdout.readline().decode()
        assert line, f"the host ended with {self.child.wait(PATIENCE_SECONDS)}: {self.errors}"
        assert line == f"{word}\n"
        return self

    def go_on(self):
        self.child.stdin.write(b"\n")
        return self

    def finish(self):
        """It must exit with 0, and have complained of nothing. Returns the rest of its output."""
        output, _ = self.child.communicate(timeout=PATIENCE_SECONDS)
        assert (self.child.returncode, self.errors) == (0, "")
        return output.decode()

    def close(self):
        if self.child.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        with self.child, self._errors:
            pass


class Profile:
    """A process's heap view, once the daemon has its table and the symbols."""

    def __init__(self, daemon, pid, view="live"):
        def fetch():
            heap = daemon.heap(pid, view=view, limit=10000)
            return not heap["symbols_pending"] and heap

        daemon.wait_for_process(pid, agent="native")
        self.heap = wait_for(fetch, "symbols")

    def stacks(self, function):
        return [stack for stack in self.heap["stacks"] if function in functions_of(stack)]

    def bytes(self, function):
        """What was allocated in that function, or in those that it called."""
        return sum(stack["bytes"] for stack in self.stacks(function))

    def calls(self, function):
        """The only stack through that function, as names, innermost first."""
        (stack,) = self.stacks(function)
        return functions_of(stack)


def functions_of(stack):
    return [frame["function"] for frame in stack["frames"] if not frame["inlined"]]
