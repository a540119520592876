"""memmon run, as an ordinary user with no daemon."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import BUILD, MEMMON, MIB, NOBODY, PATIENCE_SECONDS, wait_for
from support.heap import HEAP_PROGRAM, line_of
from support.jvm import needs_agent

LEAK = """\
import java.util.*;

public class Leak {
    public static void main(String[] arguments) {
        List<byte[]> kept = new ArrayList<>();
        for (int i = 0; i < 400; i++)
            kept.add(new byte[100000]);
        System.exit(kept.size() / 100);
    }
}
"""


class Desk:
    """A user's folder, with copies of the products, since the build folder may be closed to that user."""

    def __init__(self, folder):
        self.folder, self.scratch = folder, folder / "tmp"
        self.scratch.mkdir()
        for name in "memmon", "memmond", "memmond-symbolize", "libmemmon.so", "libmemmon-jvm.so":
            if (BUILD / name).exists():
                shutil.copy(BUILD / name, folder)
        shutil.copy(HEAP_PROGRAM, folder)
        self.options = {"cwd": folder, "env": {"PATH": os.environ["PATH"], "TMPDIR": str(self.scratch)},
                        "text": True}
        if os.geteuid() == 0:
            self.options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            for path in folder, self.scratch:
                os.chown(path, NOBODY, NOBODY)

    def run(self, *arguments, stdin=""):
        result = subprocess.run([self.folder / "memmon", "run", *arguments], input=stdin, capture_output=True,
                                timeout=2 * PATIENCE_SECONDS, **self.options)
        assert not list(self.scratch.iterdir())
        return result

    def report(self, *arguments):
        result = self.run("--output=json", *arguments)
        return json.loads(result.stderr.splitlines()[-1])

    def start(self, *arguments):
        return subprocess.Popen([self.folder / "memmon", "run", *arguments], stdin=subprocess.PIPE,
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE, **self.options)

    def compile(self, *flags):
        subprocess.run(["gcc", "-xc", "-", "-o", self.folder / "program", *flags], text=True, check=True,
                       input="int main(void) { return 0; }")


@pytest.fixture
def desk():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Desk(Path(folder))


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


def test_the_peak_keeps_its_stacks_after_they_are_freed_and_both_files_can_be_read(desk):
    with desk.start("--output=json", "--series=series.csv", "--profile=peak.pb.gz", "--",
                    "./heap", "peak", "keep 65536 1024") as run:
        def profiled():
            [socket] = desk.scratch.glob("*/api.sock")
            command = [MEMMON, "show", "--output=json", f"--url=unix:{socket}", pid]
            return json.loads(subprocess.check_output(command))["observed_seconds"] > 1

        pid = run.stdout.readline().split()[1]
        run.stdout.readline()
        wait_for(profiled, "twenty polls")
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
    command = ["sh", "-c", "./memmon run sh -c 'exit 5' <&- 2>&-"]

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
