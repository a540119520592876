"""Processes that start, end, change and take each other's PIDs."""

import contextlib
import os
import signal
from pathlib import Path

import pytest
from pytest import approx

from support import MIB, SUBJECT, wait_for
from support.daemon import at_least, below

FEW_DESCRIPTORS = ("prlimit", "--nofile=64")


def is_zombie(pid):
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] == b"Z"


def holds_statm(daemon, pid):
    """Looks several times, since one look could catch a descriptor that is open for a single read."""
    def look():
        for link in Path(f"/proc/{daemon.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if os.readlink(link).endswith(f"/{pid}/statm"):
                    return True
        return False

    return all(look() for _ in range(10))


def test_a_process_that_exits_is_dropped_with_its_series(start_daemon, spawn):
    daemon = start_daemon()
    subject = spawn(touch=8 * MIB)
    daemon.wait_for_process(subject.pid)
    subject.exit()

    wait_for(lambda: daemon.process(subject.pid) is None)
    assert subject.pid not in daemon.pids()
    wait_for(lambda: not daemon.metrics().series("memmond_process_consumption_bytes", pid=subject.pid))


def test_exits_in_mid_read_are_no_errors_and_leak_no_descriptors(start_daemon, namespace):
    daemon = start_daemon(interval="10ms", max_interval="10ms", namespace=namespace)
    before = daemon.metrics()
    churn = "for i in $(seq 150); do sleep 0.01 & sleep 0.02 & /bin/true; done; wait"
    assert namespace.popen(["sh", "-c", churn]).wait() == 0

    wait_for(lambda: len(daemon.pids() - daemon.child_pids()) == 2)
    wait_for(lambda: daemon.metric("process_open_fds") <= before.value("process_open_fds") + 3)
    for counter in ("memmond_denied_reads_total", "memmond_malformed_reads_total"):
        assert not any(daemon.metrics().by("file", counter).values())
    assert "warning" not in daemon.log


@pytest.mark.parametrize("held", [True, False], ids=["held", "reopened"])
def test_a_reused_pid_is_a_new_process(start_daemon, namespace, spawn, held):
    crowd = spawn(namespace=namespace)
    for _ in range(0 if held else 64):
        crowd.fork()
    namespace.set_next_pid(500)
    old = spawn("twin", namespace=namespace)
    daemon = start_daemon(namespace=namespace, wrapper=() if held else FEW_DESCRIPTORS)
    daemon.wait_for_process(500, observed_seconds=at_least(0.3))
    if held:
        old.touch(32 * MIB)
        daemon.wait_for_process(500, peak_bytes=at_least(31 * MIB))
    first = daemon.process(500)
    assert holds_statm(daemon, 500) == held

    # Stopped, it sees no moment at which the PID is free.
    with daemon.stopped():
        old.exit()
        namespace.set_next_pid(500)
        assert spawn("twin", namespace=namespace).pid == 500

    second = daemon.wait_for_process(500, start_time_seconds=at_least(first["start_time_seconds"] + 0.2))
    assert second["peak_bytes"] < MIB
    assert daemon.history("process", pid=500)["points"][0]["time"] > first["time"] - 0.01
    daemon.wait_for_group("twin", processes=1)


def test_exec_moves_a_process_to_its_new_group(daemon, spawn, tmp_path):
    subject = spawn(touch=32 * MIB)
    old_name = subject.name
    before = daemon.wait_for_process(subject.pid, consumption_bytes=at_least(31 * MIB))
    successor = tmp_path / old_name.replace("test", "next")
    successor.symlink_to(SUBJECT)
    subject.exec(successor)

    daemon.wait_for_process(subject.pid, comm=successor.name, group=successor.name,
                            consumption_bytes=below(MIB),
                            start_time_seconds=approx(before["start_time_seconds"], abs=0.1))
    daemon.wait_for_group(successor.name, processes=1)
    daemon.wait_for_group(old_name, processes=0, consumption_bytes=0)


def test_a_rename_that_changes_no_memory_is_noticed(start_daemon, namespace, spawn):
    subject = spawn(namespace=namespace)
    subject.rename("before")
    daemon = start_daemon(namespace=namespace)
    daemon.wait_for_process(subject.pid, comm="before", poll_interval_seconds=approx(0.2))
    subject.rename("after")

    daemon.wait_for_process(subject.pid, comm="after", group="after")
    wait_for(lambda: daemon.metric("memmond_process_anon_bytes", pid=subject.pid, comm="after"))
    assert not daemon.metrics().series("memmond_process_anon_bytes", comm="before")


def test_a_zombie_is_not_listed(daemon, spawn):
    parent = spawn()
    zombie = parent.fork_zombie()
    daemon.wait_for_process(parent.fork(), ppid=parent.pid)

    wait_for(lambda: daemon.process(zombie) is None)
    daemon.wait_for_group(parent.name, processes=2)
    assert is_zombie(zombie)


def test_a_process_is_dropped_when_it_dies_not_when_it_is_reaped(daemon, spawn):
    subject = spawn()
    daemon.wait_for_process(subject.pid)
    os.kill(subject.pid, signal.SIGKILL)

    wait_for(lambda: daemon.process(subject.pid) is None)
    assert is_zombie(subject.pid)


@pytest.mark.parametrize("seen_before", [True, False], ids=["while-watched", "before-start"])
def test_a_process_lives_until_its_last_thread_ends(start_daemon, spawn, seen_before):
    subject = spawn(touch=32 * MIB)
    if seen_before:
        daemon = start_daemon()
        first_sample = daemon.history("process", pid=subject.pid)["points"][0]["time"]
    subject.end_main_thread()
    wait_for(lambda: is_zombie(subject.pid))
    if not seen_before:
        daemon = start_daemon()
        first_sample = daemon.history("process", pid=subject.pid)["points"][0]["time"]
    subject.touch(16 * MIB)

    daemon.wait_for_process(subject.pid, comm=subject.name, consumption_bytes=approx(48 * MIB, abs=MIB))
    points = daemon.history("process", pid=subject.pid)["points"]
    assert points[0]["time"] == approx(first_sample, abs=0.02)
    assert min(point["consumption_bytes"] for point in points) > 31 * MIB
    daemon.wait_for_group(subject.name, processes=1)
    subject.exit()
    wait_for(lambda: daemon.process(subject.pid) is None)


def test_kernel_threads_are_not_listed(start_daemon, procfs):
    procfs.set_process(10, "ordinary")
    procfs.set_process(2, "kthreadd", anon=0, file=0)
    procfs.write("2/stat", "2 (kthreadd) S 0 0 0 0 -1 2129984 0 0 0 0 0 0 0 0 20 0 1 0 3 0 0\n")
    procfs.write("2/status", "Name:\tkthreadd\nUid:\t0\t0\t0\t0\nThreads:\t1\n")
    daemon = start_daemon("--path.procfs", procfs.root)

    assert daemon.pids() == {10}
    assert daemon.group("kthreadd") is None


def test_every_real_process_with_memory_is_listed_and_no_other(daemon):
    def with_memory():
        found = {}
        for pid in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError):
                found[int(pid)] = not Path(f"/proc/{pid}/statm").read_text().startswith("0 ")
        return found

    def agree():
        before, listed, after = with_memory(), daemon.pids(), with_memory()
        steady = dict(before.items() & after.items())
        assert {pid for pid in steady if steady[pid]} == listed & steady.keys()
        return True

    wait_for(agree)


def test_the_procfs_of_another_namespace_is_followed(start_daemon, namespace, spawn):
    daemon = start_daemon("--path.procfs", namespace.procfs)
    assert daemon.pids() == {1}
    subject = spawn(touch=8 * MIB, namespace=namespace)

    daemon.wait_for_process(subject.pid, comm=subject.name, consumption_bytes=at_least(7 * MIB))
    subject.exit()
    wait_for(lambda: daemon.pids() == {1})


def test_past_the_descriptor_limit_it_still_sees_every_process(start_daemon, spawn):
    daemon = start_daemon(wrapper=FEW_DESCRIPTORS)
    parent = spawn()
    children = {parent.fork() for _ in range(100)}
    wait_for(lambda: children <= daemon.pids())
    late = spawn()
    daemon.wait_for_process(late.pid)
    late.touch(16 * MIB)

    daemon.wait_for_process(late.pid, consumption_bytes=at_least(15 * MIB))
    assert daemon.tcp.metrics().value("memmond_held_descriptors") < 64
    parent.exit()
    daemon.wait_for_group(parent.name, processes=0)


def test_a_low_soft_descriptor_limit_is_raised(start_daemon, spawn):
    parent = spawn()
    for _ in range(100):
        parent.fork()
    daemon = start_daemon(wrapper=("prlimit", "--nofile=64:1024"))

    assert daemon.metric("process_max_fds") == 1024
    wait_for(lambda: daemon.metric("memmond_held_descriptors") > 100)
