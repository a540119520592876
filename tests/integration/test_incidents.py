"""What is recorded as an incident, and what it holds."""

import json
import os
import resource
import shutil
import signal
import time

import pytest

from support import MIB, wait_for
from support.agent import pools_line, tell
from support.boot import FakeClock
from support.daemon import run
from support.heap import AGENT, HEAP_PROGRAM, VIEWS, Profiled, line_of
from support.incidents import (COUNTER, LIMIT, SERVICE, KillScene, bytes_in, listed, pprof_rows,
                               wait_for_incident, whole)
from support.jvm import JDKS, exhaust, needs_agent, site, site_of

both_versions = pytest.mark.parametrize("scene", [2, 1], indirect=True, ids=["v2", "v1"])


@pytest.fixture
def scene(request, start_daemon, procfs, make_folder):
    return KillScene(start_daemon, procfs, make_folder, getattr(request, "param", 2))


@pytest.fixture
def clock(make_folder):
    """For real processes, which must not seem to start in the future."""
    return FakeClock(make_folder(), int(time.clock_gettime(time.CLOCK_BOOTTIME)) + 60)


@both_versions
def test_a_kill_names_its_victim_limit_and_neighbours_and_outlasts_a_crash_of_the_daemon(scene):
    daemon = scene.start()
    pid = scene.kill("web")
    incident = wait_for_incident(daemon, kind="oom-kill")

    assert incident.items() >= {
        "version": 1, "victim": "confirmed", "count": 1, "pid": pid, "comm": "web", "group": "web",
        "unit": "web.service", "cgroup": SERVICE, "consumption_bytes": 48 * MIB, "limit_bytes": LIMIT,
        "limit_kind": "cgroup", "limit_cgroup": SERVICE, "has_heap": False, "heap": None}.items()
    assert incident["history"][-1]["consumption_bytes"] == 48 * MIB
    assert incident["limit_history"] and incident["forecast"]["trend"] == "learning"
    assert [neighbour["pid"] for neighbour in incident["neighbours"]] == [10]
    assert f"incident: oom-kill: web (PID {pid}) in {SERVICE} was killed" in daemon.log

    file = scene.folder / f"{incident['id']}.json"
    wait_for(file.exists)
    assert json.loads(file.read_text()) == incident and file.stat().st_mode & 0o077 == 0
    assert daemon.stop(signal.SIGKILL) == -signal.SIGKILL
    daemon = scene.start()
    daemon.wait_for_polls(5)
    assert [whole(daemon, each) for each in listed(daemon)] == [incident]


@both_versions
def test_a_kill_with_no_victim_in_sight_still_counts_and_an_exit_does_not(scene):
    daemon = scene.start()
    with daemon.stopped():
        scene.count_kills(3)
    incident = wait_for_incident(daemon, victim="unknown", count=3)
    assert (incident["pid"], incident["process"], incident["limit_cgroup"]) == (None, None, SERVICE)

    scene.end(scene.add("web"), kills=0)
    daemon.wait_for_polls(5)
    assert [each["count"] for each in listed(daemon)] == [3]
    assert [series for series in daemon.metrics().series(COUNTER) if series[1]] == [
        ({"kind": "oom-kill", "unit": "web.service"}, 3)]


@both_versions
def test_a_kill_in_a_cgroup_that_no_poll_has_seen_is_counted_under_its_limit(scene):
    daemon, first_child = scene.start(), f"{SERVICE}/job"
    with daemon.stopped():
        scene.tree.set_cgroup(first_child, anon=7 * MIB, limit=8 * MIB, oom_kills=2)
        scene.procfs.write("vmstat", "oom_kill 2\n")
    incident = wait_for_incident(daemon, victim="unknown", count=2)
    assert (incident["cgroup"], incident["limit_bytes"]) == (first_child, 8 * MIB)


def test_the_counter_starts_at_zero_and_outlives_the_group_and_the_cgroup(scene):
    daemon = scene.start()
    pid = scene.add("web")

    def counts():
        return {labels["kind"]: count for labels, count in daemon.metrics().series(COUNTER, group="web")}
    assert wait_for(counts) == {"oom-kill": 0, "oom-exit": 0, "jvm-oom": 0, "critical-alert": 0, "stall": 0}
    scene.end(pid, kills=1)
    scene.tree.remove(SERVICE)
    scene.clock.set(1000)

    wait_for(lambda: daemon.group("web") is None)
    assert counts() == {"oom-kill": 1, "oom-exit": 0, "jvm-oom": 0, "critical-alert": 0, "stall": 0}


def test_a_crash_loop_is_one_incident_whose_count_goes_on_after_a_restart(scene):
    daemon = scene.start()
    for name in ["web"] * 10 + ["cron"] + ["web"] * 10:
        scene.kill(name)
    assert [(each["comm"], each["count"]) for each in listed(daemon)] == [("web", 20), ("cron", 1)]
    assert daemon.metric(COUNTER, kind="oom-kill", group="web") == 20

    daemon = scene.restart()
    scene.kill("web")
    incident = wait_for_incident(daemon, comm="web", count=21)
    assert incident["first_time"] < incident["time"] and len(list(scene.folder.glob("*.json"))) == 2


@pytest.mark.parametrize("age, lifetime, members, folded", [
    pytest.param(60, 5, {}, True, id="a loop"),
    pytest.param(700, 5, {}, False, id="long ago"),
    pytest.param(-86400, 5, {}, False, id="before the clock was set back"),
    pytest.param(60, 3600, {}, False, id="the end of a long run"),
    pytest.param(60, 5, {"cgroup": "/other.service"}, False, id="elsewhere"),
    pytest.param(60, 5, {"kind": "jvm-oom"}, False, id="another kind"),
])
def test_only_a_like_and_recent_incident_takes_in_new_kills(scene, age, lifetime, members, folded):
    scene.store("earlier", age, comm="web", pid=7,
                process={"start_time_seconds": time.time() - age - lifetime}, **members)
    daemon = scene.start()
    pids = [scene.kill("web"), scene.kill("web")]

    counts = {each["id"] == "earlier": each["count"] for each in listed(daemon)}
    assert counts == ({True: 3} if folded else {True: 1, False: 2})
    assert wait_for_incident(daemon, count=3 if folded else 2)["pid"] in pids


def test_a_hostile_name_stays_text(scene, require):
    require("promtool")
    name = 'a"},\\u0\x1b[2J\n%n'
    daemon = scene.start()
    scene.kill(name)

    assert wait_for_incident(daemon, comm=name)["group"] == name
    assert daemon.metric(COUNTER, kind="oom-kill", group=name) == 1
    assert "\x1b" not in daemon.log and all(line.startswith("memmond: ") for line in daemon.log.splitlines())
    result = run("promtool", "check", "metrics", input=daemon.tcp.request("/metrics").body.decode())
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert wait_for_incident(scene.restart(), comm=name)["group"] == name


@needs_agent
def test_a_heap_that_is_freed_between_the_error_and_the_poll_is_recorded_as_it_was(start_daemon, start_jvm):
    daemon = start_daemon()
    jvm = start_jvm(heap="32m", agent="sample_bytes=65536", daemon=daemon)
    daemon.wait_for_pool(jvm.pid, "jvm-heap", oom_errors_total=0)
    with daemon.stopped():
        exhaust(jvm)
        jvm.command("churn", 64 * MIB)

    assert site("leak") in map(site_of, wait_for_incident(daemon, kind="jvm-oom")["heap"]["stacks"][:2])


@needs_agent
@pytest.mark.parametrize("jdk", JDKS, ids=str)
def test_a_jvms_error_is_recorded_once_with_the_stack_that_held_the_heap(start_daemon, start_jvm, require,
                                                                         tmp_path, jdk):
    require("go")
    daemon = start_daemon()
    jvm = start_jvm(jdk=jdk, heap="32m", agent="sample_bytes=65536", daemon=daemon)
    pool = daemon.wait_for_pool(jvm.pid, "jvm-heap", oom_errors_total=0)
    daemon.wait_for_process(jvm.pid, group=jvm.name)
    exhaust(jvm)
    incident = wait_for_incident(daemon, kind="jvm-oom")

    assert incident.items() >= {"pid": jvm.pid, "comm": jvm.name, "oom_error": "heap", "count": 1,
                                "limit_bytes": pool["limit_bytes"], "history_subject": "pool"}.items()
    assert site_of(incident["heap"]["stacks"][0]) == site("leak")
    held = bytes_in(incident["heap"], "Subject.leak")
    assert held > 16 * MIB
    assert pprof_rows(daemon, incident, tmp_path)["Subject.leak"] == pytest.approx(held, abs=10)

    assert daemon.stop() == 0
    daemon = start_daemon("--state-dir", daemon.state_dir, runtime_dir=daemon.runtime_dir)
    daemon.wait_for_pool(jvm.pid, "jvm-heap", oom_errors_total=1)
    daemon.wait_for_polls()
    assert [each["count"] for each in listed(daemon)] == [1]
    exhaust(jvm)
    wait_for_incident(daemon, id=incident["id"], count=2)
    assert daemon.metric(COUNTER, kind="jvm-oom", group=jvm.name) == 1


@needs_agent
def test_a_jvm_that_exits_before_the_next_poll_is_recorded(daemon, start_jvm):
    jvm = start_jvm("-XX:MaxMetaspaceSize=16m", agent="", daemon=daemon)
    daemon.wait_for_pool(jvm.pid, "jvm-metaspace", oom_errors_total=0)
    with daemon.stopped():
        exhaust(jvm, "keep-plugins")
        jvm.exit()

    incident = wait_for_incident(daemon, kind="jvm-oom", pid=jvm.pid, oom_error="metaspace", count=1)
    assert incident["limit_bytes"] == 16 * MIB and incident["has_heap"]


def recorded(daemon, pid):
    return [each for each in listed(daemon, kind="critical-alert") if each["pid"] == pid]


def test_a_pools_alert_that_comes_back_long_after_a_restart_is_not_recorded_again(start_daemon, clock):
    options = {"interval": "10ms", "max_interval": "10ms", "env": clock.env}
    daemon = start_daemon(**options)
    sizes = iter(range(MIB, 64 * MIB, MIB))

    def grow_until_critical():
        for size in sizes:
            clock.set(clock.seconds + 10)
            line = pools_line({"name": "cache", "used_bytes": size, "limit_bytes": 64 * MIB})
            assert tell(daemon.agent_socket, line) == []
            daemon.wait_for_polls()
            if daemon.pool(os.getpid(), "cache")["alert"] == "critical":
                daemon.wait_for_polls(3)
                return [(each["limit_kind"], each["count"]) for each in recorded(daemon, os.getpid())]
    assert grow_until_critical() == [("pool", 1)]
    assert daemon.stop() == 0
    daemon = start_daemon("--state-dir", daemon.state_dir, **options)
    daemon.wait_for_polls(5)

    assert grow_until_critical() == [("pool", 1)]


def test_a_critical_alert_is_stored_with_the_names_of_a_native_agents_stacks(start_daemon, cleanup, require,
                                                                             make_folder, tmp_path, clock):
    require("go")
    folder = make_folder()
    daemon = start_daemon(interval="20ms", max_interval="20ms", env=clock.env)
    program = Profiled(daemon, shutil.copy(HEAP_PROGRAM, folder), {"LD_PRELOAD": shutil.copy(AGENT, folder)})
    cleanup.callback(program.exit)
    limit = program.status()["VmData"] + 64 * MIB
    resource.prlimit(program.pid, resource.RLIMIT_DATA, (limit, limit))
    daemon.wait_for_process(program.pid, agent="native")

    for _ in range(56):
        with daemon.stopped():
            program.command(f"cache {MIB}")
            clock.set(clock.seconds + 10)
        daemon.wait_for_polls()
        if recorded(daemon, program.pid):
            break
    [incident] = recorded(daemon, program.pid)
    assert incident.items() >= {"kind": "critical-alert", "victim": None, "limit_kind": "rlimit_data",
                                "limit_bytes": limit}.items()

    file = daemon.state_dir / f"incidents/{incident['id']}.json"
    wait_for(lambda: file.exists() and not json.loads(file.read_text())["heap"]["symbols_pending"])
    heap = json.loads(file.read_text())["heap"]
    function, line = site_of(heap["stacks"][0])
    assert function and line == line_of("cache")
    program.exit()
    held = bytes_in(heap, function)
    assert pprof_rows(daemon, incident, tmp_path)[function] == pytest.approx(held, abs=10)
    for view in VIEWS:
        assert daemon.unix.json(f"/api/v1/incidents/{incident['id']}/heap", view=view)["view"] == view
