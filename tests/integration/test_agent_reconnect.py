"""MEMMON_RECONNECT: a daemon that starts after the program gets its whole profile."""

import signal
from types import SimpleNamespace

import pytest

from support import wait_for
from support.daemon import Daemon
from support.heap import AGENT, HEAP_PROGRAM, Profiled

BLOCK = 100000


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_each_new_daemon_gets_what_was_sampled_before_it(cleanup, make_folder, ending):
    folder = make_folder()
    program = Profiled(SimpleNamespace(runtime_dir=folder / "run"), HEAP_PROGRAM,
                       {"LD_PRELOAD": AGENT, "MEMMON_RECONNECT": 1, "MEMMON_SAMPLE_BYTES": 0})
    cleanup.callback(program.exit)

    def is_known_to(daemon):
        program.command("churn 16 1")
        return (daemon.process(program.pid) or {}).get("agent") == "native"

    def start_daemon():
        daemon = Daemon(folder)
        cleanup.callback(daemon.close)
        daemon.wait_until_ready()
        wait_for(lambda: is_known_to(daemon))
        return daemon

    def live_blocks(daemon):
        return daemon.heap(program.pid)["live_bytes"] // BLOCK

    program.command(f"keep {BLOCK} 100")
    first = start_daemon()
    assert live_blocks(first) == 100
    first.stop(ending)

    program.command(f"keep {BLOCK} 50")
    second = start_daemon()
    assert live_blocks(second) == 150
    program.command("release")
    wait_for(lambda: live_blocks(second) == 1)  # it keeps the newest
