"""What a Go program holds at its exit, under memmon run --max-leak. The program is tests/runtimes/leaver."""

import json

import pytest

from support import KIB, MEMMON, MIB
from support.attach import can_attach
from support.daemon import run
from support.runtimes import GOS, PROGRAMS, build_go, bytes_at, each, marked_line, site_of

pytestmark = [pytest.mark.heavy, can_attach]

LEAVER = PROGRAMS / "leaver"
MAIN = LEAVER / "main.go"
STRIPPED = "-ldflags=-s -w"
MAX_LEAK = 64 * KIB
LEAK = pytest.approx(100 * KIB, rel=0.4)
every_go = each("go", GOS)


def check(program, *words, env=None):
    """Returns memmon's status and its report. Anything that the program prints would spoil the JSON."""
    result = run(MEMMON, "run", "--output=json", "--limit=20", f"--max-leak={MAX_LEAK}", "--", program,
                 *words, env=env)
    return result.returncode, json.loads(result.stderr)


def assert_leaks(program, *words, env=None):
    status, report = check(program, *words, env=env)

    assert (status, report["exit_status"]) == (1, 0)
    assert bytes_at(report["heap_at_exit"], "leak") == LEAK
    assert report["leak_bytes"] - bytes_at(report["heap_at_exit"], "leak") < MAX_LEAK
    assert site_of(report["heap_at_exit"]["stacks"][0])["line"] == marked_line(MAIN, "leak")


@pytest.fixture
def leaver(require):
    require("go")
    return build_go(GOS["system"], LEAVER, STRIPPED)


@every_go
def test_a_leak_from_before_main_fails_a_brief_program(go):
    assert_leaks(build_go(go, LEAVER, STRIPPED), "early")


@every_go
def test_garbage_and_the_runtimes_own_memory_do_not_count(go):
    status, report = check(build_go(go, LEAVER, STRIPPED), "drop", "churn", env={"GOMAXPROCS": "32"})

    assert status == 0 and report["leak_bytes"] < MAX_LEAK


@every_go
def test_a_program_that_has_its_profile_on_is_sampled_as_finely_from_its_start(go):
    assert_leaks(build_go(go, LEAVER, "-tags=profile"), "early")


@pytest.mark.parametrize("word", ["exit-elsewhere", "exit-twice", "fork"])
def test_it_is_held_once_whoever_exits(leaver, word):
    assert_leaks(leaver, "leak", word)


def test_garbage_is_collected_although_the_collector_is_off(leaver):
    assert_leaks(leaver, "leak", "drop", env={"GOGC": "off"})


def test_a_position_independent_program_with_c_in_it_is_held_too(require):
    require("go")
    require("gcc")
    assert_leaks(build_go(GOS["system"], LEAVER, "-buildmode=pie", "-ldflags=-linkmode=external", cgo=True),
                 "leak")


def test_goroutines_that_are_left_count(leaver):
    status, report = check(leaver, "spawn")
    stack = report["heap_at_exit"]["stacks"][0]

    assert (status, stack["type"], stack["objects"]) == (1, "goroutine main.wait", 100)
    assert site_of(stack)["line"] == marked_line(MAIN, "spawn")


def test_thousands_of_stacks_are_all_read(leaver):
    assert check(leaver, "branch")[1]["leak_bytes"] == pytest.approx(8 * MIB, rel=0.05)


@pytest.mark.parametrize("word, expected", [("fail", 3), ("panic", 2)])
def test_a_program_that_fails_keeps_its_status(leaver, word, expected):
    assert run(MEMMON, "run", f"--max-leak={MAX_LEAK}", "--", leaver, word).returncode == expected


def test_a_failure_after_main_has_returned_does_not_change_the_status(leaver):
    assert check(leaver, "fail-late")[1]["exit_status"] == 0


@pytest.mark.parametrize("word, cause", [("exec", "another program"), ("switch-off", "MemProfileRate")])
def test_what_cannot_be_checked_does_not_pass(leaver, word, cause):
    result = run(MEMMON, "run", f"--max-leak={MAX_LEAK}", "--", leaver, word)

    assert result.returncode == 1 and cause in " ".join(result.stderr.split())


def test_a_program_that_is_not_held_has_no_figure_for_its_exit(leaver):
    report = json.loads(run(MEMMON, "run", "--output=json", "--", leaver, "drop", "churn").stderr)

    assert (report["heap_at_exit"], report["leak_bytes"]) == (None, None)
