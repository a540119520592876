"""What the agent sees, and the hosts that have broken profilers, for each further way into a process.

The tests of test_agent_hosts.py that suit a way are run here again.
"""

import contextlib
import os
import signal
import subprocess

import pytest

import test_agent_hosts as hosts
from support import BUILD, KIB, MIB, SOURCE, wait_for
from support.attach import attach, can_attach
from support.host import AGENT, BLOCK, HOSTS, Host, Profile, children_of, own_unwinder, under_agent
from test_agent_hosts import compile_library, libraries_of, operators  # noqa: F401

MUSL_AGENT = BUILD / "libmemmon-musl.so"
JEMALLOC = "libjemalloc.so.2"

PRELOADED, ATTACHED = "preloaded", pytest.param("attached", marks=can_attach)
MUSL = [pytest.param(way, marks=[pytest.mark.heavy, can_attach]) for way in ("musl", "musl-attached")]


def ways(*names):
    return pytest.mark.parametrize("way", names)


@pytest.fixture(scope="module")
def musl_hosts(tmp_path_factory):
    """The folder of tests/hosts, built for musl."""
    if not MUSL_AGENT.exists():
        pytest.skip("needs musl-gcc when configure runs")
    folder, sources = tmp_path_factory.mktemp("musl"), SOURCE / "tests/hosts"
    compiler = ["musl-gcc", "-D_GNU_SOURCE", "-g", "-fPIC", "-Wl,--build-id", "-idirafter", "/usr/include",
                "-idirafter", "/usr/include/x86_64-linux-gnu", "-o"]
    subprocess.run([*compiler, folder / "host", "-Wl,-rpath,$ORIGIN",
                    *(sources / f"{name}.c"
                      for name in ("host", "heap", "limits", "mappings", "process", "sandbox", "stacks"))],
                   check=True)
    subprocess.run([*compiler, folder / "plugin-one.so", "-shared", sources / "plugin.c"], check=True)
    return folder


@pytest.fixture
def start_host(request, cleanup, daemon, way):
    """As in conftest.py, but the agent comes in this way."""
    folder = request.getfixturevalue("musl_hosts") if "musl" in way else HOSTS

    def start(runtime_dir, *arguments, program=folder / "host", beneath=(), **options):
        variables = under_agent(runtime_dir, beneath, MUSL_AGENT if "musl" in way else AGENT, **options)
        if "attached" in way:
            variables |= {"LD_PRELOAD": " ".join(map(str, beneath)), "HOST_AWAITS_AGENT": "1"}
        elif way == "behind":
            variables["LD_PRELOAD"] = " ".join(map(str, [*beneath, AGENT]))
        host = cleanup.enter_context(contextlib.closing(Host([program, *arguments], variables)))
        if "attached" in way:
            attach(daemon, host.expect("ready").pid, "--sample-bytes", variables["MEMMON_SAMPLE_BYTES"])
            host.go_on()
        return host
    return start


def again(test, *names):
    """A copy, since marks are kept on the function."""
    copy = type(test)(test.__code__, test.__globals__, test.__name__, test.__defaults__, test.__closure__)
    copy.pytestmark = list(getattr(test, "pytestmark", []))
    globals()[test.__name__] = ways(*names)(copy)


for each in (hosts.test_a_host_may_close_every_descriptor_and_open_its_own,
             hosts.test_a_child_leaves_its_parents_profile_alone,
             hosts.test_a_host_may_enter_a_user_namespace,
             hosts.test_a_host_and_its_later_children_outlive_the_daemon,
             hosts.test_a_thread_may_allocate_and_free_after_its_destructors,
             hosts.test_a_failed_realloc_leaves_the_sample_as_it_was,
             hosts.test_errno_survives_sampling,
             hosts.test_a_leak_counts_without_its_stack_once_the_table_is_full,
             hosts.test_a_child_forked_while_a_thread_holds_the_loaders_lock_is_profiled,
             hosts.test_unwind_information_that_points_beyond_a_fibers_stack_is_not_followed,
             hosts.test_a_handler_on_an_alternate_stack_is_profiled):
    again(each, ATTACHED, *MUSL)

for each in (hosts.test_an_address_that_another_thread_reuses_at_once_keeps_its_new_sample,
             hosts.test_a_host_may_register_frames_for_its_jit,
             hosts.test_a_fiber_with_a_stack_of_one_page_is_profiled,
             hosts.test_a_stack_goes_on_through_a_signal_handler,
             hosts.test_plugins_loaded_at_one_address_keep_their_own_stacks,
             hosts.test_a_plugin_keeps_its_own_operators_however_it_is_opened,
             hosts.test_a_plugin_keeps_its_own_mallocx,
             hosts.test_sampling_goes_on_after_new_has_thrown):
    again(each, ATTACHED)

for each in (hosts.test_each_function_of_c_is_counted_once, hosts.test_jemallocs_own_functions_are_counted):
    again(each, ATTACHED, "behind")


@ways(*MUSL)
def test_each_function_of_musl_is_counted_once(profile_of):
    hosts.test_each_function_of_c_is_counted_once(profile_of, "glibc")


@ways(ATTACHED, "behind")
@pytest.mark.parametrize("allocator", hosts.ALLOCATORS)
def test_each_form_of_new_counts_once_and_leads_to_its_caller(profile_of, operators, allocator):  # noqa: F811
    names = ["new", "array", "nothrow", "array_nothrow", "aligned", "array_aligned", "aligned_nothrow",
             "array_aligned_nothrow"]
    profile = profile_of(program=operators, beneath=libraries_of(allocator))

    assert {name: profile.bytes(f"kept_{name}") for name in names} == dict.fromkeys(names, 128 * KIB)
    assert profile.bytes("released") == 0
    [stack] = profile.stacks("kept_array")
    assert stack["frames"][stack["site"]]["function"] == "kept_array"


@ways(ATTACHED, *MUSL)
@pytest.mark.parametrize("how", ["prctl", "seccomp", "unseen"])
def test_a_host_may_confine_itself_later(daemon, start_host, how):
    host = start_host(daemon.runtime_dir, "enter-sandbox", how).expect("sandboxed")

    assert Profile(daemon, host.pid).bytes("keep_many") == 20000 * 100
    host.go_on().expect("done").finish()


@ways(ATTACHED)
@pytest.mark.parametrize("scenario, how",
                         [("sandbox-parent", "prctl"), ("sandbox-parent", "no-new-privileges"),
                          ("sandbox-parent", "unseen"), ("limit-file-size", "")])
def test_a_host_may_fork_under_its_own_restrictions(daemon, start_host, scenario, how):
    start_host(daemon.runtime_dir, scenario, how).expect("done").finish()


@ways(PRELOADED, ATTACHED)
def test_a_plugin_that_binds_deeply_is_seen_to_allocate_and_to_free(profile_of):
    profile = profile_of("bind-deeply", "release")

    assert (profile.bytes("plugin_one"), profile.bytes("keep_block")) == (BLOCK, 0)


@pytest.mark.heavy
@ways(PRELOADED, "behind", ATTACHED)
def test_such_a_plugin_is_seen_though_its_host_has_another_allocator(profile_of):
    profile = profile_of("bind-deeply", beneath=[JEMALLOC])

    assert (profile.bytes("plugin_one"), profile.bytes("keep_block")) == (BLOCK, BLOCK)


@own_unwinder
@ways(PRELOADED, ATTACHED)
def test_a_stack_on_a_fiber_is_whole_through_large_frames(profile_of):
    profile = profile_of("run-large-frames")

    assert profile.calls("keep_block") == ["keep_block", "fiber_main", "with_large_frame", "start_of_fiber"]
    assert not profile.stacks("keep_block")[0]["cut"]


@own_unwinder
@ways(PRELOADED, MUSL[0])
def test_only_a_stack_that_lacks_its_outer_frames_is_called_cut(daemon, start_host, profile_of):
    host = start_host(daemon.runtime_dir, "recurse-deeply").expect("done")
    [deep] = Profile(daemon, host.pid, "frequent-garbage").stacks("descend")

    assert deep["cut"] and len(deep["frames"]) == 128
    assert not Profile(daemon, host.pid).stacks("keep_block")[0]["cut"]
    assert profile_of("switch-stacks").stacks("keep_block")[0]["cut"]


def innermost_bytes(daemon, pid, source):
    found = {}
    for stack in Profile(daemon, pid).heap["stacks"]:
        if stack["source"] == source and stack["frames"]:
            name = next(frame["function"] for frame in stack["frames"] if not frame["inlined"])
            found[name] = found.get(name, 0) + stack["bytes"]
    return found


@ways(PRELOADED, ATTACHED, *MUSL)
@pytest.mark.parametrize("allocator", ["own", pytest.param(JEMALLOC, marks=pytest.mark.heavy)])
def test_mappings_count_by_what_is_resident(daemon, start_host, way, allocator):
    beneath = [allocator] if allocator != "own" and "musl" not in way else []
    host = start_host(daemon.runtime_dir, "map-memory", beneath=beneath).expect("done")
    names = ["whole_4", "sparse_2", "holed_3", "filler_1", "grown_6", "memfd_2", "segment_1", "by_syscall_1"]
    expected = {name: int(name[-1]) * MIB for name in names}

    def check():
        assert innermost_bytes(daemon, host.pid, "mmap") == expected
        return True
    wait_for(check)
    assert innermost_bytes(daemon, host.pid, "heap")["block_4"] == 4 * MIB
    daemon.wait_for_pool(host.pid, "native-mappings", used_bytes=sum(expected.values()))
    host.finish()


@ways(PRELOADED, ATTACHED, *MUSL)
def test_a_threads_stack_belongs_to_its_creator(daemon, start_host):
    host = start_host(daemon.runtime_dir, "start-threads").expect("done")

    def only_the_lasting_count():
        found = innermost_bytes(daemon, host.pid, "mmap")
        assert found == {"start_lasting": pytest.approx(4 * MIB, rel=0.05)}
        return True

    wait_for(only_the_lasting_count)
    profile = Profile(daemon, host.pid)
    assert profile.calls("keep_block")[:2] == ["keep_block", "use_stack"]
    assert not profile.stacks("keep_block")[0]["cut"]
    host.finish()


@ways(PRELOADED, ATTACHED, MUSL[0])
def test_a_daemonized_child_keeps_the_stacks_of_what_it_inherited(daemon, start_host):
    host = start_host(daemon.runtime_dir, "daemonize").expect("started")
    pid = int(host.go_on().child.stdout.readline())

    try:
        assert Profile(daemon, pid).calls("keep_block")[:2] == ["keep_block", "daemonize"]
        assert daemon.wait_for_pool(pid, "native-heap")["used_bytes"] >= BLOCK
    finally:
        os.kill(pid, signal.SIGKILL)


@ways(PRELOADED)
def test_a_group_counts_once_what_its_members_have_inherited(daemon, start_host, tmp_path):
    program = tmp_path / f"forker-{os.getpid()}"
    program.symlink_to(HOSTS / "host")
    host = start_host(daemon.runtime_dir, "fork-workers", program=program).expect("forked")
    for worker in children_of(host.pid):
        assert Profile(daemon, worker).bytes("keep_block") == 2 * BLOCK
        group = daemon.wait_for_process(worker, group=program.name)["group"]

    def in_group():
        heap = daemon.unix.json(f"/api/v1/groups/{group}/heap")
        assert heap["processes"] == 4 and heap["live_bytes"] == sum(stack["bytes"]
                                                                    for stack in heap["stacks"])
        return sorted(stack["bytes"] for stack in heap["stacks"] if stack["bytes"] >= BLOCK)

    assert wait_for(in_group) == [BLOCK, 3 * BLOCK]
    host.go_on().expect("done")
    assert (Profile(daemon, host.pid).bytes("keep_block"), in_group()) == (0, [BLOCK, 3 * BLOCK])
