"""Processes that are hidden, and files that are closed to the daemon or make no sense."""

import os

import pytest

from support import MIB, NOBODY, wait_for
from support.daemon import at_least

# Root reads any file, whatever its mode.
UNPRIVILEGED = NOBODY if os.geteuid() == 0 else None


def test_an_ordinary_user_sees_the_processes_of_root(start_daemon, namespace, spawn):
    subject = spawn(touch=16 * MIB, namespace=namespace)
    daemon = start_daemon(namespace=namespace, user=NOBODY)

    daemon.wait_for_process(subject.pid, uid=0, consumption_bytes=at_least(15 * MIB))
    assert daemon.metric("memmond_processes_hidden") == 0
    assert "warning" not in daemon.log


@pytest.mark.parametrize("level", [1, 2])
def test_hidepid_is_reported_and_the_rest_is_still_measured(start_daemon, make_namespace, spawn, level):
    namespace = make_namespace(f"hidepid={level}")
    hidden = spawn(namespace=namespace)
    daemon = start_daemon(namespace=namespace, user=NOBODY)
    daemon.wait_for_polls(5)
    metrics = daemon.metrics()

    assert metrics.value("memmond_processes_hidden") == 1
    assert len([line for line in daemon.log.splitlines() if "warning" in line and "hidepid" in line]) == 1
    assert [process["comm"] for process in daemon.processes()] == ["memmond"]
    assert daemon.process(hidden.pid) is None
    # Level 1 lists what it will not show; level 2 does not even list it.
    assert any(metrics.by("file", "memmond_denied_reads_total").values()) == (level == 1)


@pytest.mark.parametrize("options, user", [("hidepid=2", None), (f"hidepid=2,gid={NOBODY}", NOBODY)],
                         ids=["root", "exempt-group"])
def test_hidepid_is_no_news_to_one_who_is_exempt(start_daemon, make_namespace, options, user):
    daemon = start_daemon(namespace=make_namespace(options), user=user)

    assert daemon.process(1)["comm"] == "init"
    assert daemon.metric("memmond_processes_hidden") == 0
    assert "hidepid" not in daemon.log


def test_a_denied_status_costs_only_its_own_fields(start_daemon, procfs):
    procfs.set_process(10, "guarded", anon=8 * MIB, file=2 * MIB, swap=MIB, faults=(5, 1))
    (procfs.root / "10/status").chmod(0)
    daemon = start_daemon("--path.procfs", procfs.root, user=UNPRIVILEGED)

    daemon.wait_for_process(10, comm="guarded", resident_bytes=10 * MIB, minor_faults_total=5,
                            swap_bytes=None, peak_resident_bytes=None, uid=None)
    metrics = daemon.metrics()
    assert metrics.value("memmond_denied_reads_total", file="status") >= 1
    assert metrics.value("memmond_process_resident_bytes", pid=10) == 10 * MIB
    assert metrics.value("memmond_process_swap_bytes", pid=10) is None
    assert metrics.value("memmond_group_swap_bytes", group="guarded") is None


@pytest.mark.parametrize("file", ["stat", "statm"])
def test_a_denied_file_is_counted_and_spares_other_processes(start_daemon, procfs, file):
    procfs.set_process(10, "guarded")
    procfs.set_process(11, "open", anon=4 * MIB)
    (procfs.root / "10" / file).chmod(0)
    daemon = start_daemon("--path.procfs", procfs.root, user=UNPRIVILEGED)

    daemon.wait_for_process(11, consumption_bytes=4 * MIB)
    wait_for(lambda: daemon.metric("memmond_denied_reads_total", file=file))
    assert not any(daemon.metrics().by("file", "memmond_malformed_reads_total").values())


@pytest.mark.parametrize("text", ["", "10 (cut short) S 1 10", "10 no parentheses\n", "10 (" + "x" * 5000],
                         ids=["empty", "short", "nameless", "endless"])
def test_a_malformed_stat_is_counted_and_spares_other_processes(start_daemon, procfs, text):
    procfs.set_process(10, "garbled")
    procfs.set_process(11, "sound", anon=4 * MIB)
    procfs.write("10/stat", text)
    daemon = start_daemon("--path.procfs", procfs.root)

    daemon.wait_for_process(11, consumption_bytes=4 * MIB)
    assert daemon.pids() == {11}
    assert daemon.metric("memmond_malformed_reads_total", file="stat") >= 1
    assert not any(daemon.metrics().by("file", "memmond_denied_reads_total").values())


@pytest.mark.parametrize("text", ["many pages\n", "9" * 400, "100 10 20 1 0 1 0\n"],
                         ids=["words", "endless", "more-shared-than-resident"])
def test_a_malformed_statm_gives_no_wrong_figure(start_daemon, procfs, text):
    for pid in (10, 11):
        procfs.set_process(pid, "garbled", anon=4 * MIB, file=MIB)
        procfs.write(f"{pid}/statm", text)
    (procfs.root / "11/status").chmod(0)
    daemon = start_daemon("--path.procfs", procfs.root, user=UNPRIVILEGED)

    daemon.wait_for_process(10, resident_bytes=5 * MIB)
    daemon.wait_for_process(11, resident_bytes=None, consumption_bytes=None)


def test_a_procfs_that_shows_only_processes_leaves_the_host_unknown(start_daemon, make_namespace):
    daemon = start_daemon("--path.procfs", make_namespace("subset=pid").procfs)

    assert daemon.pids() == {1}
    assert daemon.host()["consumption_bytes"] is None
    assert daemon.metric("memmond_host_consumption_bytes") is None
    assert "meminfo" in daemon.log


def test_figures_that_a_kernel_does_not_give_are_unknown_not_zero(start_daemon, procfs):
    procfs.set_process(10, "old", anon=8 * MIB, file=2 * MIB)
    procfs.write("10/status", "Name:\told\nVmSize:\t20480 kB\nVmRSS:\t10240 kB\nVmSwap:\tlots kB\n")
    daemon = start_daemon("--path.procfs", procfs.root)

    daemon.wait_for_process(10, resident_bytes=10 * MIB, hugetlb_bytes=None, swap_bytes=None,
                            namespace_pid=None)
    assert daemon.metric("memmond_process_hugetlb_bytes", pid=10) is None


def test_a_status_with_thousands_of_groups_is_read_whole(start_daemon, procfs):
    procfs.set_process(10, "member", swap=3 * MIB)
    status = (procfs.root / "10/status").read_text()
    procfs.write("10/status", status.replace("NSpid:", "Groups:\t" + "1000000 " * 5000 + "\nNSpid:"))

    start_daemon("--path.procfs", procfs.root).wait_for_process(10, swap_bytes=3 * MIB)


def test_files_that_can_hang_are_left_alone(start_daemon, procfs):
    procfs.set_process(10, "stuck")
    # Opening a FIFO blocks, as reading these does while the process waits on a dead file server.
    for file in ("cmdline", "environ", "smaps", "smaps_rollup", "maps"):
        os.mkfifo(procfs.root / "10" / file)
    daemon = start_daemon("--path.procfs", procfs.root)
    procfs.set_process(10, "stuck", anon=4 * MIB)

    daemon.wait_for_process(10, consumption_bytes=4 * MIB)


def test_a_malformed_meminfo_does_not_stop_the_polling_of_processes(start_daemon, procfs):
    procfs.set_process(10, "sound")
    daemon = start_daemon("--path.procfs", procfs.root)
    procfs.write("meminfo", "MemTotal: plenty\n")
    wait_for(lambda: daemon.metric("memmond_malformed_reads_total", file="meminfo"))
    procfs.set_process(10, "sound", anon=4 * MIB)

    daemon.wait_for_process(10, consumption_bytes=4 * MIB)
    assert daemon.host()["consumption_bytes"] is None
