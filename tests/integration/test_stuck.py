"""A command line that cannot be read delays neither polling, scrapes nor shutdown."""

import contextlib
import os

import pytest

from support import MIB, wait_for
from support.daemon import at_least
from support.stall import Stall

RULES = """
process_names:
  - {name: "read-{{.Matches.role}}", cmdline: ['--role=(?P<role>\\w+)']}
  - {name: "unread-{{.ExeBase}}", cmdline: ['^jammed$']}
"""


def threads(daemon):
    return len(os.listdir(f"/proc/{daemon.pid}/task"))


@pytest.fixture
def jammed(cleanup, make_folder, namespace, spawn):
    """A process in uninterruptible sleep, and the Stall that keeps it there."""
    if not os.path.exists("/dev/fuse"):
        pytest.skip("needs /dev/fuse")
    subject = spawn("jammed", touch=8 * MIB, namespace=namespace, arguments=["--role=archive"])
    stall = cleanup.enter_context(contextlib.closing(Stall()))
    stall.jam(subject, namespace, make_folder())
    return subject, stall


@pytest.fixture
def add_jammed(procfs):
    """add_jammed(pid) to the made-up tree. Opening its command line waits for a writer that never comes."""
    def add(pid):
        procfs.set_process(pid, "jammed")
        os.mkfifo(procfs.root / f"{pid}/cmdline")
    return add


@pytest.mark.parametrize("pss", ["", "pss: {enabled: true, interval: 50ms}"], ids=["cmdline", "PSS too"])
def test_a_jammed_process_delays_nothing_else(jammed, namespace, spawn, start_daemon, pss):
    # LeakSanitizer stops every thread at exit, and so would wait for the stuck one.
    daemon = start_daemon(settings=RULES + pss, namespace=namespace, env={"LSAN_OPTIONS": "detect_leaks=0"})
    other = spawn(namespace=namespace, arguments=["--role=web"])
    daemon.wait_for_process(other.pid, group="read-web")
    other.touch(16 * MIB)

    daemon.wait_for_group("read-web", consumption_bytes=at_least(16 * MIB))
    daemon.wait_for_process(jammed[0].pid, group="unread-jammed", consumption_bytes=at_least(8 * MIB))
    assert daemon.tcp.metrics().value("memmond_group_processes", group="unread-jammed") == 1
    assert "reloaded the settings" in daemon.reload()
    assert daemon.stop() == 0


def test_a_process_that_comes_free_is_matched_by_its_command_line(jammed, namespace, start_daemon):
    subject, stall = jammed
    daemon = start_daemon(settings=RULES, namespace=namespace)
    daemon.wait_for_process(subject.pid, group="unread-jammed")
    stall.close()

    daemon.wait_for_process(subject.pid, group="read-archive")


def test_one_stuck_read_never_takes_a_second_thread(add_jammed, procfs, start_daemon):
    add_jammed(10)
    daemon = start_daemon("--path.procfs", procfs.root, settings=RULES)
    daemon.wait_for_process(10, group="unread-jammed")
    before = threads(daemon)

    for _ in range(3):
        daemon.reload()
        daemon.wait_for_polls(6)
    assert threads(daemon) <= before


def test_with_every_thread_stuck_the_daemon_still_polls_groups_and_stops(add_jammed, procfs, start_daemon):
    for pid in range(10, 50):
        add_jammed(pid)
    daemon = start_daemon("--path.procfs", procfs.root, settings=RULES)
    daemon.wait_for_members({"unread-jammed": 40})
    procfs.set_process(10, "jammed", anon=61 * MIB)

    daemon.wait_for_group("unread-jammed", consumption_bytes=100 * MIB)
    wait_for(lambda: daemon.metric("memmond_bound_hits_total", bound="workers"))
    assert threads(daemon) < 40
    assert daemon.stop() == 0
