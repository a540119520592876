"""/metrics as Prometheus and its tools read it, while processes with awkward names run."""

import gzip
import re
import time

import pytest
from pytest import approx

from support import MEMMOND, MIB, field_names, wait_for
from support.daemon import run
from support.metrics import Metrics

OPENMETRICS = "application/openmetrics-text"
PROMETHEUS_ACCEPT = f"{OPENMETRICS};version=1.0.0,text/plain;version=0.0.4;q=0.5,*/*;q=0.1"

# A process's name, and the group that it must be found in.
AWKWARD_NAMES = {
    b'say "hi"': 'say "hi"',
    b"back\\slash\\": "back\\slash\\",
    b"(sd-pam)": "(sd-pam)",
    b"nap (2) .sh": "nap (2) .sh",
    b"a) R 1 2 3 (": "a) R 1 2 3 (",
    b"two\nlines)\n": "two\nlines)\n",
    b"two\\nlines": "two\\nlines",
    b"\nVmSwap: 9 kB": "\nVmSwap: 9 kB",
    b'"} 1\nx{a="': '"} 1\nx{a="',
    b"\x1b[2J\t\r\x7f": "\x1b[2J\t\r\x7f",
    b"%s%n&a=b+c/#": "%s%n&a=b+c/#",
    "żółw🐢".encode(): "żółw🐢",
    b"cut\xe6\xad": "cut\ufffd\ufffd",
    b"half\xed\xa0\x80": "half\ufffd\ufffd\ufffd",
    b"bad\xff": "bad\ufffd",
    b"bad\xfe": "bad\ufffd",
    b"": "__unnamed__",
    b"__other__": "__other___",
}


@pytest.fixture
def awkward(spawn):
    """The group of each PID."""
    return {spawn(name, touch=MIB).pid: group for name, group in AWKWARD_NAMES.items()}


@pytest.fixture
def wide_daemon(awkward, start_daemon):
    """Exports the awkward processes, however many larger ones the host has."""
    daemon = start_daemon(settings="export: {top_processes: 1000, max_groups: 1000}")
    daemon.wait_for_polls()
    return daemon


def test_awkward_names_stay_text_in_metrics_and_json(awkward, wide_daemon):
    metrics = wide_daemon.metrics()

    for pid, group in awkward.items():
        consumption = approx(MIB, rel=0.5)
        assert metrics.value("memmond_process_consumption_bytes", pid=pid, group=group) == consumption
        assert metrics.value("memmond_group_processes", group=group) >= list(awkward.values()).count(group)
        wide_daemon.wait_for_process(pid, group=group, consumption_bytes=consumption)
        assert pid in [process["pid"] for process in wide_daemon.processes(group=group)]
        assert wide_daemon.history("group", group=group)["group"] == group


def test_an_empty_label_is_absent_from_metrics_and_null_in_json(awkward, wide_daemon):
    pid = next(pid for pid, group in awkward.items() if group == "__unnamed__")
    [(labels, _)] = wide_daemon.metrics().series("memmond_process_consumption_bytes", pid=pid)

    assert "comm" not in labels
    assert wide_daemon.process(pid)["comm"] is None


def test_promtool_has_no_complaint(require, wide_daemon):
    require("promtool")
    result = run("promtool", "check", "metrics", input=wide_daemon.tcp.request("/metrics").body.decode())

    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_prometheus_stores_every_series(awkward, wide_daemon, start_prometheus):
    prometheus = start_prometheus(wide_daemon)
    target = prometheus.wait_for_scrape()

    assert (target["health"], target["lastError"]) == ("up", "")
    stored = prometheus.query("memmond_process_anon_bytes")
    # An interpreter that has just started elsewhere on the host has no group until its program is known.
    assert {(int(labels["pid"]), labels.get("group")) for labels, _ in stored} >= awkward.items()
    [(labels, members)] = prometheus.query('memmond_group_processes{group=~"bad."}')
    assert labels["group"] == "bad\ufffd" and members >= 2
    assert not re.search(r"level=(warn|error).*scrape", prometheus.log)


@pytest.mark.parametrize("accept, openmetrics", [
    (None, False),
    ("*/*", False),
    ("text/plain;version=0.0.4", False),
    ("application/json", False),
    (f"{OPENMETRICS};q=0,text/plain", False),
    (OPENMETRICS, True),
    (PROMETHEUS_ACCEPT, True),
])
def test_the_format_follows_accept(daemon, accept, openmetrics):
    response = daemon.tcp.request("/metrics", headers={"Accept": accept} if accept else {})

    expected = f"{OPENMETRICS}; version=1.0.0" if openmetrics else "text/plain; version=0.0.4"
    assert response.headers["Content-Type"].startswith(expected)
    assert response.body.endswith(b"\n# EOF\n") == openmetrics
    assert Metrics(response.body).value("memmond_host_total_bytes") > 0


@pytest.mark.parametrize("accept", ["text/plain", OPENMETRICS])
def test_each_family_is_described_once_and_kept_together(wide_daemon, accept):
    body = wide_daemon.tcp.request("/metrics", headers={"Accept": accept}).body
    metrics = Metrics(body)

    for name in metrics.names:
        family = name.removesuffix("_total") if accept == OPENMETRICS else name
        if name.endswith("_info") and family not in metrics.comments["TYPE"]:
            family = name.removesuffix("_info")
        assert family in metrics.comments["HELP"]
        assert (metrics.comments["TYPE"][family] == "counter") == name.endswith("_total"), name
    sequence = re.findall(rb"^\w+", body, re.MULTILINE)
    assert sum(a != b for a, b in zip(sequence, sequence[1:])) == len(metrics.names) - 1
    assert not re.search(rb" [-+]?(nan|inf)$", body, re.MULTILINE | re.IGNORECASE)


@pytest.mark.parametrize("accept_encoding, compressed", [
    ("gzip", True),
    ("deflate, GZIP;q=0.5, br", True),
    ("identity", False),
    ("gzip;q=0", False),
    ("gzip; q=0.0, identity", False),
    ("notgzip", False),
])
def test_compression_follows_accept_encoding(daemon, accept_encoding, compressed):
    # Both formats in turn, since each has a cached body of its own.
    for accept in ("text/plain", OPENMETRICS):
        headers = {"Accept": accept, "Accept-Encoding": accept_encoding}
        response = daemon.tcp.request("/metrics", headers=headers)
        body = gzip.decompress(response.body) if compressed else response.body

        assert response.headers["Content-Encoding"] == ("gzip" if compressed else None)
        assert body.endswith(b"# EOF\n") == (accept == OPENMETRICS)
        assert Metrics(body).value("memmond_polls_total") >= 1


def test_metrics_and_json_give_the_same_figures(start_daemon, procfs):
    procfs.set_process(10, "steady", anon=5 << 40, shmem=3 * MIB, swap=MIB, faults=(2**53 - 1, 7))
    daemon = start_daemon("--path.procfs", procfs.root, interval="1h", max_interval="1h")
    metrics = daemon.metrics()

    for kind, subject in [("host", daemon.host()), ("group", daemon.group("steady")),
                          ("process", daemon.process(10))]:
        served = {name.removeprefix(f"memmond_{kind}_"): metrics.value(name)
                  for name in metrics.names if name.startswith(f"memmond_{kind}_")}
        figures = {field: subject[field] for field in field_names() if subject.get(field) is not None}
        if "trend" in figures:
            figures["growing"] = figures.pop("trend") == "growing"
            figures["alert_level"] = ("none", "warning", "critical").index(figures.pop("alert"))
        assert served == figures


def test_the_daemon_reports_on_itself(start_daemon):
    began = time.time()
    daemon = start_daemon()
    daemon.wait_for_polls()
    metrics = daemon.metrics()
    [(build, one)] = metrics.series("memmond_build_info")

    assert one == 1 and build["version"] in run(MEMMOND, "--version").stdout
    assert began - 2 <= metrics.value("process_start_time_seconds") <= time.time() + 2
    assert 0 < metrics.value("process_resident_memory_bytes") < metrics.value("process_virtual_memory_bytes")
    assert 0 < metrics.value("memmond_held_descriptors") < metrics.value("process_open_fds")
    assert metrics.value("process_open_fds") <= metrics.value("process_max_fds")
    assert metrics.value("process_cpu_seconds_total") >= 0
    assert metrics.value("memmond_snapshot_age_seconds") >= 0
    assert metrics.value("memmond_config_last_reload_successful") == 1


def test_polls_that_could_not_run_are_counted(start_daemon):
    daemon = start_daemon(interval="10ms")
    before = daemon.metric("memmond_missed_polls_total")
    with daemon.stopped():
        # The length of the stall is the input here.
        time.sleep(0.2)

    wait_for(lambda: daemon.metric("memmond_missed_polls_total") >= before + 10)
