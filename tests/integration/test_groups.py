"""Groups, and the bounds on what is exported."""

from pytest import approx

from support import MIB, PAGE, wait_for
from support.daemon import at_least

SUMMED = ("consumption_bytes", "resident_bytes", "anon_bytes", "file_bytes", "shmem_bytes", "swap_bytes",
          "virtual_bytes")


def exported_pids(daemon):
    return set(map(int, daemon.metrics().by("pid", "memmond_process_consumption_bytes")))


def test_a_group_is_the_sum_of_its_members(start_daemon, spawn):
    name = spawn(touch=8 * MIB).name
    spawn(name, touch=16 * MIB).touch_shared(4 * MIB)
    spawn(name, touch=24 * MIB)
    daemon = start_daemon()
    members = daemon.processes(group=name)

    assert len(members) == 3
    daemon.wait_for_group(name, processes=3, max_process_consumption_bytes=members[0]["consumption_bytes"],
                          **{field: sum(member[field] for member in members) for field in SUMMED})


def test_a_group_follows_members_that_come_and_go(daemon, spawn):
    small = spawn(touch=8 * MIB)
    large = spawn(small.name, touch=32 * MIB)
    daemon.wait_for_group(small.name, processes=2, consumption_bytes=approx(40 * MIB, abs=MIB))
    large.exit()

    left = approx(8 * MIB, abs=MIB)
    daemon.wait_for_group(small.name, processes=1, consumption_bytes=left, max_process_consumption_bytes=left,
                          peak_bytes=at_least(39 * MIB))
    small.exit()
    daemon.wait_for_group(small.name, processes=0, consumption_bytes=0)
    wait_for(lambda: daemon.metric("memmond_group_processes", group=small.name) == 0)


def test_a_groups_counters_do_not_fall_when_a_member_leaves(daemon, spawn):
    stayer = spawn()
    exiting, renamed = spawn(stayer.name), spawn(stayer.name)
    daemon.wait_for_group(stayer.name, processes=3)
    exiting.touch(2000 * PAGE)
    renamed.touch(2000 * PAGE)
    before = daemon.wait_for_group(stayer.name, minor_faults_total=at_least(4000))["minor_faults_total"]
    exiting.exit()
    renamed.rename("elsewhere")
    renamed.touch(MIB)

    assert daemon.wait_for_group(stayer.name, processes=1)["minor_faults_total"] >= before
    stayer.touch(1000 * PAGE)
    daemon.wait_for_group(stayer.name, minor_faults_total=approx(before + 1000, abs=500))


def test_groups_past_the_limit_are_summed_in_one(start_daemon, procfs):
    for size in range(1, 9):
        procfs.set_process(size, f"size-{size}", anon=size * MIB)
    daemon = start_daemon("--path.procfs", procfs.root, settings="export: {max_groups: 3}")
    metrics = daemon.metrics()

    assert metrics.by("group", "memmond_group_consumption_bytes") == {
        "size-8": 8 * MIB, "size-7": 7 * MIB, "size-6": 6 * MIB, "__other__": 15 * MIB}
    assert metrics.value("memmond_group_processes", group="__other__") == 5
    assert any(metrics.by("bound", "memmond_bound_hits_total").values())
    assert [group["group"] for group in daemon.unix.json("/api/v1/groups")["groups"]] == [
        f"size-{size}" for size in range(8, 0, -1)]


def test_the_overflow_counters_do_not_fall_when_a_group_is_promoted(start_daemon, procfs):
    procfs.set_process(1, "first", anon=8 * MIB)
    procfs.set_process(2, "riser")
    procfs.set_process(3, "idle")
    daemon = start_daemon("--path.procfs", procfs.root, settings="export: {max_groups: 1}")
    procfs.set_process(2, "riser", anon=2 * MIB, faults=(1000, 0))
    wait_for(lambda: daemon.metric("memmond_group_minor_faults_total", group="__other__") == 1000)
    daemon.reload("export: {max_groups: 2}")

    wait_for(lambda: daemon.metric("memmond_group_processes", group="riser"))
    assert daemon.metric("memmond_group_minor_faults_total", group="__other__") >= 1000


def test_only_the_largest_processes_have_series_but_json_has_all(start_daemon, procfs):
    for size in range(1, 31):
        procfs.set_process(size, "worker", anon=size * MIB)
    daemon = start_daemon("--path.procfs", procfs.root)
    assert exported_pids(daemon) == set(range(11, 31))

    daemon.reload("export: {top_processes: 2}")
    wait_for(lambda: exported_pids(daemon) == {29, 30})
    daemon.reload("export: {top_processes: 0}")
    wait_for(lambda: not exported_pids(daemon))
    assert len(daemon.pids()) == 30


def test_the_choice_of_processes_is_sticky_but_yields_to_a_clear_winner(start_daemon, procfs):
    procfs.set_process(1, "holder", anon=100 * MIB)
    procfs.set_process(2, "rival", anon=99 * MIB)
    daemon = start_daemon("--path.procfs", procfs.root, settings="export: {top_processes: 1}")
    procfs.set_process(2, "rival", anon=101 * MIB)
    daemon.wait_for_process(2, consumption_bytes=101 * MIB)
    daemon.wait_for_polls(10)
    assert exported_pids(daemon) == {1}

    procfs.set_process(2, "rival", anon=800 * MIB)
    wait_for(lambda: exported_pids(daemon) == {2})


def test_an_excluded_field_leaves_the_metrics_and_stays_in_json(start_daemon, daemon):
    lean = start_daemon(settings="export: {exclude_fields: [virtual_bytes, peak_bytes]}")
    for each in (daemon, lean):
        each.wait_for_polls()

    # Not every host has cgroups or a JVM's pools to show.
    optional = ("memmond_cgroup", "memmond_pool")
    shown = {name for name in daemon.metrics().names if not name.startswith(optional)}
    assert shown - lean.metrics().names == {
        "memmond_process_virtual_bytes", "memmond_group_virtual_bytes",
        "memmond_process_peak_bytes", "memmond_group_peak_bytes", "memmond_host_peak_bytes"}
    assert lean.process(lean.pid)["virtual_bytes"] > 0
