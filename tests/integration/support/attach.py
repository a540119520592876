"""memmon attach and memmon detach."""

import os
import platform
from pathlib import Path

import pytest

from . import MEMMON, wait_for
from .cli import output
from .daemon import run
from .host import HOSTS, Host

WAITER = HOSTS / "waiter"


def may_trace():
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    return os.geteuid() == 0 or not scope.exists() or scope.read_text() == "0\n"


can_attach = pytest.mark.skipif(platform.machine() != "x86_64" or not may_trace(),
                                reason="needs x86-64, and the right to trace")


def attach(daemon, pid, *flags):
    assert output(daemon, "attach", pid, *flags).startswith("Attached to ")


def detach(daemon, pid):
    assert output(daemon, "detach", pid).startswith("Detached from ")


def refusal(daemon, pid, wrapper=(), program=MEMMON):
    """Returns the message, after checking that nothing was loaded."""
    result = run(*wrapper, program, "attach", str(pid), env={"MEMMON_RUNTIME_DIR": daemon.runtime_dir})
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    assert "memmon" not in Path(f"/proc/{pid}/maps").read_text().replace("memmond-", "")
    return result.stderr


def start_waiter(cleanup, way, wrapper=(), program=WAITER):
    """Returns once it has settled in that way. finish() then checks that nothing has disturbed it."""
    host = Host([*wrapper, program, way], {})
    cleanup.callback(host.close)
    host.expect("ready")
    if way not in ("computing", "allocating"):
        wait_for(lambda: "\nState:\tS" in Path(f"/proc/{host.pid}/status").read_text(), "it to wait")
    return host
