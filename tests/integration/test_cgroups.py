"""Cgroups, on made-up trees. Real limits, swap and OOM kills are tested in the guest: see tests/vm."""

import os

import pytest

from support import MIB, NOBODY, wait_for
from support.cgroupfs import V1_UNLIMITED, V1_UNLIMITED_LARGE_PAGES, FakeCgroupfs
from support.daemon import having, run

only_v1 = pytest.mark.parametrize("tree", [1], indirect=True, ids=["v1"])
only_v2 = pytest.mark.parametrize("tree", [2], indirect=True, ids=["v2"])


@pytest.fixture(params=[2, 1], ids=["v2", "v1"])
def tree(request, make_folder, procfs):
    return FakeCgroupfs(make_folder(), procfs, request.param)


@pytest.fixture
def watch(start_daemon, tree):
    """watch(folder=the tree's root, **options of Daemon)"""
    def start(folder=tree.root, **options):
        return start_daemon("--path.procfs", tree.procfs.root, "--path.cgroupfs", folder, **options)
    return start


def listed(daemon):
    return {each["cgroup"]: each for each in daemon.unix.json("/api/v1/cgroups")["cgroups"]}


def exported(daemon):
    return set(daemon.metrics().by("cgroup", "memmond_cgroup_consumption_bytes"))


def wait_for_cgroup(daemon, path, **expected):
    return wait_for(lambda: having(listed(daemon).get(path), expected), f"cgroup {path}")


def test_cache_and_reclaimable_slab_are_room_and_the_working_set_is_apart(tree, watch):
    tree.set_cgroup("/a", anon=25 * MIB, active_file=40 * MIB, inactive_file=30 * MIB, slab=400 * MIB,
                    limit=500 * MIB, oom_kills=3)
    daemon = watch()

    wait_for_cgroup(daemon, "/a", usage_bytes=495 * MIB, working_set_bytes=465 * MIB, oom_kills_total=3,
                    consumption_bytes=25 * MIB, own_limit_bytes=500 * MIB, headroom_bytes=475 * MIB)
    assert daemon.metric("memmond_cgroup_headroom_bytes", cgroup="/a") == 475 * MIB
    assert daemon.metric("memmond_cgroup_version") == tree.version
    assert set(listed(daemon)) == {"/a"}


def test_process_gets_the_room_of_its_fullest_ancestor(tree, watch):
    tree.set_cgroup("/a.slice", anon=190 * MIB, limit=200 * MIB)
    tree.set_cgroup("/a.slice/b.service", anon=10 * MIB, limit=50 * MIB)
    tree.add_process(7, "/a.slice/b.service")

    watch().wait_for_process(7, cgroup="/a.slice/b.service", unit="b.service", limit_kind="cgroup",
                             limit_cgroup="/a.slice", limit_bytes=200 * MIB, headroom_bytes=10 * MIB)


def test_host_binds_when_it_has_less_room_than_the_limit(tree, watch):
    tree.set_cgroup("/a", limit=900 * MIB)

    wait_for_cgroup(watch(), "/a", own_limit_bytes=900 * MIB, limit_kind="host", limit_cgroup=None,
                    limit_bytes=1024 * MIB, headroom_bytes=768 * MIB)


def test_swap_in_use_is_consumed_and_the_rest_is_room(tree, watch):
    tree.procfs.set_host(total=1024 * MIB, available=768 * MIB, swap_total=100 * MIB, swap_free=70 * MIB)
    tree.set_cgroup("/a", anon=40 * MIB, swap=30 * MIB, limit=50 * MIB)

    wait_for_cgroup(watch(), "/a", swap_bytes=30 * MIB, consumption_bytes=70 * MIB,
                    swap_headroom_bytes=70 * MIB, headroom_bytes=80 * MIB)


@only_v1
@pytest.mark.parametrize("figure", [V1_UNLIMITED, V1_UNLIMITED_LARGE_PAGES, 2**63 - 1, 2**64 - 1])
def test_unlimited_in_v1_is_no_limit(tree, watch, figure):
    tree.set_cgroup("/a", limit=figure)
    daemon = watch()

    wait_for_cgroup(daemon, "/a", own_limit_bytes=None, limit_kind="host", limit_bytes=1024 * MIB)
    assert daemon.metric("memmond_cgroup_own_limit_bytes", cgroup="/a") is None


@only_v1
def test_memory_mount_of_v1_may_be_named_itself(tree, watch):
    tree.set_cgroup("/a", limit=50 * MIB)

    wait_for_cgroup(watch(tree.memory_root), "/a", limit_bytes=50 * MIB, pressure_some_seconds_total=None)


@only_v2
def test_cgroup_without_the_controller_is_not_listed_and_its_parent_binds(tree, watch):
    tree.set_cgroup("/a", anon=20 * MIB, limit=50 * MIB)
    tree.write("/a/plain", "cgroup.controllers", "\n")
    tree.add_process(7, "/a/plain")
    daemon = watch()

    daemon.wait_for_process(7, cgroup="/a/plain", limit_cgroup="/a", headroom_bytes=30 * MIB)
    assert set(listed(daemon)) == {"/a"}


def test_process_outside_the_visible_tree_has_unknown_room(tree, watch):
    tree.add_process(7, "/../elsewhere")

    watch().wait_for_process(7, consumption_bytes=MIB, limit_bytes=None, headroom_bytes=None)


@only_v2
@pytest.mark.parametrize("file", ["memory.current", "memory.stat", "memory.max"])
def test_malformed_file_makes_the_room_unknown_until_it_is_mended(tree, watch, file):
    tree.set_cgroup("/a", limit=50 * MIB)
    tree.write("/a", file, "plenty\n")
    tree.add_process(7, "/a")
    daemon = watch()

    daemon.wait_for_process(7, consumption_bytes=MIB, headroom_bytes=None)
    tree.set_cgroup("/a", limit=50 * MIB)
    daemon.wait_for_process(7, headroom_bytes=49 * MIB)


def test_closed_cgroup_is_counted_and_makes_the_room_unknown(tree, watch, cleanup):
    tree.set_cgroup("/closed", limit=50 * MIB)
    tree.add_process(7, "/closed")
    tree.folder("/closed").chmod(0)
    cleanup.callback(tree.folder("/closed").chmod, 0o755)
    # Root reads any file, whatever its mode.
    daemon = watch(user=NOBODY if os.geteuid() == 0 else None)

    daemon.wait_for_process(7, consumption_bytes=MIB, headroom_bytes=None)
    assert any(daemon.metrics().by("file", "memmond_denied_reads_total").values())


@only_v2
def test_cap_exports_the_largest_and_json_keeps_all(tree, watch):
    for size in range(1, 9):
        tree.set_cgroup(f"/c{size}", anon=size * MIB)
    daemon = watch(settings="export: {max_cgroups: 3}")

    assert exported(daemon) == {"/c6", "/c7", "/c8"}
    assert len(listed(daemon)) == 8
    assert daemon.metric("memmond_bound_hits_total", bound="cgroups") > 0

    tree.set_cgroup("/c1", anon=100 * MIB)
    wait_for(lambda: exported(daemon) == {"/c1", "/c7", "/c8"}, "the grown cgroup to take a place")
    tree.remove("/c8")
    wait_for(lambda: exported(daemon) == {"/c1", "/c6", "/c7"}, "the free place to be filled")


@only_v2
def test_exclusion_covers_descendants_frees_places_and_spares_json_and_limits(tree, watch):
    paths = {"/user.slice", "/user.slice/a", "/user.slice2", "/run-1.scope", "/kept"}
    for path in sorted(paths):
        tree.set_cgroup(path, anon=MIB if path in ("/kept", "/user.slice2") else 10 * MIB, limit=50 * MIB)
    tree.add_process(7, "/user.slice/a")
    daemon = watch(settings="export: {max_cgroups: 2, exclude_cgroups: [/user.slice, '/run-*.scope']}")

    assert exported(daemon) == {"/user.slice2", "/kept"}
    assert set(listed(daemon)) == paths
    daemon.wait_for_process(7, headroom_bytes=40 * MIB)

    daemon.reload("export: {exclude_cgroups: [/kept]}")
    wait_for(lambda: exported(daemon) == paths - {"/kept"}, "the new exclusions")


@only_v2
def test_awkward_names_stay_text_and_give_no_repeated_series(tree, watch, require):
    require("promtool")
    names = {'/say "hi"', r"/dev-disk-by\x2dlabel.swap", "/ends\\", "/a:b,c=d {e}", "/café"}
    # A broken byte is spelled out, so the last two come to the same text.
    broken = [os.fsdecode(path) for path in (b"/bad\xfe", b"/bad\xfe/in", b"/bad\xff", rb"/bad\xff")]
    for pid, path in enumerate([*sorted(names), *broken], start=10):
        tree.set_cgroup(path)
        tree.add_process(pid, path)
    daemon = watch()
    daemon.wait_for_polls(5)

    assert exported(daemon) == set(listed(daemon)) == names | {r"/bad\xfe", r"/bad\xfe/in", r"/bad\xff"}
    assert {process["cgroup"] for process in daemon.processes()} == exported(daemon)
    for name in names:
        assert daemon.history("cgroup", cgroup=name)["points"]
    result = run("promtool", "check", "metrics", input=daemon.tcp.request("/metrics").body.decode())
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@only_v2
def test_process_never_gets_the_limit_of_a_cgroup_whose_name_only_looks_alike(tree, watch):
    limits = {10: 50 * MIB, 11: 90 * MIB}
    for pid, name in ((10, b"/bad\xff"), (11, rb"/bad\xff")):
        tree.set_cgroup(os.fsdecode(name), limit=limits[pid])
        tree.add_process(pid, os.fsdecode(name))
    shown = {process["pid"]: process["limit_bytes"] for process in watch().processes()}

    assert any(shown.values())
    assert all(shown[pid] in (limit, None) for pid, limit in limits.items())


def test_removed_cgroup_leaves_no_series_and_may_come_back(tree, watch):
    tree.set_cgroup("/a", limit=50 * MIB)
    daemon = watch()
    assert exported(daemon) == {"/a"}

    tree.remove("/a")
    wait_for(lambda: not listed(daemon), "the cgroup to go")
    assert b'cgroup="/a"' not in daemon.unix.request("/metrics").body

    tree.set_cgroup("/a", limit=90 * MIB)
    wait_for_cgroup(daemon, "/a", limit_bytes=90 * MIB)


@only_v2
def test_idle_cgroup_backs_off_and_a_change_brings_it_back(tree, watch):
    tree.set_cgroup("/a")
    daemon = watch(interval="50ms", max_interval="800ms")

    def last_gap():
        points = daemon.history("cgroup", cgroup="/a")["points"]
        assert len(points) >= 2
        return points[-1]["time"] - points[-2]["time"]

    def grow_and_check():
        tree.set_cgroup("/a", anon=listed(daemon)["/a"]["usage_bytes"] + MIB)
        return last_gap() < 0.1

    wait_for(lambda: last_gap() == pytest.approx(0.8, abs=0.04), "reads to slow down")
    wait_for(grow_and_check, "reads to speed up")


def test_new_limit_of_an_idle_cgroup_is_noticed(tree, watch):
    tree.set_cgroup("/a")
    daemon = watch()
    daemon.wait_for_polls(10)

    tree.set_cgroup("/a", limit=50 * MIB)
    wait_for_cgroup(daemon, "/a", limit_bytes=50 * MIB, headroom_bytes=49 * MIB)


@pytest.mark.parametrize("name, cause", [
    ("missing", "No such file"),
    ("empty", "memory controller"),
    ("without-memory", "memory controller"),
])
def test_bad_cgroupfs_path_stops_the_start_with_the_cause(start_daemon, make_folder, name, cause):
    folder = make_folder()
    (folder / "empty").mkdir()
    (folder / "without-memory").mkdir()
    (folder / "without-memory/cgroup.controllers").write_text("cpu io pids\n")
    daemon = start_daemon("--path.cgroupfs", folder / name, ready=False)

    assert daemon.wait_for_exit() == 1
    assert str(folder / name) in daemon.log and cause in daemon.log
