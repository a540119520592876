"""memmon run as a check in CI: its peak, and what is still held at exit."""

import json
import subprocess
from pathlib import Path

import pytest

from support import KIB, MEMMON, MIB, SOURCE, wait_for
from support.jvm import needs_agent

JOB = SOURCE / "tests/runtimes/job.c"

PYTHON = """\
import sys
cycle = [bytearray(1000) for _ in range(20000)]
cycle.append(cycle)
kept = [bytes(100 + i % 2) for i in range(int(sys.argv[1]) // 140)]
del cycle
"""

NODE = """\
const [kind, bytes] = process.argv.slice(2);
const makers = {
    heap: function makeArray() { return new Array(1250).fill(0.5); },
    buffer: function makeBuffer() { return Buffer.alloc(10000, 1); },
    typed: () => new Uint8Array(10000),
};
const fill = size => Array.from({ length: size / 10000 }, makers[kind]);
(() => { fill(30e6); })();
globalThis.kept = fill(bytes);
"""

JAVA = """\
import java.nio.ByteBuffer;
import java.util.*;

public class Job {
    static List<Object> kept;

    static List<Object> fill(int bytes, boolean direct) {
        List<Object> list = new ArrayList<>();
        for (int i = 0; i < bytes / 10000; i++)
            list.add(direct ? ByteBuffer.allocateDirect(10000) : new byte[10000]);
        return list;
    }

    public static void main(String[] arguments) {
        fill(20000000, arguments[0].equals("direct"));
        kept = fill(Integer.parseInt(arguments[1]), arguments[0].equals("direct"));
    }
}
"""


@pytest.fixture
def job(desk):
    desk.compile("-g", source=JOB.read_text())
    return lambda *steps: ["--", "./program", *map(str, steps)]


def check(desk, *arguments):
    result = desk.run("--output=json", *arguments)
    return result.returncode, json.loads(result.stderr.splitlines()[-1])


def site(heap):
    stack = heap["stacks"][0]
    return stack["frames"][stack["site"]]


def functions(heap):
    return [frame["function"] for frame in heap["stacks"][0]["frames"]]


def hold_until_seen(desk, holders, *arguments):
    series = desk.folder / "series.csv"
    with desk.start("--output=json", "--series=series.csv", *arguments) as run:
        for _ in range(holders):
            run.stdout.readline()
        rows = series.read_text().count("\n")
        wait_for(lambda: series.read_text().count("\n") > rows + 2, "three samples")
        report = json.loads(run.communicate("")[1])
    return run.returncode, report


@pytest.mark.parametrize("flags", [[], ["--no-agent"], ["--max-leak=32K"]], ids=str)
def test_a_peak_that_lasts_no_time_is_measured(desk, job, flags):
    status, report = check(desk, "--series=series.csv", *flags, *job("spike", 100 * MIB))
    rows = (desk.folder / "series.csv").read_text().splitlines()[1:]

    assert (status, report["peak_bytes"]) == (0, pytest.approx(100 * MIB, rel=0.05))
    assert max(int(row.split(",")[1]) for row in rows) == report["peak_bytes"]


def test_such_a_peak_has_its_stacks_and_its_profile(desk, job):
    steps = job("leak", 10 * MIB, "spike", 40 * MIB, "leak", 20 * MIB)
    _, report = check(desk, "--profile=peak.pb.gz", *steps)
    peak = report["heap_at_peak"]

    assert "spike" in functions(peak)
    assert [stack["bytes"] for stack in peak["stacks"][:2]] == pytest.approx([40 * MIB, 10 * MIB], rel=0.25)
    assert peak["live_bytes"] == pytest.approx(50 * MIB, rel=0.1)
    assert report["leak_bytes"] == pytest.approx(30 * MIB, rel=0.15)
    assert b"spike" in subprocess.check_output(["zcat", desk.folder / "peak.pb.gz"])


def test_the_peaks_of_programs_that_run_in_turn_are_not_added(desk, job):
    _, report = check(desk, "sh", "-c", f"for i in 1 2 3; do ./program leak {40 * MIB}; done")

    assert report["peak_bytes"] == pytest.approx(42 * MIB, rel=0.1)
    assert report["heap_at_peak"]["live_bytes"] == pytest.approx(40 * MIB, rel=0.15)


def test_the_report_has_one_peak(desk, job):
    result = desk.run("--max-peak=30M", *job("spike", 40 * MIB))
    [line] = [line for line in result.stderr.splitlines() if line.startswith("peak")]

    assert result.returncode == 1
    assert f"the peak of {' '.join(line.split()[2:4])} is over the budget of 30.0 MiB" in result.stderr


def test_idle_forks_share_their_parents_pages(desk, job):
    status, report = hold_until_seen(desk, 4, "--max-peak=80M", *job("leak", 60 * MIB, "work", 0))

    assert (status, report["peak_bytes"]) == (0, pytest.approx(64 * MIB, rel=0.1))


def test_workers_count_together(desk, job):
    status, report = hold_until_seen(desk, 4, "--max-peak=60M", *job("work", 30 * MIB))

    assert (status, report["peak_bytes"]) == (1, pytest.approx(120 * MIB, rel=0.05))


def test_a_child_that_borrows_its_parents_memory_adds_none(desk, job):
    _, report = check(desk, "--no-agent", *job("leak", 50 * MIB, "spawn", 500))

    assert report["peak_bytes"] == pytest.approx(51 * MIB, rel=0.05)


def test_a_mapped_file_is_neither_consumption_nor_a_leak(desk, job):
    status, report = hold_until_seen(desk, 1, "--max-leak=32K", *job("read", 40 * MIB, "hold", 0))

    assert (status, report["peak_bytes"] < 10 * MIB < report["peak_resident_bytes"]) == (0, True)


def test_a_small_leak_beside_a_large_working_set_fails_the_run_and_is_named(desk, job):
    assert check(desk, "--max-leak=32K", *job("spike", 50 * MIB))[0] == 0
    result = desk.run("--max-leak=32K", *job("spike", 50 * MIB, "leak", 100000))

    assert result.returncode == 1
    assert "was not freed at exit, which is over the budget of 32.0 KiB" in result.stderr
    assert result.stderr.split("Not freed at exit")[1].split("#1")[1].splitlines()[1].split()[0] == "leak"


@pytest.mark.root
def test_roots_brief_program_in_a_closed_folder_has_its_line_named(desk, job):
    desk.options["user"] = 0
    closed = desk.folder / "closed"
    closed.mkdir(mode=0o700)
    (desk.folder / "program").rename(closed / "program")

    assert site(check(desk, "closed/program", "leak", "1000000")[1]["heap_at_exit"])["function"] == "leak"


def test_a_budget_of_nothing_counts_every_allocation(desk, job):
    assert check(desk, "--max-leak=0", *job("spike", MIB))[0] == 0
    status, report = check(desk, "--max-leak=0", *job("spike", MIB, "leak", 1000))

    assert (status, report["leak_bytes"]) == (1, 1000)


def test_a_mapping_counts_by_what_is_resident_at_the_very_end(desk, job):
    assert check(desk, *job("map", 8 * MIB))[1]["leak_bytes"] == pytest.approx(8 * MIB, abs=2 * MIB)
    unmapped = job("map", 8 * MIB, "hold", 0, "unmap", 8 * MIB)
    assert hold_until_seen(desk, 1, "--max-leak=32K", *unmapped)[0] == 0


def test_the_leaks_of_more_processes_than_are_kept_add_up(desk, job):
    _, report = check(desk, "--sample-bytes=0", "sh", "-c",
                      "for i in $(seq 100); do ./program leak 50000; done")

    assert report["leak_bytes"] == pytest.approx(100 * 50000, rel=0.02)


def test_what_a_shell_held_when_the_program_replaced_it_is_no_leak(desk, job):
    assert check(desk, "--max-leak=8K", "bash", "-c", "exec ./program")[0] == 0


def test_the_cxx_librarys_reserve_is_no_leak(desk):
    desk.compile("-Wl,--no-as-needed", "-l:libstdc++.so.6")

    assert check(desk, "--max-leak=8K", "./program")[0] == 0


@pytest.mark.parametrize("flags, source, cause", [
    (["-static"], "", "statically linked"),
    ([], "void *__libc_malloc(long); void *malloc(unsigned long n) { return __libc_malloc(n); }",
     "an allocator is linked into the program"),
], ids=["static", "own allocator"])
def test_leaks_that_cannot_be_seen_fail_the_check(desk, flags, source, cause):
    desk.compile(*flags, source=source + "int main(void) { return 0; }")
    result = desk.run("--max-leak=1M", "./program")

    assert result.returncode == 1 and cause in result.stderr.split("leaks could not be checked")[1]


def test_so_does_an_agent_that_has_no_room_for_its_samples(desk, job):
    status, report = check(desk, "--max-leak=32K", "prlimit", f"--data={200 * MIB}",
                           "./program", "spike", str(100 * MIB))

    assert status == 1 and "no room for so many samples" in report["problem"]


def test_so_does_a_child_without_the_agent(desk, job):
    status, report = hold_until_seen(desk, 1, "--max-leak=1M", "sh", "-c",
                                     f"env -i ./program leak {4 * MIB} hold 0; exit")

    assert status == 1 and "ran without an agent" in report["problem"]


@pytest.mark.parametrize("flags, variable, expected", [
    ([], None, 16 * KIB), ([], "1M", MIB), (["--sample-bytes=4K"], "1M", 4 * KIB),
    (["--max-leak=50000"], "off", 500),
])
def test_how_finely_it_samples(desk, job, flags, variable, expected):
    desk.options["env"] |= {"MEMMON_SAMPLE_BYTES": variable} if variable else {}

    assert check(desk, *flags, *job())[1]["heap_at_exit"]["sample_bytes"] == expected


@pytest.mark.parametrize("flags, cause", [
    (["--max-leak=some"], "--max-leak takes a size"),
    (["--max-leak=1M", "--no-agent"], "needs the agents"),
    (["--max-leak=32K", "--sample-bytes=64K"], "could miss a leak of 32.0 KiB"),
    (["--sample-bytes=2G"], "1G at most"),
])
def test_flags_that_could_not_work_are_refused(flags, cause):
    result = subprocess.run([MEMMON, "run", *flags, "true"], capture_output=True, text=True)

    assert (result.returncode, cause in result.stderr) == (2, True)


def assert_only_the_kept_bytes_count(desk, *command):
    """Returns the heap of the run that leaks. Both runs drop several times as much just before they end."""
    clean_status, clean = check(desk, "--max-leak=6M", *command, "0")
    status, leaking = check(desk, "--max-leak=6M", *command, "8000000")

    assert (clean_status, status) == (0, 1), (clean["leak_bytes"], clean["problem"])
    assert leaking["leak_bytes"] - clean["leak_bytes"] == pytest.approx(8e6, rel=0.3)
    return leaking["heap_at_exit"]


def test_in_python_it_is_what_is_held_before_the_interpreter_frees_everything(desk):
    (desk.folder / "job.py").write_text(PYTHON)

    assert site(assert_only_the_kept_bytes_count(desk, "/usr/bin/python3", "job.py"))["line"] == 4


@pytest.mark.heavy
@pytest.mark.parametrize("kind, function", [("heap", "makeArray"), ("buffer", "makeBuffer"), ("typed", None)])
def test_in_node_it_includes_buffers(desk, kind, function):
    (desk.folder / "job.js").write_text(NODE)
    heap = assert_only_the_kept_bytes_count(desk, "node", "job.js", kind)

    assert function is None or (site(heap)["function"], Path(site(heap)["file"]).name) == (function, "job.js")


@pytest.mark.heavy
@pytest.mark.parametrize("file", ["job.js", "job.mjs"])
def test_in_node_a_modules_variable_counts_after_its_last_timer(desk, file):
    (desk.folder / file).write_text("""const kept = [];
function handle() { kept.push(new Array(1e6).fill(0.5)); }
setTimeout(handle, 1); // and no newline""")
    status, report = check(desk, "--max-leak=6M", "node", file)

    assert (status, site(report["heap_at_exit"])["line"]) == (1, 2)


@needs_agent
def test_a_small_java_heap_is_not_hidden_by_what_the_jvm_takes_at_its_start(desk):
    (desk.folder / "Small.java").write_text("""class Small {
        static byte[] kept;
        public static void main(String[] none) { kept = new byte[2000000]; }
    }""")
    subprocess.run(["javac", "Small.java"], cwd=desk.folder, check=True)

    assert site(check(desk, "java", "Small")[1]["heap_at_peak"])["function"] == "Small.main"


@needs_agent
@pytest.mark.parametrize("collector, kind", [("Serial", "heap"), ("Z", "heap"), ("G1", "direct")])
def test_in_java_it_is_what_outlives_a_last_collection(desk, collector, kind):
    (desk.folder / "Job.java").write_text(JAVA)
    subprocess.run(["javac", "Job.java"], cwd=desk.folder, check=True)
    heap = assert_only_the_kept_bytes_count(desk, "java", f"-XX:+Use{collector}GC", "-Xmx256m", "Job", kind)

    assert site(heap)["line"] == 10
