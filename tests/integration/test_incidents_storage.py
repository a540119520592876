"""The files of incidents: their bounds, what can go wrong with them, and the routes that serve them."""

import gzip
import json
import os
import shutil

import pytest

from support import KIB, MIB, PATIENCE_SECONDS, wait_for
from support.disk import each_disk_fault, mount_small_disk
from support.heap import VIEWS
from support.incidents import GOLDEN, KillScene, bytes_in, listed, pprof_rows, wait_for_incident, whole


@pytest.fixture
def scene(start_daemon, procfs, make_folder):
    return KillScene(start_daemon, procfs, make_folder)


def wait_for_files(daemon, folder, comms):
    """Until the list has these, newest first, and the folder has their files and no others."""
    def compare():
        incidents = listed(daemon)
        assert [each["comm"] for each in incidents] == comms
        assert set(os.listdir(folder)) == {f"{each['id']}.json" for each in incidents}
        return True
    wait_for(compare)


def warnings(daemon):
    return [line for line in daemon.log.splitlines() if "warning: " in line and "incident" in line]


def is_failing(daemon):
    return daemon.metric("memmond_save_failing", file="incidents") == 1


def test_a_file_of_version_1_opens_whole_and_is_not_rewritten(scene, require, tmp_path):
    require("go")
    golden = json.loads(GOLDEN.read_text()) | {"killer": None, "why": None, "program": "search", "pool": None,
                                               "used_bytes": None, "stall_ratio": None, "has_first": False}
    golden |= dict.fromkeys(("pod_namespace", "pod_name", "container_name"))
    scene.folder.mkdir()
    file = scene.folder / f"{golden['id']}.json"
    shutil.copy(GOLDEN, file)
    daemon = scene.start()

    assert whole(daemon, golden) == golden
    [head] = listed(daemon)
    assert head.items() <= golden.items() and list(head)[-1] == "has_heap"
    for view, heap in ({"live": golden["heap"]} | golden["heap_views"]).items():
        assert daemon.unix.json(f"/api/v1/incidents/{golden['id']}/heap", view=view) == heap
        rows = pprof_rows(daemon, golden, tmp_path, view)
        for function in ("Subject.leak", "Subject.churn"):
            assert rows.get(function, 0) == bytes_in(heap, function), view
    assert daemon.stop() == 0
    assert file.read_bytes() == GOLDEN.read_bytes() and not warnings(daemon)


def test_past_the_count_the_program_with_the_most_loses_its_oldest(scene):
    for age, comm in enumerate(["hourly", "hourly", "rare", "hourly", "rarer"], 1):
        scene.store(f"old-{age}", age * 3600, comm=comm)
    daemon = scene.start(settings="incidents: {max_count: 5}")

    scene.kill("a")
    wait_for_files(daemon, scene.folder, ["a", "hourly", "hourly", "rare", "rarer"])
    scene.kill("b")
    wait_for_files(daemon, scene.folder, ["b", "a", "hourly", "rare", "rarer"])
    scene.kill("c")
    wait_for_files(daemon, scene.folder, ["c", "b", "a", "hourly", "rare"])
    assert daemon.metric("memmond_bound_hits_total", bound="incidents") == 3


def test_past_the_bytes_the_oldest_go(scene):
    for age in range(1, 5):
        scene.store(f"old-{age}", age * 3600, comm=f"old-{age}", padding=["x" * 400 * KIB])
    daemon = scene.start(settings="incidents: {max_bytes: 1M}")
    scene.kill("web")

    wait_for_files(daemon, scene.folder, ["web", "old-1", "old-2"])


def test_a_bad_file_is_skipped_with_its_cause_and_left_in_place(scene):
    good = scene.store("good", comm="good")
    os.truncate(scene.store("truncated"), 500)
    os.truncate(scene.store("huge"), 9 * MIB)
    scene.store("newer", version=2)
    scene.store("renamed", id="other")
    scene.store("cut", comm="z\0a")
    scene.store("uncounted", count="many")
    for name, text in {"empty": b"", "deep": b"[" * MIB, "binary": b'{"id":"\xff"}', "a\x1b[2J": b""}.items():
        (scene.folder / f"{name}.json").write_bytes(text)
    os.mkfifo(scene.folder / "fifo.json")
    (scene.folder / "folder.json").mkdir()
    (scene.folder / "link.json").symlink_to(good)
    before = set(os.listdir(scene.folder))
    (scene.folder / "draft.json.new").write_text("{")
    daemon = scene.start()

    causes = {"huge": "larger than 8 MiB", "newer": "later release", "renamed": "not its name",
              "uncounted": "count", "cut": "NUL", "[2J": "its name",
              **dict.fromkeys(["truncated", "empty", "deep", "binary"], "not one JSON object"),
              **dict.fromkeys(["fifo", "folder", "link"], "not a regular file")}
    for name, cause in causes.items():
        [warning] = (line for line in warnings(daemon) if f"{name}.json: " in line)
        assert cause in warning
    assert [each["id"] for each in listed(daemon)] == ["good"] and "\x1b" not in daemon.log
    assert daemon.stop() == 0
    assert set(os.listdir(scene.folder)) == before


@each_disk_fault
def test_on_a_bad_disk_new_incidents_wait_and_nothing_stored_gives_way(scene, namespace, fault, mend, cause):
    shell = mount_small_disk(namespace, scene.state_dir, "256k")
    scene.folder = namespace.procfs.parent / scene.folder.relative_to("/")
    stored = {file: file.read_bytes() for file in (scene.store(f"old-{age}", age * 3600, comm=f"old-{age}")
                                                   for age in (1, 2, 3))}
    daemon = scene.start(settings="incidents: {max_count: 3}", namespace=namespace)
    shell(fault)

    for name in ("a", "b"):
        scene.kill(name)
        assert wait_for_incident(daemon, comm=name)["history"]
    wait_for(lambda: warnings(daemon))
    daemon.wait_for_polls(5)
    assert len(listed(daemon)) == 5 and is_failing(daemon)
    assert all(file.read_bytes() == contents for file, contents in stored.items())

    shell(mend)
    scene.clock.set(scene.clock.seconds + 10)
    wait_for_files(daemon, scene.folder, ["b", "a", "old-1"])
    wait_for(lambda: not is_failing(daemon))
    [warning] = warnings(daemon)
    assert "cannot save an incident" in warning and cause in warning


def test_a_disk_that_is_full_at_the_first_start_and_again_in_a_crash_loop(scene, namespace):
    def shell(script):
        child = namespace.popen(["sh", "-c", f'cd "$1" && {script}', "sh", scene.state_dir])
        assert child.wait(PATIENCE_SECONDS) == 0

    def make_room_and_wait_for(count):
        shell("rm filler*")
        scene.clock.set(scene.clock.seconds + 10)
        wait_for(lambda: file.exists() and json.loads(file.read_text())["count"] == count)
    shell('mount -t tmpfs -o size=256k,nr_inodes=8 tmpfs "$PWD"')
    shell("! touch $(seq -f filler%g 8)")
    daemon = scene.start(namespace=namespace)
    scene.kill("web")
    name = f"{wait_for_incident(daemon, comm='web')['id']}.json"
    file = namespace.procfs.parent / scene.folder.relative_to("/") / name
    assert not file.parent.exists()
    make_room_and_wait_for(1)

    shell("! cat /dev/zero >filler")
    stored = file.read_bytes()
    scene.count_kills(1)
    wait_for_incident(daemon, count=2)
    scene.clock.set(scene.clock.seconds + 10)
    wait_for(lambda: "cannot save an incident" in daemon.log)
    assert file.read_bytes() == stored
    make_room_and_wait_for(2)


@each_disk_fault
def test_incidents_that_are_lost_at_exit_are_counted_aloud(scene, namespace, fault, mend, cause):
    shell = mount_small_disk(namespace, scene.state_dir, "256k")
    daemon = scene.start(namespace=namespace)
    shell(fault)
    for name in ("a", "b"):
        scene.kill(name)
        wait_for_incident(daemon, comm=name)

    assert daemon.stop() == 1
    assert "2 incidents are lost" in daemon.log and cause in daemon.log


def test_a_removed_folder_is_made_again_and_its_incidents_leave_the_list(scene):
    scene.store("old")
    daemon = scene.start()
    with daemon.stopped():
        shutil.rmtree(scene.folder)

    wait_for(scene.folder.exists)
    assert listed(daemon) == [] and "with 1 of them" in daemon.log


def test_an_incident_that_finds_its_folder_removed_is_saved(scene):
    daemon = scene.start()
    scene.folder.rmdir()
    scene.kill("web")
    wait_for(scene.folder.exists)

    wait_for_files(daemon, scene.folder, ["web"])


def start_without_privilege(scene):
    """As root, so that it can load the build's libraries, but bound by the modes of files."""
    return scene.start(wrapper=["setpriv", "--bounding-set=-dac_override,-dac_read_search"])


@pytest.mark.root
def test_an_unreadable_file_is_loaded_once_it_can_be_read(scene):
    scene.store("older", 7200)
    files = [scene.store(name) for name in ("closed", "closed-for-good")]
    for file in files:
        file.chmod(0)
    daemon = start_without_privilege(scene)
    assert [each["id"] for each in listed(daemon)] == ["older"]
    files[0].chmod(0o600)

    wait_for(lambda: [each["id"] for each in listed(daemon)] == ["closed", "older"])
    assert ["Permission denied" in line for line in warnings(daemon)] == [True, True]


@pytest.mark.root
def test_a_count_waits_for_its_file_to_be_readable(scene):
    daemon = start_without_privilege(scene)
    scene.kill("web")
    file = scene.folder / f"{wait_for_incident(daemon, comm='web')['id']}.json"
    wait_for(file.exists)
    daemon.wait_for_polls(5)
    file.chmod(0)
    scene.count_kills(1)
    wait_for(lambda: listed(daemon)[0]["count"] == 2)
    scene.clock.set(20)
    wait_for(lambda: is_failing(daemon))
    file.chmod(0o600)
    scene.clock.set(30)

    wait_for(lambda: json.loads(file.read_text())["count"] == 2 and not is_failing(daemon))


def test_the_list_is_newest_first_and_takes_a_kind_and_a_limit(scene):
    for age, kind in enumerate(["oom-kill", "jvm-oom", "oom-kill"], 1):
        scene.store(f"old-{age}", age * 3600, kind=kind)
    daemon = scene.start()

    for query, ages in [({}, [1, 2, 3]), ({"kind": "oom-kill"}, [1, 3]), ({"kind": "critical-alert"}, []),
                        ({"kind": "jvm-oom", "limit": 1}, [2]), ({"limit": 0}, [])]:
        assert [each["id"] for each in listed(daemon, **query)] == [f"old-{age}" for age in ages]


def test_each_route_says_what_is_wrong_with_a_request(scene):
    scene.store("good")
    scene.store("bare", heap=None, heap_views=None)
    scene.store("odd", heap={"stacks": [1, {"frames": [None, {"line": -1}], "bytes": 1e19}, {"frames": 2}]},
                heap_views={view: {} for view in VIEWS[1:]})
    removed, damaged = scene.store("removed"), scene.store("damaged")
    daemon = scene.start()
    removed.unlink()
    damaged.write_text("{")
    api, pprof = "/api/v1/incidents", "debug/pprof/heap"

    for path, status, cause in [
        (f"{api}?kind=kill", 400, "oom-kill"),
        (f"{api}?limit=-1", 400, "whole number"),
        (f"{api}?pid=1", 400, '"pid"'),
        (f"{api}/good?view=live", 400, '"view"'),
        (f"{api}/good/heap?view=all", 400, "growth"),
        (f"{api}/good/heap?limit=1", 400, '"limit"'),
        (f"/incidents/good/{pprof}?view=all", 400, "growth"),
        (f"{api}/", 404, "no incident"),
        (f"{api}/none", 404, "no incident none"),
        (f"{api}/{'9' * 500}", 404, "no incident"),
        (f"{api}/%ff%22%1b", 404, "no incident"),
        (f"{api}/..%2fstate", 404, "no route"),
        (f"{api}/good/more", 404, "no route"),
        ("/incidents/good", 404, "no route"),
        (f"/incidents/none/{pprof}", 404, "no incident none"),
        (f"{api}/bare/heap", 404, "no agent"),
        (f"/incidents/bare/{pprof}", 404, "no agent"),
        (f"{api}/removed", 404, "No such file"),
        (f"{api}/damaged", 503, "JSON"),
    ]:
        response = daemon.tcp.request(path)
        assert (response.status, cause in response.json()["error"]) == (status, True), (path, response.body)
    for path in (api, f"{api}/good", f"/incidents/good/{pprof}"):
        statuses = [daemon.tcp.request(path, method).status for method in ("HEAD", "POST", "DELETE")]
        assert statuses == [200, 405, 405], path
    for view in VIEWS:
        assert gzip.decompress(daemon.tcp.request(f"/incidents/odd/{pprof}?view={view}").body)
