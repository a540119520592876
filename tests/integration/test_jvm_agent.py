"""Real JVMs under libmemmon-jvm.so, from the allocation to the viewer."""

import json
import os
import re
import signal
import time

import pytest

from support import KIB, MIB, NOBODY, wait_for
from support.cli import memmon
from support.daemon import at_least, run
from support.heap import AGENT
from support.jvm import JDKS, OutOfMemory, collect, every_collector, line_of, needs_agent, site, site_of

pytestmark = needs_agent

FINE = "sample_bytes=32K"
POOLS = ["jvm-direct", "jvm-heap", "jvm-metaspace"]
every_jdk = pytest.mark.parametrize("jdk", JDKS, ids=str)


@pytest.fixture
def profile(daemon, start_jvm):
    """profile(*flags, **options of Jvm), once the daemon has its table"""
    def start(*flags, agent=FINE, **options):
        jvm = start_jvm(*flags, agent=agent, daemon=daemon, **options)
        daemon.wait_for_process(jvm.pid, jvm_status="agent")
        return jvm
    return start


def bytes_at(heap, name):
    return sum(stack["bytes"] for stack in heap["stacks"] if site_of(stack) == site(name))


def wait_for_bytes(daemon, pid, name, expected, **query):
    def compare():
        assert bytes_at(daemon.heap(pid, **query), name) == pytest.approx(expected, rel=0.25), query
        return True
    wait_for(compare)


def switch(daemon, pid, query):
    """The agent's thread takes up the change by the time that it answers a later request."""
    response = daemon.unix.request(f"/api/v1/processes/{pid}/sampling?{query}", "POST")
    assert response.status == 200, response.body
    assert [collect(daemon, pid).status for _ in range(2)] == [200, 200]
    return response.json()


@every_collector
@pytest.mark.parametrize("flag", ["-XX:-DisableExplicitGC", "-XX:+DisableExplicitGC"])
def test_collect_agrees_with_the_mxbean(daemon, profile, jdk, collector, flag):
    # The MXBean counts a thread's whole allocation buffer as used, from the first object on. Under ZGC it
    # counts a page of 2 MiB, and one for each processor unless the heap is small.
    jvm = profile(flag, "-XX:TLABSize=64k", "-XX:-ResizeTLAB", jdk=jdk, collector=collector, heap="96m",
                  agent="")
    for command, size in (("keep", 32 * MIB), ("release", 0), ("keep", 24 * MIB), ("churn", 8 * MIB)):
        jvm.command(command, size)
    collections = jvm.command("collections")
    result = memmon(daemon, "collect", "--output=json", jvm.pid)
    assert result.returncode == 0, result.stderr
    answer = json.loads(result.stdout)

    pages = max(os.cpu_count(), 2) if collector == "Z" else 1
    assert answer["consumption_bytes"] == pytest.approx(jvm.command("used"), rel=0.02, abs=pages * 2 * MIB)
    assert 24 * MIB <= answer["consumption_bytes"] < 44 * MIB
    assert jvm.command("collections") > collections
    assert answer["limit_bytes"] == jvm.command("max")
    daemon.wait_for_pool(jvm.pid, "jvm-heap",
                         consumption_bytes=pytest.approx(answer["consumption_bytes"], abs=2 * MIB))


def test_the_first_allocations_are_sampled_as_finely_as_later_ones(daemon, profile):
    jvm = profile("-XX:TLABSize=16k", "-XX:-ResizeTLAB", agent="sample_bytes=256")
    jvm.command("keep", 256 * KIB)

    wait_for_bytes(daemon, jvm.pid, "keep", 256 * KIB)


def test_collect_says_so_when_the_jvm_does_not_collect(daemon, profile):
    jvm = profile(collector="Epsilon")
    response = collect(daemon, jvm.pid)

    assert (response.status, list(response.json())) == (409, ["error"])


def test_collect_gives_up_on_a_stopped_jvm_and_works_once_that_goes_on(daemon, profile):
    jvm = profile()
    jvm.child.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, jvm.pid, os.WSTOPPED | os.WNOWAIT)
        assert collect(daemon, jvm.pid, "?timeout=100ms").status == 504
        daemon.wait_for_polls()
    finally:
        jvm.child.send_signal(signal.SIGCONT)

    assert collect(daemon, jvm.pid).status == 200


@pytest.mark.root
def test_nothing_collects_unless_root_or_the_owner_asks(require, daemon, profile):
    require("curl")
    jvm = profile("-Xms128m", user=NOBODY)
    path = f"/api/v1/processes/{jvm.pid}/collect"

    def status_for(user):
        return int(run("curl", "--silent", "--output", os.devnull, "--write-out", "%{http_code}", "--request",
                       "POST", "--noproxy", "*", "--unix-socket", daemon.socket_path,
                       f"http://localhost{path}", user=user).stdout)

    assert (status_for(NOBODY - 1), daemon.tcp.request(path, "POST").status) == (403, 403)
    assert daemon.unix.request(path).status == 405
    for query in ("?timeout=61s", "?timeout=soon", "?other=1"):
        assert collect(daemon, jvm.pid, query).status == 400, query
    for view in ("live", "growth", "recent-garbage", "frequent-garbage"):
        daemon.heap(jvm.pid, view=view)
    assert daemon.tcp.request(f"/processes/{jvm.pid}/debug/pprof/heap?gc=1").status in (200, 400)
    for command in ("show", "heap"):
        assert memmon(daemon, command, jvm.pid).returncode == 0
    daemon.wait_for_polls(10)
    assert jvm.command("collections") == 0

    assert (status_for(NOBODY), status_for(0)) == (200, 200)
    assert jvm.command("collections") == 2
    daemon.wait_for_pool(jvm.pid, "jvm-heap", collections_total=2, full_collections_total=2)


@every_jdk
def test_jcmd_attaches_it_to_a_running_jvm(daemon, start_jvm, jdk):
    jvm = start_jvm(jdk=jdk, collector="G1")
    daemon.wait_for_process(jvm.pid, jvm_status="counters")
    refusal = collect(daemon, jvm.pid)
    assert refusal.status == 404 and f"memmon attach {jvm.pid}" in refusal.json()["error"]

    assert "return code: 0" in jvm.attach(f"{FINE},runtime_dir={daemon.runtime_dir}")
    daemon.wait_for_process(jvm.pid, jvm_status="agent", agent="jvm", jvm_problem=None)
    # A thread takes up the rate with its next sample.
    jvm.command("churn", 16 * MIB)
    jvm.command("keep", 32 * MIB)

    wait_for_bytes(daemon, jvm.pid, "keep", 32 * MIB)
    assert collect(daemon, jvm.pid).json()["consumption_bytes"] == pytest.approx(34 * MIB, abs=3 * MIB)
    assert sorted(pool["pool"] for pool in daemon.pools(pid=jvm.pid)) == POOLS


def test_a_stack_has_class_method_file_line_and_type_in_json_and_in_pprof(require, daemon, profile, tmp_path):
    require("go")
    jvm = profile()
    jvm.command("keep", 32 * MIB)
    wait_for_bytes(daemon, jvm.pid, "keep", 32 * MIB)
    stack = daemon.heap(jvm.pid)["stacks"][0]

    assert stack["type"] == "long[]"
    assert stack["objects"] == pytest.approx(32 * KIB, rel=0.25)
    assert stack["frames"][0].items() >= {"function": "Subject.keep", "file": "Subject.java", "offset": None,
                                          "line": line_of("keep"), "module": "java", "build_id": None}.items()
    assert [frame["function"] for frame in stack["frames"][1:]] == ["Subject.obey", "Subject.main"]
    assert stack["frames"][1]["line"] == line_of("command")

    result = run("go", "tool", "pprof", "-top", "-lines", "-unit=byte", r"-tagfocus=type=^long\[\]$",
                 f"{daemon.url}/processes/{jvm.pid}/debug/pprof/heap",
                 env={"HOME": tmp_path, "PPROF_TMPDIR": tmp_path})
    row = rf"^ *{stack['bytes']}B .* Subject\.keep Subject\.java:{line_of('keep')}$"
    assert re.search(row, result.stdout, re.MULTILINE), result.stdout + result.stderr


def test_growth_names_the_leak_and_neither_the_larger_cache_nor_the_churn(daemon, profile):
    jvm = profile("-Xmn8m", heap="256m")
    jvm.command("keep", 64 * MIB)
    collect(daemon, jvm.pid)

    def serve():
        jvm.command("leak", 256 * KIB)
        jvm.command("churn", 16 * MIB)
        time.sleep(0.1)
        return daemon.heap(jvm.pid, view="growth")["stacks"]

    sites = list(map(site_of, wait_for(serve, timeout=60)))
    assert sites[0] == site("leak") and not {site("keep"), site("churn")} & set(sites)


@every_jdk
def test_a_site_with_live_and_dead_objects_is_in_three_views_but_only_while_sampling(daemon, profile, jdk):
    jvm = profile(jdk=jdk, collector="G1", agent="sample_bytes=off")

    def views_after_mixing():
        jvm.command("churn", 16 * MIB)
        jvm.command("mix", 64 * MIB)
        assert collect(daemon, jvm.pid).status == 200
        return [daemon.heap(jvm.pid, view=view) for view in ("live", "recent-garbage", "frequent-garbage")]

    for heap in views_after_mixing():
        assert (heap["sampling"], heap["samples"], heap["stacks"]) == (False, 0, [])
    assert daemon.wait_for_pool(jvm.pid, "jvm-heap", consumption_bytes=at_least(16 * MIB))

    answer = switch(daemon, jvm.pid, "enabled=true&sample_bytes=32K")
    assert answer.items() >= {"sampling": True, "sample_bytes": 32 * KIB, "garbage": 200}.items()
    views_after_mixing()
    wait_for_bytes(daemon, jvm.pid, "mix", 16 * MIB, view="live")
    wait_for_bytes(daemon, jvm.pid, "mix", 48 * MIB, view="frequent-garbage")
    assert bytes_at(daemon.heap(jvm.pid, view="recent-garbage"), "mix") > 0

    switch(daemon, jvm.pid, "enabled=false")
    samples = daemon.heap(jvm.pid)["samples"]
    assert views_after_mixing()[0]["samples"] == samples


def test_the_rate_and_the_garbage_count_change_while_it_runs(daemon, profile):
    jvm = profile(agent="garbage=50")
    heap = daemon.heap(jvm.pid)
    assert (heap["sample_bytes"], heap["garbage"]) == (512 * KIB, 50)
    # While the JVM starts, the view may point to its growing metaspace.
    wait_for(lambda: daemon.heap(jvm.pid)["problem"] is None, "the start to end")

    for sample_bytes, garbage in ((64 * KIB, 100), (256 * KIB, 10)):
        switch(daemon, jvm.pid, f"enabled=true&sample_bytes={sample_bytes}&garbage={garbage}")
        before = daemon.heap(jvm.pid)["samples"]
        jvm.command("churn", 1000 * sample_bytes)
        collect(daemon, jvm.pid)

        assert daemon.heap(jvm.pid)["samples"] - before == pytest.approx(1000, rel=0.25)
        wait_for_bytes(daemon, jvm.pid, "churn", garbage * sample_bytes, view="recent-garbage")


def test_both_agents_share_a_process(daemon, profile):
    jvm = profile(env={"LD_PRELOAD": AGENT, "MEMMON_SAMPLE_BYTES": "32K"})
    jvm.command("keep", 16 * MIB)
    daemon.wait_for_process(jvm.pid, agent="native,jvm")
    wait_for_bytes(daemon, jvm.pid, "keep", 16 * MIB)

    def modules(**query):
        stacks = daemon.heap(jvm.pid, limit=1000, **query)["stacks"]
        return {frame["module"] for stack in stacks for frame in stack["frames"]}

    assert modules(agent="jvm") == {"java"}
    assert "libjvm.so" in modules(agent="native") & modules()
    assert bytes_at(daemon.heap(jvm.pid, agent="native"), "keep") == 0
    wait_for(lambda: {pool["pool"] for pool in daemon.pools(pid=jvm.pid)} ==
             {"native-heap", "native-mappings", *POOLS})
    series = daemon.metrics().series("memmond_process_agent_info", pid=jvm.pid)
    assert sorted(labels["agent"] for labels, _ in series) == ["jvm", "native"]

    switch(daemon, jvm.pid, "agent=native&enabled=false")
    assert [daemon.heap(jvm.pid, agent=agent)["sampling"] for agent in ("native", "jvm")] == [False, True]


def test_a_group_merges_the_same_line_of_its_jvms(daemon, profile):
    first = profile()
    second = profile(name=first.name, jdk=JDKS[-1])
    # So that the two number their methods differently.
    second.command("churn", 8 * MIB)
    for jvm in (first, second):
        jvm.command("keep", 16 * MIB)
    daemon.wait_for_group(first.name, processes=2)
    heap = daemon.unix.json(f"/api/v1/groups/{first.name}/heap")

    assert (heap["processes"], site_of(heap["stacks"][0])) == (2, site("keep"))
    assert heap["stacks"][0]["bytes"] == pytest.approx(32 * MIB, rel=0.25)


@every_jdk
def test_direct_buffers_are_a_pool_whose_garbage_is_not_proven(daemon, profile, jdk):
    def about(mebibytes):
        return pytest.approx(mebibytes * MIB, abs=64 * KIB)

    jvm = profile("-XX:MaxDirectMemorySize=40m", jdk=jdk)
    jvm.command("keep-direct", 20 * MIB)
    jvm.command("churn-direct", 10 * MIB)
    daemon.wait_for_pool(jvm.pid, "jvm-direct", used_bytes=about(30), limit_bytes=40 * MIB, limit_kind="pool",
                         headroom_bytes=about(10), proven_bytes=None)

    assert collect(daemon, jvm.pid).status == 200
    daemon.wait_for_pool(jvm.pid, "jvm-direct", used_bytes=about(20), proven_bytes=about(20))


def test_the_limit_of_direct_buffers_is_by_default_that_of_the_heap(daemon, profile):
    jvm = profile()
    daemon.wait_for_pool(jvm.pid, "jvm-direct", limit_bytes=jvm.command("max"))


@every_jdk
def test_out_of_memory_errors_are_counted_by_kind(daemon, profile, jdk):
    jvm = profile("-XX:MaxMetaspaceSize=16m", jdk=jdk, heap="32m", agent="")
    counts = {"heap": 0, "metaspace": 0, "other": 0}

    def exported():
        series = daemon.metrics().series("memmond_pool_oom_errors_total", pid=jvm.pid)
        assert {(labels["pool"], labels["kind"]): value for labels, value in series} == {
            ("jvm-metaspace" if kind == "metaspace" else "jvm-heap", kind): n for kind, n in counts.items()}
        return True

    wait_for(exported)
    for kind, command in (("heap", "leak"), ("metaspace", "keep-plugins"), ("other", "thread")):
        with pytest.raises(OutOfMemory):
            jvm.command(command, 1 << 50)
        jvm.command("gc")
        counts[kind] += 1
        wait_for(exported)

    daemon.wait_for_pool(jvm.pid, "jvm-heap", oom_errors_total=2, oom_errors_by_kind={"heap": 1, "other": 1})
    daemon.wait_for_pool(jvm.pid, "jvm-metaspace", oom_errors_total=1, limit_bytes=16 * MIB)


@every_jdk
def test_it_runs_clean_under_jni_checks_as_classes_unload_and_the_daemon_dies(start_daemon, start_jvm, jdk):
    daemon = start_daemon()
    jvm = start_jvm("-Xcheck:jni", jdk=jdk, collector="G1", agent=FINE, daemon=daemon)
    daemon.wait_for_process(jvm.pid, agent="jvm")
    jvm.command("keep", 16 * MIB)
    jvm.command("run-plugins", 200)
    assert collect(daemon, jvm.pid).status == 200

    jvm.send("run-plugins", 200)
    assert daemon.stop(signal.SIGKILL) == -signal.SIGKILL
    jvm.answer()
    jvm.command("churn", 128 * MIB)
    jvm.command("gc")
    assert jvm.command("unloaded") >= 400

    daemon = start_daemon(runtime_dir=daemon.runtime_dir)
    daemon.wait_for_process(jvm.pid, agent="jvm")
    wait_for_bytes(daemon, jvm.pid, "keep", 16 * MIB)
    assert collect(daemon, jvm.pid).status == 200
    garbage = daemon.heap(jvm.pid, view="frequent-garbage")["stacks"]
    assert (("Subject$Plugin.run", line_of("plugin")), "Subject$Plugin[]") in [
        (site_of(stack), stack["type"]) for stack in garbage]
    assert (jvm.exit(), jvm.output) == (0, [])


@pytest.mark.root
def test_an_unprivileged_daemon_has_the_figures_and_stacks_of_any_user(start_daemon, start_jvm):
    daemon = start_daemon(user=NOBODY)
    jvm = start_jvm("-XX:+PerfDisableSharedMem", agent=FINE, daemon=daemon)
    jvm.command("keep", 16 * MIB)
    daemon.wait_for_process(jvm.pid, jvm_status="agent", jvm_problem=None, beyond_heap_bytes=at_least(MIB))

    assert collect(daemon, jvm.pid).status == 200
    daemon.wait_for_pool(jvm.pid, "jvm-heap", consumption_bytes=pytest.approx(17 * MIB, abs=2 * MIB),
                         proven_bytes=pytest.approx(17 * MIB, abs=2 * MIB), limit_bytes=jvm.command("max"))
    daemon.wait_for_pool(jvm.pid, "jvm-metaspace", used_bytes=at_least(1),
                         limit_kind=lambda kind: kind != "pool")
    wait_for_bytes(daemon, jvm.pid, "keep", 16 * MIB)


RIVAL = """
#include <jvmti.h>
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    jvmtiCapabilities wanted = { .can_generate_sampled_object_alloc_events = 1 };
    jvmtiEnv *jvmti;

    return (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION) || (*jvmti)->AddCapabilities(jvmti, &wanted);
}
"""


def test_beside_another_sampler_it_has_figures_and_says_why_no_stacks(require, daemon, profile, tmp_path):
    require("cc")
    include = JDKS[0].home / "include"
    result = run("cc", "-shared", "-fPIC", f"-I{include}", f"-I{include}/linux", "-o", tmp_path / "rival.so",
                 "-xc", "-", input=RIVAL)
    assert result.returncode == 0, result.stderr
    jvm = profile(f"-agentpath:{tmp_path}/rival.so")
    jvm.command("keep", 16 * MIB)

    assert collect(daemon, jvm.pid).json()["consumption_bytes"] >= 16 * MIB
    daemon.wait_for_process(jvm.pid, jvm_problem=lambda problem: "agent" in problem)
    heap = daemon.heap(jvm.pid)
    assert heap["stacks"] == [] and "agent" in heap["problem"]
