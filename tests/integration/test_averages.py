"""Averages, demand, history and the pace of polling."""

import time

import pytest
from pytest import approx

from support import MIB, wait_for
from support.daemon import at_least, below


def padded_averages(samples, weight, padding):
    average = deviation = 0
    for count, sample in enumerate(samples, 1):
        share = max(weight, 100 // count) / 100
        average += share * (sample - average)
        deviation += share * (abs(sample - average) - deviation)
        yield average, average + padding * deviation


@pytest.mark.parametrize("settings, weight, padding", [
    pytest.param("", 25, 3, id="default"),
    pytest.param("averages: {weight: 60, padding: 1.5}", 60, 1.5, id="configured"),
])
def test_the_averages_follow_from_the_samples(start_daemon, procfs, settings, weight, padding):
    daemon = start_daemon("--path.procfs", procfs.root, settings=settings, interval="200ms")
    for used in (100 * MIB, 900 * MIB, 400 * MIB):
        procfs.set_host(total=1024 * MIB, available=1024 * MIB - used)
        wait_for(lambda: daemon.host()["consumption_bytes"] == used)

    points = daemon.history("host")["points"]
    expected = padded_averages([point["consumption_bytes"] for point in points], weight, padding)
    assert len(points) >= 4
    for point, pair in zip(points, expected):
        assert (point["average_bytes"], point["padded_bytes"]) == approx(pair, rel=1e-4)


def test_the_average_settles_on_a_new_level(start_daemon, spawn):
    daemon = start_daemon(interval="20ms", max_interval="20ms")
    subject = spawn()
    daemon.wait_for_process(subject.pid)
    subject.touch(32 * MIB)

    level = approx(32 * MIB, abs=MIB)
    process = daemon.wait_for_process(subject.pid, average_bytes=level, padded_bytes=level)
    assert process["padded_bytes"] == approx(process["average_bytes"] + 3 * process["deviation_bytes"], abs=4)
    assert process["observed_seconds"] > 0


def test_demand_appears_with_growth_and_fades_without(start_daemon, spawn):
    subject = spawn()
    daemon = start_daemon(interval="20ms", max_interval="20ms")
    daemon.wait_for_process(subject.pid, demand_bytes_per_second=0, desired_bytes=0)

    def grow_and_look():
        subject.touch(MIB // 4)
        process = daemon.process(subject.pid)
        return process["demand_bytes_per_second"] > MIB and process["desired_bytes"] > 0

    wait_for(grow_and_look, "demand")
    daemon.wait_for_process(subject.pid, demand_bytes_per_second=below(MIB / 100))


def test_samples_closer_than_the_threshold_give_no_demand(start_daemon, spawn):
    subject = spawn()
    daemon = start_daemon(settings="averages: {threshold: 10m}")
    subject.touch(16 * MIB)

    assert not daemon.wait_for_process(subject.pid, peak_bytes=at_least(15 * MIB))["demand_bytes_per_second"]


def test_an_idle_process_backs_off_and_a_change_brings_it_back(start_daemon, spawn):
    subject = spawn()
    daemon = start_daemon(interval="50ms", max_interval="400ms")
    daemon.wait_for_process(subject.pid, poll_interval_seconds=approx(0.4))

    def change_and_look():
        subject.touch(MIB // 16)
        return daemon.process(subject.pid)["poll_interval_seconds"] == approx(0.05)

    wait_for(change_and_look, "the shortest interval")
    daemon.wait_for_process(subject.pid, poll_interval_seconds=approx(0.4))


def test_equal_intervals_turn_back_off_off(start_daemon, spawn):
    subject = spawn()
    daemon = start_daemon(interval="20ms", max_interval="20ms")
    daemon.wait_for_polls(20)

    assert daemon.process(subject.pid)["poll_interval_seconds"] == approx(0.02)


def test_every_kind_of_subject_has_a_history(start_daemon, spawn):
    subject = spawn(touch=8 * MIB)
    began = time.time()
    daemon = start_daemon()
    subject.touch(8 * MIB)
    daemon.wait_for_process(subject.pid, consumption_bytes=at_least(16 * MIB))
    daemon.wait_for_polls()

    for kind, labels in [("process", {"pid": subject.pid}), ("group", {"group": subject.name})]:
        history = daemon.history(kind, **labels)
        first, *_, last = history["points"]
        assert history.items() >= {"subject": kind, **labels}.items()
        assert last["consumption_bytes"] == approx(16 * MIB, abs=MIB)
        assert first["consumption_bytes"] == approx(8 * MIB, abs=MIB)
        assert began - 1 <= first["time"] < last["time"] <= time.time() + 1
    assert len(daemon.history("host")["points"]) >= 3


def test_history_is_bounded_and_coarser_with_age(start_daemon, procfs):
    procfs.set_process(10, "small")
    daemon = start_daemon("--path.procfs", procfs.root, interval="10ms", max_interval="10ms")
    daemon.wait_for_polls(32 * 5)
    history = daemon.history("process", pid=10)
    times = [point["time"] for point in history["points"]]
    quarter = len(times) // 4

    assert history["capacity"] == 32
    assert 16 <= len(times) <= 32
    assert times == sorted(times)
    assert times[quarter] - times[0] > times[-1] - times[-1 - quarter]
    assert times[-1] - times[0] > daemon.process(10)["observed_seconds"] / 3


def test_large_or_changing_processes_earn_a_longer_history(start_daemon, procfs):
    procfs.set_process(10, "large", anon=64 * MIB)
    procfs.set_process(11, "changing")
    daemon = start_daemon("--path.procfs", procfs.root, interval="20ms", max_interval="20ms")
    assert daemon.history("process", pid=11)["capacity"] == 32
    for step in range(2, 12):
        procfs.set_process(11, "changing", anon=step * MIB)
        daemon.wait_for_process(11, consumption_bytes=step * MIB)

    assert daemon.history("process", pid=10)["capacity"] == 256
    assert daemon.history("process", pid=11)["capacity"] == 256
    assert daemon.history("host")["capacity"] == 256
    assert daemon.history("process", pid=11)["points"][0]["consumption_bytes"] == MIB


def test_what_statm_lacks_follows_a_change_of_anonymous_memory(start_daemon, procfs):
    procfs.set_host(total=1024 * MIB, available=768 * MIB, swap_total=64 * MIB, swap_free=64 * MIB)
    procfs.set_process(10, "grower", anon=8 * MIB)
    daemon = start_daemon("--path.procfs", procfs.root, max_interval="1h")
    daemon.wait_for_process(10, consumption_bytes=8 * MIB)

    procfs.set_process(10, "grower", anon=20 * MIB)
    daemon.wait_for_process(10, consumption_bytes=20 * MIB, resident_bytes=21 * MIB, virtual_bytes=42 * MIB)

    procfs.set_process(10, "grower", anon=12 * MIB, swap=8 * MIB)
    daemon.wait_for_process(10, anon_bytes=12 * MIB)
    procfs.set_host(total=1024 * MIB, available=768 * MIB, swap_total=64 * MIB, swap_free=56 * MIB)
    daemon.wait_for_process(10, consumption_bytes=20 * MIB, swap_bytes=8 * MIB)
