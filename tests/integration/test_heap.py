"""Heap profiles of a real program under the native agent, from the allocation to the viewer."""

import errno
import os
import re
import secrets
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import BUILD, KIB, MIB, NOBODY, SOURCE, wait_for
from support.client import assert_error
from support.daemon import at_least, below, run
from support.heap import AGENT, HEAP_PROGRAM, Profiled, line_of, start_keeping
from support.incidents import bytes_in

GIB = 1 << 30


@pytest.fixture
def preload(daemon, cleanup, make_folder):
    """preload(user=None, **variables), on copies that any user, and so the symbolizer, may read"""
    def start(user=None, **variables):
        folder = make_folder()
        program = Profiled(daemon, shutil.copy(HEAP_PROGRAM, folder),
                           {"LD_PRELOAD": shutil.copy(AGENT, folder), **variables}, user=user)
        cleanup.callback(program.exit)
        daemon.wait_for_process(program.pid, agent="native")
        return program
    return start


@pytest.fixture
def linked(daemon, cleanup, tmp_path):
    """tests/helpers/linked.c, built as a user would, but with the library not yet installed"""
    flags = run("pkg-config", "--cflags", "--libs", f"--define-variable=libdir={BUILD}",
                f"--define-variable=includedir={SOURCE}/src/agent/native", BUILD / "memmon.pc").stdout.split()
    result = run("cc", "-O2", "-Wall", "-o", tmp_path / "linked", SOURCE / "tests/helpers/linked.c", *flags)
    assert (result.returncode, result.stderr) == (0, "")
    program = Profiled(daemon, tmp_path / "linked", {"LD_LIBRARY_PATH": BUILD})
    cleanup.callback(program.exit)
    return program


def places(stack):
    return [(frame["function"], frame["line"]) for frame in stack["frames"]]


def functions(heap):
    """The innermost of each stack."""
    return [stack["frames"][0]["function"] for stack in heap["stacks"]]


def sampling_path(pid, query):
    return f"/api/v1/processes/{pid}/sampling?{query}"


def switch(daemon, pid, query):
    return daemon.unix.request(sampling_path(pid, query), "POST")


def test_a_leak_is_told_from_a_larger_cache_and_from_churn(daemon, preload):
    program = preload()
    cache_bytes = program.command(f"cache {GIB}")
    program.send(f"serve {8 * MIB}")
    began = time.monotonic()
    growth = wait_for(lambda: daemon.heap(program.pid, view="growth")["stacks"] or time.sleep(0.2),
                      timeout=60)
    print(f"growth named a stack after {time.monotonic() - began:.1f} s")
    live = daemon.heap(program.pid)
    leak = growth[0]

    assert places(leak)[:2] == [("leak", line_of("leak")), ("handle_requests", line_of("request"))]
    assert [frame["inlined"] for frame in leak["frames"][:2]] == [True, False]
    assert (Path(leak["frames"][0]["file"]).name, leak["frames"][0]["module"]) == ("heap.c", "heap")
    assert leak["growth_bytes_per_second"] == pytest.approx(8 * MIB, rel=0.35)
    assert "fill_cache" not in functions({"stacks": growth})

    assert functions(live)[:2] == ["fill_cache", "leak"]
    assert live["stacks"][0]["bytes"] == pytest.approx(cache_bytes, rel=0.1)
    assert live["live_bytes"] == pytest.approx(cache_bytes + leak["bytes"], rel=0.1)
    assert (live["sample_bytes"], live["dropped_samples"], live["processes"]) == (512 * KIB, 0, 1)

    for view in ("recent-garbage", "frequent-garbage"):
        [garbage] = daemon.heap(program.pid, view=view)["stacks"]
        assert places(garbage)[0] == ("churn", line_of("churn"))


def test_the_number_of_samples_is_the_bytes_over_the_interval(daemon, preload):
    program = preload(MEMMON_SAMPLE_BYTES="64K")
    program.command("churn 200 1000000")
    heap = daemon.heap(program.pid, view="frequent-garbage")

    assert heap["samples"] == pytest.approx(200e6 / (64 * KIB), rel=0.1)
    assert heap["stacks"][0]["bytes"] == pytest.approx(200e6, rel=0.1)
    assert heap["stacks"][0]["objects"] == pytest.approx(1e6, rel=0.1)


def test_recent_garbage_is_the_last_deaths_and_frequent_garbage_the_largest(daemon, preload):
    program = preload(MEMMON_SAMPLE_BYTES=0, MEMMON_GARBAGE=5)
    for command in ("churn 1000 100", "keep 64 4", "release"):
        program.command(command)

    for view, amounts in (("recent-garbage", [2000, 192]), ("frequent-garbage", [100000, 192])):
        heap = daemon.heap(program.pid, view=view)
        assert (functions(heap), heap["garbage"]) == (["churn", "keep_objects"], 5)
        assert [stack["bytes"] for stack in heap["stacks"]] == amounts
    assert functions(daemon.heap(program.pid, view="frequent-garbage", limit=1)) == ["churn"]


@pytest.mark.parametrize("depth", [1, 10, 100])
def test_stacks_are_exact(daemon, preload, depth):
    program = preload(MEMMON_SAMPLE_BYTES=0)
    program.command(f"descend {depth}")
    stack = daemon.heap(program.pid)["stacks"][0]
    sites = ["bottom", *("odd" if level % 2 else "even" for level in range(2, depth + 1))]

    assert (stack["bytes"], stack["objects"]) == (20000, 1)
    assert places(stack)[:depth + 2] == [*(("descend", line_of(site)) for site in sites),
                                         ("obey", line_of("command")), ("main", line_of("main"))]
    assert {frame["module"] for frame in stack["frames"][depth + 2:-1]} == {"libc.so.6"}
    assert stack["frames"][-1]["function"] == "_start"


def size_class(daemon, pid, max_bytes):
    [found] = (each for each in daemon.heap(pid, limit=0)["size_classes"] if each["max_bytes"] == max_bytes)
    return found


def test_size_classes_count_births_deaths_and_the_living(daemon, preload):
    program = preload(MEMMON_SAMPLE_BYTES=0)
    for command in ("keep 16384 30", "keep 16385 7", "churn 9000 500"):
        program.command(command)

    for max_bytes, counts in ((16384, (530, 500, 30)), (32768, (7, 0, 7))):
        found = size_class(daemon, program.pid, max_bytes)
        assert (found["births"], found["deaths"], found["live"]) == counts


def test_the_demand_of_a_size_class_rises_with_churn_and_fades_after_it(daemon, preload):
    program = preload()
    program.command("churn 1000 100000")
    program.send("serve 0")
    births = size_class(daemon, program.pid, 1024)["births"]
    wait_for(lambda: size_class(daemon, program.pid, 1024)["births"] > births + 500000)
    daemon.wait_for_polls()
    busy = size_class(daemon, program.pid, 1024)
    program.send("release")

    assert 0 < busy["desired"] < busy["demand_per_second"]
    assert busy["surplus"] > -busy["desired"] - 1
    wait_for(lambda: size_class(daemon, program.pid, 1024)["desired"] < busy["desired"] / 100)


def test_memory_that_the_allocator_keeps_shows_beyond_the_heap(daemon, preload):
    program = preload(MEMMON_SAMPLE_BYTES="32K")
    program.command(f"keep {4 * KIB} {16 * KIB}")
    daemon.wait_for_pool(program.pid, "native-heap", used_bytes=pytest.approx(64 * MIB, rel=0.1))
    daemon.wait_for_process(program.pid, consumption_bytes=at_least(64 * MIB),
                            beyond_heap_bytes=below(8 * MIB))

    program.command("release")
    daemon.wait_for_pool(program.pid, "native-heap", used_bytes=below(MIB))
    process = daemon.wait_for_process(program.pid, beyond_heap_bytes=at_least(63 * MIB))

    assert daemon.metric("memmond_process_beyond_heap_bytes", pid=program.pid) == process["beyond_heap_bytes"]
    assert daemon.metric("memmond_process_agent_info", pid=program.pid, agent="native") == 1


def test_a_leak_spread_over_recycled_workers_shows_in_their_group(daemon, preload):
    rate, count = 128 * KIB, 48
    master = preload()
    master.command(f"cache {256 * MIB}")
    first = [master.command(f"worker {rate}") for _ in range(count)]

    def group_heap(**query):
        return daemon.unix.json(f"/api/v1/groups/{master.name}/heap", **query)

    # A worker gets its table with its first sample.
    wait_for(lambda: group_heap(limit=0)["processes"] > 5)
    for pid in first:
        os.kill(pid, signal.SIGKILL)
    workers = {master.command(f"worker {rate}") for _ in range(count)}
    leak = wait_for(lambda: [stack for stack in group_heap(view="growth")["stacks"]
                             if stack["growth_bytes_per_second"] > count * rate / 4] or time.sleep(0.2),
                    timeout=60)[0]

    assert places(leak)[0] == ("leak", line_of("leak"))
    assert leak["growth_bytes_per_second"] < 1.5 * count * rate
    # The cache that the workers inherited counts once.
    assert group_heap()["stacks"][0]["bytes"] == pytest.approx(256 * MIB, rel=0.25)
    heaps = {pool["pid"]: pool["used_bytes"] for pool in daemon.pools(group=master.name)}
    assert heaps.keys() <= {master.pid, *workers}
    assert max(heaps.values()) - min(heaps.values()) < leak["bytes"] / 5


@pytest.mark.parametrize("reaped", [True, False])
def test_a_group_leaves_out_a_member_that_has_exited_since_the_poll(start_daemon, cleanup, reaped):
    daemon = start_daemon(settings="interval: 50ms", interval=None, max_interval=None)
    members = [Profiled(daemon, HEAP_PROGRAM, {"LD_PRELOAD": AGENT, "MEMMON_SAMPLE_BYTES": 0}, name=name)
               for name in [f"pair-{secrets.token_hex(4)}"] * 2]
    for member in members:
        cleanup.callback(member.exit)
        member.command("keep 1000 100")
        daemon.wait_for_process(member.pid, agent="native", group=member.name)
    route = f"/api/v1/groups/{members[0].name}/heap"
    daemon.reload("interval: 1h\nmax_interval: 1h")

    for left in (1, 0):
        heap = daemon.unix.json(route)
        assert (heap["processes"], heap["stacks"][0]["bytes"]) == (left + 1, (left + 1) * 100_000)
        members[left].child.kill()
        os.waitid(os.P_PID, members[left].pid, os.WEXITED | (0 if reaped else os.WNOWAIT))
    assert "only just connected" not in daemon.unix.request(route).json()["error"]


def test_exec_replaces_the_table(daemon, preload):
    program = preload()
    program.command(f"cache {64 * MIB}")
    program.command("exec")
    program.command("churn 1000 100000")

    wait_for(lambda: functions(daemon.heap(program.pid, view="frequent-garbage")) == ["churn"])
    assert "fill_cache" not in functions(daemon.heap(program.pid))
    daemon.wait_for_polls()
    assert len(daemon.metrics().series("memmond_process_agent_info", agent="native")) == 1


def test_exec_without_the_agent_drops_the_table(daemon, preload):
    program = preload()
    daemon.wait_for_pool(program.pid, "native-heap")
    program.command("exec LD_PRELOAD")
    daemon.wait_for_process(program.pid, agent=None, pools=[], beyond_heap_bytes=None)
    response = daemon.unix.request(f"/api/v1/processes/{program.pid}/heap")

    assert response.status == 404 and "agent" in response.json()["error"]


def test_statistics_are_zero_before_sampling_is_enabled_and_stop_once_it_is_disabled(daemon, linked):
    def statistics_of_churn():
        linked.command("churn 200000")
        return [linked.command(f"statistic {name}")
                for name in ("samples", "freed_samples", "allocated_bytes")]

    assert statistics_of_churn() == [0, 0, 0]

    assert linked.command(f"enable {64 * KIB}") == 0
    samples, freed_samples, allocated_bytes = statistics_of_churn()
    assert samples == freed_samples == pytest.approx(200e6 / (64 * KIB), rel=0.1)
    assert allocated_bytes == pytest.approx(200e6, rel=0.1)

    assert linked.command("disable") == 0
    assert statistics_of_churn() == [samples, freed_samples, allocated_bytes]
    daemon.wait_for_process(linked.pid, agent="native")
    heap = daemon.heap(linked.pid, limit=0)
    assert (heap["sampling"], heap["samples"]) == (False, samples)


def test_pools_are_reported_through_the_header(daemon, linked):
    for used_bytes in (MIB, 3 * MIB):
        assert linked.command(f"pool cache {used_bytes} {4 * MIB}") == 0
        daemon.wait_for_pool(linked.pid, "cache", used_bytes=used_bytes, limit_kind="pool",
                             headroom_bytes=4 * MIB - used_bytes)

    assert linked.command(f"pool {'x' * 64} 1 0") == -errno.EINVAL
    assert [linked.command(f"pool pool-{i} 1 0") == 0 for i in range(16)] == [True] * 15 + [False]
    wait_for(lambda: len(daemon.pools(pid=linked.pid)) == 16)


def test_sampling_is_switched_from_outside(daemon, preload):
    program = preload(MEMMON_SAMPLE_BYTES="off")

    def samples_of_churn():
        program.command("churn 1000 100000")
        return daemon.heap(program.pid, limit=0)["samples"]

    assert (samples_of_churn(), daemon.pool(program.pid, "native-heap")) == (0, None)

    answer = switch(daemon, program.pid, "enabled=true&sample_bytes=32K&garbage=7").json()
    assert answer == {"pid": program.pid, "sampling": True, "sample_bytes": 32 * KIB, "garbage": 7}
    samples = samples_of_churn()
    assert samples == pytest.approx(1e8 / (32 * KIB), rel=0.1)
    daemon.wait_for_pool(program.pid, "native-heap")

    assert switch(daemon, program.pid, "enabled=false").json() == answer | {"sampling": False}
    assert samples_of_churn() == samples
    wait_for(lambda: daemon.pool(program.pid, "native-heap") is None)


def test_sampling_is_never_switched_over_tcp_or_by_a_bad_request(daemon, preload):
    pid = preload().pid

    assert daemon.tcp.request(sampling_path(pid, "enabled=false"), "POST").status == 403
    assert daemon.unix.request(sampling_path(pid, "enabled=false")).status == 405
    assert daemon.unix.request(sampling_path(pid, "enabled=false"), "POST", body=b"{}").status == 400
    for query in ("", "enabled=no", "enabled=false&sample_bytes=5G", "enabled=false&garbage=4097",
                  "enabled=false&other=1"):
        assert switch(daemon, pid, query).status == 400, query
    assert switch(daemon, os.getpid(), "enabled=false").status == 404
    assert daemon.heap(pid)["sampling"]


@pytest.mark.root
@pytest.mark.parametrize("caller, status", [(0, 200), (NOBODY, 200), (NOBODY - 1, 403)])
def test_only_root_and_the_owner_may_switch_sampling(require, daemon, preload, caller, status):
    require("curl")
    pid = preload(user=NOBODY).pid
    result = run("curl", "--silent", "--output", os.devnull, "--write-out", "%{http_code}",
                 "--request", "POST", "--noproxy", "*", "--unix-socket", daemon.socket_path,
                 "http://localhost" + sampling_path(pid, "enabled=false"), user=caller)

    assert (int(result.stdout), daemon.heap(pid)["sampling"]) == (status, status == 403)


def test_a_bad_request_for_a_heap_is_refused(daemon, preload):
    path = f"/api/v1/processes/{preload().pid}/heap"

    for bad_path, status in ((f"{path}?view=dead", 400), (f"{path}?limit=-1", 400), (f"{path}?other=1", 400),
                             ("/api/v1/processes/x/heap", 400), ("/api/v1/groups/no/such/heap", 404)):
        response = daemon.tcp.request(bad_path)
        assert (response.status, list(response.json())) == (status, ["error"]), bad_path


def test_prometheus_discovers_the_profiled_processes(start_daemon, namespace, cleanup, start_prometheus):
    daemon = start_daemon(namespace=namespace)  # away from Go programs, such as Prometheus itself
    program = start_keeping(daemon, namespace, cleanup)
    target = start_prometheus(daemon, discovery_path="/api/v1/profile-targets").wait_for_scrape()
    labels = target["discoveredLabels"]

    assert f"http://{labels['__address__']}" == daemon.url
    assert (labels["service_name"], labels["pid"]) == (program.name, str(program.pid))
    assert daemon.tcp.request(labels["__profile_path_prefix__"] + "/debug/pprof/allocs").status == 200
    assert len(daemon.tcp.json("/api/v1/profile-targets")) == 1


def test_go_tool_pprof_reads_the_profiles_and_agrees(require, daemon, preload, tmp_path):
    require("go")
    program = preload()
    for command in (f"cache {256 * MIB}", "churn 1000 500000"):
        program.command(command)
    [cache] = (stack for stack in daemon.heap(program.pid)["stacks"] if places(stack)[0][0] == "fill_cache")
    [churn] = daemon.heap(program.pid, view="frequent-garbage")["stacks"]
    process = f"/processes/{program.pid}/debug/pprof"

    def top(path, *flags):
        result = run("go", "tool", "pprof", "-top", "-unit=byte", *flags, daemon.url + path,
                     env={"HOME": tmp_path, "PPROF_TMPDIR": tmp_path})
        assert result.returncode == 0, result.stderr
        rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +\S+ +\S+% +(.*)$", result.stdout, re.MULTILINE)
        return {name: int(flat) for flat, name in rows}

    assert top(f"{process}/heap")["fill_cache"] == cache["bytes"]
    assert top(f"{process}/heap", "-inuse_objects")["fill_cache"] == pytest.approx(cache["objects"], abs=1)
    assert top(f"{process}/allocs").items() >= {"churn": churn["bytes"], "fill_cache": cache["bytes"]}.items()
    assert top(f"/groups/{program.name}/debug/pprof/heap")["fill_cache"] == cache["bytes"]
    place, flat = next(iter(top(f"{process}/heap?view=frequent-garbage", "-lines").items()))
    assert re.fullmatch(rf"churn .*heap\.c:{line_of('churn')}", place) and flat == churn["bytes"]


def test_seconds_gives_what_happened_meanwhile(require, daemon, preload, tmp_path):
    require("go")
    program = preload(MEMMON_SAMPLE_BYTES=0)
    program.command(f"cache {MIB}")
    program.command("descend 1")
    cached = bytes_in(daemon.heap(program.pid), "fill_cache")
    wait_for(lambda: daemon.metric("memmond_reply_bytes") == 0)
    url = f"{daemon.url}/processes/{program.pid}/debug/pprof/heap"

    with ThreadPoolExecutor() as pool:
        running = pool.submit(run, "go", "tool", "pprof", "-top", "-unit=byte", "-seconds=3", url,
                              env={"HOME": tmp_path, "PPROF_TMPDIR": tmp_path})
        wait_for(lambda: daemon.metric("memmond_reply_bytes") > 0, "the first reading")
        for command in ("release", "keep 1000 500"):
            program.command(command)
    rows = re.findall(r"^ *(-?\d+)B +(?:\S+ +){4}(\S+)", running.result().stdout, re.MULTILINE)

    changes = {name: int(flat) for flat, name in rows}
    assert changes.items() >= {"keep_objects": 500000, "fill_cache": -cached}.items()
    assert "Duration: 3" in running.result().stdout


@pytest.mark.parametrize("query, cause", [
    ("seconds=0", "1 to 60"), ("seconds=61", "1 to 60"), ("seconds=soon", "1 to 60"),
    ("debug=1", "text form"), ("seconds=1&view=growth", "neither view"), ("second=5", '"second"')])
def test_pprof_ignores_no_parameter_in_silence(daemon, preload, query, cause):
    path = f"/processes/{preload().pid}/debug/pprof/heap"

    assert_error(daemon.tcp.request(f"{path}?{query}"), 400, cause)
    assert daemon.tcp.request(f"{path}?gc=1&debug=0").status == 200
