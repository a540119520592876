"""Alerts, from a real daemon on a made-up host whose clock the test moves; and urgent polls, in real time."""

import re
import resource
import shutil

import pytest

from support import KIB, MIB, SOURCE, wait_for
from support.daemon import at_least, run
from support.incidents import COUNTER, listed, wait_for_incident
from support.scene import (CRITICAL_BY_SECONDS, LEAKER, LIMIT, LIMITED, NEIGHBOUR, PAGE_LEVEL, QUIET, RATE,
                           SERVICE, STEP_SECONDS, WORKER, Scene)

CRITICAL = [({"limit_kind": "cgroup", "limit_cgroup": LIMITED, "reason": "growth"}, 2)]


@pytest.fixture
def scene(start_daemon, procfs, make_folder):
    return Scene(start_daemon, procfs, make_folder)


def test_a_leak_under_nested_limits_is_one_page_that_names_the_grower(scene):
    daemon = scene.start()
    assert daemon.process(LEAKER)["trend"] == "learning"
    scene.play(CRITICAL_BY_SECONDS)
    rate = pytest.approx(RATE, rel=0.1)
    time_left = pytest.approx(600 - CRITICAL_BY_SECONDS, rel=0.2)

    metrics = daemon.metrics()
    assert scene.pages() == CRITICAL
    assert metrics.value("memmond_limit_time_to_limit_seconds", limit_cgroup=LIMITED) == time_left
    assert metrics.series("memmond_limit_grower_bytes_per_second") == [
        ({"limit_kind": "cgroup", "limit_cgroup": LIMITED, "pid": str(LEAKER), "comm": "leaker",
          "program": "leaker", "unit": "web.service"}, rate)]
    assert metrics.value("memmond_limit_growth_bytes_per_second", limit_cgroup=LIMITED) == rate
    assert metrics.value("memmond_limit_info", program="leaker", unit="web.service") == 1
    assert metrics.by("pid", "memmond_process_alert_level") == {str(LEAKER): 2, str(NEIGHBOUR): 0}

    daemon.wait_for_process(LEAKER, trend="growing", alert="critical", time_to_limit_seconds=time_left)
    growers = [{"pid": LEAKER, "comm": "leaker", "program": "leaker", "growth_bytes_per_second": rate}]
    for path in (WORKER, SERVICE, LIMITED):
        assert (scene.cgroup(path)["alert"], scene.cgroup(path)["growers"]) == ("critical", growers)
    host = daemon.host()
    assert (host["alert"], host["growers"], host["growing_processes"]) == ("none", growers, 1)
    assert daemon.group("leaker")["growing_processes"] == 1
    assert daemon.log.count(f"alert: critical: process leaker (PID {LEAKER})") == 1
    assert re.search(rf"alert: critical: cgroup {LIMITED} .*growing: leaker \(PID {LEAKER}\)\n", daemon.log)

    incident = wait_for_incident(daemon, kind="critical-alert")
    assert incident.items() >= {"count": 1, "pid": LEAKER, "victim": None, "limit_cgroup": LIMITED,
                                "limit_bytes": LIMIT}.items()
    assert incident["forecast"]["alert"] == "critical"
    assert incident["forecast"]["growth_bytes_per_second"] == rate
    assert metrics.value(COUNTER, kind="critical-alert", group="leaker") == 1

    # The neighbour shares the limit, but not the blame.
    daemon.wait_for_process(NEIGHBOUR, trend="steady", alert="none", time_to_limit_seconds=None)
    assert (scene.cgroup(QUIET)["alert"], scene.cgroup(QUIET)["growers"]) == ("none", [])
    assert daemon.group("neighbour")["growing_processes"] == 0
    assert "neighbour" not in daemon.log and QUIET not in daemon.log


def test_the_prometheus_rules_use_only_metrics_that_an_alerting_daemon_has(scene):
    rules = "".join((SOURCE / f"etc/prometheus/{name}.yml").read_text() for name in ("alerts", "recording"))
    used = set(re.findall(r"(?<!:)\bmemmond_\w+", rules))
    daemon = scene.start()
    scene.play(CRITICAL_BY_SECONDS)

    assert PAGE_LEVEL in used and used - {"memmond_limit_stall_ratio"} <= daemon.metrics().names


def test_a_leak_with_no_cgroup_limit_pages_for_the_host(scene):
    scene.limits, scene.total = {}, LIMIT + 32 * MIB
    scene.set_size(scene.size)
    daemon = scene.start()
    scene.play(CRITICAL_BY_SECONDS)

    assert scene.pages() == [({"limit_kind": "host", "reason": "growth"}, 2)]
    assert re.search(rf"alert: critical: the host .*growing: leaker \(PID {LEAKER}\)\n", daemon.log)


def test_an_alerting_process_is_exported_beyond_the_top_and_its_name_stays_text(scene, require):
    require("promtool")
    scene.leaker_name = 'a"} \\{\x1b[2J'
    scene.set_size(scene.size)
    daemon = scene.start("export: {top_processes: 0}")
    assert daemon.metrics().series("memmond_process_consumption_bytes") == []
    scene.play(CRITICAL_BY_SECONDS)

    assert daemon.metrics().by("comm", "memmond_process_alert_level") == {scene.leaker_name: 2}
    assert daemon.metric("memmond_limit_grower_bytes_per_second", comm=scene.leaker_name) > 0
    assert "\x1b" not in daemon.log
    result = run("promtool", "check", "metrics", input=daemon.tcp.request("/metrics").body.decode())
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_an_alert_is_back_in_the_first_scrape_after_a_restart(scene):
    scene.start()
    scene.play(CRITICAL_BY_SECONDS)
    assert scene.daemon.stop() == 0
    scene.set_size(scene.size + RATE * STEP_SECONDS)
    scene.clock.set(scene.clock.seconds + STEP_SECONDS)
    scene.start()

    for _ in range(5):
        assert scene.pages() == CRITICAL
        assert scene.daemon.metric("memmond_limit_grower_bytes_per_second", pid=LEAKER) > 0
        scene.play(STEP_SECONDS)
    assert [(each["kind"], each["count"]) for each in listed(scene.daemon)] == [("critical-alert", 1)]


@pytest.mark.parametrize("cure, reason", [
    ("free", "has room again, since memory was freed"), ("exit", "exited"),
    ("kill", "was killed by the kernel"),
    ("raise the limits", "has had its limit raised")])
def test_the_log_says_how_an_alert_ended(scene, cure, reason):
    scene.procfs.write("vmstat", "oom_kill 0\n")
    daemon = scene.start()
    scene.play(CRITICAL_BY_SECONDS)
    assert scene.pages() == CRITICAL

    if cure == "free":
        scene.set_size(16 * MIB)
    elif cure in ("exit", "kill"):
        with daemon.stopped():
            shutil.rmtree(scene.procfs.root / str(LEAKER))
            scene.set_size(0)
            if cure == "kill":
                scene.procfs.write("vmstat", "oom_kill 1\n")
                for path in (WORKER, SERVICE, LIMITED, "/app.slice"):
                    scene.tree.write(path, "memory.events", "oom 1\noom_kill 1\n")
        if cure == "kill":
            wait_for_incident(daemon, kind="oom-kill")
    else:
        scene.limits = {}
    scene.play(90, rate=RATE if cure == "raise the limits" else 0)

    assert scene.pages() == []
    assert daemon.log.count(f"alert ended: process leaker (PID {LEAKER}) {reason}") == 1
    around = {"exit": " has room again", "kill": f": leaker (PID {LEAKER}) {reason}"}.get(cure, f" {reason}")
    assert daemon.log.count(f"alert ended: cgroup {LIMITED}{around}") == 1


def test_silencing_leaves_the_trend_and_a_shared_limit_until_all_under_it_are_silent(scene):
    daemon = scene.start("forecast: {overrides: [{unit: 'web.*', alerts: false}]}")
    scene.play(CRITICAL_BY_SECONDS)
    daemon.wait_for_process(LEAKER, trend="growing", alert="none")
    assert [scene.cgroup(path)["alert"] for path in (SERVICE, LIMITED)] == ["none", "critical"]
    assert "alert: critical: process" not in daemon.log

    daemon.reload("forecast: {overrides: [{unit: 'web.*', alerts: false}, {group: 'neigh*', alerts: false}]}")
    wait_for(lambda: f"alert ended: cgroup {LIMITED} is silenced" in daemon.log)
    assert scene.pages() == []

    daemon.reload("")
    daemon.wait_for_process(LEAKER, alert="critical")
    assert scene.pages() == CRITICAL


def test_a_silenced_leak_under_its_own_limit_does_not_page_for_an_outer_one_that_it_cannot_reach(scene):
    scene.limits = {SERVICE: LIMIT, "/app.slice": LIMIT + 80 * MIB}
    scene.set_size(scene.size)
    scene.start("forecast: {overrides: [{unit: web.service, alerts: false}]}")
    scene.play(590)

    assert scene.pages() == []


def test_growth_during_a_warm_up_is_not_held_against_a_process(scene):
    daemon = scene.start("forecast: {overrides: [{unit: '*.service', warmup: 9m}]}")
    scene.play(CRITICAL_BY_SECONDS)
    daemon.wait_for_process(LEAKER, trend="learning", alert="none")
    scene.play(400, rate=0)

    daemon.wait_for_process(LEAKER, trend="steady", alert="none")
    assert "alert:" not in daemon.log


def test_a_leak_that_outlasts_the_warm_up_is_caught(scene):
    daemon = scene.start("forecast: {overrides: [{group: leaker, warmup: 1m}]}")
    scene.play(CRITICAL_BY_SECONDS + 30)

    daemon.wait_for_process(LEAKER, alert="critical")


@pytest.mark.parametrize("settings, cause", [
    ("forecast: {horizon: 59s}", "horizon"),
    ("forecast: {horizon: 8d}", "horizon"),
    ("forecast: {horizon: soon}", "soon"),
    ("forecast: {horizn: 1h}", 'did you mean "horizon"'),
    ("forecast: {overrides: 5}", "overrides"),
    ("forecast: {overrides: [{alerts: false}]}", "group"),
    ("forecast: {overrides: [{group: a, warmup: -1h}]}", "warmup"),
    ("forecast: {overrides: [{group: a, warmup: 366d}]}", "warmup"),
    ("forecast: {overrides: [{unit: a, alerts: sometimes}]}", "alerts"),
    ("state: {save_interval: 9ms}", "save_interval"),
    ("state: {save_interval: 2d}", "save_interval"),
])
def test_a_bad_setting_is_refused_with_its_line_and_cause(check, settings, cause):
    result = check(f"interval: 1s\n{settings}\n")

    assert result.returncode == 1
    assert cause in result.stderr.partition("memmond.yml:2: ")[2]


def test_a_process_that_nears_its_limit_is_polled_faster_until_the_danger_passes(start_daemon, spawn):
    subject, bystander = spawn(), spawn()
    daemon = start_daemon(interval="1s", max_interval="1s")
    hard_limit = resource.getrlimit(resource.RLIMIT_AS)[1]

    def grow_at_the_limit():
        room = subject.status()["VmSize"] + 128 * KIB
        resource.prlimit(subject.pid, resource.RLIMIT_AS, (room, hard_limit))
        subject.touch(64 * KIB)
        times = [point["time"] for point in daemon.history("process", pid=subject.pid)["points"]]
        return (daemon.process(subject.pid)["poll_interval_seconds"] == 0.1
                and len(times) >= 5 and times[-1] - times[-5] < 1)
    wait_for(grow_at_the_limit, "five samples within one interval")
    assert daemon.process(bystander.pid)["poll_interval_seconds"] == 1

    resource.prlimit(subject.pid, resource.RLIMIT_AS, (hard_limit, hard_limit))
    daemon.wait_for_process(subject.pid, poll_interval_seconds=at_least(1))
