"""PSS, USS and lazily freed memory, against the kernel's figures and smem's."""

import contextlib
import re
import subprocess

from pytest import approx

from support import MIB, NOBODY, PATIENCE_SECONDS, wait_for
from support.daemon import at_least, below
from support.postgres import PROGRAMS, Postgres

FIELDS = ("pss_bytes", "swap_pss_bytes", "uss_bytes", "lazy_free_bytes", "pss_age_seconds")
UNKNOWN = dict.fromkeys(FIELDS)


def pss(interval="100ms", budget="200ms", max_resident="128M"):
    """The low ceiling spares the host's large processes."""
    return f"pss: {{enabled: true, interval: {interval}, budget: {budget}, max_resident: {max_resident}}}\n"


def pss_metrics(daemon):
    return {name for name in daemon.metrics().names if name.endswith(FIELDS)}


def test_pss_is_off_by_default_whatever_the_privileges(daemon, spawn):
    subject = spawn(touch=MIB)
    daemon.wait_for_process(subject.pid, observed_seconds=at_least(0.5))

    daemon.wait_for_process(subject.pid, pss_status=None, **UNKNOWN)
    daemon.wait_for_group(subject.name, **UNKNOWN)
    assert not pss_metrics(daemon)


def test_pages_shared_since_a_fork_count_once_in_a_groups_pss(start_daemon, spawn):
    parent = spawn(touch=48 * MIB)
    parent.fork()
    parent.fork()
    parent.touch(8 * MIB)
    rollup = parent.rollup()
    daemon = start_daemon(settings=pss())

    assert rollup["Pss"] == approx(24 * MIB, abs=MIB)
    daemon.wait_for_process(parent.pid, pss_status="ok", pss_bytes=approx(rollup["Pss"], rel=0.01),
                            uss_bytes=approx(rollup["Private_Clean"] + rollup["Private_Dirty"], rel=0.01),
                            swap_pss_bytes=rollup["SwapPss"], lazy_free_bytes=0)
    daemon.wait_for_group(parent.name, consumption_bytes=approx(56 * MIB, abs=MIB),
                          pss_bytes=approx(56 * MIB, abs=MIB), uss_bytes=approx(8 * MIB, abs=MIB))
    assert daemon.metric("memmond_group_pss_bytes", group=parent.name) == approx(56 * MIB, abs=MIB)


def test_lazily_freed_memory_is_still_consumption_and_is_shown_apart(start_daemon, spawn):
    daemon = start_daemon(settings=pss())
    subject = spawn(touch=8 * MIB)
    daemon.wait_for_process(subject.pid, lazy_free_bytes=0)
    subject.touch_and_free_lazily(32 * MIB)

    figures = dict(lazy_free_bytes=approx(32 * MIB, abs=MIB), consumption_bytes=approx(40 * MIB, abs=MIB))
    daemon.wait_for_process(subject.pid, **figures)
    daemon.wait_for_group(subject.name, **figures)


def test_a_reading_stands_and_ages_until_the_next(start_daemon, spawn):
    subject = spawn(touch=8 * MIB)
    daemon = start_daemon(settings=pss(interval="1h"))
    first = daemon.wait_for_process(subject.pid, pss_status="ok")["pss_bytes"]
    subject.touch(32 * MIB)

    stale = dict(consumption_bytes=at_least(40 * MIB), pss_bytes=first, pss_age_seconds=at_least(1))
    daemon.wait_for_process(subject.pid, **stale)
    daemon.wait_for_group(subject.name, **stale)
    daemon.reload(pss())
    daemon.wait_for_process(subject.pid, pss_bytes=at_least(40 * MIB), pss_age_seconds=below(1))


def test_a_reload_switches_pss_on_and_off(daemon, spawn):
    subject = spawn()
    daemon.reload(pss())
    daemon.wait_for_process(subject.pid, pss_status="ok")
    assert "memmond_group_pss_bytes" in pss_metrics(daemon)

    daemon.reload("")
    daemon.wait_for_process(subject.pid, pss_status=None, **UNKNOWN)
    wait_for(lambda: not pss_metrics(daemon))


def test_a_process_too_large_to_read_is_skipped_and_named_once(start_daemon, spawn):
    small = spawn()
    large = spawn(small.name)
    daemon = start_daemon(settings=pss(max_resident="16M"))
    daemon.wait_for_process(large.pid, pss_status="ok")
    large.touch(32 * MIB)

    daemon.wait_for_process(large.pid, pss_status="too-large", **UNKNOWN)
    daemon.wait_for_process(small.pid, pss_status="ok")
    daemon.wait_for_group(small.name, consumption_bytes=at_least(32 * MIB), **UNKNOWN)
    daemon.wait_for_polls(10)
    assert len(re.findall(rf"warning: .*PID {large.pid}\b.*pss.max_resident", daemon.log)) == 1

    large.free(32 * MIB)
    daemon.wait_for_group(small.name, pss_bytes=below(2 * MIB))


def test_a_denied_read_is_unknown_and_counted(namespace, start_daemon, spawn):
    subject = spawn(touch=8 * MIB, namespace=namespace)
    daemon = start_daemon(settings=pss(), namespace=namespace, user=NOBODY)

    daemon.wait_for_process(subject.pid, pss_status="denied", consumption_bytes=at_least(8 * MIB), **UNKNOWN)
    daemon.wait_for_group(subject.name, **UNKNOWN)
    daemon.wait_for_group("memmond", pss_bytes=at_least(1))
    wait_for(lambda: daemon.metric("memmond_denied_reads_total", file="smaps_rollup") >= 4)
    assert len(re.findall("warning: not allowed.*PSS", daemon.log)) == 1


def test_a_small_budget_reaches_every_process_in_turn(namespace, start_daemon, spawn):
    parent = spawn(touch=8 * MIB, namespace=namespace)
    for _ in range(7):
        parent.fork()
    daemon = start_daemon("--path.procfs", namespace.procfs, settings=pss(interval="10ms", budget="1ms"))

    wait_for(lambda: {process["pss_status"] for process in daemon.processes()} == {"ok"})
    assert daemon.metric("memmond_bound_hits_total", bound="pss_budget") > 0


def test_a_groups_pss_is_never_the_sum_of_only_some_members_at_start(namespace, start_daemon, spawn):
    parent = spawn(touch=32 * MIB, namespace=namespace)
    for _ in range(7):
        parent.fork()
    daemon = start_daemon("--path.procfs", namespace.procfs, settings=pss(interval="1h", budget="1ms"))

    assert daemon.wait_for_group(parent.name, pss_bytes=at_least(1))["pss_bytes"] >= 32 * MIB


def smem_pss(namespace, program):
    smem = namespace.popen(["smem", "--no-header", "--columns=pss name"], stdout=subprocess.PIPE, text=True)
    rows = [line.split() for line in smem.communicate(timeout=PATIENCE_SECONDS)[0].splitlines()]
    return sum(int(kib) * 1024 for kib, name in rows if name == program)


def test_the_pss_of_a_busy_postgresql_is_within_3_percent_of_smems(cleanup, make_folder, namespace, require,
                                                                   start_daemon):
    require("smem")
    require(PROGRAMS / "initdb")
    database = cleanup.enter_context(contextlib.closing(Postgres(make_folder(), namespace)))
    daemon = start_daemon(namespace=namespace, settings=pss(interval="500ms") + "process_names:\n"
                          "  - {name: database, exe: [postgres]}\n")
    database.keep_busy(clients=20)
    wait_for(lambda: database.transactions() >= 1000, "the backends to warm up")

    def compare():
        theirs, group = smem_pss(namespace, "postgres"), daemon.group("database")
        assert group["pss_bytes"] == approx(theirs, rel=0.03)
        return theirs, group

    theirs, group = wait_for(compare)
    print(f"smem: {theirs}, memmond: {group['pss_bytes']}, resident: {group['resident_bytes']}")
    assert database.backends() == 20 < group["processes"]
    assert group["resident_bytes"] > 2 * group["pss_bytes"]
