"""The agent's unwinder beside libgcc's, in real programs. Run with -s for the counts."""

import ctypes
import platform
import re

import pytest

from support.daemon import run
from support.host import AGENT, HOSTS
from support.workloads import WORKLOADS

BUSY_PYTHON = """
import json, os, time, zlib
while time.process_time() < 0.5:
    zlib.compress(json.dumps([[str(n), n / 7, os.getppid()] for n in range(99)]).encode())
"""


@pytest.fixture
def compare(make_folder):
    """Run a command with both unwinders, demand that they agree, and return the number of stacks."""
    def run_both(command, library="compare-unwinders.so", **variables):
        report = make_folder() / "report"
        result = run(*command, cwd=make_folder(),
                     env={"LD_PRELOAD": HOSTS / library, "COMPARE_REPORT": report} | variables)
        assert result.returncode == 0, result.stderr

        lines = report.read_text().splitlines()
        totals = [map(int, line.split()[1:]) for line in lines if line.startswith("total")]
        stacks, matches, frames = map(sum, zip(*totals))
        print(f"{matches} of {stacks} stacks match; they have {frames} frames")
        assert [line for line in lines if not line.startswith("total")] == []
        assert matches == stacks and frames > 4 * stacks
        return stacks
    return run_both


@pytest.mark.parametrize("program", WORKLOADS)
def test_allocation_stacks_are_the_same_as_libgccs(compare, require, program):
    require(program)

    assert compare(WORKLOADS[program], COMPARE_EVERY=3) > 1000


def test_stacks_interrupted_at_any_instruction_are_the_same_as_libgccs(compare):
    # The walk ends at the loader's trampoline for lazy binding, which keeps its frame in rbx.
    stacks = compare(["/usr/bin/python3", "-c", BUSY_PYTHON], COMPARE_EVERY=0, COMPARE_SIGNALS=1,
                     LD_BIND_NOW=1)

    assert stacks > 100


def test_the_fallback_for_other_systems_gives_the_same_stacks(compare, require):
    require("git")

    assert compare(WORKLOADS["git"], "compare-fallback.so") > 1000


@pytest.mark.skipif(platform.machine() != "x86_64", reason="libgcc unwinds on this processor")
def test_the_agent_needs_neither_libgcc_nor_backtrace():
    dynamic = run("readelf", "--wide", "--dynamic", "--dyn-syms", AGENT).stdout

    assert "_dl_find_object" in dynamic
    assert "libgcc" not in dynamic and "backtrace" not in dynamic.lower()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="libgcc unwinds on this processor")
def test_the_optional_function_is_bound_where_the_loader_has_it():
    bindings = run("true", env={"LD_PRELOAD": AGENT, "LD_DEBUG": "bindings"}).stderr

    assert bool(re.search(r"binding file \S+/libmemmon.so .*`_dl_find_object'", bindings)) == hasattr(
        ctypes.CDLL(None), "_dl_find_object")
