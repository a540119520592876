"""A victim's table is charged to the cgroup that ran out, so the daemon must not sit on it."""

import contextlib
import os
from pathlib import Path

from support import wait_for
from support.kills import StagedKills
from support.script import Script


def holds_table(daemon):
    for link in Path(f"/proc/{daemon.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if "memfd:table" in os.readlink(link):
                return True
    return False


def test_a_kill_brings_forward_the_poll_that_lets_go_of_it(start_daemon, namespace, make_folder, cleanup):
    kills = StagedKills(namespace, make_folder())
    victim = cleanup.enter_context(contextlib.closing(Script("""
        table = Table()
        say(table.hand_over(os.read(0, 200).decode()))
    """, namespace)))
    kills.enrol(victim.pid)
    daemon = start_daemon(*kills.flags, namespace=namespace, interval="1m", max_interval="1m")
    victim.child.stdin.write(bytes(daemon.agent_socket))
    assert victim.hear() == [] and holds_table(daemon)
    kills.kill(daemon, victim)

    wait_for(lambda: not holds_table(daemon), "the table to be let go")
