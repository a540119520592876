"""Seventeen kinds of leak in five runtimes, all at once and under the default settings. Each must lead
to its line within two minutes, and the same programs without a leak must have nothing blamed. The programs
are in tests/leaks."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import BUILD, SOURCE, wait_for
from support.attach import attach
from support.daemon import Daemon, environment
from support.host import AGENT, children_of
from support.runtimes import GOS, NODE_AGENT, build_go, marked_line, site_of

LEAKS = SOURCE / "tests/leaks"
SECONDS = 120

# `mark` is on the line that must show, or is the names of which the function must be one.
Case = namedtuple("Case", "source mode cause mark is_attached", defaults=[None, None, False])

CASES = [
    Case("shop.py", "dict", "python-heap", "dict"),
    Case("shop.py", "numpy", "heap", "numpy"),
    Case("shop.py", "prefork", "python-heap", "dict"),
    # V8 counts a function under its caller once it has inlined it.
    Case("shop.js", "closure", "node-heap", ("watch", "takeOrders")),
    Case("shop.js", "buffer", "node-external", "buffer"),
    Case("shop.go", "slice", "go-heap", "slice"),
    Case("shop.go", "goroutine", "go-stacks", "goroutine"),
    Case("shop.rs", "map", "heap", "map"),
    Case("shop.cc", "map", "heap", "map"),
    Case("shop.cc", "mmap", "mappings", "mapping"),
    Case("shop.cc", "thread", "thread-stacks", "thread"),
    Case("shop.cc", "memfd", "shared-memory", "mapping"),
    Case("shop.cc", "fragments", "allocator-free"),
    Case("shop.cc", "malloc", "heap", "malloc", is_attached=True),
    Case("Shop.java", "heap", "jvm-heap", "heap"),
    Case("Shop.java", "direct", "jvm-direct", "direct"),
    Case("Shop.java", "metaspace", "jvm-metaspace", "metaspace"),
]
HEALTHY = [Case(source, "none") for source in dict.fromkeys(case.source for case in CASES)]


def name_of(case):
    return f"{case.source}-{case.mode}"


def build(folder):
    """The command that starts each program with its agent, but for the mode."""
    for command in (["g++", "-g", "-O1", "-pthread", "-o", folder / "cc", LEAKS / "shop.cc"],
                    ["rustc", "-g", "-O", "-o", folder / "rs", LEAKS / "shop.rs"],
                    ["javac", "-g", "-d", folder, LEAKS / "Shop.java"]):
        subprocess.run(command, check=True)
    preloaded = ["env", f"LD_PRELOAD={AGENT}"]
    return {"shop.py": [*preloaded, "/usr/bin/python3", LEAKS / "shop.py"],
            "shop.js": ["node", "--require", NODE_AGENT, LEAKS / "shop.js"],
            "shop.go": [build_go(GOS["system"], LEAKS / "shop.go")],
            "shop.rs": [*preloaded, folder / "rs"],
            "shop.cc": [*preloaded, folder / "cc"],
            "Shop.java": ["java", f"-agentpath:{BUILD}/libmemmon-jvm.so", "-Xmx256m", "-cp", folder, "Shop"]}


def is_found(case, stacks):
    frames = [frame for frame in stacks[0]["frames"] if not frame["library"]] if stacks else []
    if isinstance(case.mark, tuple):
        return bool(frames) and frames[0]["function"] in case.mark
    return marked_line(LEAKS / case.source, case.mark) in [frame["line"] for frame in frames[:2]]


def follow(daemon, case, pid, began):
    """Returns how soon the line and the cause were both right, or what was blamed in a healthy run."""
    blamed, seen = [], None
    if case.mode == "prefork":
        pid = min(wait_for(lambda: children_of(pid)))
    while (seconds := time.monotonic() - began) < SECONDS:
        time.sleep(2)
        answer = daemon.unix.request(f"/api/v1/processes/{pid}/heap?view=growth")
        stacks = answer.json()["stacks"] if answer.status == 200 else []
        blamed += [(round(seconds), site_of(stack)) for stack in stacks]
        if case.cause and (not case.mark or is_found(case, stacks)):
            seen = daemon.unix.json("/api/v1/why", subject="process", pid=pid)
            if seen["cause"] == case.cause:
                return time.monotonic() - began
    return [*blamed[-5:], seen] if case.cause else blamed


@pytest.fixture(scope="module")
def outcomes():
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        folder.chmod(0o755)
        commands = build(folder)
        daemon = Daemon(folder, interval=None, max_interval=None)
        stack.callback(daemon.close)
        daemon.wait_until_ready()
        threads = ThreadPoolExecutor(len(CASES + HEALTHY))
        results = {}
        for case in CASES + HEALTHY:
            command = commands[case.source][2 * case.is_attached:]
            child = stack.enter_context(subprocess.Popen(
                [*command, case.mode], env=environment({"MEMMON_RUNTIME_DIR": daemon.runtime_dir}),
                start_new_session=True))
            stack.callback(os.killpg, child.pid, signal.SIGKILL)
            if case.is_attached:
                daemon.wait_for_process(child.pid, consumption_bytes=lambda size: size > 15e6)
                attach(daemon, child.pid)
            results[case] = threads.submit(follow, daemon, case, child.pid, time.monotonic())
        return {case: result.result() for case, result in results.items()}


@pytest.mark.parametrize("case", CASES, ids=name_of)
def test_a_leak_leads_to_its_line_and_its_kind(outcomes, case):
    assert isinstance(outcomes[case], float) and outcomes[case] <= SECONDS, outcomes[case]
    print(f"{name_of(case)}: {outcomes[case]:.0f} s")


@pytest.mark.parametrize("case", HEALTHY, ids=name_of)
def test_without_a_leak_nothing_is_blamed(outcomes, case):
    assert outcomes[case] == []
