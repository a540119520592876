"""Go programs, read from outside. The program is tests/runtimes/keeper."""

import gzip
import json
import shutil

import pytest

from support import MEMMON, MIB, NOBODY
from support.attach import attach, can_attach, detach
from support.cli import memmon, output
from support.daemon import run
from support.runtimes import (GOS, PROGRAMS, build_go, bytes_at, each, heap_when, marked_line, site_of,
                              stacks_at,
                              start_obedient)

pytestmark = [pytest.mark.heavy, can_attach]

KEEPER = PROGRAMS / "keeper"
MAIN = KEEPER / "main.go"
PPROF = "-tags=pprof"
STRIPPED = "-ldflags=-s -w"
every_go = each("go", GOS)


def check_lines(daemon, keeper):
    keeper.tell("keep 1600")
    keeper.tell(f"repeat {20 * MIB}")
    daemon.wait_for_process(keeper.pid, runtime="go", agent="go", go_status="profile")
    heap = heap_when(daemon, keeper.pid, lambda heap: bytes_at(heap, "repeat") ==
                     pytest.approx(20 * MIB, rel=0.01))

    assert bytes_at(heap, "keep") == pytest.approx(100 * MIB, rel=0.3)
    stack = stacks_at(heap, "keep")[0]
    assert [(frame["function"], frame["file"], frame["line"], frame["language"])
            for frame in stack["frames"] if not frame["library"]] == [
        ("main.keep", str(MAIN), marked_line(MAIN, "keep"), "go"),
        ("main.main", str(MAIN), marked_line(MAIN, "caller"), "go")]
    stack = stacks_at(heap, "repeat")[0]
    assert stack["frames"][stack["site"] - 1]["function"] == "strings.Repeat"
    assert site_of(stack)["line"] == marked_line(MAIN, "repeat") and not stack["cut"]
    return heap


@every_go
@pytest.mark.parametrize("flags", [[], [STRIPPED], [STRIPPED, "-buildmode=pie"]],
                         ids=["static", "stripped", "stripped PIE"])
def test_a_program_with_pprof_needs_nothing(daemon, cleanup, go, flags):
    keeper = start_obedient(cleanup, [build_go(go, KEEPER, PPROF, *flags)], {"GOMEMLIMIT": "500MiB"})
    heap = check_lines(daemon, keeper)

    assert bytes_at(heap, "keep") == pytest.approx(int(keeper.tell("own")), rel=0.001)
    assert heap["attach_time"] is None and heap["problem"] is None
    daemon.wait_for_pool(keeper.pid, "go-heap", consumption_bytes=pytest.approx(120 * MIB, rel=0.02),
                         limit_bytes=500 * MIB)
    profile = daemon.tcp.request(f"/processes/{keeper.pid}/debug/pprof/heap").body
    assert b"main.keep" in gzip.decompress(profile)
    assert "has its agent already" in output(daemon, "attach", keeper.pid)
    assert "uses pprof" in memmon(daemon, "detach", keeper.pid).stderr

    keeper.tell("drop")
    heap_when(daemon, keeper.pid, lambda heap: bytes_at(heap, "keep") + bytes_at(heap, "repeat") == 0)


def test_a_program_with_c_in_it_is_read_too(daemon, cleanup, require):
    require("gcc")
    program = build_go(GOS["system"], KEEPER, PPROF, "-ldflags=-linkmode=external -s -w", cgo=True)

    check_lines(daemon, start_obedient(cleanup, [program], {}))


@every_go
def test_attach_switches_the_profile_on_and_detach_off(daemon, cleanup, go):
    keeper = start_obedient(cleanup, [build_go(go, KEEPER, STRIPPED)], {})
    keeper.tell(f"repeat {12 * MIB}")
    daemon.wait_for_process(keeper.pid, runtime="go", agent=None, go_status="off")
    daemon.wait_for_pool(keeper.pid, "go-heap", consumption_bytes=pytest.approx(12 * MIB, rel=0.05))
    assert memmon(daemon, "heap", keeper.pid).stderr.endswith(f"memmon attach {keeper.pid}\n")

    attach(daemon, keeper.pid)
    assert check_lines(daemon, keeper)["attach_time"] > 0
    detach(daemon, keeper.pid)
    daemon.wait_for_process(keeper.pid, agent=None, go_status="off")
    assert "is not attached" in output(daemon, "detach", keeper.pid)
    keeper.finish()


@every_go
def test_goroutines_show_under_the_statement_that_started_them(daemon, cleanup, go):
    keeper = start_obedient(cleanup, [build_go(go, KEEPER, PPROF, STRIPPED)], {})
    keeper.tell("spawn 10000")
    daemon.wait_for_process(keeper.pid, agent="go")
    heap = heap_when(daemon, keeper.pid, lambda heap: heap["stacks"] and
                     heap["stacks"][0]["objects"] == pytest.approx(10000, rel=0.01))

    stack = heap["stacks"][0]
    assert (stack["type"], stack["source"]) == ("goroutine main.wait", "mmap")
    assert (site_of(stack)["function"], site_of(stack)["line"]) == ("main.spawn", marked_line(MAIN, "spawn"))
    assert 2048 <= stack["bytes"] / stack["objects"] <= 8192
    daemon.wait_for_pool(keeper.pid, "go-stacks", used_bytes=pytest.approx(stack["bytes"], rel=0.05))
    keeper.tell("drop")
    daemon.wait_for_pool(keeper.pid, "go-stacks", used_bytes=lambda used: used < MIB)


def test_a_replaced_program_file_changes_nothing_and_a_small_program_says_why(daemon, cleanup, tmp_path):
    program = shutil.copy(build_go(GOS["system"], KEEPER, PPROF), tmp_path)
    keeper = start_obedient(cleanup, [program], {})
    (tmp_path / "keeper").unlink()

    daemon.wait_for_process(keeper.pid, runtime="go", agent=None, go_status="small")
    assert "less than 4 MiB" in memmon(daemon, "heap", keeper.pid).stderr
    check_lines(daemon, keeper)


@pytest.mark.root
def test_without_the_helper_another_users_program_is_not_read(start_daemon, cleanup):
    daemon = start_daemon(user=NOBODY)
    keeper = start_obedient(cleanup, [build_go(GOS["system"], KEEPER, PPROF)], {})
    keeper.tell("repeat 20000000")
    daemon.wait_for_process(keeper.pid, consumption_bytes=lambda size: size > 2e7)
    daemon.wait_for_polls(5)

    assert daemon.process(keeper.pid)["agent"] is None and daemon.pools(pid=keeper.pid) == []
    assert "without memmond-helper" in " ".join(memmon(daemon, "heap", keeper.pid).stderr.split())


@pytest.mark.parametrize("flags", [[PPROF], [STRIPPED]], ids=["pprof", "no pprof"])
def test_memmon_run_names_the_line(flags):
    commands = "sleep 1500\n" + "repeat 10000000\nsleep 400\n" * 10
    result = run(MEMMON, "run", "--output=json", "--", build_go(GOS["system"], KEEPER, *flags),
                 input=commands)
    stack = json.loads(result.stderr)["heap_at_peak"]["stacks"][0]

    assert site_of(stack)["line"] == marked_line(MAIN, "repeat") and stack["bytes"] > 3e7
