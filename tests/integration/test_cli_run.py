"""memmon run, as an ordinary user with no daemon."""

import json
import os
import platform
import select
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import MEMMON, MIB, NOBODY, PATIENCE_SECONDS, wait_for
from support.heap import line_of
from support.host import under_filter
from support.jvm import needs_agent

LEAK = """\
import java.util.*;

public class Leak {
    static List<byte[]> kept = new ArrayList<>();
    public static void main(String[] arguments) {
        for (int i = 0; i < 400; i++)
            kept.add(new byte[100000]);
        System.exit(kept.size() / 100);
    }
}
"""

ALLOCATE = """\
#include <stdlib.h>
void *volatile kept;
int main(void) { for (int i = 0; i < 100; i++) free(kept = malloc(100000)); return 7; }
"""
EXIT_7 = ["sh", "-c", "exit 7"]


def test_a_leaking_child_has_its_line_named_and_the_status_is_passed_on(desk):
    result = desk.run("--", "sh", "-c", "./heap leak 'cache 33554432' >/dev/null; exit 7")

    assert result.returncode == 7
    assert f"heap.c:{line_of('cache')}" in result.stderr.split("Not freed at exit")[1].split("#2")[0]


@needs_agent
def test_a_leaking_java_program_has_its_line_named(desk):
    (desk.folder / "Leak.java").write_text(LEAK)
    subprocess.run(["javac", "Leak.java"], cwd=desk.folder, check=True)
    result = desk.run("java", "-Xmx128m", "Leak")

    assert result.returncode == 4
    assert "Leak.java:7" in result.stderr.split("Not freed at exit")[1].split("#2")[0]


def test_the_peak_keeps_its_stacks_after_they_are_freed_and_both_files_can_be_read(desk, require):
    require("go")
    with desk.start("--output=json", "--series=series.csv", "--profile=peak.pb.gz", "--",
                    "./heap", "peak", "keep 65536 1024") as run:
        report = json.loads(run.communicate("release\n")[1])

    assert report["heap_at_peak"]["stacks"][0]["frames"][0]["function"] == "keep_objects"
    assert report["heap_at_exit"]["live_bytes"] < 4 * MIB < 60 * MIB < report["peak_bytes"]
    replay = subprocess.check_output([MEMMON, "replay", "--output=csv", desk.folder / "series.csv"])
    assert len(replay.splitlines()) > 1
    top = subprocess.check_output(["go", "tool", "pprof", "-top", desk.folder / "peak.pb.gz"], text=True)
    assert "keep_objects" in top


def test_a_brief_program_gets_a_true_peak_which_is_held_to_the_budget(desk):
    brief = ["--", "./heap", "brief", "keep 1048576 100"]

    assert 100 * MIB < desk.report(*brief)["peak_resident_bytes"] < 110 * MIB
    assert desk.run("--max-peak=120M", *brief).returncode == 0
    over = desk.run("--max-peak=90M", *brief)
    assert (over.returncode, "over the budget of 90.0 MiB" in over.stderr) == (1, True)


def test_a_child_that_outlives_the_program_counts_against_the_budget(desk):
    # The child says when it holds the memory, and ends with the input that this test holds open.
    script = ("mkfifo said; exec 3<&0; ./heap child 'keep 1048576 60' <&3 >said 2>&- &"
              "{ read started; read kept; } <said")
    with desk.start("--max-peak=30M", "sh", "-c", script) as run:
        assert run.wait(PATIENCE_SECONDS) == 1


@needs_agent
def test_a_jvm_on_the_side_hides_no_native_leak(desk):
    report = desk.report("sh", "-c", "java -version; ./heap leak 'keep 1048576 200'")

    assert report["heap_at_exit"]["stacks"][0]["frames"][0]["function"] == "keep_objects"


def test_closed_streams_cost_neither_the_run_nor_the_status(desk):
    command = ["sh", "-c", "./memmon run sh -c 'exit 5' <&- >&- 2>&-"]

    assert subprocess.run(command, **desk.options).returncode == 5


def test_standard_input_and_output_are_the_programs_alone(desk):
    assert desk.run("cat", "-n", stdin="one\n").stdout.split() == ["1", "one"]


def test_a_signal_is_passed_on_and_so_is_the_death_that_it_causes(desk):
    with desk.start("./heap") as run:
        run.stdout.readline()
        run.terminate()
        assert run.wait(PATIENCE_SECONDS) == -signal.SIGTERM
        assert "killed by signal 15" in run.stderr.read()


def test_nothing_is_left_even_after_sigkill(desk):
    with desk.start("./heap") as run:
        run.stdout.readline()
        run.kill()
        assert run.stdout.read() == ""
    wait_for(lambda: not list(desk.scratch.iterdir()), "the folder to go")


def test_a_static_program_gets_its_peak_and_the_reason_for_no_stacks(desk):
    desk.compile("-static")
    report = desk.report("./program")

    assert report["peak_resident_bytes"] > 0 and report["heap_at_exit"] is None
    assert "statically linked" in report["problem"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's setuid program")
def test_a_setuid_program_likewise(desk):
    desk.compile()
    os.chown(desk.folder / "program", NOBODY - 1, NOBODY)
    (desk.folder / "program").chmod(0o4755)

    assert "setuid" in desk.report("./program")["problem"]


# Whatever runs without memmon runs with it.

def assert_runs_alone_and_from_a_script(desk, cause):
    status, errors, problem = desk.outcome("./program")

    assert (status, errors) == (7, []) and cause in problem
    assert desk.outcome("sh", "-c", "./program; exit")[:2] == (7, [])


@pytest.mark.parametrize("compiler, sanitizer", [
    ("gcc", "address"), ("gcc", "thread"), ("gcc", "leak"),
    ("clang", "address"), ("clang", "thread"), ("clang", "memory"),
])
def test_a_program_with_a_sanitizer_runs_without_the_agent(desk, require, compiler, sanitizer):
    require(compiler)
    desk.compile(f"-fsanitize={sanitizer}", compiler=compiler, source=ALLOCATE)

    assert_runs_alone_and_from_a_script(desk, "sanitizer")


@pytest.mark.parametrize("script, source", [
    ("ASAN_OPTIONS=exitcode=9 ./program", ""),
    ("./program", 'const char *__asan_default_options(void) { return "exitcode=9"; }'),
], ids=["in the environment", "in the program"])
def test_a_sanitizer_keeps_its_options_and_finds_its_leak(desk, script, source):
    desk.compile("-fsanitize=address", source=ALLOCATE.replace("free", "") + source)
    status, errors, _ = desk.outcome("sh", "-c", script)

    assert status == 9 and "in 99 allocation(s)" in errors[-1]


def test_a_program_for_musl_runs_without_the_agent(desk, require):
    require("musl-gcc")
    desk.compile(compiler="musl-gcc", source=ALLOCATE)

    assert_runs_alone_and_from_a_script(desk, "glibc")


if platform.machine() == "x86_64":
    @pytest.mark.heavy
    def test_a_32_bit_program_runs_without_the_agent(desk):
        desk.compile("-m32", "-nostdlib", "/lib32/libc.so.6",
                     source="void _exit(int); void _start(void) { _exit(7); }")

        assert_runs_alone_and_from_a_script(desk, "architecture")


@pytest.mark.parametrize("call", ["memfd_create", "socket", "sendmsg"])
def test_a_seccomp_filter_costs_only_the_stacks(desk, call):
    status, errors, problem = desk.outcome(*EXIT_7, wrapper=under_filter(call))

    assert (status, errors) == (7, []) and "seccomp" in problem


@pytest.mark.parametrize("limit, cause", [("--fsize=0", "ulimit -f"), ("--nofile=8", "daemon")])
def test_a_tight_limit_costs_only_the_stacks(desk, limit, cause):
    status, errors, problem = desk.outcome(*EXIT_7, wrapper=["prlimit", limit])

    assert (status, errors) == (7, []) and cause in problem


@pytest.mark.root
def test_a_program_keeps_the_processes_that_its_limit_allows(desk):
    desk.options["user"] = 1 << 30 | os.getpid()
    desk.scratch.chmod(0o777)
    desk.folder.chmod(0o755)
    status, errors, problem = desk.outcome("sh", "-c", "true | true; exit 7",
                                           wrapper=["prlimit", "--nproc=4"])

    assert (status, errors) == (7, []) and "ulimit -u" in problem


def test_a_program_runs_even_if_memmon_cannot_have_a_child(desk):
    wrapper = ["prlimit", "--nofile=4"]
    result = desk.run(*EXIT_7, wrapper=wrapper)

    assert result.returncode == 7 and "there will be no report" in result.stderr
    assert desk.run("--max-peak=1G", *EXIT_7, wrapper=wrapper).returncode == 1


@pytest.mark.parametrize("name, contents, cause", [
    ("libmemmon.so", "damaged", "cannot be loaded"),
    ("memmond", "#!/bin/sh\necho no room >&2", "did not start: no room"),
    ("memmond", "#!/bin/sh\nkill -KILL $$", "did not start: it has ended"),
])
def test_a_broken_installation_costs_only_the_stacks(desk, name, contents, cause):
    (desk.folder / name).write_text(contents)
    status, errors, problem = desk.outcome(*EXIT_7)

    assert (status, errors) == (7, []) and cause in problem


@pytest.mark.root
def test_a_program_runs_where_no_folder_can_be_made(desk):
    desk.options |= {"user": 0}
    script = 'for path in /tmp /dev/shm; do mount --bind -o ro $path $path; done; exec "$@"'
    status, errors, problem = desk.outcome(*EXIT_7, wrapper=["unshare", "--mount", "sh", "-c", script, "sh"])

    assert (status, errors) == (7, []) and "set TMPDIR" in problem


def test_an_unwritable_tmpdir_is_passed_over(desk):
    assert desk.outcome(*EXIT_7, wrapper=["env", "TMPDIR=/proc"]) == (7, [], None)


@needs_agent
def test_a_jvm_that_rejects_the_agent_runs_without_it(desk):
    (desk.folder / "java").write_text('#!/bin/sh\ncase $JAVA_TOOL_OPTIONS in *-agentpath*) exit 1; esac')
    (desk.folder / "java").chmod(0o755)
    status, (warning,), _ = desk.outcome("./java")

    assert status == 0 and "no Java stacks" in warning


def test_a_child_that_outlives_the_run_needs_nothing_of_it(desk):
    desk.folder = Path(shutil.copytree(desk.folder, desk.folder / "with space"))
    desk.folder.chmod(0o755)
    with desk.start("sh", "-c", "exec 3<&0; { read line <&3; /bin/echo alive 2>&1; } &") as run:
        assert run.wait(PATIENCE_SECONDS) == 0
        assert run.communicate("\n")[0] == "alive\n"


def test_the_program_inherits_signals_and_descriptors_as_they_were(desk):
    wrapper = ["env", "--ignore-signal=CHLD,HUP", "--block-signal=USR1"]

    for command in ["grep", "^Sig[BI]", "/proc/self/status"], ["ls", "/proc/self/fd"]:
        plain = subprocess.check_output([*wrapper, *command], **desk.options)
        assert desk.run(*command, wrapper=wrapper).stdout == plain


def test_a_pipe_that_the_program_closes_is_closed(desk):
    reader, writer = os.pipe()
    script = f"exec >&- {writer}>&-; read"
    with open(reader) as extra, desk.start("bash", "-c", script, pass_fds=[writer]) as run:
        os.close(writer)
        for pipe in run.stdout, extra:
            assert select.select([pipe], [], [], PATIENCE_SECONDS)[0] and pipe.read() == ""


@pytest.mark.parametrize("arguments, status, cause", [
    (["./no-such-program"], 127, "No such file"),
    (["/etc/passwd"], 126, "Permission denied"),
    (["--max-peak=lots", "true"], 2, "--max-peak takes a size"),
    (["--series=/proc/none/file", "true"], 1, "cannot write /proc/none/file"),
    ([], 2, "needs COMMAND"),
])
def test_what_cannot_be_run_is_refused_with_its_cause(desk, arguments, status, cause):
    result = desk.run(*arguments)

    assert (result.returncode, cause in result.stderr) == (status, True)
