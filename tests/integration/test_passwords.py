"""Who is served on TCP: basic authentication, and web.metrics_only."""

import contextlib

import pytest

from support import wait_for
from support.access import WebSettings, basic
from support.certificates import bcrypt
from support.client import Client

ROUTES = ["/", "/metrics", "/-/healthy", "/-/ready", "/api/v1/host", "/api/v1/openapi.json",
          "/api/v1/incidents", "/processes/1/debug/pprof/heap", "/absent"]
WAITERS_FOR_ADDRESS = 8

# A hash of the highest cost, of no known password. One check takes seconds.
SLOW_HASH = "$2y$16$" + "." * 53


@pytest.fixture
def web(tmp_path, require):
    require("htpasswd")
    return WebSettings(tmp_path)


def status(daemon, user, password):
    return daemon.tcp.request("/metrics", headers=basic(user, password)).status


def test_every_route_needs_the_password_but_not_on_the_unix_socket(start_daemon, web):
    daemon = start_daemon(*web.write(users={"a": bcrypt("right")}).flags)

    for route in ROUTES:
        refusal = daemon.tcp.request(route)
        assert (refusal.status, refusal.headers["WWW-Authenticate"].split()[0]) == (401, "Basic")
        answer = daemon.tcp.request(route, headers=basic("a", "right"))
        assert answer.status == daemon.unix.request(route).status


def test_only_a_users_own_password_is_right(start_daemon, web):
    passwords = {"a": "first", "b": "with: colon and \N{SNOWMAN}", "c": ""}
    daemon = start_daemon(*web.write(users={user: bcrypt(text) for user, text in passwords.items()}).flags)
    wrong = [("a", passwords["b"]), ("a", ""), ("a", "firs"), ("a", "first "), ("A", "first"), ("", "first"),
             ("a" * 1000, "first"), ("a", "x" * 1000)]

    assert [status(daemon, *pair) for pair in passwords.items()] == [200] * len(passwords)
    assert [status(daemon, *pair) for pair in wrong] == [401] * len(wrong)
    assert daemon.metric("memmond_wrong_passwords_total") == len(wrong)
    for header in ("Basic", "Basic !!!", "Basic YQ==", "Bearer first"):
        assert daemon.tcp.request("/metrics", headers={"Authorization": header}).status == 401


def test_a_password_that_was_right_does_not_outlast_its_change(start_daemon, web):
    daemon = start_daemon(*web.write(users={"a": bcrypt("old")}).flags)
    assert status(daemon, "a", "old") == 200

    web.write(users={"a": bcrypt("new")})
    wait_for(lambda: status(daemon, "a", "old") == 401, "the old password to be refused")
    assert status(daemon, "a", "new") == 200


def test_an_emptied_file_lets_nobody_in_until_a_reload(start_daemon, web):
    daemon = start_daemon(*web.write(users={"a": bcrypt("right")}).flags)

    web.path.write_text("")
    wait_for(lambda: daemon.tcp.request("/metrics").status != 401 or "takes a reload" in daemon.log)
    assert daemon.tcp.request("/metrics").status == 401
    daemon.reload()
    assert daemon.tcp.request("/metrics").status == 200


def test_wrong_passwords_hold_up_neither_polls_nor_a_known_scraper_nor_the_exit(start_daemon, web):
    daemon = start_daemon(*web.write(users={"scraper": bcrypt("right"), "slow": SLOW_HASH}).flags)
    assert status(daemon, "scraper", "right") == 200

    stranger = Client(daemon.url, source="127.0.0.2")
    with contextlib.ExitStack() as stack:
        for guess in range(WAITERS_FOR_ADDRESS + 3):
            connection = stack.enter_context(contextlib.closing(stranger.connection()))
            connection.request("GET", "/metrics", headers=basic("slow", guess))
        wait_for(lambda: daemon.metric("memmond_bound_hits_total", bound="password_checks") > 0)

        daemon.wait_for_polls(10)
        assert status(daemon, "scraper", "right") == 200
        assert daemon.metric("memmond_wrong_passwords_total") < WAITERS_FOR_ADDRESS
        assert daemon.stop() == 0


def test_clients_that_have_hung_up_are_not_checked(start_daemon, web):
    daemon = start_daemon(*web.write(users={"a": bcrypt("right", cost=10)}).flags)

    with daemon.stopped():
        for guess in range(20):
            with contextlib.closing(daemon.tcp.connection()) as connection:
                connection.request("GET", "/metrics", headers=basic("a", guess))
    wait_for(lambda: status(daemon, "a", "right") == 200, "room to wait")
    assert daemon.metric("memmond_wrong_passwords_total") < WAITERS_FOR_ADDRESS / 2


def test_metrics_only_keeps_the_rest_off_tcp_and_follows_a_reload(start_daemon):
    daemon = start_daemon(settings="web: {metrics_only: true}")

    statuses = {route: daemon.tcp.request(route).status for route in ROUTES}
    assert statuses == dict.fromkeys(ROUTES, 403) | dict.fromkeys(["/metrics", "/-/healthy", "/-/ready"], 200)
    assert daemon.tcp.request("/metrics/../api/v1/host").status == 403
    assert daemon.host()["consumption_bytes"] > 0

    daemon.reload("")
    assert daemon.tcp.request("/api/v1/host").status == 200
