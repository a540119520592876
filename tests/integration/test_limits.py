"""The room left under a process's own limits and the host's. Cgroups' limits are in test_cgroups.py."""

import re
import resource

import pytest

from support import MEMMON, MIB, PAGE, wait_for
from support.daemon import run

# Each limit's name in the API, its number, and the size that it limits.
RLIMITS = [("rlimit_as", resource.RLIMIT_AS, "VmSize"), ("rlimit_data", resource.RLIMIT_DATA, "VmData")]


def set_soft_limit(subject, limit, size):
    resource.prlimit(subject.outer_pid, limit, (size, resource.getrlimit(limit)[1]))
    # This makes it run. A sleeper's limits wait for the rotation, which the crowds of other tests slow down.
    subject.rename(subject.name)


def shown(daemon, pid):
    table = run(MEMMON, "show", str(pid), env={"MEMMON_RUNTIME_DIR": daemon.runtime_dir}).stdout
    return dict(re.split(r"  +", line.strip()) for line in table.splitlines())


@pytest.mark.parametrize("kind, limit, size", RLIMITS)
def test_the_headroom_under_an_rlimit_is_exactly_what_can_still_be_mapped(daemon, spawn, kind, limit, size):
    subject = spawn(touch=8 * MIB)
    subject.reserve(16 * MIB)
    subject.touch_shared(4 * MIB)
    daemon.wait_for_process(subject.pid)
    set_soft_limit(subject, limit, 64 * MIB)

    room = 64 * MIB - subject.status()[size]
    daemon.wait_for_process(subject.pid, limit_kind=kind, limit_cgroup=None, limit_bytes=64 * MIB,
                            headroom_bytes=room, swap_headroom_bytes=0)
    subject.reserve(room)
    daemon.wait_for_process(subject.pid, headroom_bytes=0)
    with pytest.raises(RuntimeError):
        subject.reserve(PAGE)


def test_the_limit_with_the_least_room_binds_even_if_it_is_the_larger(daemon, spawn):
    subject = spawn()
    set_soft_limit(subject, resource.RLIMIT_DATA, 32 * MIB)
    set_soft_limit(subject, resource.RLIMIT_AS, 64 * MIB)
    daemon.wait_for_process(subject.pid, limit_kind="rlimit_data", limit_bytes=32 * MIB)
    subject.touch_shared(48 * MIB)

    daemon.wait_for_process(subject.pid, limit_kind="rlimit_as", limit_bytes=64 * MIB)


def test_a_limit_below_the_present_size_leaves_no_room_until_it_is_lifted(daemon, spawn):
    subject = spawn(touch=16 * MIB)
    set_soft_limit(subject, resource.RLIMIT_AS, 8 * MIB)
    daemon.wait_for_process(subject.pid, limit_kind="rlimit_as", headroom_bytes=0)
    set_soft_limit(subject, resource.RLIMIT_AS, resource.getrlimit(resource.RLIMIT_AS)[1])

    daemon.wait_for_process(subject.pid, limit_kind=lambda kind: kind in ("host", "cgroup"))


@pytest.mark.parametrize("kind, limit, size", RLIMITS)
def test_show_says_which_limit_binds(daemon, spawn, kind, limit, size):
    subject = spawn()
    set_soft_limit(subject, limit, subject.status()[size] + 32 * MIB)
    daemon.wait_for_process(subject.pid, limit_kind=kind)
    table = shown(daemon, subject.pid)

    assert (table["limited by"], table["headroom"]) == (kind, "32.0 MiB")


def test_the_hosts_room_is_what_is_available_plus_free_swap(start_daemon, procfs):
    procfs.set_host(total=1000 * MIB, available=300 * MIB, swap_total=500 * MIB, swap_free=200 * MIB)
    procfs.set_process(10, "unlimited")
    daemon = start_daemon("--path.procfs", procfs.root)
    room = dict(limit_kind="host", limit_cgroup=None, limit_bytes=1500 * MIB, headroom_bytes=500 * MIB,
                swap_headroom_bytes=200 * MIB)

    assert room.items() <= daemon.host().items()
    daemon.wait_for_process(10, **room)
    assert shown(daemon, 10)["limited by"] == "host"
    assert "headroom_bytes" not in daemon.group("unlimited")


def test_an_idle_process_loses_room_as_others_fill_the_host(start_daemon, procfs):
    procfs.set_process(10, "idle")
    daemon = start_daemon("--path.procfs", procfs.root, max_interval="1h")
    daemon.wait_for_process(10, headroom_bytes=768 * MIB)
    procfs.set_host(total=1024 * MIB, available=24 * MIB)

    wait_for(lambda: daemon.metric("memmond_host_headroom_bytes") == 24 * MIB)
    assert daemon.metric("memmond_process_headroom_bytes", pid=10) == 24 * MIB


def test_an_rlimit_beyond_the_hosts_memory_does_not_bind(daemon, spawn):
    subject = spawn()
    set_soft_limit(subject, resource.RLIMIT_AS, 4 * daemon.host()["limit_bytes"])

    daemon.wait_for_process(subject.pid, limit_kind=lambda kind: kind in ("host", "cgroup"))
