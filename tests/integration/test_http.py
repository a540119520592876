"""The JSON routes and the server, on TCP and on api.sock."""

import contextlib
import json
import socket
import time

import pytest

from support import MIB, wait_for
from support.client import CONNECTION_LIMIT, assert_error, listed_pids

ROUTES = ["/metrics", "/-/healthy", "/-/ready", "/api/v1/host", "/api/v1/processes", "/api/v1/processes/10",
          "/api/v1/groups", "/api/v1/history?subject=host"]


@pytest.fixture
def daemon(start_daemon, procfs):
    procfs.set_process(10, "web", anon=2 * MIB, file=9 * MIB)
    procfs.set_process(11, "web", anon=4 * MIB, file=MIB)
    procfs.set_process(12, "database", anon=8 * MIB, file=2 * MIB)
    procfs.set_process(13, "cron", anon=MIB, file=3 * MIB)
    return start_daemon("--path.procfs", procfs.root)


@pytest.fixture(params=["tcp", "unix"])
def client(request, daemon):
    return getattr(daemon, request.param)


def test_every_route_answers_on_one_connection(client):
    with contextlib.closing(client.connection()) as connection:
        for route in ROUTES:
            connection.request("GET", route)
            response = connection.getresponse()

            assert response.status == 200 and response.read(), route
            assert response.headers["Content-Type"].startswith("application/json") == ("/api/" in route)


@pytest.mark.parametrize("route", ROUTES)
def test_head_gives_the_headers_and_not_a_byte_more(daemon, route):
    with daemon.tcp.connect() as connection, connection.makefile("rb") as stream:
        connection.sendall(f"HEAD {route} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
                           + b"GET /-/ready HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        headers, _, rest = stream.read().decode().partition("\r\n\r\n")

    assert headers.startswith("HTTP/1.1 200 ")
    assert f"Content-Type: {daemon.tcp.request(route).headers['Content-Type']}" in headers
    assert rest == "" or rest.startswith("HTTP/1.1 200 "), "stray bytes would spoil the next answer"


def test_a_listed_process_has_the_keys_of_a_single_one(client):
    listing = client.json("/api/v1/processes", pid=12)
    single = client.json("/api/v1/processes/12")

    assert listing["time"] == pytest.approx(time.time(), abs=60)
    assert single.keys() == listing["processes"][0].keys() | {"time", "pools"}
    assert (single["pid"], single["consumption_bytes"]) == (12, 8 * MIB)
    assert "total_bytes" not in single and "resident_bytes" not in client.json("/api/v1/host")


def test_lists_are_sorted_limited_and_filtered(client):
    assert listed_pids(client) == [12, 11, 10, 13]
    assert listed_pids(client, sort="file_bytes") == [10, 13, 12, 11]
    assert listed_pids(client, limit=2) == [12, 11]
    assert listed_pids(client, order="ascending", limit=2) == [13, 10]
    assert listed_pids(client, search="EB") == [11, 10]
    assert listed_pids(client, limit=100) == [12, 11, 10, 13]
    assert listed_pids(client, group="web") == [11, 10]
    assert listed_pids(client, comm="web", sort="file_bytes", limit=1) == [10]
    assert listed_pids(client, group="web", pid=12) == []
    assert listed_pids(client, group="we") == []
    groups = client.json("/api/v1/groups", sort="processes", limit=1)["groups"]
    assert [(group["group"], group["processes"]) for group in groups] == [("web", 2)]


def test_unknown_values_sort_last(daemon, procfs):
    procfs.write("12/status", "Name:\tdatabase\nVmSize:\t36000 kB\n")
    procfs.write("12/statm", "9000 3000 512 1 0 1 0\n")
    daemon.wait_for_process(12, peak_resident_bytes=None)

    assert listed_pids(daemon.tcp, sort="peak_resident_bytes") == [10, 11, 13, 12]
    assert listed_pids(daemon.tcp, sort="peak_resident_bytes", order="ascending")[-1] == 12


def test_a_bad_request_is_told_its_cause(client):
    for route, cause in [
        ("processes?sort=bogus", "bogus"),
        ("processes?sort=total_bytes", "total_bytes"),
        ("processes?sort", "not a field"),
        ("processes?order=up", "not ascending or descending"),
        ("processes/self", "self"),
        (f"processes/{2**32 + 10}", "not a PID"),
        ("processes?colour=red", "colour"),
        ("processes?%22%ff%0a=1", '"\ufffd'),
        ("processes?limit=-1", "limit"),
        ("processes?limit=ten", "limit"),
        ("processes?limit=" + "9" * 30, "limit"),
        ("groups?pid=10", "pid"),
        ("host?colour=red", "colour"),
        ("history", "subject"),
        ("history?subject=planet", "subject"),
        ("history?subject=process", "pid"),
        ("history?subject=group", "group"),
    ]:
        assert_error(client.request(f"/api/v1/{route}"), 400, cause)


def test_what_does_not_exist_is_404(client):
    for route in ["/nowhere", "/metrics/more", "/api/v1/", "/api/v2/host", "/api/v1/processes/99",
                  "/api/v1/history?subject=process&pid=99", "/api/v1/history?subject=group&group=none",
                  "/api/v1/processes/10/more", "/%ff%22%0a"]:
        assert_error(client.request(route), 404)


def test_other_methods_are_405(client):
    for method, body in [("POST", b"{}"), ("PUT", b"x"), ("DELETE", None)]:
        response = client.request("/api/v1/processes/10", method, body=body)

        assert_error(response, 405)
        assert response.headers["Allow"] == "GET, HEAD"


def test_malformed_requests_are_refused_and_leave_the_server_running(client):
    for request in [b"\x16\x03\x01\x02\r\n\r\n", b"GET\r\n\r\n", b"GET /metrics HTTP/1.1\r\nHost\r\n\r\n",
                    b"GET /" + b"a" * 100000 + b" HTTP/1.1\r\n\r\n",
                    b"GET /metrics HTTP/1.1\r\nAccept: " + b"q=;," * 25000 + b"\r\n\r\n"]:
        with client.connect() as connection, contextlib.suppress(ConnectionError):
            connection.sendall(request)
            assert b" 200 " not in connection.recv(20)
        assert client.ready()


def test_a_client_that_hangs_up_in_mid_request_is_let_go(daemon):
    with daemon.tcp.connect() as connection:
        # Stopped, it gets the bytes and the hang-up as one event.
        with daemon.stopped():
            connection.sendall(b"GET /metrics HTTP/1.1\r\nHost")
            connection.shutdown(socket.SHUT_WR)

        assert b" 200 " not in connection.recv(20)


def test_the_server_recovers_from_its_connection_limit(daemon, client):
    other = daemon.unix if client.address == daemon.url else daemon.tcp
    with contextlib.ExitStack() as stack:
        for _ in range(CONNECTION_LIMIT):
            connection = stack.enter_context(contextlib.closing(client.connection()))
            connection.request("GET", "/-/healthy")
            assert connection.getresponse().read()
        for _ in range(8):
            stack.enter_context(client.connect())

        polls = other.metrics().value("memmond_polls_total")
        wait_for(lambda: other.metrics().value("memmond_polls_total") > polls)
        wait_for(lambda: any(other.metrics().by("bound", "memmond_bound_hits_total").values()))
    wait_for(client.ready)


def test_a_long_list_survives_a_slow_reader_and_exits_meanwhile(start_daemon, spawn):
    parent = spawn()
    children = {parent.fork() for _ in range(600)}
    daemon = start_daemon()
    with contextlib.closing(daemon.unix.connection()) as connection, daemon.unix.connect() as quitter:
        quitter.sendall(b"GET /api/v1/processes HTTP/1.1\r\nHost: localhost\r\n\r\n")
        connection.request("GET", f"/api/v1/processes?group={parent.name}")
        response = connection.getresponse()
        parent.exit()
        daemon.wait_for_group(parent.name, processes=0)
        pids = [process["pid"] for process in json.load(response)["processes"]]

    assert pids and len(pids) == len(set(pids))
    assert set(pids) <= children | {parent.pid}
