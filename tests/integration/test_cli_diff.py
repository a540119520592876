"""memmon diff, on profiles of real runs and on made-up ones."""

import gzip
import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import KIB, MEMMON, MIB
from support.cli import at, csv_rows
from support.daemon import environment, run
from support.heap import HEAP_PROGRAM, start_under_agent
from support.pprof import Frame, field, message, profile

# It holds 100 MiB, and its arguments add MiB to one stack, to a new one, and over 50 callers of one function.
SHOP = """\
#include <stdlib.h>
#define FILL(bytes) for (long n = 0; n < (bytes); n += 1000) kept = malloc(1000)
#define TEN(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) X(n##9)
#define FIFTY(X) TEN(X, 0) TEN(X, 1) TEN(X, 2) TEN(X, 3) TEN(X, 4)
#define DEFINE(n) static void caller##n(long bytes) { store(bytes); }
#define CALL(n) caller##n(((10 + atol(argv[3])) << 20) / 50);
void *volatile kept;
static void prices(void) { FILL(80 << 20); }
static void cache(long bytes) { FILL(bytes); }
static void leak(long bytes) { FILL(bytes); }
static void store(long bytes) { FILL(bytes); }
FIFTY(DEFINE)
int main(int argc, char **argv)
{
    prices();
    cache((10 + atol(argv[1])) << 20);
    leak(atol(argv[2]) << 20);
    FIFTY(CALL)
}
"""

GO_SHOP = """\
package main

import ("os"; "runtime"; "runtime/pprof")

var kept [][]byte

func leak() {
    for i := 0; i < 20000; i++ { kept = append(kept, make([]byte, 1024)) }
}

func save(path string) {
    runtime.GC()
    file, _ := os.Create(path)
    pprof.WriteHeapProfile(file)
}

func main() {
    runtime.MemProfileRate = 16384
    save("before")
    leak()
    save("after")
}
"""


def report_of(*arguments):
    result = run(MEMMON, "diff", "--output=json", *arguments)
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


def found(report):
    """The scope, the function and the bytes of each change."""
    return [(change["scope"], change["frames"][change["site"] or 0]["function"], change["change_bytes"])
            for change in report["changes"]]


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    """record(build, MiB of each regression) returns a new profile. The builds differ in folder and lines."""
    programs, top = {}, tempfile.TemporaryDirectory(prefix="memmond-", dir="/tmp")
    os.chmod(top.name, 0o755)  # or the private daemon could not look up names after the exit
    for build, flags in ("old", []), ("new", ["-fstack-protector-all", "-no-pie"]):
        folder = Path(top.name, build)
        folder.mkdir()
        (folder / "shop.c").write_text("\n" * len(flags) + SHOP)
        programs[build] = folder / f"shop-{build}"
        subprocess.run(["gcc", "-g", *flags, "-o", programs[build], folder / "shop.c"], check=True)

    def record_one(build, *regressions):
        path = tmp_path_factory.mktemp("run") / "heap.pb.gz"
        result = run(MEMMON, "run", "--exit-profile", path, "--", programs[build],
                     *map(str, regressions or (0, 0, 0)), env={"MEMMON_SAMPLE_BYTES": "16K"})
        assert result.returncode == 0, result.stderr
        return path
    with top:
        yield record_one


@pytest.fixture
def files(tmp_path):
    def write(before, after):
        (tmp_path / "before").write_bytes(before)
        (tmp_path / "after").write_bytes(after)
        return tmp_path / "before", tmp_path / "after"
    return write


def test_the_same_heap_in_another_build_shows_nothing(record):
    """One pair in 200 shows something by chance, so three in a row do once in eight million."""
    def shows_nothing():
        report = report_of(record("old"), record("new"))
        assert report["total"]["detectable_bytes"] < 10 * MIB
        assert report["total"]["stacks"] == 52 and report["notes"] == []
        return not report["total"]["changed"] and not report["changes"]
    assert any(shows_nothing() for _ in range(3))


def test_regressions_are_found_in_an_old_stack_a_new_one_and_over_many(record):
    before, after = record("old"), record("new", 10, 10, 10)
    changes = {function: (scope, size) for scope, function, size in reversed(found(report_of(before, after)))}
    for function, scope in ("cache", "stack"), ("leak", "stack"), ("store", "site"):
        assert changes[function] == (scope, pytest.approx(10 * MIB, rel=0.5))

    result = run(MEMMON, "diff", "--max-growth=10%", before, after)
    assert result.returncode == 1 and "which is more than the" in result.stderr
    assert "/new/shop.c:12\n    main  " in result.stdout
    assert run(MEMMON, "diff", "--max-growth=0", after, before).returncode == 0


def test_two_moments_of_a_running_process(daemon, cleanup, files):
    def save(*flags):
        return subprocess.check_output([MEMMON, "heap", "--output=pprof", *flags, str(process.pid)],
                                       env=environment(at(daemon)))
    process = start_under_agent(cleanup, daemon, HEAP_PROGRAM, ["keep 1000 100"], sample_bytes=0)
    before = save()
    process.command("keep 50 100")
    assert found(report_of(*files(before, save("--view=live")))) == [("stack", "keep_objects", 5000)]


def test_a_profile_says_when_the_agent_ran_out_of_room(tmp_path):
    source = "#include <stdlib.h>\nint main(void) { for (int i = 0; i < 300000; i++) malloc(8); }"
    subprocess.run(["gcc", "-w", "-fno-builtin", "-o", "many", "-xc", "-"], input=source, text=True,
                   cwd=tmp_path, check=True)
    run(MEMMON, "run", "--exit-profile=heap", "--sample-bytes=1", "--", "prlimit", f"--data={100 * MIB}",
        "./many", cwd=tmp_path)
    assert report_of("--max-growth=1G", tmp_path / "heap", tmp_path / "heap")["gate"]["verdict"] == "partial"


def test_gos_own_profiles(require, tmp_path):
    require("go")
    (tmp_path / "shop.go").write_text(GO_SHOP)
    subprocess.run(["go", "run", "shop.go"], cwd=tmp_path, check=True)
    report = report_of(tmp_path / "before", tmp_path / "after")
    assert found(report)[0] == ("stack", "main.leak", pytest.approx(20 * MIB, rel=0.2))
    assert [frame["library"] for frame in report["changes"][0]["frames"]] == [False, False, True]


def test_the_table(files):
    vector = Frame("std::vector<int>::push_back", "/usr/include/c++/12/vector")
    before = profile((100 * MIB, "prices", "main"), (4 * MIB, "index", "main"), period=16 * KIB)
    after = profile((101 * MIB, "prices", "main"), (20 * MIB, vector, Frame("remember", line=42), "main"),
                    period=8 * KIB)
    paths = files(before, gzip.compress(after))
    result = run(MEMMON, "diff", "--max-growth=25M", "before", "after", cwd=paths[0].parent)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == """\
Before:  104.0 MiB live in before, with a sample for each 16.0 KiB
After:   121.0 MiB live in after, with a sample for each 8.0 KiB
Change: +17.0 MiB (+16.3%), give or take 5.0 MiB

#1  +20.0 MiB, give or take 1.5 MiB: from 0 B to 20.0 MiB
    remember  shop.c:42
    main      shop.c:1
    [through std::vector<int>::push_back]

#2  -4.0 MiB (-100.0%), give or take 969.1 KiB: from 4.0 MiB to 0 B
    index  shop.c:1
    main   shop.c:1

These profiles can show a growth of 7.7 MiB in all, or of 428.7 KiB in a new stack.
Passed: the heap is within the 25.0 MiB of growth that --max-growth allows.
"""


def test_csv_has_the_total_and_then_the_changes(files):
    paths = files(profile((1000, "load", "main")), profile((1500, "load", "main"), (70, "=evil", "main")))
    total, first, second = csv_rows(run(MEMMON, "diff", "--output=csv", "--max-growth=1K", *paths).stdout)
    assert (total["scope"], total["change_bytes"], total["verdict"]) == ("total", "570", "passed")
    assert (first["change_bytes"], first["site_function"], first["stack"]) == ("500", "load", "main;load")
    assert second["site_function"] == "'=evil"


@pytest.mark.parametrize("period", [0, 1])
def test_exact_profiles_show_one_byte(files, period):
    paths = files(profile((MIB, "load"), period=period), profile((MIB + 1, "load"), period=period))
    assert found(report_of(*paths)) == [("stack", "load", 1)]
    assert [run(MEMMON, "diff", f"--max-growth={size}", *paths).returncode for size in (0, 1)] == [1, 0]


def test_the_size_of_objects_decides_what_is_noise(files):
    def changes(object_bytes):
        pair = (profile((n * MIB, "load"), period=16 * KIB, object_bytes=object_bytes) for n in (100, 102))
        return found(report_of(*files(*pair)))
    assert (changes(100), changes(MIB)) == ([], [("stack", "load", 2 * MIB)])


def test_growth_that_is_everywhere_shows_in_the_total(files):
    paths = files(*(profile(*((size * KIB, f"f{n}") for n in range(100)), period=16 * KIB)
                    for size in (1000, 1100)))
    assert "The total has changed, but no one stack" in run(MEMMON, "diff", *paths).stdout


def test_rises_come_first_up_to_the_limit(files):
    paths = files(profile((900, "gone")), profile((100, "small"), (200, "large")))
    assert [name for _, name, _ in found(report_of(*paths))] == ["large", "small", "gone"]
    assert "... and 2 more; --limit 3 shows all." in run(MEMMON, "diff", "--limit=1", *paths).stdout


def test_the_line_that_grew_is_shown_though_the_lines_have_moved(files):
    paths = files(profile((9000, Frame("load", line=10)), (500, Frame("load", line=20))),
                  profile((9000, Frame("load", line=20)), (800, Frame("load", line=30))))
    [change] = report_of(*paths)["changes"]
    assert (change["change_bytes"], change["frames"][0]["line"]) == (300, 30)


def test_stacks_match_across_builds(files):
    def build(n):
        libc = Frame(f"libc.so.6+0x{n}0", "", n, "/lib/libc.so.6", f"c{n}")
        return profile(
            (100, Frame(f"load.isra.{n}", f"/build/{n}/shop.c", n, f"/build/{n}/shop", f"b{n}"), libc),
            (200, *["parse.part.0"] * (n - 1), "parse", "main"),
            (300, f"std::grow{n}", f"shop::keep::h{n:016}"),
            (400, Frame(f"Shop.lambda$main${n}", "Shop.java", n, "java"), {"type": f"Shop${n}"}),
            (500, Frame("<module>", f"/build/{n}/shop.py", n, "python")),
            (600, Frame("watch", "shop.js" if n == 1 else "", n, "javascript"),
             Frame("run", "a.js", n, "javascript")))
    report = report_of(*files(build(1), build(2)))
    assert (report["changes"], report["total"]["stacks"], report["notes"]) == ([], 6, [])


def test_types_and_mappings_are_told_apart(files):
    after = profile((60, "load", {"type": "int[]"}), (40, "load", {"source": "mmap"}))
    changes = report_of(*files(profile((100, "load")), after))["changes"]
    assert [(change["type"], change["source"], change["change_bytes"]) for change in changes] == [
        ("int[]", "heap", 60), (None, "mmap", 40), (None, "heap", -100)]


def test_frames_without_names_match_by_offset_in_one_build_and_as_one_across_builds(files):
    def stripped(build_id, *sizes):
        return profile(*((size, Frame(f"shop+0x{n}", "", n, build_id=build_id))
                         for n, size in enumerate(sizes, 1)))
    same = report_of(*files(stripped("aa", 100, 200), stripped("aa", 150, 160)))
    assert ([size for *_, size in found(same)], same["notes"]) == ([50, -40], [])
    other = report_of(*files(stripped("aa", 100, 200), stripped("bb", 150, 160)))
    assert found(other) == [("stack", None, 10)]
    assert "Functions without names hold 300 B before and 310 B after" in other["notes"][0]


def test_a_gate_that_is_too_fine_fails_and_names_a_period_that_will_do(files):
    def gate(period, allowance="5%", size=100 * MIB):
        same = profile((size, "load"), period=period)
        return run(MEMMON, "diff", f"--max-growth={allowance}", *files(same, same))
    coarse = gate(512 * KIB)
    assert coarse.returncode == 1 and "Passed" not in coarse.stdout
    assert coarse.stderr.endswith("record both again with memmon run --sample-bytes 2K\n")
    assert gate(2 * KIB).returncode == 0
    hopeless = gate(16 * KIB, "0.1%", 1000 * MIB).stderr
    assert "the finest that the agent has room for, and allow at least" in hopeless


@pytest.mark.parametrize("stacks, comment", [
    ([(100, "load")], "This profile reached a size limit, and lacks some stacks."),
    ([(100, "load")], "The agent had no room for some samples, so this profile may lack part of the heap."),
    ([], "The program has an allocator of its own."),
])
def test_a_profile_that_lacks_part_of_its_heap_does_not_pass(files, stacks, comment):
    paths = files(profile((100, "load")), profile(*stacks, comment=comment))
    result = run(MEMMON, "diff", "--max-growth=1M", *paths)
    assert result.returncode == 1 and comment in result.stdout and "cannot be checked" in result.stderr


def test_profiles_of_different_runtimes_get_a_note(files):
    report = report_of(*files(profile((100, "load")), profile((100, Frame("load", module="python")))))
    assert "the first has native code, and the second python code" in report["notes"][0]


@pytest.mark.parametrize("output", ["table", "json", "csv"])
def test_text_stays_text(files, output):
    evil = "\x1b[2J\n\u202e\udcff"
    paths = files(profile(), profile((100, Frame(evil, evil, 1, evil), {"type": evil}), comment=evil))
    result = run(MEMMON, "diff", f"--output={output}", *paths)
    text = (result.stdout + result.stderr).replace("\n", "")
    assert result.returncode == 0 and text.isprintable() and text.count("[2J") >= 4


GOOD = profile((100, "load", "main"))
BAD_FILES = {
    "it is empty": lambda: b"",
    "it is text": lambda: b"heap profile: 1: 16 [1: 16] @ heap/1048576\n",
    "it is not a pprof profile": lambda: b"\x7fELF\x02\x01\x01" + bytes(50),
    "its gzip data ends too soon": lambda: gzip.compress(GOOD)[:-4],
    "its gzip data is damaged": lambda: gzip.compress(GOOD)[:-8] + bytes(8),
    "it is cut short": lambda: GOOD[:-1],
    "lacks a string": lambda: GOOD[:-len(field(6, b"bytes"))],
    "lacks one of the locations": lambda: GOOD + field(2, message(b"\x09", b"\x01\x01")),
    "has 1 values for 2 types": lambda: GOOD + field(2, message(b"\x01", b"\x01")),
    'not a heap profile: it measures "cpu"': lambda: profile(types=[("cpu", "nanoseconds")]),
    "a view of garbage": lambda: profile(types=[("freed_objects", "count"), ("freed_space", "bytes")]),
    "a stretch of time": lambda: GOOD + field(10, 10**9),
    "negative sizes": lambda: profile((-100, "load")),
    "limit of 4096 frames": lambda: profile((100, *["load"] * 4097)),
    "unpacks to more than the limit of 128 MiB": lambda: gzip.compress(bytes(MIB)) * 129,
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_with_the_cause(files, cause):
    before, after = files(GOOD, BAD_FILES[cause]())
    result = run(MEMMON, "diff", before, after)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith(f"memmon: {after}: ") and cause in result.stderr


def test_a_file_that_cannot_be_read(tmp_path):
    for path, cause in (tmp_path / "none", "No such file"), (tmp_path, "Is a directory"):
        result = run(MEMMON, "diff", path, path)
        assert result.returncode == 1 and cause in result.stderr


@pytest.mark.parametrize("value", ["-5%", "5%%", "%", "lots"])
def test_a_wrong_allowance_is_wrong_usage(value):
    result = run(MEMMON, "diff", f"--max-growth={value}", os.devnull, os.devnull)
    assert result.returncode == 2 and "--max-growth takes a size" in result.stderr
