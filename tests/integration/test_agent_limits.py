"""Under a limit on address space or data, the agents shrink to leave their host nearly all of it."""

import re
import resource
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import KIB, MIB, wait_for
from support.daemon import Daemon
from support.heap import AGENT, HEAP_PROGRAM, Profiled, tables_of
from support.host import BLOCK, Profile
from support.jvm import needs_agent, site, site_of

HELD_BYTES = 20 * MIB
LIMITS = {"as": (resource.RLIMIT_AS, "VmSize"), "data": (resource.RLIMIT_DATA, "VmData")}


@pytest.fixture
def tight_limit(make_folder, start_host):
    """tight_limit(name) is 1 MiB more than the scenario needs without the agent."""
    def measure(name):
        host = start_host(make_folder(), "fill-limit", LD_PRELOAD="").expect("full").go_on().expect("done")
        status = Path(f"/proc/{host.pid}/status").read_text()
        return int(re.search(rf"{LIMITS[name][1]}:\s*(\d+)", status)[1]) * KIB + MIB
    return measure


@pytest.mark.parametrize("name", LIMITS)
@pytest.mark.parametrize("way", ["at the start", "setrlimit", "prlimit", "syscall"])
def test_a_program_that_just_fits_runs_and_is_profiled(daemon, start_host, tight_limit, name, way):
    limit = tight_limit(name)
    if way == "at the start":
        host = start_host(daemon.runtime_dir, "fill-limit", wrapper=["prlimit", f"--{name}={limit}"])
    else:
        host = start_host(daemon.runtime_dir, "fill-limit", f"{way}:{LIMITS[name][0]}:{limit}")

    assert Profile(daemon, host.expect("full").pid).bytes("hold_much") == HELD_BYTES
    profile = Profile(daemon, host.go_on().expect("done").pid)
    assert profile.heap["dropped_samples"] > 0 and profile.heap["live_bytes"] >= HELD_BYTES + 2 * BLOCK
    host.finish()


def test_a_small_table_moves_whole_to_a_new_daemon(cleanup, make_folder):
    folder = make_folder()
    program = Profiled(SimpleNamespace(runtime_dir=folder / "run"), HEAP_PROGRAM,
                       {"LD_PRELOAD": AGENT, "MEMMON_RECONNECT": 1, "MEMMON_SAMPLE_BYTES": 0},
                       wrapper=["/usr/bin/prlimit", f"--as={64 * MIB}"])
    cleanup.callback(program.exit)
    program.command(f"keep {BLOCK} 100")
    daemon = Daemon(folder)
    cleanup.callback(daemon.close)
    daemon.wait_until_ready()

    def has_moved():
        program.command("churn 16 1")
        return first not in tables_of(program.pid)

    (first,) = tables_of(program.pid)
    wait_for(has_moved)
    program.command(f"keep {BLOCK} 50")
    wait_for(lambda: Profile(daemon, program.pid).bytes("keep_objects") // BLOCK == 150)


@needs_agent
def test_the_jvm_agent_maps_less_under_a_limit_and_still_names_lines(daemon, start_jvm):
    jvm = start_jvm(heap="32m", agent="sample_bytes=65536", daemon=daemon,
                    wrapper=["prlimit", f"--as={3 << 30}"], env={"MALLOC_ARENA_MAX": "1"})
    jvm.command("keep", 4 * MIB)
    daemon.wait_for_process(jvm.pid, agent="jvm")

    wait_for(lambda: site("keep") in map(site_of, daemon.heap(jvm.pid)["stacks"]))
    assert sum(tables_of(jvm.pid).values()) < 5 * MIB
