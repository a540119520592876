"""A subject's past as the page's chart gets it, and who is rising now."""

import secrets
import shutil
import subprocess

import pytest

from support import MIB, wait_for
from support.heap import HEAP_PROGRAM, Profiled
from support.host import under_agent
from support.past import PastHost
from support.scene import LIMITED, Scene


@pytest.fixture
def host(start_daemon, procfs, make_folder):
    return PastHost(start_daemon, procfs, make_folder)


def divide(daemon, subject="host", **query):
    return daemon.unix.json("/api/v1/parts", subject=subject, **query)


def sizes_at(division, index):
    return {part["name"]: part["bytes"][index] / MIB for part in division["parts"]}


def test_the_host_is_divided_among_programs_tmpfs_kernel_and_cache(host):
    daemon = host.start()
    host.step(5, job_20=100)
    host.step(5)
    division = divide(daemon)

    assert sizes_at(division, -1) == {"job": 100, "steady": 20, "tmpfs": 30, "kernel": 10, "cache": 100}
    assert (sizes_at(division, 0)["job"], division["bytes"][-1]) == (0, 168 * MIB)
    assert daemon.unix.json("/api/v1/host", at=division["times"][-1])["consumption_bytes"] == 168 * MIB


def test_a_step_shows_its_highest_moment_and_adds_no_peaks_of_other_moments(host):
    daemon = host.start()
    host.step(first_20=300)
    host.step(first_20=None)
    peak = host.step(second_21=800)
    host.step(second_21=None)
    host.step(10)
    division = divide(daemon, points=1)

    assert peak <= division["times"][0] < peak + 1
    assert division["bytes"] == [868 * MIB]
    assert sizes_at(division, 0) == {"second": 800, "steady": 20, "tmpfs": 30, "kernel": 10, "cache": 100}


def test_beyond_eight_the_smaller_parts_are_summed(host):
    daemon = host.start()
    host.step(**{f"job{number}_{100 + number}": 100 + number for number in range(10)})
    host.step(2)
    sizes = sizes_at(divide(daemon), -1)

    assert list(sizes)[:8] == [f"job{number}" for number in range(9, 1, -1)]
    assert sizes[None] == 101 + 100 + 20


def test_parts_outlast_a_restart_and_the_time_between_is_a_gap(host):
    host.start()
    host.step(5, job_20=50)
    host.step(5)
    host.restart_after(180)
    host.step(5)
    division = divide(host.daemon)
    gap = [time for time, size in zip(division["times"], division["bytes"]) if size is None]

    assert gap[-1] - gap[0] == pytest.approx(180, abs=5)
    assert (sizes_at(division, 0)["tmpfs"], sizes_at(division, -1)["tmpfs"]) == (30, 30)
    assert division["marks"] == []


def test_a_cgroup_is_divided_among_programs_and_a_group_among_processes(start_daemon, procfs, make_folder):
    scene = Scene(start_daemon, procfs, make_folder)
    daemon = scene.start()
    scene.play(20, rate=0)

    assert sizes_at(divide(daemon, "cgroup", cgroup=LIMITED), -1) == {"leaker": 16, "neighbour": 4}
    assert [(part["kind"], part["pid"]) for part in divide(daemon, "group", group="leaker")["parts"]] == [
        ("process", 10)]


def test_a_restart_is_marked_and_a_second_copy_is_not(host):
    daemon = host.start()
    host.procfs.start_ticks = 100 * 1001
    host.step(job_20=50)
    host.procfs.start_ticks = 100 * 1011
    host.step(10, job_20=None, job_21=50)
    host.procfs.start_ticks = 100 * 1021
    host.step(10, other_30=50)
    host.procfs.start_ticks = 100 * 1031
    host.step(10, other_31=50)
    host.step(10)

    for division in divide(daemon), divide(daemon, "group", group="job"):
        assert [(mark["kind"], mark["pid"]) for mark in division["marks"]] == [("restart", 21)]


def test_another_build_is_marked_as_a_deploy_and_a_process_is_divided_among_its_pools(
        daemon, cleanup, make_folder):
    program, name = make_folder() / "heap", f"app-{secrets.token_hex(4)}"

    def run():
        process = Profiled(daemon, program, under_agent(daemon.runtime_dir), name=name)
        cleanup.callback(process.exit)
        process.command(f"keep {MIB} 32")

        def has_run():
            [life] = daemon.unix.json("/api/v1/lives", pid=process.pid)["lives"][:1] or [{}]
            return life.get("version") and daemon.process(process.pid)["observed_seconds"] > 1
        wait_for(has_run, "a version")
        return process

    shutil.copy(HEAP_PROGRAM, program)
    first = run()
    wait_for(lambda: sizes_at(divide(daemon, "process", pid=first.pid), -1).get("native-heap", 0) > 31)
    first.exit()
    subprocess.run(["objcopy", "--remove-section=.note.gnu.build-id", program], check=True)
    second = run()

    marks = divide(daemon, "group", group=second.name)["marks"]
    assert [(mark["kind"], mark["pid"]) for mark in marks] == [("deploy", second.pid)]


@pytest.mark.parametrize("sizes, rising", [
    ([10, 15, 20, 25, 30, 35], {"job": 5}),
    ([10, 10, 10, 10, 90, 90], {}),
    ([10, 20, 30, 40, 50, 50, 50, 50, 50, 50, 50, 50, 50, 50, 50], {}),
    ([90, 90, 10, 20, 30, 40, 50, 60], {}),
    ([10, 10.1, 10.2, 10.3, 10.4, 10.5], {}),
], ids=["a slope", "a step", "one that has ended", "back to an earlier high", "a slow one"])
def test_who_is_rising_fast(host, sizes, rising):
    daemon = host.start()
    for size in sizes:
        host.step(job_20=size)

    found = daemon.unix.json("/api/v1/alerts")["rising"]
    assert {each["program"]: each["rise_bytes_per_second"] / MIB for each in found} == rising


@pytest.mark.parametrize("search, names", [
    ("needle ", ["needle"]), ("  NEED", ["needle"]), ("ÜBER", ["überΣ"]), ("rς", ["überΣ"]),
    ("nobody", ["needle"]),
    ("need le", []),
])
def test_a_search_finds_the_same_now_and_in_the_past(host, search, names):
    host.procfs.set_process(20, "needle", uid=65534)
    host.procfs.set_process(21, "überΣ")
    daemon = host.start()
    wait_for(lambda: daemon.process(20)["user"])

    for query in {}, {"at": host.step()}:
        assert [process["program"] for process in daemon.processes(search=search, **query)] == names
