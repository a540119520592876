"""Whose memory it is when it is shared: memfds, tmpfs, and pages from before a fork."""

import contextlib
import secrets
import shutil
from pathlib import Path

import pytest
from pytest import approx

from support import MIB, wait_for
from support.cgroupfs import FakeCgroupfs
from support.cli import output
from support.daemon import at_least
from support.grow import GROW, start_growing
from support.postgres import PROGRAMS, Postgres
from support.users import ALICE

CACHE = 16 * MIB


def about(mib):
    return approx(CACHE + mib * MIB, rel=0.05)


@pytest.fixture
def program(make_folder):
    """A copy with a name, and so a group, of its own."""
    return Path(shutil.copy(GROW, make_folder() / f"grow-{secrets.token_hex(4)}"))


@pytest.mark.parametrize("mode", ["memfd", "spool", "tmpfs", "shared"])
def test_shared_memory_that_a_process_takes_is_in_its_consumption(daemon, cleanup, mode):
    path = Path("/dev/shm") / f"memmond-{secrets.token_hex(4)}"
    cleanup.callback(path.unlink, missing_ok=True)
    pid = start_growing(cleanup, daemon, mode, 5, 96, path)
    # Other tests free shared memory at the same time, which may hide some of the rise.
    process = daemon.wait_for_process(pid, consumption_bytes=at_least(CACHE + 64 * MIB))
    assert process["consumption_bytes"] <= about(96).expected * 1.05
    assert process["anon_bytes"] == about(0)


@pytest.mark.parametrize("mode", ["shared", "spool"])
def test_what_it_took_before_the_daemon_started_is_too(daemon, start_daemon, cleanup, mode):
    pid = start_growing(cleanup, daemon, mode, 0, 64)
    daemon.wait_for_process(pid, consumption_bytes=at_least(CACHE + 40 * MIB))
    start_daemon().wait_for_process(pid, consumption_bytes=about(64))


def test_a_worker_that_touches_buffers_that_all_share_does_not_grow(daemon, cleanup, program):
    start_growing(cleanup, daemon, "buffers", 5, 64, program=program)
    daemon.wait_for_group(program.name, shmem_bytes=at_least(64 * MIB), consumption_bytes=about(0))
    assert all(process["peak_bytes"] == about(0) for process in daemon.processes(group=program.name))


def test_the_backends_of_a_busy_postgresql_are_not_charged_for_its_buffers(
        cleanup, make_folder, namespace, require, start_daemon):
    require(PROGRAMS / "initdb")
    database = cleanup.enter_context(contextlib.closing(Postgres(make_folder(), namespace)))
    daemon = start_daemon(namespace=namespace)
    database.keep_busy(clients=4)

    def warm_backends():
        found = [each for each in daemon.processes(comm="postgres") if each["shmem_bytes"] > 20 * MIB]
        return len(found) >= 3 and found
    for backend in wait_for(warm_backends):
        assert backend["consumption_bytes"] < backend["anon_bytes"] + 2 * MIB


def test_idle_forks_add_nothing_to_their_group_not_even_at_first(daemon, cleanup, program):
    start_growing(cleanup, daemon, "prefork", 0, 84, program=program)
    daemon.wait_for_group(program.name, processes=9)
    daemon.wait_for_polls(10)
    group = daemon.wait_for_group(program.name, consumption_bytes=about(84),
                                  uncertain_bytes=approx(0, abs=MIB))
    assert group["anon_bytes"] > 8 * group["consumption_bytes"]


def test_a_group_grows_as_its_worker_copies_pages(daemon, cleanup, program):
    start_growing(cleanup, daemon, "copies", 10, 64, program=program)
    daemon.wait_for_group(program.name, processes=2, consumption_bytes=about(2 * 64))
    sizes = [point["consumption_bytes"] for point in daemon.history("group", group=program.name)["points"]]
    assert any(CACHE + 80 * MIB < size < CACHE + 112 * MIB for size in sizes)


def test_workers_with_memory_of_their_own_add_up(daemon, cleanup, program):
    start_growing(cleanup, daemon, "processes", 0, 8, program=program)
    daemon.wait_for_group(program.name, processes=33, consumption_bytes=approx(CACHE + 9 * MIB, abs=2 * MIB))


@pytest.mark.root
def test_where_the_pages_cannot_be_read_the_figure_is_marked_as_a_bound(start_daemon, cleanup, program,
                                                                        make_folder):
    daemon = start_daemon("--path.cgroupfs", FakeCgroupfs(make_folder(), None, 2).root, user=ALICE)
    start_growing(cleanup, daemon, "prefork", 0, 4, program=program)
    daemon.wait_for_group(program.name, consumption_bytes=approx(9 * 20 * MIB, rel=0.05),
                          uncertain_bytes=approx(8 * 20 * MIB, rel=0.05))
    assert "<= 18" in output(daemon, "list", "--groups", "--group", program.name)
