"""Clients that hold a connection and do little with it."""

import contextlib
import select

import pytest

from support import MIB, wait_for
from support.access import WebSettings
from support.certificates import Certificate
from support.client import CONNECTION_LIMIT, Client

UNFINISHED = b"GET /metrics HTTP/1.1\r\nHost: localhost\r\nX: "
HEALTHY = b"GET /-/healthy HTTP/1.1\r\nHost: localhost\r\n\r\n"


def cut_off(daemon):
    return daemon.metric("memmond_bound_hits_total", bound="slow_clients")


def test_a_request_that_drips_is_cut_off_like_a_silent_one(daemon):
    with daemon.tcp.connect() as silent, daemon.tcp.connect() as dripping:
        dripping.sendall(UNFINISHED)

        def drip():
            with contextlib.suppress(ConnectionError):
                dripping.send(b"x")
            return select.select([dripping], [], [], 0.2)[0]

        wait_for(drip, "the daemon to hang up")
        assert silent.recv(1) == b""
    assert cut_off(daemon) == 2


@pytest.mark.parametrize("sent", [b"", UNFINISHED, HEALTHY], ids=["silent", "unfinished", "idle"])
def test_a_newcomer_is_served_while_others_hold_every_connection(daemon, cleanup, sent):
    for _ in range(CONNECTION_LIMIT + 20):
        cleanup.enter_context(daemon.tcp.connect()).sendall(sent)

    assert daemon.tcp.ready()
    assert daemon.metric("memmond_bound_hits_total", bound="connections") > 0


def test_a_newcomer_is_served_while_others_keep_asking(daemon, cleanup):
    regulars = [cleanup.enter_context(daemon.tcp.connect()) for _ in range(CONNECTION_LIMIT)]
    newcomer = cleanup.enter_context(daemon.tcp.connect())
    newcomer.sendall(HEALTHY)

    def ask_again():
        for regular in regulars:
            with contextlib.suppress(ConnectionError):
                regular.sendall(HEALTHY)
                regular.recv(4096)
        return select.select([newcomer], [], [], 0)[0]

    wait_for(ask_again, "a place")
    assert b" 200 " in newcomer.recv(20)


def test_a_newcomer_is_served_while_others_stall_in_the_handshake(start_daemon, cleanup, tmp_path, require):
    require("openssl")
    authority = Certificate(tmp_path, "authority")
    daemon = start_daemon(*WebSettings(tmp_path).write(authority.issue("server")).flags)

    for _ in range(CONNECTION_LIMIT + 20):
        cleanup.enter_context(daemon.tcp.connect()).sendall(b"\x16\x03\x01\x02\x00")

    assert Client(daemon.url, authority.context()).ready()
    assert cut_off(daemon) > 0


def test_a_newcomer_is_served_while_others_do_not_take_their_replies(start_daemon, procfs, cleanup):
    for pid in range(100, 1100):
        procfs.set_process(pid, "worker", anon=MIB)
    daemon = start_daemon("--path.procfs", procfs.root, interval="1s", max_interval="5s")

    # Unlike TCP's, this socket's buffers are too small for the reply.
    for _ in range(CONNECTION_LIMIT):
        connection = cleanup.enter_context(daemon.unix.connect())
        connection.sendall(b"GET /api/v1/processes HTTP/1.1\r\nHost: a\r\n\r\n")

    assert cut_off(daemon) > 0
