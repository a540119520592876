"""Real programs that end at a limit of their own, and ones that only end near it."""

import subprocess
import sys

import pytest

from support import MIB, wait_for
from support.cli import memmon, output
from support.daemon import at_least, below
from support.heap import AGENT
from support.incidents import COUNTER, listed, wait_for_incident
from support.jvm import JDKS, exhaust, needs_agent

LIMIT = 160 * MIB
PROGRAM = """
import sys
kept = []
for line in sys.stdin:
    kept.append(bytes(int(line)))
    print(flush=True)
"""
TIDY_PROGRAM = """
import sys
kept = []
for line in sys.stdin:
    try:
        kept.append(b"x" * int(line))
    except MemoryError:
        kept.clear()
    print(flush=True)
sys.exit(1)
"""
every_jdk = pytest.mark.parametrize("jdk", JDKS, ids=str)


@pytest.fixture
def start(daemon, cleanup, tmp_path):
    def start_limited(limit, agent=False, program=PROGRAM):
        (tmp_path / "report.py").write_text(program)
        env = {"LD_PRELOAD": str(AGENT), "MEMMON_RUNTIME_DIR": str(daemon.runtime_dir)} if agent else {}
        child = cleanup.enter_context(subprocess.Popen(
            ["prlimit", f"--{limit}={LIMIT}", sys.executable, tmp_path / "report.py"], env=env, text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        daemon.wait_for_process(child.pid, program="report.py", limit_kind=f"rlimit_{limit}")
        return child
    return start_limited


def take(child, size):
    print(size, file=child.stdin, flush=True)
    return child.stdout.readline()


def exits_of(daemon, pid):
    wait_for(lambda: daemon.process(pid) is None)
    return [each for each in listed(daemon, kind="oom-exit") if each["pid"] == pid]


@pytest.mark.parametrize("limit", ["as", "data"])
def test_growing_into_an_rlimit_is_inferred_without_an_agent(daemon, start, limit):
    child = start(limit)
    while take(child, 16 * MIB):
        daemon.wait_for_polls(5)  # it may have backed off to every fourth
    [incident] = exits_of(daemon, child.pid)

    assert incident.items() >= {"victim": "inferred", "program": "report.py", "limit_kind": f"rlimit_{limit}",
                                "limit_bytes": LIMIT, "count": 1}.items()
    assert LIMIT - 20 * MIB < incident["used_bytes"] <= LIMIT
    assert daemon.metric(COUNTER, kind="oom-exit", group="report.py") == 1
    assert "probably ran out of memory and exited" in output(daemon, "incidents", incident["id"])


def test_one_that_is_last_read_on_its_way_out_is_recorded_as_it_was_before(daemon, start):
    child = start("data", agent=True, program=TIDY_PROGRAM)
    take(child, 100 * MIB)
    daemon.wait_for_process(child.pid, consumption_bytes=at_least(100 * MIB))
    take(child, 100 * MIB)
    daemon.wait_for_process(child.pid, consumption_bytes=below(50 * MIB))
    print(2 * LIMIT, file=child.stdin)
    child.stdin.close()
    [incident] = exits_of(daemon, child.pid)

    assert min(incident["consumption_bytes"], incident["used_bytes"]) >= 100 * MIB
    forecast = daemon.unix.json(f"/api/v1/incidents/{incident['id']}")["forecast"]
    assert forecast is None or forecast["headroom_bytes"] <= LIMIT


def test_the_agent_confirms_one_failed_allocation_far_below_the_limit(daemon, start):
    child = start("as", agent=True)
    daemon.wait_for_process(child.pid, agent="native")
    assert not take(child, 2 * LIMIT)
    [incident] = exits_of(daemon, child.pid)

    assert (incident["victim"], incident["has_heap"]) == ("confirmed", True)


def test_the_heap_is_as_it_was_before_the_interpreter_freed_it_all(daemon, start):
    child = start("data", agent=True)
    daemon.wait_for_process(child.pid, agent="native")
    assert take(child, 64 * MIB) and not take(child, 2 * LIMIT)
    [incident] = exits_of(daemon, child.pid)

    heap = daemon.unix.json(f"/api/v1/incidents/{incident['id']}")["heap"]
    assert heap["stacks"][0]["bytes"] == pytest.approx(64 * MIB, rel=0.01)


def test_a_program_that_frees_its_heap_before_it_exits_leaves_the_stacks_of_its_peak(daemon, start):
    child = start("data", agent=True, program=TIDY_PROGRAM)
    daemon.wait_for_process(child.pid, agent="native")
    take(child, 100 * MIB)
    print(2 * LIMIT, file=child.stdin)
    child.stdin.close()
    [incident] = exits_of(daemon, child.pid)

    heap = daemon.unix.json(f"/api/v1/incidents/{incident['id']}")["heap"]
    assert heap["stacks"][0]["bytes"] == pytest.approx(100 * MIB, rel=0.01)
    assert "the heap at its peak" in memmon(daemon, "incidents", incident["id"]).stdout
    assert "PROBLEM  kills" in memmon(daemon, "doctor").stdout


@pytest.mark.parametrize("agent", [False, True])
def test_an_ordinary_exit_near_an_rlimit_is_no_incident(daemon, start, agent):
    child = start("data", agent)
    while daemon.process(child.pid)["headroom_bytes"] > 30 * MIB:
        assert take(child, 12 * MIB)
        daemon.wait_for_polls(4)
    daemon.wait_for_polls(25)
    child.stdin.close()

    assert child.wait() == 0 and exits_of(daemon, child.pid) == []


@needs_agent
@every_jdk
def test_a_jvm_that_exits_on_its_error_is_one_confirmed_incident_and_a_killed_one_is_none(daemon, start_jvm,
                                                                                          jdk):
    dying, killed = (start_jvm("-XX:+ExitOnOutOfMemoryError", jdk=jdk, heap="32m", agent="", daemon=daemon)
                     for _ in range(2))
    for jvm in dying, killed:
        jvm.command("keep", 16 * MIB)
        daemon.wait_for_process(jvm.pid, jvm_status="agent")
    killed.child.kill()
    killed.exit()
    dying.send("leak", 1 << 40)
    assert dying.exit() == 3
    [incident] = exits_of(daemon, dying.pid)

    assert incident.items() >= {"victim": "confirmed", "count": 1, "pool": "jvm-heap",
                                "has_heap": True}.items()
    assert incident["used_bytes"] <= incident["limit_bytes"] <= 32 * MIB
    assert exits_of(daemon, killed.pid) == [] and listed(daemon, kind="jvm-oom") == []


@pytest.mark.parametrize("flag, agent", [("Exit", None), pytest.param("Crash", "", marks=needs_agent)])
def test_a_jvm_whose_end_no_agent_saw_is_inferred_from_its_heap(daemon, start_jvm, flag, agent):
    jvm = start_jvm(f"-XX:+{flag}OnOutOfMemoryError", "-XX:-CreateCoredumpOnCrash", heap="32m", agent=agent,
                    daemon=daemon)
    daemon.wait_for_pool(jvm.pid, "jvm-heap")
    with pytest.raises(RuntimeError):
        while True:
            jvm.command("keep", 2 * MIB)
            jvm.command("gc")
            daemon.wait_for_polls()

    assert wait_for_incident(daemon, kind="oom-exit", pid=jvm.pid)["victim"] == "inferred"


@needs_agent
def test_errors_in_a_row_are_one_incident_whose_size_is_the_pools(daemon, start_jvm):
    jvm = start_jvm(heap="32m", agent="", daemon=daemon)
    daemon.wait_for_process(jvm.pid, jvm_status="agent")
    for _ in range(3):
        exhaust(jvm)
    jvm.exit()

    assert exits_of(daemon, jvm.pid) == []
    incident = wait_for_incident(daemon, kind="jvm-oom", count=1, victim=None, pool="jvm-heap")
    assert incident["used_bytes"] <= incident["limit_bytes"]
