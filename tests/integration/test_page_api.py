"""The files of the web page, and the parts of the API that it brought. The browser is in page/."""

import gzip
import os
import re
import socket
import time
from unittest.mock import ANY

import pytest

from support import MEMMOND, MIB, SOURCE
from support.agent import pools_line, tell
from support.boot import FakeClock
from support.client import assert_error, listed_pids
from support.daemon import run
from support.scene import CRITICAL_BY_SECONDS, LEAKER, LIMIT, LIMITED, NEIGHBOUR, RATE, STEP_SECONDS, Scene

WEB = SOURCE / "src/web"
TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
GZIP = {"Accept-Encoding": "gzip"}


@pytest.fixture
def client(start_daemon, procfs):
    for pid, name, size, cgroup in [(9, "beta", 2, "/app"), (10, "Gamma", 8, "/app/web"),
                                    (100, "alpha", 4, "/apple"), (101, "beta", 1, "/")]:
        procfs.set_process(pid, name, anon=size * MIB)
        procfs.set_identity(pid, name, cgroup=cgroup)
    return start_daemon("--path.procfs", procfs.root).tcp


@pytest.fixture
def scene(start_daemon, procfs, make_folder):
    return Scene(start_daemon, procfs, make_folder)


def crawl(client):
    """The path and reply of each file that the page needs, by following its references."""
    found, paths = {}, ["/"]
    for path in paths:
        found[path] = response = client.request(path)
        assert response.status == 200, f"{path} is not embedded"
        names = re.findall(r"""["'](?:assets/|\./)([\w-]+\.\w+)["']""", response.body.decode())
        paths += {f"/assets/{name}" for name in names} - set(paths)
    return found


def alerts(daemon):
    return daemon.unix.json("/api/v1/alerts")["alerts"]


# Files

def test_every_file_that_the_page_refers_to_is_embedded_as_it_is_in_the_source(client):
    served = {path.rpartition("/")[2] or "index.html": reply.body for path, reply in crawl(client).items()}

    assert served == {path.name: path.read_bytes() for path in WEB.iterdir() if path.suffix[1:] in TYPES}


def test_all_that_is_embedded_takes_under_200_kb(client):
    packed = [client.request(path, headers=GZIP).body for path in crawl(client)]
    program = MEMMOND.read_bytes()
    description = gzip.compress((WEB / "openapi.json").read_bytes())

    assert all(file in program for file in packed)
    assert sum(map(len, packed)) + len(description) < 200000


def test_each_file_has_its_type_and_a_policy_that_allows_only_the_daemon(client):
    for path, response in crawl(client).items():
        policy = dict(rule.split(None, 1) for rule in response.headers["Content-Security-Policy"].split(";"))

        assert response.headers.get_content_type() == TYPES[path.rpartition(".")[2].replace("/", "html")]
        assert response.headers["X-Content-Type-Options"] == "nosniff"
        assert set(policy.values()) == {"'none'", "'self'"}
        for rule in ("default-src", "base-uri", "form-action", "frame-ancestors"):
            assert policy[rule] == "'none'"


@pytest.mark.parametrize("accepted, packed", [("gzip", True), ("br, gzip;q=0.5", True), ("identity", False),
                                              ("gzip;q=0", False), ("br", False)])
def test_a_file_is_gzipped_only_for_a_client_that_accepts_it(client, accepted, packed):
    response = client.request("/assets/app.js", headers={"Accept-Encoding": accepted})

    assert response.headers["Content-Encoding"] == ("gzip" if packed else None)
    assert response.headers["Vary"] == "Accept-Encoding"
    assert (gzip.decompress(response.body) if packed else response.body) == (WEB / "app.js").read_bytes()


def test_a_file_is_sent_again_only_if_its_tag_differs(client):
    files = crawl(client)
    tag, other = files["/"].headers["ETag"], files["/assets/app.js"].headers["ETag"]
    assert len({response.headers["ETag"] for response in files.values()}) == len(files)
    assert files["/"].headers["Cache-Control"] == "no-cache"

    for cached, status in [(tag, 304), (f"{other}, {tag}", 304), (other, 200), ("", 200)]:
        response = client.request("/", headers={"If-None-Match": cached})
        assert (response.status, response.headers["ETag"]) == (status, tag)


@pytest.mark.parametrize("encoding", ["gzip", "identity"])
@pytest.mark.parametrize("method, status", [("HEAD", 200), ("GET", 304)])
def test_head_and_not_modified_give_the_headers_and_not_a_byte_more(client, method, status, encoding):
    whole = client.request("/", headers={"Accept-Encoding": encoding})
    condition = f"If-None-Match: {whole.headers['ETag']}\r\n" if status == 304 else ""
    with client.connect() as connection, connection.makefile("rb") as stream:
        connection.sendall(
            f"{method} / HTTP/1.1\r\nHost: localhost\r\nAccept-Encoding: {encoding}\r\n{condition}\r\n"
            "GET /-/ready HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n".encode())
        headers, _, rest = stream.read().partition(b"\r\n\r\n")

    assert headers.startswith(b"HTTP/1.1 %d " % status)
    assert b"Content-Length: %d" % len(whole.body) in headers.split(b"\r\n")
    assert rest.startswith(b"HTTP/1.1 200 ")


def test_nothing_is_served_but_the_files_of_the_page(client):
    for name in ["", "nonesuch.js", "app", "APP.JS", "app.js/", "app.js.gz", "api.d.ts", "tsconfig.json",
                 "local.mk", "openapi.json", "./app.js", "../assets/app.js", "%ff", "a" * 2000]:
        assert_error(client.request(f"/assets/{name}"), 404)
    assert_error(client.request("/app.js"), 404)
    assert_error(client.request("/assets/app.js", "POST"), 405)


# Routes

def test_the_daemon_describes_itself(start_daemon):
    daemon = start_daemon(settings="forecast: {horizon: 2h}", interval="150ms")
    found = daemon.tcp.json("/api/v1/daemon")
    native, jvm = found.pop("native_agent_path"), found.pop("jvm_agent_path")
    node, runtimes = found.pop("node_agent_path"), found.pop("runtimes")

    assert found.pop("version") in run(MEMMOND, "--version").stdout.split()
    assert found == {"time": pytest.approx(time.time(), abs=60), "hostname": socket.gethostname(),
                     "interval_seconds": 0.15, "horizon_seconds": 7200, "helper": os.geteuid() == 0,
                     "missing_without_helper": ANY, "history_seconds": 30 * 86400,
                     "start_time_seconds": pytest.approx(time.time(), abs=60)}
    assert os.path.isabs(native) and native.endswith("/libmemmon.so")
    assert jvm == native.replace("libmemmon.so", "libmemmon-jvm.so")
    assert runtimes == [
        {"name": "native", "language": "native", "agent_environment": f"LD_PRELOAD={native}"},
        {"name": "jvm", "language": "Java", "agent_environment": f"JAVA_TOOL_OPTIONS=-agentpath:{jvm}"},
        {"name": "python", "language": "Python", "agent_environment": f"LD_PRELOAD={native}"},
        {"name": "node", "language": "JavaScript", "agent_environment": f"NODE_OPTIONS=--require={node}"},
        {"name": "go", "language": "Go", "agent_environment": None}]


def test_an_endangered_limit_is_one_alert_with_its_growers(scene):
    daemon = scene.start()
    assert alerts(daemon) == []
    scene.play(CRITICAL_BY_SECONDS)

    [alert] = alerts(daemon)
    assert "leaker (PID 10) grows by 30.0 MiB a minute" in alert.pop("why")["summary"]
    assert [alert] == [{
        "alert": "critical", "limit_kind": "cgroup", "limit_cgroup": LIMITED, "limit_bytes": LIMIT,
        "time_to_limit_seconds": pytest.approx(600 - CRITICAL_BY_SECONDS, rel=0.2),
        "unit": "app-web.slice", "pid": None, "comm": None, "pool": None,
        "pod_namespace": None, "pod_name": None, "container_name": None,
        "reason": "growth", "stall_ratio": None, "program": "leaker",
        "growth_bytes_per_second": pytest.approx(RATE, rel=0.1),
        "growers": [{"pid": LEAKER, "comm": "leaker", "program": "leaker",
                     "growth_bytes_per_second": pytest.approx(RATE, rel=0.1)}]}]


def test_alerts_on_pools_name_their_owner_and_the_most_urgent_is_first(start_daemon, make_folder):
    clock = FakeClock(make_folder(), int(time.clock_gettime(time.CLOCK_BOOTTIME)) + 10)
    daemon = start_daemon(interval="10ms", max_interval="10ms", env=clock.env)
    limits = {"later": 64 * MIB, "first": 58 * MIB, "last": 70 * MIB, "safe": None}
    for size in range(MIB, 56 * MIB, MIB):
        clock.set(clock.seconds + STEP_SECONDS)
        pools = [{"name": name, "used_bytes": size} | ({"limit_bytes": limit} if limit else {})
                 for name, limit in limits.items()]
        assert tell(daemon.agent_socket, pools_line(*pools)) == []
        daemon.wait_for_polls()
    mine = [alert for alert in alerts(daemon) if alert["pid"] == os.getpid()]

    assert [(alert["pool"], alert["limit_bytes"]) for alert in mine] == [
        (name, limits[name]) for name in ("first", "later", "last")]
    assert {(alert["limit_kind"], alert["limit_cgroup"], alert["comm"]) for alert in mine} == {
        ("pool", None, daemon.process(os.getpid())["comm"])}


# Lists

def test_the_total_counts_what_matched_before_the_limit(client):
    for kind, query, total, length in [
        ("processes", {}, 4, 4), ("processes", {"limit": 1}, 4, 1), ("processes", {"limit": 0}, 4, 0),
        ("processes", {"search": "bet", "limit": 1}, 2, 1), ("processes", {"pid": 99}, 0, 0),
        ("groups", {"limit": 2}, 3, 2), ("pools", {}, 0, 0),
    ]:
        found = client.json(f"/api/v1/{kind}", **query)
        assert (found["total"], len(found[kind])) == (total, length), (kind, query)


def test_a_label_sorts_as_text_whatever_its_case_and_a_pid_as_a_number(client):
    def column(kind, label, **query):
        return [item[label] for item in client.json(f"/api/v1/{kind}", sort=label, **query)[kind]]

    assert column("processes", "comm", order="ascending") == ["alpha", "beta", "beta", "Gamma"]
    assert column("processes", "comm", limit=2) == ["Gamma", "beta"]
    assert column("groups", "group", order="ascending") == ["alpha", "beta", "Gamma"]
    assert column("processes", "pid", order="ascending") == [9, 10, 100, 101]
    assert column("processes", "pid") == [101, 100, 10, 9]


def test_a_missing_label_sorts_last_in_either_order(scene):
    scene.procfs.set_process(5, "loose")
    client = scene.start().tcp

    assert listed_pids(client, sort="unit") == [LEAKER, NEIGHBOUR, 5]
    assert listed_pids(client, sort="unit", order="ascending") == [NEIGHBOUR, LEAKER, 5]


def test_a_cgroup_selects_its_processes_and_those_below_it(client):
    for cgroup, pids in [("/app", [10, 9]), ("/app/web", [10]), ("/apple", [100]), ("/", [10, 100, 9, 101]),
                         ("/ap", []), ("app", []), ("/app/web/more", [])]:
        assert listed_pids(client, cgroup=cgroup) == pids, cgroup
    assert listed_pids(client, cgroup="/app", comm="beta") == [9]


def test_a_sparkline_spans_the_history_evenly_with_the_oldest_first(scene):
    client = scene.start().tcp
    first = scene.size
    scene.play(200)

    def sparkline(kind, count, **labels):
        [item] = client.json(f"/api/v1/{kind}", sparkline=count, **labels)[kind]
        return item["sparkline"]

    ramp = pytest.approx([first + RATE * 50 * step for step in range(5)], abs=RATE * STEP_SECONDS)
    assert sparkline("processes", 5, pid=LEAKER) == ramp
    assert sparkline("groups", 5, group="leaker") == ramp
    assert sparkline("cgroups", 2, cgroup=LIMITED) == [first + 4 * MIB, scene.size + 4 * MIB]
    assert set(sparkline("processes", 64, pid=NEIGHBOUR)) == {4 * MIB}
    assert "sparkline" not in client.json("/api/v1/processes")["processes"][0]


def test_a_bad_parameter_is_told_its_cause(client):
    for route, cause in [
        *((f"processes?sparkline={count}", "from 2 to 64") for count in (1, 65, -2, 2.5, "", "x", "9" * 30)),
        ("groups?sort=comm", "nor a label"),
        ("cgroups?sort=pid", "nor a label"),
        ("groups?cgroup=/", "cgroup"),
        ("host?sparkline=8", "sparkline"),
        ("alerts?limit=1", "limit"),
        ("daemon?colour=red", "colour"),
    ]:
        assert_error(client.request(f"/api/v1/{route}"), 400, cause)
