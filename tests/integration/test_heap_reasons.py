"""A view that is missing, empty or far from the whole says why, and what would work."""

import gzip
import json
import os
import re
import secrets
import shlex
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from support import BUILD, MIB, wait_for
from support.cli import memmon, output
from support.daemon import run
from support.grow import GROW, start_growing
from support.heap import AGENT, HEAP_PROGRAM, VIEWS, start_under_agent
from support.users import ALICE, BOB, UserClient, as_user

HOLDER = """
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
void *volatile kept;
int main(int count, char **words)
{
    for (int i = 0; i < 400; i++)
        kept = memset(malloc(100000), 1, 100000);
    return write(1, "\\n", 1) + (count > 1 ? sleep(1) : read(0, words, 1)) < 0;
}
"""

ALLOCATOR = """
#include <stddef.h>
void *__libc_malloc(size_t);
void *malloc(size_t size) { return __libc_malloc(size); }
"""

GO = """package main
import "os"
func main() { os.Stdout.WriteString("\\n"); os.Stdin.Read(make([]byte, 1)) }
"""


@pytest.fixture
def build(make_folder):
    def compile_c(*flags, source=HOLDER, compiler="cc", name="holder"):
        path = make_folder() / name
        subprocess.run([compiler, "-xc", "-", "-o", path, *flags], input=source, text=True, check=True)
        return path
    return compile_c


@pytest.fixture
def start(daemon, cleanup):
    """Runs a program that prints a line, or its child's PID, and then reads. Returns the PID."""
    def launch(*command, agent=None, watcher=daemon, **variables):
        env = {"PATH": os.environ["PATH"]} | {name: str(value) for name, value in variables.items()}
        child = cleanup.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env))
        pid = int(child.stdout.readline().strip() or child.pid)
        watcher.wait_for_process(pid, agent=agent)
        return pid
    return launch


def preloaded(daemon, libraries=AGENT):
    return {"LD_PRELOAD": libraries, "MEMMON_RUNTIME_DIR": daemon.runtime_dir}


def refusal(client, path):
    def ask():
        response = client.request(f"/api/v1/{path}/heap")
        assert response.status == 404 and "could not be read to see why" not in response.json()["error"]
        return response.json()["error"]
    return wait_for(ask)


def reason(daemon, pid):
    return refusal(daemon.unix, f"processes/{pid}")


def problem(daemon, path, pattern, view="live"):
    def ask():
        heap = daemon.unix.json(f"/api/v1/{path}/heap", view=view)
        assert re.search(pattern, heap["problem"] or ""), heap["problem"]
        return heap["problem"]
    return wait_for(ask)


def test_the_line_that_is_given_works_and_every_command_gives_it(daemon, start, build):
    program = build(name=f"plain-{secrets.token_hex(4)}")
    pid = start(program)
    daemon.wait_for_process(pid, group=program.name)
    sentence = reason(daemon, pid)

    assert f"{pid} has no agent." in sentence
    assert sentence.endswith(f" memmon attach {pid}")
    assert sentence in memmon(daemon, "sampling", pid, "on").stderr
    assert sentence in refusal(daemon.unix, f"groups/{program.name}")
    *settings, _ = shlex.split(re.search("start it as: (.*)\\. Or get", sentence)[1])
    variables = dict(setting.split("=", 1) for setting in settings)
    assert variables["LD_PRELOAD"] == daemon.unix.json("/api/v1/daemon")["native_agent_path"]
    assert daemon.heap(start(program, agent="native", **variables | {"LD_PRELOAD": AGENT}))["stacks"]


def test_an_agent_that_looks_elsewhere_is_not_called_missing(daemon, start_daemon, start, build, make_folder):
    other, nowhere, program = start_daemon(), make_folder(), build()

    for folder, words in ((other.runtime_dir, "another daemon"), (nowhere, "where there is none")):
        sentence = reason(daemon, start(program, LD_PRELOAD=AGENT, MEMMON_RUNTIME_DIR=folder))
        assert "has the native agent loaded" in sentence
        assert f"MEMMON_RUNTIME_DIR={daemon.runtime_dir} " in sentence
        if os.geteuid() == 0:
            assert words in sentence and f"{folder}/agent/agent.sock" in sentence


def check_not_told_to_preload(daemon, pid, words):
    sentence = reason(daemon, pid)
    assert words in sentence and "LD_PRELOAD" not in sentence, sentence


def test_a_static_program_is_not_told_to_preload(daemon, start, build):
    check_not_told_to_preload(daemon, start(build("-static"), **preloaded(daemon)), "statically linked")


def test_a_program_for_musl_is_not_told_to_preload(require, daemon, start, build):
    require("musl-gcc")
    check_not_told_to_preload(daemon, start(build(compiler="musl-gcc")), "does not use glibc")


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86")
def test_a_32_bit_program_is_not_told_to_preload(daemon, start, build):
    source = """void _start(void) {
        char byte = 10;
        for (int call = 4, result; call >= 1; call -= call == 4 ? 1 : 2) /* write, read, exit */
            __asm__ volatile("int $0x80" : "=a"(result)
                             : "0"(call), "b"(call == 4), "c"(&byte), "d"(1) : "memory");
    }"""
    program = build("-m32", "-nostdlib", "-static", "-fno-pic", "-fno-stack-protector", source=source)
    check_not_told_to_preload(daemon, start(program), "word size")


def test_a_go_program_is_not_told_to_preload(require, daemon, start, tmp_path):
    require("go")
    (tmp_path / "main.go").write_text(GO)
    subprocess.run(["go", "build", "-o", "main", "main.go"], cwd=tmp_path, check=True)

    check_not_told_to_preload(daemon, start(tmp_path / "main"), "is a Go program")
    report = run(BUILD / "memmon", "run", "--", tmp_path / "main", stdin=subprocess.DEVNULL).stderr
    assert "the Go program ended before its profile was read" in " ".join(report.split())


@pytest.mark.root
def test_a_setuid_program_is_not_told_to_preload(daemon, start, build):
    program = build()
    os.chown(program, ALICE, ALICE)
    program.chmod(0o4755)
    check_not_told_to_preload(daemon, start(program), "setuid")


def test_a_child_that_was_forked_without_a_profile_is_told_so(daemon, start, build):
    program = build(source="""#include <stdio.h>\n#include <unistd.h>
        int main(void) { if (fork() == 0) dprintf(1, "%d\\n", getpid()); return getchar() > 0; }""")
    check_not_told_to_preload(daemon, start(program, MEMMON_FORK=0, **preloaded(daemon)), "MEMMON_FORK=0")


@pytest.mark.root
def test_a_container_is_told_what_to_mount(daemon, start, build):
    program = build()
    for library in re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True)):
        copy = program.parent / library[1:]
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, copy)

    sentence = reason(daemon, start(shutil.which("chroot"), program.parent, "/holder"))

    assert f"{daemon.runtime_dir}/agent mounted at /run/memmond/agent, and the agent's library" in sentence
    assert "MEMMON_RUNTIME_DIR" not in sentence


@pytest.mark.root
def test_the_reason_is_for_those_who_may_see_the_stacks(daemon, start, build):
    pid = start(*as_user(ALICE), build("-static"))
    daemon.wait_for_process(pid, uid=ALICE)

    assert "statically linked" in refusal(UserClient(daemon.socket_path, ALICE), f"processes/{pid}")
    sentence = refusal(UserClient(daemon.socket_path, BOB), f"processes/{pid}")
    assert "only its owner may see why" in sentence and "statically linked" not in sentence


@pytest.mark.root
def test_without_a_helper_no_reason_is_made_up(start_daemon, start, build):
    daemon = start_daemon(user=BOB)
    sentence = reason(daemon, start(build("-static"), watcher=daemon))

    assert "without memmond-helper" in sentence and "has no agent" not in sentence


def test_an_allocator_that_is_linked_in_is_named_in_every_view_and_format(daemon, start, build):
    program = build(source=HOLDER + ALLOCATOR)
    check_not_told_to_preload(daemon, start(program), "linked into the program")
    pid = start(program, agent="native", **preloaded(daemon))

    for view in VIEWS:
        sentence = problem(daemon, f"processes/{pid}", "linked into the program", view)
    assert sentence in output(daemon, "heap", pid)
    profile = daemon.unix.request(f"/processes/{pid}/debug/pprof/heap").body
    assert sentence.encode() in gzip.decompress(profile)
    for form in ("json", "csv", "folded", "svg"):
        result = memmon(daemon, "heap", "--output", form, pid)
        assert sentence in result.stderr
    assert sentence in " ".join(" ".join(ElementTree.fromstring(result.stdout).itertext()).split())
    assert sentence.encode() in subprocess.run(
        [BUILD / "memmon", "heap", "--url", f"unix:{daemon.socket_path}", "--output", "pprof", str(pid)],
        capture_output=True, check=True).stderr


def test_an_allocator_that_comes_first_hides_nothing(daemon, start, build):
    library = build("-shared", "-fPIC", source=ALLOCATOR, name="libown.so")
    heap = daemon.heap(start(build(), agent="native", **preloaded(daemon, f"{library}:{AGENT}")))

    assert heap["problem"] is None and heap["live_bytes"] > 20 * MIB


def test_memmon_run_says_that_an_allocator_is_linked_in(build):
    program = build(source=HOLDER + ALLOCATOR)
    report = json.loads(run(BUILD / "memmon", "run", "--output", "json", "--", program, "sleep").stderr)

    assert "linked into the program" in report["problem"]


def test_sampling_that_is_off_is_a_problem_until_it_is_on(daemon, cleanup):
    process = start_under_agent(cleanup, daemon, HEAP_PROGRAM, ["keep 1000 100"], 0)
    output(daemon, "sampling", process.pid, "off")
    problem(daemon, f"groups/{process.name}", f"Sampling is off.* memmon sampling {process.pid} on$")

    output(daemon, "sampling", process.pid, "on")
    assert daemon.heap(process.pid)["problem"] is None


@pytest.mark.parametrize("mode", ["mmap", "threads", "memfd"])
def test_growth_in_mappings_has_a_stack_and_is_no_problem(daemon, cleanup, mode):
    pid = start_growing(cleanup, daemon, mode, 50, 256, agent=True)

    stacks = wait_for(lambda: daemon.heap(pid, view="growth")["stacks"], "the leak", timeout=60)

    assert [stack["source"] for stack in stacks] == ["mmap"]
    assert {daemon.heap(pid, view=view)["problem"] for view in ("live", "growth")} == {None}


@pytest.mark.parametrize("mode, words", [
    ("spool", "Shared memory grows"),
    ("fragments", "Freed memory that the allocator keeps grows"),
])
def test_growth_that_the_agent_cannot_see_is_named(start_daemon, namespace, cleanup, make_folder, mode,
                                                   words):
    """Among the whole machine's processes, the search for who holds a memfd could outlast the growth."""
    daemon = start_daemon(namespace=namespace)
    program = shutil.copy(GROW, make_folder() / f"grow-{secrets.token_hex(4)}")
    pid = start_growing(cleanup, daemon, mode, 50, 256, agent=True, program=program, namespace=namespace)

    problem(daemon, f"processes/{pid}", words, "growth")
    problem(daemon, f"processes/{pid}", words, "live")
    problem(daemon, f"groups/{program.name}", words, "growth")


def test_an_interpreters_own_heap_is_named(daemon, start, build):
    program = build(name="ruby3.1", source="""#include <stdio.h>\n#include <string.h>\n#include <sys/mman.h>
        int main(void) {
            memset(mmap(0, 64 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1,
                   64 << 20);
            return dprintf(1, "\\n") < 0 || getchar() > 0;
        }""")
    pid = start(program, agent="native", **preloaded(daemon))

    problem(daemon, f"processes/{pid}", "stacks are the interpreter's.* Ruby keeps its objects .*objspace")


def test_a_view_that_sees_it_all_has_no_problem_once_growth_can_be_judged(daemon, cleanup):
    steady = start_under_agent(cleanup, daemon, HEAP_PROGRAM, ["keep 1000 100"], 0).pid
    leaking = start_growing(cleanup, daemon, "heap", 100, 256, agent=True)
    problem(daemon, f"processes/{steady}", "too early", "growth")

    wait_for(lambda: daemon.heap(steady, view="growth")["problem"] is None, "a verdict", timeout=60)
    wait_for(lambda: daemon.heap(leaking, view="growth")["stacks"], "the leak")

    assert {daemon.heap(pid, view=view)["problem"] for pid in (steady, leaking) for view in VIEWS} == {None}
    assert "No stack has kept growing." in output(daemon, "heap", "--view=growth", steady)
