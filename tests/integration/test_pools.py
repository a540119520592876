"""Pools that a program reports as lines of JSON on agent.sock."""

import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import KIB, MIB, NOBODY, wait_for
from support.agent import GREETING, connect, hang_up, pools_line, tell
from support.daemon import run

ME = os.getpid()
CACHE = pools_line({"name": "cache", "used_bytes": MIB})
USERS = range(NOBODY - 4, NOBODY)


def report(daemon, name="cache", **figures):
    assert tell(daemon.agent_socket, pools_line({"name": name, **figures})) == []


def reported(daemon):
    """Less the pools of any JVM or Go program that runs on this host."""
    return [pool for pool in daemon.pools() if not pool["pool"].startswith(("jvm-", "go-"))]


def exported(daemon, metric):
    return {labels["pool"]: value for labels, value in daemon.metrics().series(metric)
            if not labels["pool"].startswith(("jvm-", "go-"))}


def many_pools(count, least_bytes=0):
    return pools_line(*({"name": f"pool-{i}", "used_bytes": least_bytes + i} for i in range(count)))


def bound_hits(daemon, bound):
    return daemon.metric("memmond_bound_hits_total", bound=bound)


def is_connected(connection):
    try:
        return connection.getpeername()
    except OSError:
        return False


def test_a_pool_is_listed_with_the_labels_of_its_process(daemon):
    report(daemon, used_bytes=3 * MIB, committed_bytes=8 * MIB)
    pool = daemon.wait_for_pool(ME, "cache", average_bytes=3 * MIB)
    process = daemon.process(ME)

    assert (pool["used_bytes"], pool["consumption_bytes"]) == (3 * MIB, 3 * MIB)
    assert pool["committed_bytes"] == 8 * MIB
    assert (pool["comm"], pool["group"]) == (process["comm"], process["group"])
    assert [(each["pool"], each["used_bytes"]) for each in process["pools"]] == [("cache", 3 * MIB)]
    assert (process["agent"], process["beyond_heap_bytes"]) == (None, None)


def test_averages_follow_consumption_where_it_differs_from_use(daemon):
    report(daemon, used_bytes=9 * MIB, consumption_bytes=2 * MIB)

    daemon.wait_for_pool(ME, "cache", used_bytes=9 * MIB, consumption_bytes=2 * MIB, average_bytes=2 * MIB,
                         committed_bytes=None)


def test_averages_peak_and_history_follow_reports_on_one_connection(daemon):
    with connect(daemon.agent_socket) as connection:
        for size in (MIB, 8 * MIB, 2 * MIB):
            connection.sendall(pools_line({"name": "a/b", "used_bytes": size}))
            pool = daemon.wait_for_pool(ME, "a/b", average_bytes=pytest.approx(size, rel=0.1))
    history = daemon.history("pool", pid=ME, pool="a/b")
    sizes = [point["consumption_bytes"] for point in history["points"]]

    assert pool["peak_bytes"] == 8 * MIB
    assert pool["deviation_bytes"] > 0
    assert pool["padded_bytes"] == pytest.approx(pool["average_bytes"] + 3 * pool["deviation_bytes"], abs=4)
    assert (history["pid"], history["pool"]) == (ME, "a/b")
    assert (sizes[0], max(sizes), sizes[-1]) == (MIB, 8 * MIB, 2 * MIB)


def test_the_history_of_a_pool_needs_its_pid_and_name(daemon):
    report(daemon, used_bytes=1)

    for query, status in ((f"pid={ME}", 400), ("pool=cache", 400), (f"pid={ME}&pool=other", 404)):
        assert daemon.unix.request(f"/api/v1/history?subject=pool&{query}").status == status


def test_the_tighter_of_its_own_limit_and_that_of_its_process_binds(daemon):
    report(daemon, "tight", used_bytes=MIB, limit_bytes=4 * MIB)
    report(daemon, "loose", used_bytes=MIB, limit_bytes=1 << 59)
    report(daemon, "unlimited", used_bytes=MIB, limit_bytes=0)
    process = daemon.wait_for_process(ME)

    daemon.wait_for_pool(ME, "tight", limit_kind="pool", limit_bytes=4 * MIB, headroom_bytes=3 * MIB)
    for name in ("loose", "unlimited"):
        daemon.wait_for_pool(ME, name, limit_kind=process["limit_kind"], limit_bytes=process["limit_bytes"])


def test_pools_go_with_their_process(daemon, start_reporters):
    reporter = start_reporters(daemon, CACHE)
    [pid] = reporter.pids
    wait_for(lambda: daemon.metric("memmond_pool_used_bytes", pid=pid, pool="cache") == MIB)
    reporter.close()

    wait_for(lambda: reported(daemon) == [])
    assert exported(daemon, "memmond_pool_used_bytes") == {}


def test_a_peer_in_another_pid_namespace_is_known_by_its_outer_pid(daemon, namespace, start_reporters):
    reporter = start_reporters(daemon, CACHE, namespace=namespace)
    [pool] = reported(daemon)

    assert reporter.refusals == []
    assert [pool["pid"]] != reporter.pids
    assert [daemon.process(pool["pid"])["namespace_pid"]] == reporter.pids


def test_a_peer_outside_the_namespace_of_the_daemon_is_told_so(start_daemon, namespace):
    daemon = start_daemon(namespace=namespace)

    assert tell(daemon.agent_socket, CACHE) == ["The daemon cannot see your process."]
    assert reported(daemon) == []


def test_promtool_has_no_complaint_whatever_a_pool_is_called(require, daemon):
    require("promtool")
    names = ["cache", '"} 1\nx{a="\\', "\x1b[2J", "é" * 31]
    for name in names:
        report(daemon, name, used_bytes=MIB, committed_bytes=2 * MIB, limit_bytes=4 * MIB)
    wait_for(lambda: exported(daemon, "memmond_pool_padded_bytes") == dict.fromkeys(names, MIB))
    result = run("promtool", "check", "metrics", input=daemon.tcp.request("/metrics").body.decode())

    assert daemon.metric("memmond_pool_headroom_bytes", pid=ME, pool="cache") == 3 * MIB
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_metrics_hold_the_largest_pools_and_json_holds_all(start_daemon):
    daemon = start_daemon(settings="export: {max_pools: 2}\n")
    large = 1 << 40
    assert tell(daemon.agent_socket, many_pools(5, large)) == []

    largest = {"pool-3": large + 3, "pool-4": large + 4}
    wait_for(lambda: exported(daemon, "memmond_pool_used_bytes") == largest)
    assert [pool["used_bytes"] - large for pool in reported(daemon)] == [4, 3, 2, 1, 0]


def test_lines_may_be_split_padded_or_unfinished_and_have_unknown_keys(daemon):
    connection = connect(daemon.agent_socket)
    connection.sendall(b'\r\n {"version": 1, "later": [], "pools": [{"name": "a", "used_')
    daemon.wait_for_polls()
    connection.sendall(b'bytes": 1, "later": 2}]}\r\n' + pools_line({"name": "b", "used_bytes": 2}).strip())

    assert hang_up(connection) == []
    assert {pool["pool"]: pool["used_bytes"] for pool in reported(daemon)} == {"a": 1, "b": 2}


def test_each_bad_line_is_answered_and_counted_and_the_next_is_still_heard(daemon):
    causes = {
        b"hello\n": "not one JSON object",
        b"[" * 5000 + b"\n": "not one JSON object",
        CACHE.strip() + CACHE: "not one JSON object",
        b"\0" + CACHE: "NUL",
        pools_line({"name": "z\0a", "used_bytes": 1}): "NUL",
        pools_line({"name": "z\\\0a", "used_bytes": 1}): "NUL",
        pools_line({"name\0d": "z", "used_bytes": 1}): "NUL",
        b'{"pools": []}\n': '"version" must be 1',
        b'{"version": 2, "pools": []}\n': '"version" must be 1',
        b'{"version": 1}\n': '"pools" must be a list',
        b'{"version": 1, "agent": "other"}\n': '"agent"',
        GREETING: "must pass its table",
        many_pools(33): "at most 32",
        pools_line({"used_bytes": 1}): '"name"',
        pools_line({"name": "x" * 64, "used_bytes": 1}): "1 to 63 bytes",
        CACHE.replace(b"cache", b"\xff"): "UTF-8",
        pools_line({"name": "native-heap", "used_bytes": 1}): "native-heap",
        pools_line({"name": "good", "used_bytes": 1}, {"name": '"\n'}): 'no "used_bytes"',
        pools_line({"name": "a", "used_bytes": -1}): '"used_bytes" must be a number',
        pools_line({"name": "a", "used_bytes": 1, "limit_bytes": "1G"}): '"limit_bytes" must be a number',
    }
    refusals = tell(daemon.agent_socket, b"".join(causes) + CACHE)

    assert len(refusals) == len(causes) == daemon.metric("memmond_refused_messages_total")
    for cause, refusal in zip(causes.values(), refusals):
        assert cause in refusal
    assert [pool["pool"] for pool in reported(daemon)] == ["cache"]


def test_a_name_may_look_like_an_escape(daemon):
    assert tell(daemon.agent_socket, pools_line({"name": r"z\u0000a", "used_bytes": 1})) == []
    assert [pool["pool"] for pool in reported(daemon)] == [r"z\u0000a"]


def test_a_line_has_at_most_16_kib(daemon):
    assert tell(daemon.agent_socket, CACHE.rjust(16 * KIB + 1)) == []
    for line in (CACHE.rjust(16 * KIB + 2), b"x" * MIB):
        assert tell(daemon.agent_socket, line) == ["The line is longer than 16 KiB."]
    assert bound_hits(daemon, "agent_line") == 2


def test_a_peer_that_sends_only_noise_is_hung_up_on(daemon):
    refusals = tell(daemon.agent_socket, b"x\n" * 1000 + CACHE)

    assert refusals[64:] == ["Too many lines were refused at once; connect again."]
    assert reported(daemon) == []


def test_a_process_has_at_most_32_pools_and_can_still_update_those(daemon):
    assert tell(daemon.agent_socket, many_pools(32) + CACHE) == ['There is no room for the pool "cache".']
    report(daemon, "pool-0", used_bytes=MIB)

    assert (len(reported(daemon)), daemon.pool(ME, "pool-0")["used_bytes"]) == (32, MIB)
    assert bound_hits(daemon, "pools") == 1


@pytest.mark.parametrize("action, count, extra, users, cause", [
    pytest.param(many_pools(32), 32, CACHE, 4, "no room", id="1024 and 4096 pools"),
    pytest.param("connections 128", 1, CACHE, 4, "too many connections", id="128 and 512 connections"),
    pytest.param("table", 512, "table", 2, "too many agents", id="512 and 1024 agents"),
])
def test_one_user_cannot_take_every_place_and_all_users_together_are_capped(
        start_daemon, namespace, start_reporters, action, count, extra, users, cause):
    daemon = start_daemon(namespace=namespace, interval="500ms", max_interval="500ms")

    def start(action, user, count=1):
        return start_reporters(daemon, action, user=user, count=count, namespace=namespace)

    for user in USERS[:users]:
        crowd = start(action, user, count)
        assert crowd.refusals == []
        assert [cause in refusal for refusal in start(extra, user).refusals] == [True]
    assert [cause in refusal for refusal in start(extra, NOBODY).refusals] == [True]

    crowd.close()
    wait_for(lambda: start(extra, NOBODY).refusals == [], "a place to come free")


def test_a_connection_that_outlives_its_process_is_told_to_connect_again(daemon):
    connection = socket.socket(socket.AF_UNIX)
    script = "import socket, sys; socket.socket(fileno=1).connect(sys.argv[1]); sys.stdin.read()"
    with subprocess.Popen([sys.executable, "-c", script, daemon.agent_socket],
                          stdin=subprocess.PIPE, stdout=connection) as parent:
        wait_for(lambda: is_connected(connection), "the connection")
        connection.sendall(CACHE)
        daemon.wait_for_pool(parent.pid, "cache")
    wait_for(lambda: daemon.process(parent.pid) is None)
    connection.sendall(CACHE)

    assert hang_up(connection) == ["The process that connected has exited; connect again."]


def test_polls_and_other_peers_go_on_during_a_flood(daemon):
    over = threading.Event()

    def send_without_reading(line):
        with connect(daemon.agent_socket) as connection:
            while not over.is_set():
                connection.sendall(line * 1000)

    def reconnect():
        while not over.is_set():
            connect(daemon.agent_socket).close()

    with ThreadPoolExecutor() as threads:
        floods = [threads.submit(send_without_reading, b"x\n" + 2 * CACHE), threads.submit(reconnect),
                  threads.submit(send_without_reading, CACHE)]
        try:
            daemon.wait_for_polls(10)
            report(daemon, "quiet", used_bytes=MIB)
            daemon.wait_for_pool(ME, "quiet", average_bytes=MIB)
        finally:
            over.set()

    assert [flood.exception() for flood in floods] == [None] * 3
    assert daemon.metric("memmond_refused_messages_total") >= 1000
    assert len(daemon.log.splitlines()) < 20
