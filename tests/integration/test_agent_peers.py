"""A connection to agent.sock speaks only for a process of the user who made it."""

import contextlib
import shutil

import pytest

from support import MEMMOND, NOBODY
from support.script import Script

pytestmark = pytest.mark.root
REFUSAL = "The process that connected is now another user's; connect again."


@pytest.fixture
def start_script(cleanup):
    return lambda code: cleanup.enter_context(contextlib.closing(Script(code)))


def test_a_child_cannot_report_for_a_parent_that_has_become_root(daemon, start_script):
    # To the daemon, taking root back is the same as running a set-user-ID program.
    script = start_script(f"""
        os.seteuid({NOBODY})
        connection = connect({str(daemon.agent_socket)!r})
        go, going = os.pipe()
        if os.fork() == 0:
            table = Table()
            os.read(go, 1)
            lines = GREETING + pools_line({{"name": "forged", "used_bytes": 1}})
            socket.send_fds(connection, [lines], [table.fd])
            say(hang_up(connection))
        else:
            os.seteuid(0)
            say(None)
            wait()
            os.write(going, b".")
            os.wait()
    """)
    script.hear()
    daemon.wait_for_process(script.pid, uid=0)
    script.go_on()

    assert script.hear() == [REFUSAL] * 2
    assert daemon.process(script.pid).items() >= {"agent": None, "pools": []}.items()


def test_a_table_stays_its_makers_whoever_passes_it(start_daemon, make_folder, start_script):
    folder = make_folder()
    (folder / "memmond-symbolize").write_text(f"#!/bin/sh\necho $4 >{folder}/uid\n")
    (folder / "memmond-symbolize").chmod(0o755)
    folder.chmod(0o1777)
    daemon = start_daemon(program=shutil.copy(MEMMOND, folder))
    script = start_script(f"""
        os.seteuid({NOBODY})
        table = Table()
        table.fill(b"/program", [0, 0], [(1, 1 << 20)])
        os.seteuid(0)
        say(table.hand_over({str(daemon.agent_socket)!r}))
    """)
    assert script.hear() == []
    daemon.heap(script.pid)

    assert (folder / "uid").read_text() == f"{NOBODY}\n"


def test_a_process_may_step_down_just_before_it_connects(start_daemon, start_script):
    script = start_script(f"""
        path = os.read(0, 200).decode()
        os.setuid({NOBODY})
        say(Table().hand_over(path))
    """)
    daemon = start_daemon(interval="1m", max_interval="1m")
    script.child.stdin.write(bytes(daemon.agent_socket))

    assert script.hear() == []


@pytest.mark.parametrize("root", [0, 100000], ids=["the host's", "a container's"])
def test_root_may_step_down_after_it_has_connected(daemon, start_script, root):
    script = start_script(f"""
        if {root}:
            say(ctypes.CDLL(None).unshare(0x10000000))  # CLONE_NEWUSER
            wait()
            os.setuid(0)
        table, connection = Table(), connect({str(daemon.agent_socket)!r})
        os.setuid(33)
        say(None)
        wait()
        socket.send_fds(connection, [GREETING], [table.fd])
        say(hang_up(connection))
    """)
    if root:
        assert script.hear() == 0
        with open(f"/proc/{script.pid}/uid_map", "w") as file:
            file.write(f"0 {root} 65536")
        script.go_on()
    script.hear()
    daemon.wait_for_process(script.pid, uid=root + 33)
    script.go_on()

    assert script.hear() == []
    assert daemon.process(script.pid)["agent"] == "native"
