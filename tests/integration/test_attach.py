"""memmon attach: what it takes on, what it refuses, and that it never harms its target."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support import MEMMON, MIB, NOBODY, SOURCE, wait_for
from support.attach import WAITER, attach, can_attach, detach, refusal, start_waiter
from support.cli import at, memmon, output
from support.daemon import environment, run
from support.grow import start_growing
from support.heap import AGENT, HEAP_PROGRAM, Profiled, line_of, start_under_agent
from support.host import BLOCK, Host, Profile, children_of, under_filter
from support.users import as_user

pytestmark = can_attach


@pytest.fixture
def start_plain(cleanup, daemon):
    def start(program=HEAP_PROGRAM, env=None, **options):
        process = Profiled(daemon, program, {"PATH": os.environ["PATH"]} | (env or {}), **options)
        cleanup.callback(process.exit)
        return process
    return start


def check_keeps_objects(daemon, process, pid=None):
    process.command("keep 1000 100")
    [stack] = Profile(daemon, pid or process.pid).stacks("keep_objects")
    assert (stack["bytes"], stack["frames"][stack["site"]]["function"]) == (100000, "keep_objects")
    return stack


def test_a_running_process_counts_from_then_on_until_it_is_detached(daemon, start_plain):
    process = start_plain()
    process.command("keep 5000 100")
    descriptors = os.listdir(f"/proc/{process.pid}/fd")
    began = int(time.time())

    attach(daemon, process.pid, "--sample-bytes=0")
    assert check_keeps_objects(daemon, process)["frames"][0]["line"] == line_of("keep")
    assert began - 1 <= daemon.heap(process.pid)["attach_time"] <= time.time()
    assert "since memmon attach" in output(daemon, "heap", process.pid)
    assert json.loads(output(daemon, "attach", "--output=json", process.pid)) == {
        "pid": process.pid, "agent": "native", "attached": True, "changed": False}

    assert "--sample-bytes 1024\n" in output(daemon, "attach", "--sample-bytes=1K", process.pid)
    detach(daemon, process.pid)
    assert daemon.process(process.pid)["agent"] is None
    assert re.search(f"has no agent.* memmon attach {process.pid}$",
                     memmon(daemon, "heap", process.pid).stderr)
    assert "is not attached" in output(daemon, "detach", process.pid)
    assert memmon(daemon, "detach", 4194304).stderr.endswith(" 4194304: there is no such process\n")
    process.command("release")

    attach(daemon, process.pid, "--sample-bytes=0")
    check_keeps_objects(daemon, process)
    process.command("release")
    assert daemon.heap(process.pid)["live_bytes"] == 1000  # the newest is kept
    assert os.listdir(f"/proc/{process.pid}/fd") == descriptors
    assert os.listdir(f"/proc/{process.pid}/task") == [str(process.pid)]


@pytest.mark.parametrize("mode", ["heap", "mmap", "threads", "memfd"])
def test_why_ends_with_the_command_and_that_leads_to_the_line(daemon, cleanup, mode):
    pid = start_growing(cleanup, daemon, mode, 50, 256)
    wait_for(lambda: daemon.unix.json("/api/v1/why", subject="process", pid=pid)["next"] ==
             f"memmon attach {pid}")

    attach(daemon, pid, "--sample-bytes=32K")
    [stack] = wait_for(lambda: [each for each in daemon.heap(pid)["stacks"] if each["bytes"] > MIB])
    assert stack["frames"][stack["site"]]["file"].endswith("grow.c")
    assert stack["source"] == ("heap" if mode == "heap" else "mmap")
    wait_for(lambda: daemon.unix.json("/api/v1/why", subject="process", pid=pid)["next"]
             == f"memmon heap --view growth {pid}")


def test_what_was_allocated_before_is_neither_called_freed_nor_unseen(daemon, cleanup):
    pid = start_growing(cleanup, daemon, "heap", 50, 256)
    wait_for(lambda: daemon.process(pid)["consumption_bytes"] > 16 * MIB)
    attach(daemon, pid)

    def has_the_leak():
        why, heap = daemon.unix.json("/api/v1/why", subject="process", pid=pid), daemon.heap(pid,
                                                                                             view="growth")
        assert "allocator-free" not in [why["cause"], *(part["kind"] for part in why["parts"])]
        assert "cannot see" not in (heap["problem"] or "")
        return heap["stacks"]

    deadline = time.monotonic() + 60
    while not has_the_leak():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_a_child_that_is_forked_later_has_the_agent_too(daemon, start_plain):
    process = start_plain()
    attach(daemon, process.pid, "--sample-bytes=0")
    process.command("keep 1000 100")
    child = process.command("worker 0")

    assert Profile(daemon, child).bytes("keep_objects") == 100000
    detach(daemon, child)
    detach(daemon, process.pid)
    later = process.command("worker 0")
    assert "/memfd:memmon " not in Path(f"/proc/{later}/maps").read_text()
    attach(daemon, later)


def test_an_agent_that_has_found_no_daemon_is_brought_to_this_one(daemon, start_plain, make_folder):
    process = start_plain(wrapper=["env", f"MEMMON_RUNTIME_DIR={make_folder()}", f"LD_PRELOAD={AGENT}",
                                   "MEMMON_SAMPLE_BYTES=0"])
    process.command("keep 1000 100")

    attach(daemon, process.pid)
    profile = Profile(daemon, process.pid)
    assert (profile.bytes("keep_objects"), profile.heap["attach_time"]) == (100000, None)


def test_an_agent_from_the_start_is_not_detached(daemon, cleanup):
    process = start_under_agent(cleanup, daemon, HEAP_PROGRAM, [], 0)
    result = memmon(daemon, "detach", process.pid)

    assert result.returncode == 1 and f"memmon sampling {process.pid} off" in result.stderr
    check_keeps_objects(daemon, process)


def make_root(folder, program):
    """It has the program and its libraries, and no /proc, /dev, /tmp or socket."""
    for library in re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True)):
        (folder / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, folder / library[1:])
    shutil.copy(program, folder / "program")


@pytest.mark.root
def test_a_container_needs_nothing_and_is_found_again_after_a_restart(start_daemon, cleanup, make_folder):
    daemon, root = start_daemon(), make_folder()
    make_root(root, HEAP_PROGRAM)
    process = Profiled(daemon, "/program", {"PATH": os.environ["PATH"]},
                       wrapper=["unshare", "--pid", "--fork", "--kill-child", "--mount", "--net", "chroot",
                                f"--userspec={NOBODY}:{NOBODY}", root])
    cleanup.callback(process.exit)
    [pid] = children_of(process.child.pid)
    for library in root.glob("**/libc.so.6"):
        library.unlink()

    attach(daemon, pid, "--sample-bytes=0")
    check_keeps_objects(daemon, process, pid)

    daemon.stop()
    assert Profile(start_daemon(runtime_dir=daemon.runtime_dir), pid).bytes("keep_objects") == 100000


@pytest.mark.root
def test_a_user_attaches_to_their_own_process_and_to_no_other(daemon, cleanup, make_folder):
    folder = make_folder()
    tool, _, waiter = (shutil.copy(each, folder) for each in (MEMMON, AGENT, WAITER))
    own, roots = start_waiter(cleanup, "read", as_user(NOBODY), waiter), start_waiter(cleanup, "read")

    assert "try again as root" in refusal(daemon, roots.pid, as_user(NOBODY), tool)
    result = run(*as_user(NOBODY), tool, "attach", str(own.pid), env=at(daemon))
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and scope.read_text() != "0\n":
        assert "ptrace_scope" in result.stderr
    else:
        assert result.returncode == 0 and daemon.process(own.pid)["agent"] == "native", result.stderr
    own.go_on().finish()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as another user")
def test_nobody_hands_in_a_table_for_a_process_of_another_user_or_an_earlier_one(daemon, cleanup):
    waiter = start_waiter(cleanup, "read")
    start_ticks = int(Path(f"/proc/{waiter.pid}/stat").read_text().split()[21])

    def offer(ticks, wrapper=()):
        line = json.dumps({"version": 1, "agent": "native", "for_pid": waiter.pid, "start_ticks": ticks})
        script = ("import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); "
                  "s.sendall(sys.argv[2].encode() + b'\\n'); s.shutdown(1); print(s.recv(999).decode())")
        return run(*wrapper, "/usr/bin/python3", "-c", script, daemon.agent_socket, line).stdout

    assert "another user's" in offer(start_ticks, as_user(NOBODY))
    assert "cannot see that process" in offer(start_ticks - 1)


def test_a_stopped_process_is_refused(daemon, cleanup):
    waiter = start_waiter(cleanup, "read")
    os.kill(waiter.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, waiter.pid, os.WSTOPPED)

    assert re.search("it is stopped.* restart it with: .*LD_PRELOAD=", refusal(daemon, waiter.pid))
    assert "\nState:\tT" in Path(f"/proc/{waiter.pid}/status").read_text()
    os.kill(waiter.pid, signal.SIGCONT)
    waiter.go_on().finish()


def test_a_traced_process_is_refused(daemon, cleanup, require):
    require("strace")
    waiter = start_waiter(cleanup, "read", ["strace", "--daemonize", "--output=/dev/null"])

    assert "is tracing it" in refusal(daemon, waiter.pid)
    waiter.go_on().finish()


@pytest.mark.root
def test_a_setuid_program_is_refused(daemon, cleanup, make_folder):
    program = Path(shutil.copy(WAITER, make_folder()))
    os.chown(program, NOBODY, NOBODY)
    program.chmod(0o4755)
    waiter = start_waiter(cleanup, "read", program=program)

    assert "setuid" in refusal(daemon, waiter.pid)
    waiter.go_on().finish()


def test_a_static_program_is_refused(daemon, cleanup, tmp_path):
    subprocess.run(["cc", "-D_GNU_SOURCE", "-static", "-o", tmp_path / "static",
                    SOURCE / "tests/hosts/waiter.c"],
                   check=True)
    waiter = start_waiter(cleanup, "read", program=tmp_path / "static")

    message = refusal(daemon, waiter.pid)
    assert "statically linked" in message and "LD_PRELOAD" not in message
    waiter.go_on().finish()


@pytest.mark.root
@pytest.mark.parametrize("call", ["memfd_create", "nearly all", "restart_syscall"])
def test_a_filter_that_would_kill_is_found_out(daemon, cleanup, start_host, call):
    if call == "nearly all":
        host = start_host("", "enter-sandbox", "prctl", LD_PRELOAD="").expect("sandboxed")
    elif call == "memfd_create":
        host = start_host("", "fork-later", wrapper=under_filter(call), LD_PRELOAD="").expect("started")
    else:
        host = start_waiter(cleanup, "sleep", under_filter(call))

    assert re.search("filter might kill it for .* restart it with: ", refusal(daemon, host.pid))
    host.finish()


@pytest.mark.root
def test_a_filter_that_forbids_only_other_calls_is_no_obstacle(daemon, start_plain):
    process = start_plain(wrapper=under_filter("acct", "reboot"))

    attach(daemon, process.pid, "--sample-bytes=0")
    check_keeps_objects(daemon, process)


@pytest.mark.parametrize("way, words",
                         [("large-write", "such as a large write"), ("handler", "in a signal handler")])
def test_where_no_moment_is_safe_nothing_is_done(daemon, cleanup, way, words):
    waiter = start_waiter(cleanup, way)

    assert words in refusal(daemon, waiter.pid)
    waiter.go_on().finish()


def test_a_locked_loader_is_not_entered(daemon, start_host):
    host = start_host("", "fork-in-loader", LD_PRELOAD="").expect("child")

    assert "its loader stayed locked" in refusal(daemon, host.pid)
    host.go_on().expect("done")
    attach(daemon, host.pid)
    host.finish()


def test_a_process_without_a_free_descriptor_is_left_as_it_was(daemon, cleanup):
    waiter = start_waiter(cleanup, "epoll")
    subprocess.run(["prlimit", f"--pid={waiter.pid}", "--nofile=3"], check=True)

    assert "Too many open files" in refusal(daemon, waiter.pid)
    waiter.go_on().finish()


@pytest.mark.parametrize("arguments, status, words", [
    (["attach", "4194305"], 1, "no such process"),
    (["attach", "x"], 2, "PID"),
    (["attach", "--sample-bytes=5G", "1"], 2, "--sample-bytes"),
    (["detach", "--agent=perl", "1"], 2, "--agent"),
])
def test_wrong_arguments_are_named(daemon, arguments, status, words):
    result = memmon(daemon, *arguments)

    assert result.returncode == status and words in result.stderr


def test_without_a_daemon_nothing_is_touched(daemon, cleanup):
    waiter = start_waiter(cleanup, "read")
    daemon.stop()

    assert "api.sock" in refusal(daemon, waiter.pid)


KILL_AT_STEP = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
long ptrace(long request, long id, long address, long data)
{
    static int step;
    long (*next)(long, long, long, long) = dlsym(RTLD_NEXT, "ptrace");
    if (++step == atoi(getenv("FATAL_STEP")))
        raise(SIGKILL);
    return next(request, id, address, data);
}
"""


@pytest.mark.parametrize("way", ["read", "sleep", "computing"])
def test_the_target_survives_a_memmon_that_is_killed_at_any_step(daemon, cleanup, tmp_path, way):
    """The first steps and a sample of the rest; with MEMMOND_EXHAUSTIVE, every step."""
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "kill.so"], input=KILL_AT_STEP,
                   text=True,
                   check=True)
    stride = 1 if os.environ.get("MEMMOND_EXHAUSTIVE") else 29
    variables = {"LD_PRELOAD": tmp_path / "kill.so",
                 "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}

    for step in [*range(1, 8), *range(8, 5000, stride)]:
        with contextlib.ExitStack() as stack:
            waiter = start_waiter(stack, way)
            result = memmon(daemon, "attach", waiter.pid, FATAL_STEP=step, **variables)
            assert result.returncode == 0 or "was killed" in result.stderr
            if step % 4 == 0:
                output(daemon, "attach", waiter.pid)
            waiter.go_on().finish()
        if result.returncode == 0:
            break
    assert 100 < step < 1000


def test_killing_the_command_itself_does_not_even_interrupt_a_call(daemon, cleanup):
    waiter = start_waiter(cleanup, "epoll")

    for command in ["attach", "detach"] * 3:
        with subprocess.Popen([MEMMON, command, str(waiter.pid)], env=environment(at(daemon)),
                              stdout=subprocess.DEVNULL) as tool:
            with contextlib.suppress(OSError):
                while tool.poll() is None and not children_of(tool.pid):
                    continue
            tool.kill()
        output(daemon, command, waiter.pid)
    waiter.go_on().finish()


def test_a_signal_that_comes_meanwhile_is_not_lost(daemon, cleanup):
    script = ("import signal, sys; signal.signal(signal.SIGRTMIN, lambda *_: print('got', flush=True));"
              "print('ready', flush=True); sys.stdin.read()")
    host = Host([sys.executable, "-Sc", script], {})
    cleanup.callback(host.close)
    host.expect("ready")

    for command in ["attach", "detach"] * 4:
        with subprocess.Popen([MEMMON, command, str(host.pid)], env=environment(at(daemon)),
                              stdout=subprocess.DEVNULL) as tool:
            while tool.poll() is None:
                os.kill(host.pid, signal.SIGRTMIN)
                host.expect("got")
                time.sleep(0.001)
        assert tool.returncode == 0
    host.finish()


def test_a_block_that_is_freed_through_an_old_pointer_is_no_leak(daemon, start_host):
    host = start_host("", "free-by-pointer", LD_PRELOAD="", HOST_AWAITS_AGENT=1).expect("ready")
    attach(daemon, host.pid)

    assert Profile(daemon, host.go_on().expect("done").pid).heap["live_bytes"] < 10 * BLOCK
