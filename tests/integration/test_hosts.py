"""The Host header, by which a web site that has rebound its name to loopback gives itself away."""

import socket

import pytest

from support.client import Client, assert_error

ROUTES = ["/", "/metrics", "/-/healthy", "/api/v1/processes", "/api/v1/incidents"]


def status_for(client, host):
    return client.request("/api/v1/host", headers={"Host": host}).status


@pytest.mark.parametrize("route", ROUTES)
def test_a_foreign_name_is_refused_on_tcp_alone(daemon, route):
    headers = {"Host": "elsewhere.example:10466"}

    assert_error(daemon.tcp.request(route, headers=headers), 403, "web.allowed_hosts")
    assert daemon.unix.request(route, headers=headers).status == 200


def test_addresses_and_the_hosts_own_names_pass_on_any_port(daemon):
    own = socket.gethostname()
    good = ["localhost", "LOCALHOST.:8080", "memory.localhost", "127.0.0.1:1", "192.0.2.7", "[::1]:10466",
            own, f"{own.upper()}:10466"]
    bad = ["localhost.elsewhere.example", "127.0.0.1.elsewhere.example", f"{own}.elsewhere.example",
           "notlocalhost", "localhost:80@elsewhere.example", "[::1", "[::1]x", ":80", "a" * 300]

    assert [host for host in good + bad if status_for(daemon.tcp, host) == 200] == good


def test_a_request_with_no_host_is_no_browsers(daemon):
    with daemon.tcp.connect() as connection:
        connection.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        assert b" 200 " in connection.recv(20)


def test_names_that_the_hosts_file_gives_to_this_host_pass(start_daemon, namespace, make_folder):
    hosts = make_folder() / "hosts"
    hosts.write_text("127.0.1.1\tmemory.test  # old.test\r\n"
                     f"192.0.2.7 Web1.Corp.test {socket.gethostname()}\n192.0.2.8 other.test\n")
    namespace.cover("/etc/hosts", hosts)
    daemon = start_daemon(namespace=namespace)

    names = ("memory.test", "web1.corp.test", "old.test", "other.test")
    assert [status_for(daemon.tcp, name) for name in names] == [200, 200, 403, 403]


def test_allowed_hosts_takes_names_and_patterns_and_a_reload(daemon):
    daemon.reload("web: {allowed_hosts: [Memory.Example.org:8443, '*.proxy.example']}")

    assert [status_for(daemon.tcp, host) for host in
            ("memory.example.org", "a.proxy.example:1", "localhost", "example.org", "aproxy.example")
            ] == [200, 200, 200, 403, 403]


def test_a_list_holds_beyond_loopback_too(start_daemon):
    daemon = start_daemon(listen="0.0.0.0:0", settings="web: {allowed_hosts: web1.example}")
    client = Client(daemon.url.replace("0.0.0.0", "127.0.0.1"))

    assert [status_for(client, host) for host in ("web1.example", "elsewhere.example")] == [200, 403]


@pytest.mark.parametrize("entry", ["https://memory.example/", "a.example, b.example", "bücher.example", "''"])
def test_an_entry_that_could_never_match_is_an_error(check, entry):
    result = check(f"web:\n  allowed_hosts: {entry}\n")

    assert result.returncode == 1 and "allowed_hosts" in result.stderr
