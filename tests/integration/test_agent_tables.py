"""The daemon distrusts an agent's table. Here the test itself is the agent, and writes what it likes."""

import contextlib
import fcntl
import gzip
import os
import re
import random
import shutil
import signal
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import MEMMOND, MIB, wait_for
from support.agent import GREETING, Table, connect, pools_line, tell
from support.heap import check_every_view

ME = os.getpid()
HEAP = f"/api/v1/processes/{ME}/heap"
PPROF = f"/processes/{ME}/debug/pprof/heap"


def read_every_way(daemon):
    check_every_view(daemon, ME)
    daemon.wait_for_polls()
    assert daemon.process(ME)["agent"] == "native"


def offsets(daemon):
    return [[int(frame["offset"], 16) for frame in stack["frames"]] for stack in daemon.heap(ME)["stacks"]]


def descriptors(daemon):
    """What it holds open, other than files in /proc, connections, and what it has for Go programs."""
    targets = []
    for link in Path(f"/proc/{daemon.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            targets.append(os.readlink(link))
    # A /proc that is mounted nowhere shows as "/".
    ignored = r"/proc|/sys|socket:|/memfd:memmond-|/(\d+(/.*)?|meminfo|vmstat|loadavg|pressure/memory)?$"
    return sorted(target for target in targets if not re.match(ignored, target))


def test_a_frame_without_symbols_is_a_module_and_an_offset(daemon, table):
    table.fill(b'/missing/"\xff\n.so', parents=[0, 0, 1], sites=[(1, MIB), (2, 2 * MIB)])
    heap = daemon.heap(ME)

    assert [stack["bytes"] for stack in heap["stacks"]] == [2 * MIB, MIB]
    assert heap["stacks"][1]["frames"] == [{"function": None, "file": None, "line": None, "build_id": None,
                                            "module": '"\ufffd\n.so', "offset": "0x1", "inlined": False,
                                            "language": "native", "library": False}]
    assert '"\ufffd\n.so+0x2'.encode() in gzip.decompress(daemon.tcp.request(PPROF).body)


@pytest.mark.parametrize("options, cause", [
    ({"seals": 0}, "sealed against resizing"),
    ({"seals": fcntl.F_SEAL_SHRINK}, "sealed against resizing"),
    ({"size": Table.SIZE - 1}, "wrong size"),
    ({"size": Table.SIZE + 1}, "wrong size"),
    ({"size": 64}, "does not hold an agent's table"),
    ({"magic": 0}, "does not hold an agent's table"),
    ({"version": 2}, "has version 2"),
], ids=str)
def test_an_unfit_table_is_refused_and_closed(daemon, make_table, options, cause):
    before = descriptors(daemon)
    [refusal] = make_table(**options).hand_over(daemon.agent_socket)

    assert cause in refusal
    assert daemon.unix.request(HEAP).status == 404
    assert descriptors(daemon) == before


def test_descriptors_that_are_not_memfds_are_refused_and_closed(daemon, cleanup, tmp_path):
    before = descriptors(daemon)
    others = [*os.pipe(), os.open(tmp_path, os.O_RDONLY), os.open(MEMMOND, os.O_RDONLY), os.eventfd(0)]
    for fd in others:
        cleanup.callback(os.close, fd)

    for passed in [*([fd] for fd in others), others]:
        assert "memfd" in tell(daemon.agent_socket, GREETING, passed)[0]
    wait_for(lambda: descriptors(daemon) == before)


def test_a_table_without_a_greeting_is_closed(daemon, make_table):
    before = descriptors(daemon)

    assert tell(daemon.agent_socket, pools_line(), [make_table().fd, make_table().fd]) == []
    assert descriptors(daemon) == before


def test_a_new_table_replaces_the_old(daemon, table, make_table):
    table.fill(b"", [0, 0], [(1, MIB)])
    before = descriptors(daemon)

    assert make_table().hand_over(daemon.agent_socket) == []
    assert (daemon.heap(ME)["processes"], offsets(daemon)) == (1, [])
    assert descriptors(daemon) == before


def test_a_table_that_nobody_maps_is_let_go(daemon, table):
    table.memory.close()

    daemon.wait_for_process(ME, agent=None, pools=[])
    assert not any("memfd" in target for target in descriptors(daemon))
    assert table.hand_over(daemon.agent_socket) == ["The table is no longer mapped."]


def test_reading_a_table_leaves_its_holes_unfilled(daemon, table):
    table.write(Table.ENTRY_COUNTS, b"\xff" * 16)
    blocks = os.fstat(table.fd).st_blocks
    read_every_way(daemon)

    assert os.fstat(table.fd).st_blocks == blocks


def test_a_table_of_random_bytes_is_refused(daemon, make_table):
    table = make_table()
    table.write(0, random.Random(1).randbytes(Table.SIZE))

    assert table.hand_over(daemon.agent_socket) == ["The descriptor does not hold an agent's table."]


@pytest.mark.parametrize("start", [0, Table.CONTROL, Table.MODULES])
@pytest.mark.parametrize("alphabet", [bytes(range(256)), b"\0\0\0\0\0\0\1\2", b"\xff"],
                         ids=["any bytes", "small numbers", "ones"])
def test_an_accepted_table_may_turn_to_noise(daemon, table, start, alphabet):
    noise = random.Random(start).randbytes(Table.SIZE - start)
    table.write(Table.ENTRY_COUNTS, b"\xff" * 16)
    table.write(start, noise.translate(alphabet * (256 // len(alphabet))))

    read_every_way(daemon)


def test_a_cycle_of_frames_is_cut(daemon, table):
    table.fill(b"", parents=[0, 1, 3, 4, 2], sites=[(1, 3 * MIB), (4, 2 * MIB), (99, MIB)])

    assert offsets(daemon) == [[1], [4, 2], []]


def test_a_full_table_that_is_one_long_chain_gives_bounded_answers(daemon, table):
    table.fill(b"", parents=[0, *range(Table.MAX_NODES - 1)],
               sites=[(8 * site + 7, MIB) for site in range(Table.MAX_SITES)])
    read_every_way(daemon)
    heap = daemon.heap(ME, limit=Table.MAX_SITES)

    assert heap["truncated"] and 0 < len(heap["stacks"]) < Table.MAX_SITES


def test_a_table_may_change_while_it_is_read(daemon, table):
    over = threading.Event()
    chance = random.Random(1)

    def scribble():
        while not over.wait(0.0001):
            table.fill(b"x", [chance.randrange(300) for _ in range(200)],
                       [(chance.randrange(300), chance.getrandbits(64)) for _ in range(100)])
            table.write(chance.randrange(Table.MODULES), chance.randbytes(256))
            table.write(Table.ENTRY_COUNTS + chance.randrange(16), chance.randbytes(1))

    with ThreadPoolExecutor() as threads:
        writer = threads.submit(scribble)
        try:
            for _ in range(10):
                read_every_way(daemon)
        finally:
            over.set()
    assert writer.exception() is None


@pytest.fixture
def start_with_symbolizer(start_daemon, make_folder, make_table):
    """start_with_symbolizer(shell script), with a table of one frame, at the address 1"""
    def start(script):
        programs, folder = make_folder(), make_folder()
        folder.chmod(0o777)
        (programs / "memmond-symbolize").write_text(f"#!/bin/sh\ncd {folder}\n{script}\n")
        (programs / "memmond-symbolize").chmod(0o755)
        daemon = start_daemon(program=shutil.copy(MEMMOND, programs))
        table = make_table()
        table.fill(b"/program", [0, 0], [(1, MIB)])
        assert table.hand_over(daemon.agent_socket) == []
        return daemon, folder
    return start


@pytest.fixture
def stalled(start_with_symbolizer):
    """A daemon, and a folder with a FIFO named "gate", from which its symbolizer takes its output."""
    daemon, folder = start_with_symbolizer("echo $$ >pid.new; mv pid.new pid; exec cat gate")
    os.mkfifo(folder / "gate")
    return daemon, folder


def begin_request(daemon, path=HEAP):
    connection = daemon.tcp.connection()
    connection.request("GET", path)
    return connection


def wait_for_symbolizer(folder):
    wait_for((folder / "pid").exists, "the symbolizer to start")
    return int((folder / "pid").read_text())


def first_function(daemon):
    return daemon.heap(ME)["stacks"][0]["frames"][0]["function"]


def test_polls_go_on_while_a_request_waits_for_symbols(stalled):
    daemon, folder = stalled
    with contextlib.closing(begin_request(daemon)) as connection:
        wait_for_symbolizer(folder)
        daemon.wait_for_polls()
        (folder / "gate").write_text("1\tlate\tlate.c\t7\n")

        assert b'"late.c"' in connection.getresponse().read()


def test_clients_that_hang_up_while_they_wait_for_symbols_give_up_their_places(stalled):
    daemon, folder = stalled
    connections = [begin_request(daemon, path) for path in [HEAP, PPROF] * 10]
    wait_for(lambda: daemon.metric("memmond_bound_hits_total", bound="heap_requests"), "a full queue")
    assert daemon.heap(ME)["symbols_pending"] is True
    for connection in connections:
        connection.close()
    (folder / "gate").write_text("1\tlate\tlate.c\t7\n")

    wait_for(lambda: first_function(daemon) == "late")


def test_sigterm_ends_the_daemon_and_its_symbolizer_while_a_request_waits(stalled):
    daemon, folder = stalled
    with contextlib.closing(begin_request(daemon)):
        status = Path(f"/proc/{wait_for_symbolizer(folder)}/status")

        assert daemon.stop() == 0

    def has_ended():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return "zombie" in status.read_text()
        return True
    wait_for(has_ended, "the symbolizer to end")


def test_a_request_gives_up_on_slow_symbols_and_a_later_one_has_them(stalled):
    daemon, folder = stalled
    heap = daemon.heap(ME)
    (folder / "gate").write_text("1\tlate\tlate.c\t7\n")

    assert (heap["symbols_pending"], heap["stacks"][0]["frames"][0]["function"]) == (True, None)
    assert first_function(daemon) == "late"


@pytest.mark.parametrize("script, function", [
    ("exit 1", None),
    ("kill -KILL $$", None),
    (r"printf '1\tcut\tshort.c\t1'", None),
    (r"printf 'noise\n\t\t\t\n2\tunasked\ta.c\t1\n1\t\377\42\ta.c\t1\n'", '\ufffd"'),
])
def test_a_symbolizer_that_fails_or_babbles_does_no_harm(start_with_symbolizer, script, function):
    daemon, _ = start_with_symbolizer(script)

    assert first_function(daemon) == function


@pytest.mark.parametrize("name", ["agent/agent.sock", "api.sock"])
def test_a_passed_socket_that_lingers_does_not_hold_up_the_loop(daemon, cleanup, name):
    server = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    lingering = socket.create_connection(server.getsockname())
    cleanup.enter_context(server.accept()[0])
    lingering.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        for _ in range(10000):
            lingering.send(bytes(65536))
    lingering.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 3600))

    # While it is stopped, so that the daemon's is the last reference.
    os.kill(daemon.pid, signal.SIGSTOP)
    peer = cleanup.enter_context(connect(Path(daemon.agent_socket).parents[1] / name))
    request = b"GET /-/healthy HTTP/1.0\r\n\r\n"
    socket.send_fds(peer, [request], [server.fileno(), server.fileno(), lingering.fileno()])
    lingering.close()
    os.kill(daemon.pid, signal.SIGCONT)

    assert peer.recv(1)
    daemon.wait_for_polls()
