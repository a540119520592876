"""The figures for a process and for the host, against known allocations and the kernel's own."""

import os
import pwd
import time

import pytest
from pytest import approx

from support import MIB, NOBODY, PAGE, wait_for
from support.daemon import at_least, below
from support.subject import kernel_figures


def test_256_mib_is_reported_within_one_percent_of_the_kernel(daemon, spawn):
    subject = spawn(touch=256 * MIB)
    status = subject.status()
    consumption = approx(status["RssAnon"] + status["VmSwap"], rel=0.01)

    assert consumption == 256 * MIB
    daemon.wait_for_process(subject.pid, consumption_bytes=consumption,
                            resident_bytes=approx(status["VmRSS"], rel=0.01))
    wait_for(lambda: daemon.metric("memmond_group_consumption_bytes", group=subject.name) == consumption)


def test_resident_memory_is_split_by_kind_and_files_are_no_consumption(daemon, spawn):
    subject = spawn(touch=16 * MIB)
    subject.touch_shared(32 * MIB)
    subject.touch_file(8 * MIB)
    status = subject.status()

    daemon.wait_for_process(
        subject.pid,
        consumption_bytes=approx(48 * MIB, abs=MIB),
        anon_bytes=approx(status["RssAnon"], rel=0.01),
        shmem_bytes=approx(status["RssShmem"], rel=0.01),
        file_bytes=approx(status["RssFile"], rel=0.01),
        resident_bytes=approx(status["VmRSS"], rel=0.01))


def test_untouched_address_space_is_virtual_only(daemon, spawn):
    subject = spawn()
    daemon.wait_for_process(subject.pid)
    subject.reserve(512 * MIB)

    daemon.wait_for_process(subject.pid, virtual_bytes=subject.status()["VmSize"],
                            resident_bytes=below(8 * MIB))


def test_peaks_outlast_the_memory(daemon, spawn):
    subject = spawn(touch=64 * MIB)
    daemon.wait_for_process(subject.pid, consumption_bytes=at_least(63 * MIB))
    subject.free(64 * MIB)

    peak = approx(64 * MIB, abs=4 * MIB)
    daemon.wait_for_process(subject.pid, consumption_bytes=below(MIB), peak_bytes=peak,
                            recent_peak_bytes=peak, peak_resident_bytes=peak)


def test_a_spike_between_polls_shows_in_the_kernels_peak(start_daemon, spawn):
    subject = spawn()
    subject.touch(64 * MIB)
    subject.free(64 * MIB)

    daemon = start_daemon()
    daemon.wait_for_process(subject.pid, peak_bytes=below(MIB), peak_resident_bytes=at_least(62 * MIB))


def test_each_page_touched_is_a_minor_fault(daemon, spawn):
    subject = spawn()
    before = daemon.wait_for_process(subject.pid)["minor_faults_total"]
    subject.touch(4096 * PAGE)

    daemon.wait_for_process(subject.pid, minor_faults_total=approx(before + 4096, abs=200))


def test_a_process_has_its_parent_owner_and_start_time(daemon, spawn):
    before = time.time()
    subject = spawn()
    after = time.time()

    process = daemon.wait_for_process(
        subject.pid, comm=subject.name, group=subject.name, ppid=os.getpid(), namespace_pid=subject.pid,
        uid=os.geteuid(), user=pwd.getpwuid(os.geteuid()).pw_name)
    # The kernel gives the time of boot in whole seconds.
    assert before - 2 <= process["start_time_seconds"] <= after + 2


@pytest.mark.root
def test_a_process_that_drops_root_shows_its_new_owner(daemon, spawn):
    subject = spawn()
    daemon.wait_for_process(subject.pid, uid=0)
    subject.become_user(NOBODY)
    subject.touch(MIB)

    daemon.wait_for_process(subject.pid, uid=NOBODY, user=pwd.getpwuid(NOBODY).pw_name)


def test_a_contained_process_has_both_its_pids(daemon, namespace, spawn):
    subject = spawn(namespace=namespace)

    assert subject.pid != subject.outer_pid
    daemon.wait_for_process(subject.outer_pid, namespace_pid=subject.pid)


def test_swap_is_consumption_and_hugetlb_stands_apart(start_daemon, procfs):
    procfs.set_process(10, "database", anon=8 * MIB, file=2 * MIB, shmem=4 * MIB, swap=16 * MIB,
                       hugetlb=64 * MIB, faults=(700, 30))
    daemon = start_daemon("--path.procfs", procfs.root)

    sizes = dict(consumption_bytes=24 * MIB, resident_bytes=14 * MIB, swap_bytes=16 * MIB,
                 hugetlb_bytes=64 * MIB)
    daemon.wait_for_process(10, minor_faults_total=700, major_faults_total=30, **sizes)
    daemon.wait_for_group("database", **sizes)


def test_the_host_consumes_what_is_not_available_plus_swap(start_daemon, procfs):
    procfs.set_host(total=1000 * MIB, available=700 * MIB, swap_total=500 * MIB, swap_free=450 * MIB)
    daemon = start_daemon("--path.procfs", procfs.root)
    host = daemon.host()

    assert (host["total_bytes"], host["available_bytes"]) == (1000 * MIB, 700 * MIB)
    assert (host["consumption_bytes"], host["swap_bytes"]) == (350 * MIB, 50 * MIB)
    procfs.set_host(total=1000 * MIB, available=100 * MIB)
    wait_for(lambda: daemon.metric("memmond_host_consumption_bytes") == 900 * MIB)


def test_the_real_host_is_measured(daemon):
    host = daemon.host()

    assert host["total_bytes"] == kernel_figures("/proc/meminfo")["MemTotal"]
    assert host["consumption_bytes"] == host["total_bytes"] - host["available_bytes"] + host["swap_bytes"]
    assert host["processes"] >= 2
