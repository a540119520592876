"""Programs go on undisturbed by attaching and detaching. ./dev test-long does 1,000 rounds."""

import contextlib
import os
import socket
import subprocess
import threading
from types import SimpleNamespace

import pytest

from support import wait_for
from support.attach import attach, can_attach, detach, start_waiter
from support.client import Client
from support.host import Host, Profile, children_of
from support.nginx import configure_nginx
from support.postgres import PROGRAMS, Postgres

pytestmark = can_attach

ROUNDS = int(os.environ.get("MEMMOND_ATTACH_ROUNDS", 2))
WAYS = ["read", "recv", "write", "accept", "poll", "select", "epoll", "wait", "flock", "semaphore", "futex",
        "sleep", "pause", "sigsuspend", "sigwait", "computing", "allocating"]


def go_round(daemon, *pids):
    for _ in range(ROUNDS):
        for pid in pids:
            attach(daemon, pid, "--sample-bytes=16K")
        for pid in pids:
            detach(daemon, pid)


@contextlib.contextmanager
def asking(request):
    """Makes requests all the while, and fails if any of them does."""
    done, outcomes = threading.Event(), []

    def ask():
        while not done.is_set() and len(outcomes) < 100_000_000:
            outcomes.append(False)
            outcomes[-1] = request(len(outcomes))

    thread = threading.Thread(target=ask)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    print(len(outcomes), "requests")
    assert outcomes and all(outcomes)


@pytest.mark.parametrize("way", WAYS)
def test_a_process_that_waits_or_works_notices_nothing(daemon, cleanup, way):
    waiter = start_waiter(cleanup, way)

    go_round(daemon, waiter.pid)
    attach(daemon, waiter.pid)
    waiter.go_on().finish()


def test_redis_answers_every_request(daemon, cleanup, make_folder, require):
    require("redis-server")
    path = make_folder() / "redis.sock"
    server = Host(["redis-server", "--port", "0", "--unixsocket", path, "--save", "", "--logfile",
                   "/dev/null"], {})
    cleanup.callback(server.close)
    connection = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    wait_for(lambda: connection.connect_ex(str(path)) == 0, "Redis to listen")
    replies = cleanup.enter_context(connection.makefile("rb"))

    def request(number):
        value = b"v" * (number % 3000 + 1)
        connection.sendall(b"set k%d %s\r\nget k%d\r\n" % (number % 5000, value, number % 5000))
        return [replies.readline() for _ in range(3)] == [b"+OK\r\n", b"$%d\r\n" % len(value),
                                                          value + b"\r\n"]

    with asking(request):
        go_round(daemon, server.pid)
        attach(daemon, server.pid, "--sample-bytes=16K")
        wait_for(lambda: Profile(daemon, server.pid).bytes("aeMain"), "its values")


def test_nginx_answers_every_request(daemon, cleanup, make_folder, require):
    folder = make_folder()
    command = configure_nginx(folder, f"listen unix:{folder}/nginx.sock;",
                              r'location ~ ^/echo/(\w+)$ { return 200 "$1"; }')
    require(command[0])
    master = Host(command, {})
    cleanup.callback(master.close)
    [worker] = wait_for(lambda: children_of(master.pid), "a worker")

    with asking(lambda number: Client(folder / "nginx.sock").request(f"/echo/n{number}").body ==
                b"n%d" % number):
        go_round(daemon, master.pid, worker)
    assert (children_of(master.pid), master.errors) == ({worker}, "")


@pytest.mark.root
def test_postgresql_commits_every_transaction(daemon, cleanup, make_folder, require):
    require(PROGRAMS / "initdb")
    database = cleanup.enter_context(
        contextlib.closing(Postgres(make_folder(), SimpleNamespace(popen=subprocess.Popen))))
    database.keep_busy(clients=2)
    wait_for(lambda: database.backends() == 2 and database.transactions() > 0, "transactions")
    backend = database.number("select min(pid) from pg_stat_activity where application_name = 'pgbench'")

    go_round(daemon, daemon.wait_for_process(backend)["ppid"], backend)

    print(database.transactions(), "transactions")
    assert database.is_busy() and database.backends() == 2
    assert database.number("select (select sum(delta) from pgbench_history) - sum(bbalance) "
                           "from pgbench_branches") == 0
