"""The ways in which heap profilers have broken their hosts, and the allocators that the agent stands before.

Unless a test sets a rate, every allocation is sampled: the slow path always runs and the figures are exact.
"""

import contextlib
import ctypes.util
import os
import shutil
import signal
import socket
import stat
import struct
import subprocess

import pytest

from support import KIB, NOBODY, PATIENCE_SECONDS, SOURCE
from support.daemon import run
from support.host import (AGENT, BLOCK, HOSTS, Profile, children_of, functions_of, has_table, own_unwinder,
                          under_agent)

ONE_BLOCK = 77777
ALLOCATORS = ["glibc", *(pytest.param(name, marks=pytest.mark.heavy)
                         for name in ("jemalloc", "tcmalloc_minimal", "mimalloc"))]


@pytest.fixture
def listener(cleanup, make_folder):
    """(runtime folder, socket) of a daemon that accepts nobody unless the test does."""
    folder = make_folder()
    (folder / "agent").mkdir()
    server = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    server.bind(str(folder / "agent/agent.sock"))
    (folder / "agent/agent.sock").chmod(0o666)
    server.listen(0)
    server.setblocking(False)
    return folder, server


@pytest.fixture(scope="module")
def operators(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    program = tmp_path_factory.mktemp("operators") / "operators"
    subprocess.run(["g++", "-std=c++17", "-g", "-o", program, SOURCE / "tests/hosts/operators.cc"],
                   check=True)
    return program


@pytest.fixture
def compile_library(require, tmp_path):
    """compile_library(name of a C++ file in tests/hosts, flags)"""
    def run(name, *flags):
        require("g++")
        library = tmp_path / f"{name}.so"
        subprocess.run(["g++", "-std=c++11", "-O2", "-shared", "-fPIC", *flags, "-o", library,
                        SOURCE / f"tests/hosts/{name}.cc"], check=True)
        return library
    return run


def libraries_of(allocator):
    if allocator == "glibc":
        return []
    return [ctypes.util.find_library(allocator) or pytest.skip(f"needs lib{allocator}")]


# The process

def test_a_host_may_close_every_descriptor_and_open_its_own(profile_of):
    assert profile_of("reopen-descriptors").bytes("keep_block") == BLOCK


@own_unwinder
def test_a_child_forked_while_a_thread_holds_the_loaders_lock_is_profiled(daemon, start_host):
    host = start_host(daemon.runtime_dir, "fork-in-loader").expect("child")
    (child,) = children_of(host.pid)

    assert Profile(daemon, child).bytes("keep_block") == BLOCK
    host.go_on().expect("done").finish()


def test_a_child_leaves_its_parents_profile_alone(daemon, start_host):
    host = start_host(daemon.runtime_dir, "fork-later").expect("started")
    before = Profile(daemon, host.pid)
    host.go_on().expect("child")
    (child,) = children_of(host.pid)

    after = Profile(daemon, host.pid)
    assert after.bytes("keep_block") == BLOCK
    assert after.heap["samples"] == before.heap["samples"]
    assert (Profile(daemon, child).bytes("fork_later"), Profile(daemon, child).bytes("keep_block")) == (1, 0)
    host.go_on().expect("done").finish()


def test_a_host_may_enter_a_user_namespace(daemon, start_host):
    host = start_host(daemon.runtime_dir, "unshare-user").expect("done")

    assert os.listdir(f"/proc/{host.pid}/task") == [str(host.pid)]
    assert Profile(daemon, host.pid).bytes("keep_block") == BLOCK
    host.finish()


@pytest.mark.parametrize("wrapper", [["prlimit", "--fsize=4096"], []], ids=["at the start", "before a fork"])
def test_a_small_limit_on_file_size_kills_nobody(daemon, start_host, wrapper):
    start_host(daemon.runtime_dir, "limit-file-size", wrapper=wrapper).expect("done").finish()


# The daemon

def test_without_a_daemon_the_host_runs_in_silence(make_folder, start_host):
    folder = make_folder()

    assert start_host(folder, "reopen-descriptors").finish() == "done\n"
    assert not list(folder.iterdir())


def test_a_host_and_its_later_children_outlive_the_daemon(daemon, start_host):
    host = start_host(daemon.runtime_dir, "fork-later").expect("started")
    daemon.wait_for_process(host.pid, agent="native")
    daemon.stop(signal.SIGKILL)

    host.go_on().expect("child").go_on().expect("done").finish()


def test_a_daemon_that_accepts_nobody_delays_nobody(listener, start_host):
    folder, server = listener

    # The first fills the backlog.
    for _ in range(3):
        start_host(folder, "read-errno").expect("done").finish()
    server.accept()[0].close()


def test_a_daemon_that_hangs_up_at_once_raises_no_sigpipe(listener, require, start_host, tmp_path):
    require("strace")
    folder, server = listener
    server.settimeout(PATIENCE_SECONDS)
    variables = [f"--env={name}={value}" for name, value in under_agent(folder).items()]
    hold_after_connect = ["strace", "--output", tmp_path / "trace", "--inject=connect:delay_exit=500ms"]

    host = start_host(folder, "churn", wrapper=hold_after_connect + variables, LD_PRELOAD="")
    server.accept()[0].close()

    host.expect("done").finish()
    assert "SIGPIPE" not in (tmp_path / "trace").read_text()


@pytest.mark.root
@pytest.mark.parametrize("kind", ["ordinary", "secure"])
def test_the_agent_is_inert_only_in_a_setuid_program(listener, start_host, kind):
    folder, server = listener
    program, library = shutil.copy(HOSTS / "host", folder), shutil.copy(AGENT, folder)
    if kind == "secure":
        if os.statvfs(folder).f_flag & os.ST_NOSUID:
            pytest.skip(f"{folder} is mounted nosuid")
        os.chown(program, NOBODY, NOBODY)
        os.chmod(program, stat.S_ISUID | 0o500)

    host = start_host(folder, "load-library", library, program=program, LD_PRELOAD="").expect(kind)

    assert has_table(host.pid) == (kind == "ordinary")
    with pytest.raises(BlockingIOError) if kind == "secure" else contextlib.nullcontext():
        server.accept()[0].close()
    host.go_on().expect("done").finish()


# The allocation functions

def test_dlsym_may_allocate_while_the_agent_looks_for_the_allocator(daemon, start_host):
    host = start_host(daemon.runtime_dir, "fail-realloc", beneath=[HOSTS / "allocating-dlsym.so"])

    assert Profile(daemon, host.expect("done").pid).bytes("keep_block") == BLOCK
    assert host.finish() == "released 4\n"


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_function_of_c_is_counted_once(profile_of, allocator):
    names = ["malloc", "calloc", "realloc", "reallocarray", "posix_memalign", "aligned_alloc", "memalign",
             "valloc"]
    profile = profile_of("call-every-function", beneath=libraries_of(allocator))

    assert {name: profile.bytes(f"by_{name}") for name in names} == dict.fromkeys(names, 128 * KIB)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_form_of_new_and_delete_is_counted_once(profile_of, operators, allocator):
    names = ["new", "array", "nothrow", "array_nothrow", "aligned", "array_aligned", "aligned_nothrow",
             "array_aligned_nothrow"]
    profile = profile_of(program=operators, beneath=libraries_of(allocator))

    assert {name: profile.bytes(f"kept_{name}") for name in names} == dict.fromkeys(names, 128 * KIB)
    assert profile.bytes("released") == 0
    assert profile.calls("kept_array")[:2] == ["kept_array", "main"]


@pytest.mark.parametrize("allocator", [*ALLOCATORS, "pooled-new"])
def test_the_fast_path_of_new_counts_once(profile_of, operators, compile_library, allocator):
    beneath = [compile_library(allocator)] if allocator == "pooled-new" else libraries_of(allocator)
    names = ["small", "large", "array", "nothrow", "aligned"]
    profile = profile_of("many", program=operators, beneath=beneath, MEMMON_SAMPLE_BYTES="8192")

    # 2,048 samples each, so the standard error is 2.2%.
    assert {name: profile.bytes(f"many_{name}") for name in names} == pytest.approx(
        dict.fromkeys(names, 16 << 20), rel=0.12)


@pytest.mark.parametrize("flags", [[], ["-static-libstdc++"]], ids=["shared-runtime", "static-runtime"])
def test_new_throws_in_a_c_hosts_plugin_when_no_memory_is_left(profile_of, compile_library, flags):
    profile = profile_of("open-plugin", compile_library("failing-plugin", "-O0", *flags),
                         MEMMON_SAMPLE_BYTES="4096")

    assert profile.calls("keep_block")[:3] == ["operator new", "keep_block", "survive_failures"]


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_sampling_goes_on_after_new_has_thrown(profile_of, operators, allocator):
    profile = profile_of("throw", program=operators, beneath=libraries_of(allocator))

    assert profile.bytes("kept_new") == 128 * KIB


@pytest.mark.parametrize("flags", [[], ["-Wl,-Bsymbolic-functions"], ["-static-libstdc++"]], ids=str)
def test_a_plugin_keeps_its_own_operators_however_it_is_opened(daemon, start_host, compile_library, flags):
    plugin = compile_library("own-operators", *flags)

    for mode in os.RTLD_LAZY, os.RTLD_NOW, os.RTLD_NOW | os.RTLD_GLOBAL, os.RTLD_NOW | os.RTLD_DEEPBIND:
        start_host(daemon.runtime_dir, "reopen-plugin", f"{mode}{plugin}").expect("done").finish()


@pytest.mark.parametrize("name", ["libmemmon.so", "libmemmon-malloc.so"])
def test_what_such_a_plugin_allocates_is_seen_under_either_name(profile_of, compile_library, name):
    plugin = compile_library("own-operators", "-Wl,-Bsymbolic-functions")

    assert AGENT.with_name(name).samefile(AGENT)
    assert profile_of("open-plugin", plugin, agent=AGENT.with_name(name)).bytes("grow_string") > BLOCK


def test_a_plugin_keeps_its_own_mallocx(daemon, start_host, compile_library):
    start_host(daemon.runtime_dir, "open-plugin", compile_library("own-mallocx")).expect("done").finish()


def test_a_program_that_was_linked_against_the_agents_operators_keeps_them(require, tmp_path):
    require("g++")
    subprocess.run(["gcc", "-xc++", "-", "-xnone", "-o", tmp_path / "program", AGENT, "-Wl,-z,lazy"],
                   input=b"int main() { delete new int; }", check=True)

    assert run(tmp_path / "program", env={"LD_LIBRARY_PATH": AGENT.parent,
                                          "MEMMON_RUNTIME_DIR": tmp_path}).returncode == 0


@pytest.mark.heavy
def test_jemallocs_own_functions_are_counted(profile_of):
    assert profile_of("call-jemalloc", beneath=libraries_of("jemalloc")).bytes("call_jemalloc") == 2 * BLOCK


def test_a_thread_may_allocate_and_free_after_its_destructors(profile_of):
    profile = profile_of("free-after-destructors")

    assert (profile.bytes("allocate_for_thread"), profile.bytes("keep_block")) == (0, 8 * BLOCK)


@pytest.mark.parametrize("release", ["free", "realloc"])
def test_an_address_that_another_thread_reuses_at_once_keeps_its_new_sample(profile_of, release):
    profile = profile_of("reuse-address", release, beneath=[HOSTS / "one-block.so"])

    assert (profile.bytes("first_owner"), profile.bytes("second_owner")) == (0, ONE_BLOCK)


def test_a_failed_realloc_leaves_the_sample_as_it_was(profile_of):
    profile = profile_of("fail-realloc")

    assert profile.bytes("keep_block") == profile.bytes("fail_realloc") == BLOCK
    assert profile.bytes("freed_after_failure") == 0


def test_errno_survives_sampling(profile_of):
    assert profile_of("read-errno").heap["samples"] > 2000


def test_errno_survives_a_childs_failure_to_reach_the_daemon(start_daemon, start_host):
    daemon = start_daemon()
    host = start_host(daemon.runtime_dir, "read-errno", "pause").expect("started")
    daemon.wait_for_process(host.pid, agent="native")
    daemon.stop()

    host.go_on().expect("done").finish()


# Stacks

def test_a_leak_counts_without_its_stack_once_the_table_is_full(profile_of):
    heap = profile_of("fill-stack-table").heap
    (frameless,) = [stack for stack in heap["stacks"] if not stack["frames"]]

    assert heap["live_bytes"] >= frameless["bytes"] >= BLOCK
    assert heap["dropped_samples"] > 1 << 15


@own_unwinder
def test_a_host_may_register_frames_for_its_jit(profile_of):
    profile = profile_of("register-jit-frames")

    assert profile.calls("keep_block") == ["keep_block", "called_from_jit", None]
    assert profile.stacks("keep_block")[0]["cut"]


@own_unwinder
def test_a_fiber_with_a_stack_of_one_page_is_profiled(profile_of):
    assert profile_of("run-small-fiber").calls("keep_block")[:2] == ["keep_block", "fiber_main"]


@own_unwinder
def test_unwind_information_that_points_beyond_a_fibers_stack_is_not_followed(profile_of):
    assert profile_of("switch-stacks").calls("keep_block") == ["keep_block", "fiber_main", "call_on_stack"]


def test_a_stack_goes_on_through_a_signal_handler(profile_of):
    calls = profile_of("handle-signal", "same").calls("keep_block")

    assert calls[:2] == ["keep_block", "on_signal"]
    assert calls[calls.index("handle_signal") + 1] == "main"


def test_a_handler_on_an_alternate_stack_is_profiled(profile_of):
    assert profile_of("handle-signal", "alternate").calls("keep_block")[0] == "keep_block"


def copy_with_program_headers_last(library, folder):
    """As patchelf may leave a 64-bit library. The agent then finds no build ID, so it gets no names."""
    image = bytearray(library.read_bytes())
    (offset,), (size, count) = struct.unpack_from("=Q", image, 32), struct.unpack_from("=HH", image, 54)
    struct.pack_into("=Q", image, 32, len(image))
    (folder / library.name).write_bytes(image + image[offset:offset + size * count])


@pytest.mark.parametrize("edited", [False, True], ids=["found by RUNPATH", "with moved headers"])
def test_plugins_loaded_at_one_address_keep_their_own_stacks(make_folder, profile_of, edited):
    folder = make_folder()
    for library in HOSTS.glob("plugin-*.so") if edited else ():
        copy_with_program_headers_last(library, folder)
    profile = profile_of("swap-plugins", LD_LIBRARY_PATH=folder)

    for name in ("one", "two"):
        (stack,) = [stack for stack in profile.stacks("call_plugin")
                    if stack["frames"][0]["module"] == f"plugin-{name}.so"]
        innermost, *callers = functions_of(stack)
        assert (stack["bytes"], callers[:3]) == (BLOCK, ["call_plugin", "swap_plugins", "main"])
        assert edited or innermost == f"plugin_{name}"
