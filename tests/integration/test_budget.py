"""However many replies are asked for and however slowly they are read, the daemon stays small and answers."""

import contextlib
import gzip
import json
import os
import select
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support import KIB, MIB, wait_for
from support.access import WebSettings
from support.certificates import Certificate
from support.client import CONNECTION_LIMIT, Client, assert_error
from support.stall import Stall
from support.subject import kernel_figures
from support.users import ALICE, UserClient

BUDGET = 32 * MIB
HEAP = f"/api/v1/processes/{os.getpid()}/heap"
PPROF = f"/processes/{os.getpid()}/debug/pprof/heap"

# Or else the sanitizer holds on to all that is freed.
NO_QUARANTINE = {"ASAN_OPTIONS": "quarantine_size_mb=0"}


def fill(table, stacks, own_frames):
    """Each stack has 100 frames in common with the others, and then its own."""
    parents = [0, *range(100)]
    for _ in range(stacks):
        parents += [100, *range(len(parents), len(parents) + own_frames - 1)]
    table.fill(b"program", parents, [(100 + own_frames * (1 + site), KIB + site) for site in range(stacks)])


def start_slow_readers(cleanup, client, path, count):
    readers = [cleanup.enter_context(client.connect()) for _ in range(count)]
    for reader in readers:
        reader.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    return readers


def statuses_so_far(readers):
    return [int(reader.recv(12, socket.MSG_PEEK)[9:] or 0) for reader in select.select(readers, [], [], 0)[0]]


def cpu_of_threads(daemon):
    """Of the loop's, and of the whole process, in clock ticks."""
    return [sum(map(int, Path(f"/proc/{daemon.pid}/{folder}stat").read_text().split()[13:15]))
            for folder in (f"task/{daemon.pid}/", "")]


def share_of_the_loop(daemon, action):
    """Repeats the action until the clock's ticks are too small to matter."""
    loop, whole = cpu_of_threads(daemon)
    while (now := cpu_of_threads(daemon))[1] - whole < 50:
        action()
    return (now[0] - loop) / (now[1] - whole)


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(interval="250ms", max_interval="5s", env=NO_QUARANTINE)


def test_slow_readers_of_a_large_profile_share_one_budget(daemon, table, cleanup):
    fill(table, 10000, 8)
    before = kernel_figures(f"/proc/{daemon.pid}/status")["VmRSS"]

    readers = start_slow_readers(cleanup, daemon.tcp, f"{HEAP}?limit=10000", CONNECTION_LIMIT)
    wait_for(lambda: {200, 429} <= set(statuses_so_far(readers)), "replies and refusals")

    assert set(statuses_so_far(readers)) <= {200, 429, 503}
    wait_for(lambda: MIB < daemon.tcp.metrics().value("memmond_reply_bytes") <= BUDGET)
    assert daemon.tcp.json("/api/v1/processes")["processes"]
    assert daemon.metric("memmond_bound_hits_total", bound="replies") > 0
    # The sanitizer adds to each block. bench/readers measures the release build.
    assert kernel_figures(f"/proc/{daemon.pid}/status")["VmHWM"] - before < 3 * BUDGET
    for reader in readers:
        reader.close()
    wait_for(lambda: daemon.metric("memmond_reply_bytes") == 0, "the budget to be given back")


@pytest.mark.root
def test_one_users_slow_readers_do_not_keep_another_from_a_profile(start_daemon, make_table, cleanup):
    daemon = start_daemon(listen="0.0.0.0:0")
    table = make_table()
    fill(table, 32000, 8)
    assert table.hand_over(daemon.agent_socket) == []
    strangers = UserClient(daemon.url.replace("0.0.0.0", "127.0.0.1"), ALICE)
    readers = start_slow_readers(cleanup, strangers, f"{HEAP}?limit=32000", 40)
    wait_for(lambda: {200, 429} <= set(statuses_so_far(readers)), "replies and refusals")

    refusal = strangers.request(HEAP)
    assert_error(refusal, 429, "too many")
    assert refusal.headers["Retry-After"]
    assert len(daemon.heap(os.getpid())["stacks"]) == 200
    assert daemon.metric("memmond_bound_hits_total", bound="slow_clients") > 0


def test_slow_readers_of_lists_are_refused_past_the_budget_and_leave_metrics_alone(
        start_daemon, procfs, cleanup):
    for pid in range(100, 2600):
        procfs.set_process(pid, "worker", anon=MIB)
    daemon = start_daemon("--path.procfs", procfs.root, interval="1s", max_interval="5s")

    readers = start_slow_readers(cleanup, daemon.unix, "/api/v1/processes", CONNECTION_LIMIT - 8)

    wait_for(lambda: set(statuses_so_far(readers)) == {200, 503}, "replies and refusals")
    wait_for(lambda: MIB < daemon.metric("memmond_reply_bytes") <= BUDGET)


def test_a_burst_of_profiles_waits_its_turn(daemon, table, cleanup):
    fill(table, 10000, 8)

    readers = start_slow_readers(cleanup, daemon.tcp, f"{HEAP}?limit=1", 12)

    wait_for(lambda: len(statuses_so_far(readers)) == len(readers), "every reply")
    assert set(statuses_so_far(readers)) == {200}


def test_a_full_table_comes_whole(daemon, table):
    table.fill(b"program", [0, *(0 if node % 8 == 1 else node - 1 for node in range(1, table.MAX_NODES))],
               [(8 * site + 7, KIB) for site in range(table.MAX_SITES)])

    heap = daemon.heap(os.getpid(), limit=1)

    assert not heap["truncated"] and heap["stacks"][0]["bytes"] == KIB
    assert b"size limit" not in gzip.decompress(daemon.tcp.request(PPROF).body)


def test_the_daemon_stops_cleanly_with_requests_at_every_step(daemon, table, cleanup):
    fill(table, 20000, 8)
    readers = [reader for path in (f"{HEAP}?limit=20000", PPROF, f"{PPROF}?seconds=60")
               for reader in start_slow_readers(cleanup, daemon.tcp, path, 4)]
    wait_for(lambda: 200 in statuses_so_far(readers), "a reply")

    assert daemon.stop() == 0


# What must not hold the loop

def test_a_profile_is_made_off_the_loop(daemon, table):
    fill(table, 20000, 8)

    assert share_of_the_loop(daemon, lambda: gzip.decompress(daemon.tcp.request(PPROF).body)) < 0.3


@pytest.fixture
def authority(tmp_path, require):
    require("openssl")
    return Certificate(tmp_path, "authority")


def test_handshakes_are_signed_off_the_loop(start_daemon, authority, tmp_path):
    web = WebSettings(tmp_path).write(authority.issue("server", key="rsa:4096"))
    daemon = start_daemon(*web.flags, interval="1s", max_interval="5s")
    client = Client(daemon.url, authority.context())

    assert share_of_the_loop(daemon, lambda: client.connect().close()) < 0.4


def test_a_certificate_on_a_dead_server_stops_neither_polls_nor_clients(start_daemon, namespace, authority,
                                                                        tmp_path, cleanup):
    server = authority.issue("server")
    daemon = start_daemon(*WebSettings(tmp_path).write(server).flags, namespace=namespace)
    cleanup.enter_context(contextlib.closing(Stall())).cover(namespace, server.path)

    daemon.reload()

    assert Client(daemon.url, authority.context()).ready()
    daemon.wait_for_polls()


def test_a_large_reply_comes_whole_through_tls_to_a_reader_with_little_room(
        start_daemon, make_table, authority, tmp_path):
    daemon = start_daemon(*WebSettings(tmp_path).write(authority.issue("server")).flags)
    table = make_table()
    fill(table, 300, 8)
    assert table.hand_over(daemon.agent_socket) == []
    with socket.socket() as tcp:
        tcp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16 * KIB)
        tcp.connect(("127.0.0.1", urlsplit(daemon.url).port))
        with authority.context().wrap_socket(tcp, server_hostname="127.0.0.1") as tls:
            tls.sendall(f"GET {HEAP}?limit=300 HTTP/1.0\r\nX: {'x' * 9000}\r\n\r\n".encode())
            reply = b"".join(iter(lambda: tls.recv(1000), b""))

    body = json.loads(reply.partition(b"\r\n\r\n")[2])
    assert body["stacks"] == daemon.heap(os.getpid(), limit=300)["stacks"]
