"""The wall clock is stepped, for the daemon alone. The times shown move with it, and nothing else."""

import time

import pytest

from support import KIB, MIB, wait_for
from support.boot import FakeClock, set_boot_id
from support.daemon import at_least
from support.incidents import KillScene, listed, wait_for_incident

HOUR, YEAR = 3600, 365 * 86400
PID = 10
RATE = 256 * KIB
STEPS = pytest.mark.parametrize("step", [YEAR, -YEAR], ids=["forwards", "backwards"])


@pytest.fixture
def scene(start_daemon, procfs, make_folder):
    set_boot_id(procfs, 1)
    return KillScene(start_daemon, procfs, make_folder)


def leak(scene, seconds):
    for _ in range(seconds // 20):
        with scene.daemon.stopped():
            scene.clock.set(scene.clock.seconds + 20)
            scene.procfs.set_process(PID, "leaker", anon=RATE * scene.clock.seconds)
        scene.daemon.wait_for_polls()


def times(daemon, subject, **labels):
    return [point["time"] for point in daemon.history(subject, **labels)["points"]]


@STEPS
def test_a_forecast_and_its_history_go_on_through_a_step_and_a_restart(scene, step):
    def check(ahead):
        process, points = scene.daemon.process(PID), times(scene.daemon, "process", pid=PID)
        assert process["trend"] == "growing"
        assert process["growth_bytes_per_second"] == pytest.approx(RATE, rel=0.1)
        assert process["observed_seconds"] == pytest.approx(scene.clock.seconds - 10, abs=1)
        assert process["time"] == pytest.approx(time.time() + ahead, abs=60)
        age = process["time"] - process["start_time_seconds"]
        assert age == pytest.approx(scene.clock.seconds - 5, abs=1)
        assert points == sorted(points) and points[-1] == pytest.approx(process["time"], abs=60)
        assert points[-1] - points[0] == pytest.approx(process["observed_seconds"], abs=1)

    scene.procfs.set_process(PID, "leaker", anon=RATE * 10)
    scene.start()
    leak(scene, 500)
    check(0)
    scene.clock.set_wall_clock(step)
    leak(scene, 60)
    check(step)
    assert scene.daemon.metric("memmond_snapshot_age_seconds") < 1

    assert scene.daemon.stop() == 0
    scene.clock.set_wall_clock(0)
    scene.start()
    leak(scene, 60)
    check(0)


@pytest.mark.parametrize("step, age", [(HOUR, HOUR), (-YEAR, 0)], ids=["forwards", "backwards"])
def test_after_a_reboot_the_past_is_never_in_the_future(scene, step, age):
    scene.start()
    leak(scene, 100)
    peak = scene.daemon.group("leaker")["peak_bytes"]
    assert scene.daemon.stop() == 0
    set_boot_id(scene.procfs, 2)
    scene.procfs.set_process(PID, "leaker", anon=MIB)
    scene.clock.set(10)
    scene.clock.set_wall_clock(step)
    daemon = scene.start()

    points = times(daemon, "group", group="leaker")
    assert daemon.group("leaker")["peak_bytes"] == peak
    assert points == sorted(points) and points[-1] - points[0] == pytest.approx(age + 80, abs=30)


@STEPS
def test_incidents_keep_their_order_and_the_earliest_gives_way(scene, step):
    def kill(name):
        scene.kill(name)
        return wait_for_incident(scene.daemon, comm=name)

    def wait_for_only(*incidents):
        assert [each["id"] for each in listed(scene.daemon, limit=3)] == [each["id"] for each in incidents]
        wait_for(lambda: sorted(file.stem for file in scene.folder.iterdir())
                 == sorted(each["id"] for each in incidents))

    settings = "incidents: {max_count: 3}"
    scene.start(settings=settings)
    a, b = kill("a"), kill("b")
    scene.clock.set_wall_clock(step)
    c, d = kill("c"), kill("d")
    assert c["time"] - a["time"] == pytest.approx(step, abs=600)
    wait_for_only(d, c, b)

    scene.restart(settings=settings)
    wait_for_only(d, c, b)
    e = kill("e")
    wait_for_only(e, d, c)
    assert [wait_for_incident(scene.daemon, id=each["id"]) for each in (c, d)] == [c, d]


def test_a_second_that_comes_again_overwrites_no_incident(scene):
    now = time.time()
    stored = {file: file.read_bytes() for file in (
        scene.store(time.strftime("%Y%m%d-%H%M%S-1", time.gmtime(now + second)), -second, comm="earlier",
                    heap=None, heap_views=None) for second in range(60))}
    daemon = scene.start()
    scene.kill("web")

    assert wait_for_incident(daemon, comm="web")["id"] not in {file.stem for file in stored}
    assert daemon.stop() == 0 and all(file.read_bytes() == text for file, text in stored.items())


def test_a_crash_loop_does_not_end_before_it_began(scene):
    daemon = scene.start()
    scene.kill("web")
    scene.clock.set_wall_clock(-300)
    scene.kill("web")

    loop = wait_for_incident(daemon, count=2)
    assert loop["first_time"] <= loop["time"]


def test_a_jvms_counters_do_not_turn_stale(start_daemon, start_jvm, make_folder, namespace):
    clock = FakeClock(make_folder(), FakeClock.REAL)
    daemon = start_daemon(env=clock.env, namespace=namespace)
    pid = start_jvm(namespace=namespace).namespace_pid
    daemon.wait_for_process(pid, jvm_status="counters")
    observed = daemon.wait_for_pool(pid, "jvm-heap")["observed_seconds"]
    clock.set_wall_clock(HOUR)
    daemon.wait_for_polls(10)

    assert daemon.process(pid)["jvm_status"] == "counters"
    daemon.wait_for_pool(pid, "jvm-heap", observed_seconds=at_least(observed + 0.4))
