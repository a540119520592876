"""Node.js with memmon.js, and the lines that it sends. The program is tests/runtimes/keeper.js."""

import json
import os
import random
import signal
from pathlib import Path

import pytest

from support import MEMMON, MIB, PATIENCE_SECONDS, wait_for
from support.agent import tell
from support.attach import can_attach, refusal
from support.cli import memmon, output
from support.daemon import run
from support.heap import check_every_view
from support.incidents import listed, wait_for_incident
from support.runtimes import (NODE_AGENT, NODES, PROGRAMS, bytes_at, each, heap_when, marked_line, site_of,
                              stacks_at, start_obedient)
from support.workloads import NODE_SCRIPT

KEEPER = PROGRAMS / "keeper.js"
ARRAY_BYTES = 8050


def every_node(test):
    return pytest.mark.heavy(each("node", NODES)(test))


def loading(daemon, **variables):
    return {"NODE_OPTIONS": f"--require={NODE_AGENT}", "MEMMON_RUNTIME_DIR": daemon.runtime_dir} | variables


@pytest.fixture
def start(daemon, cleanup):
    def start_keeper(node, *flags, **variables):
        return start_obedient(cleanup, [node, *flags, KEEPER], loading(daemon, **variables))
    return start_keeper


def holds(daemon, pid, **sizes):
    daemon.wait_for_process(pid, agent="node", runtime="node")
    return heap_when(daemon, pid, lambda heap: {function: bytes_at(heap, function) for function in sizes} ==
                     pytest.approx(sizes, rel=0.25, abs=500000))


@every_node
def test_objects_and_buffers_have_their_stacks_until_they_are_freed(daemon, start, node):
    keeper = start(node, "--max-old-space-size=300", MEMMON_SAMPLE_BYTES="32K")
    for command in "buffers 300", "objects 3000":
        keeper.tell(command)

    heap = holds(daemon, keeper.pid, objects=3000 * ARRAY_BYTES)
    stack = stacks_at(heap, "objects")[0]
    assert site_of(stack).items() >= {"file": str(KEEPER), "line": marked_line(KEEPER, "objects"),
                                      "language": "javascript"}.items()
    assert stack["objects"] is None and stack["frames"][-1]["library"]

    heap = heap_when(daemon, keeper.pid, lambda heap: 1.8e6 < bytes_at(heap, "buffers") < 4.2e6)
    stack = stacks_at(heap, "buffers")[0]
    assert (stack["type"], stack["site"], site_of(stack)["line"]) == ("Buffer", 0,
                                                                      marked_line(KEEPER, "buffers"))
    daemon.wait_for_pool(keeper.pid, "node-heap", limit_bytes=300 * MIB,
                         consumption_bytes=pytest.approx(3000 * ARRAY_BYTES + 4 * MIB, rel=0.15))
    daemon.wait_for_pool(keeper.pid, "node-external", consumption_bytes=lambda size: 3e6 < size < 6e6)

    for command in "drop", "garbage 100", "joined 100":
        keeper.tell(command)
    heap = holds(daemon, keeper.pid, objects=0, buffers=0, garbage=0)
    assert 0.4e6 < bytes_at(heap, "joined") < 1.7e6
    keeper.finish()


@every_node
@pytest.mark.parametrize("leak, function", [("leakSlowly 40", "leak"), ("leakAtOnce 40", "leakAtOnce")])
def test_a_heap_out_of_memory_is_an_exit_with_stacks(daemon, start, node, leak, function):
    keeper = start(node, "--max-old-space-size=96")
    keeper.child.stdin.write(f"{leak}\n".encode())

    assert keeper.child.wait(2 * PATIENCE_SECONDS) == -signal.SIGABRT
    assert "heap out of memory" in keeper.errors
    incident = wait_for_incident(daemon, kind="oom-exit", pid=keeper.pid)
    assert (incident["limit_kind"], incident["limit_bytes"]) == ("pool", 96 * MIB)
    assert site_of(incident["heap"]["stacks"][0])["function"] == function


@every_node
def test_an_exit_in_order_with_a_full_heap_is_no_incident(daemon, start, node):
    keeper = start(node, "--max-old-space-size=96")
    for _ in range(4):
        keeper.tell("objects 2300")
        daemon.wait_for_polls(5)
    daemon.wait_for_pool(keeper.pid, "node-heap", consumption_bytes=lambda size: size > 50 * MIB)
    keeper.child.stdin.write(b"exit 0\n")

    keeper.finish()
    wait_for(lambda: daemon.process(keeper.pid) is None)
    assert listed(daemon, kind="oom-exit") == []


@every_node
@pytest.mark.parametrize("state", ["running", "stopped", "absent"])
def test_it_neither_changes_a_program_nor_keeps_it_alive(daemon, node, state):
    program = NODE_SCRIPT + """
        console.log(Buffer.alloc.name, Buffer.from.length, Buffer.alloc(3, 1), Error.stackTraceLimit);
        const kept = Array.from({ length: 3000 }, (_, n) => new Array(1000).fill(n));
        setTimeout(() => console.log(kept.length, typeof new Error().stack), 1200);
        try { Buffer.alloc(-1); } catch (error) { console.log(error.code); }"""
    variables = loading(daemon) | ({"MEMMON_RUNTIME_DIR": "/nonexistent"} if state == "absent" else {})
    plain = run(node, "--eval", program)
    if state == "stopped":
        with daemon.stopped():
            result = run(node, "--eval", program, env=variables)
    else:
        result = run(node, "--eval", program, env=variables)

    assert (result.returncode, result.stderr) == (0, "")
    assert sorted(result.stdout.splitlines()) == sorted(plain.stdout.splitlines())


@every_node
def test_it_opens_no_port_and_a_new_daemon_gets_the_stacks(daemon, start, start_daemon, node):
    keeper = start(node)
    keeper.tell("objects 3000")
    heap_when(daemon, daemon.wait_for_process(keeper.pid, agent="node")["pid"], lambda heap: heap["stacks"])
    sockets = {link.readlink().name for link in Path(f"/proc/{keeper.pid}/fd").iterdir() if link.exists()}
    for table in "tcp", "tcp6":
        path = Path("/proc/net", table)
        rows = path.read_text().splitlines()[1:] if path.exists() else []
        assert not sockets & {f"socket:[{row.split()[9]}]" for row in rows}

    daemon.stop()
    later = start_daemon(runtime_dir=daemon.runtime_dir)
    keeper.tell("objects 100")
    later.wait_for_process(keeper.pid, agent="node")
    heap_when(later, keeper.pid, lambda heap: bytes_at(heap, "objects") > 1e7)
    assert "set MEMMON_SAMPLE_BYTES" in memmon(later, "sampling", keeper.pid, "off").stderr


@can_attach
@pytest.mark.heavy
def test_without_the_agent_each_command_gives_the_line_that_works(daemon, cleanup):
    keeper = start_obedient(cleanup, ["node", KEEPER], {})
    daemon.wait_for_process(keeper.pid, runtime="node", agent=None)

    assert refusal(daemon, keeper.pid).endswith(f"NODE_OPTIONS=--require={NODE_AGENT}\n")
    assert f"MEMMON_RUNTIME_DIR={daemon.runtime_dir} node --require={NODE_AGENT} " in " ".join(
        memmon(daemon, "heap", keeper.pid).stderr.split())
    assert "is not attached" in output(daemon, "detach", keeper.pid)

    keeper.tell("leakSlowly 20")
    step = wait_for(lambda: daemon.unix.json("/api/v1/why", subject="process", pid=keeper.pid)["next"])
    assert step == f"memmon heap --view growth {keeper.pid}"


@every_node
def test_memmon_run_shows_what_is_held_at_the_exit(node):
    program = ("const kept = [];\nfunction fill() { kept.push(new Array(4e6).fill(0.5)); }\n"
               "fill(); global.kept = kept;")
    result = run(MEMMON, "run", "--output=json", "--", node, "--eval", program)
    stack = json.loads(result.stderr)["heap_at_exit"]["stacks"][0]

    assert (site_of(stack)["function"], site_of(stack)["line"]) == ("fill", 2)
    assert stack["bytes"] == pytest.approx(32e6, rel=0.05)


def line(**members):
    return json.dumps({"version": 1, "runtime": "node"} | members).encode() + b"\n"


def listing(calls, part=0, last=True, number=1):
    return line(listing=number, part=part, source="heap", calls=calls, last=last, samples=1, sample_bytes=512)


def test_a_listing_replaces_the_one_before_only_when_it_is_whole(daemon):
    def sizes():
        return {stack["frames"][0]["function"]: stack["bytes"]
                for stack in daemon.heap(os.getpid())["stacks"]}

    assert tell(daemon.agent_socket, listing([[1, "a", "a.js", 1, 100, 100]], last=False) +
                listing([[2, "b", "a.js", 2, 50, 50]], part=1)) == []
    assert sizes() == {"a": 100, "b": 50}

    assert tell(daemon.agent_socket, listing([[1, "c", "a.js", 3, 9, 9]], last=False, number=2) +
                listing([[1, "d", "a.js", 4, 9, 9]], part=1, number=3)) == []
    [refused] = tell(daemon.agent_socket, listing([[1, "a", "a.js", 1], [3, "e", "a.js", 1, 9, 9]]))
    assert "depth" in str(refused) and sizes() == {"a": 100, "b": 50}

    assert tell(daemon.agent_socket, listing([[1, "a", "a.js", 1, 70, 0]])) == []
    assert sizes() == {"a": 70}


def test_a_new_daemon_asks_for_the_heap_although_it_has_heard_of_buffers(daemon):
    calls, figures = [[1, "a", "a.js", 1, 100, 100]], line(heap={"used_bytes": MIB}, listed=True)

    [refused] = tell(daemon.agent_socket, listing(calls).replace(b'"heap"', b'"buffers"') + figures)
    assert "send them again" in str(refused)
    assert tell(daemon.agent_socket, listing(calls, number=2) + figures) == []


def test_any_lines_leave_a_sound_profile(daemon):
    chance = random.Random(20)
    values = [0, 1, 2, 128, 129, -1, 0.5, 1e18, 1e300, None, True, "", "f", "\ud800\x1b" * 400, [], {}]

    def call():
        made = [chance.randrange(3), "f%d" % chance.randrange(50), "a.js", chance.randrange(70000),
                *(chance.randrange(10 ** 9) for _ in range(4))]
        made[chance.randrange(8)] = chance.choice(values) if chance.random() < 0.05 else 1
        return made

    tell(daemon.agent_socket, listing([[1, "a", "a.js", 1, 100, 100]]))
    for _ in range(100):
        figures = {key: chance.choice(values) for key in ("used_bytes", "consumption_bytes", "limit_bytes")}
        tell(daemon.agent_socket, line(heap=figures, external=chance.choice([figures, *values])) + line(
            listing=1, part=chance.randrange(2), source=chance.choice(["heap", "buffers"]), last=True,
            calls=[[1, "f", "a.js", 1], *(call() for _ in range(3))], samples=chance.choice(values),
            sample_bytes=chance.choice(values)))
    check_every_view(daemon, os.getpid())
    assert daemon.metric("memmond_polls_total") > 0
