"""A profile leads to the user's own line, blames what explains the rise, and is whole."""

import contextlib
import gzip
import re
import signal
import subprocess
import time

import pytest

from support import MIB, SOURCE, wait_for
from support.cli import csv_rows, output
from support.daemon import Daemon
from support.heap import AGENT, HEAP_PROGRAM, Profiled, tables_of
from support.host import Host, Profile, under_agent
from support.jvm import needs_agent

SERVICE = SOURCE / "tests/hosts/service.cc"
MAPPINGS, LOCATIONS, FUNCTIONS = 3, 4, 5  # fields of a pprof profile


def line_of(site):
    [number] = (n for n, line in enumerate(SERVICE.read_text().splitlines(), 1)
                if line.endswith(f"site: {site}"))
    return number


def site_line(stack):
    return stack["frames"][stack["site"]]["line"]


@pytest.fixture
def service(require, daemon, cleanup, tmp_path):
    require("c++")
    subprocess.run(["c++", "-g", "-O1", "-o", tmp_path / "service", SERVICE], check=True)
    host = Host([tmp_path / "service"], under_agent(daemon.runtime_dir, MEMMON_SAMPLE_BYTES="4096"))
    return cleanup.enter_context(contextlib.closing(host)).expect("serving")


def test_a_stack_leads_with_the_users_line_past_templates_and_wrappers(daemon, service):
    stacks = Profile(daemon, service.pid).heap["stacks"]
    assert [site_line(stack) for stack in stacks[:2]] == [line_of("fill"), line_of("session")]

    table = output(daemon, "heap", "--limit=2", service.pid)
    assert re.search(rf"#1 .*\n    main  \S+service.cc:{line_of('fill')}\n    \[through xmalloc\]\n", table)
    assert re.search(rf"#2 .*\n    main  \S+:{line_of('session')}\n    \[through .* more library", table)
    unfolded = output(daemon, "heap", "--limit=1", "--all-frames", service.pid)
    assert re.search(r"#1 .*\n    xmalloc .*\n    main ", unfolded) and "[through" not in unfolded

    row = csv_rows(output(daemon, "heap", "--output=csv", service.pid))[0]
    assert (row["function"], row["site_function"], int(row["site_line"])) == ("xmalloc", "main",
                                                                              line_of("fill"))


def test_nine_calls_on_one_line_are_one_leak_and_a_refreshed_cache_is_none(daemon, service):
    Profile(daemon, service.pid)
    growth = wait_for(lambda: daemon.heap(service.pid, view="growth")["stacks"] or time.sleep(0.2),
                      timeout=60)

    assert [site_line(stack) for stack in growth] == [line_of("leak")]


def test_growth_is_still_known_after_a_restart_of_the_daemon(cleanup, make_folder):
    def start_daemon():
        started = cleanup.enter_context(contextlib.closing(Daemon(folder)))
        started.wait_until_ready()
        return started

    def growing_functions():
        """By the first answer. There is none while the agent moves to the table that it offers anew."""
        stacks = wait_for(lambda: daemon.heap(program.pid, view="growth"))["stacks"]
        return [stack["frames"][stack["site"]]["function"] for stack in stacks]

    folder = make_folder()
    daemon = start_daemon()
    program = Profiled(daemon, HEAP_PROGRAM, {"LD_PRELOAD": AGENT, "MEMMON_RECONNECT": 1})
    cleanup.callback(program.exit)
    program.send(f"serve {4 * MIB}")
    daemon.wait_for_process(program.pid, agent="native")
    wait_for(lambda: daemon.heap(program.pid, view="growth")["stacks"] or time.sleep(0.2), timeout=60)
    [first_table] = tables_of(program.pid)
    daemon.stop(signal.SIGTERM)

    daemon = start_daemon()
    assert growing_functions() == ["leak"]
    wait_for(lambda: first_table not in tables_of(program.pid))
    daemon.wait_for_polls()
    assert growing_functions() == ["leak"]


def fields_of(message):
    """The (number, value) pairs of a protocol buffer that has only numbers and nested bytes."""
    def number():
        nonlocal message
        length = next(i for i, byte in enumerate(message) if byte < 128) + 1
        value, message = sum((byte & 127) << 7 * i for i,
                             byte in enumerate(message[:length])), message[length:]
        return value

    while message:
        key, value = number(), number()
        if key & 7 == 2:
            value, message = message[:value], message[value:]
        yield key >> 3, value


def ids_in_pprof(daemon, pid, field):
    profile = gzip.decompress(daemon.tcp.request(f"/processes/{pid}/debug/pprof/heap").body)
    return [dict(fields_of(value))[1] for number, value in fields_of(profile) if number == field]


@needs_agent
def test_the_ids_in_a_jvms_pprof_profile_have_no_gaps(daemon, start_jvm):
    jvm = start_jvm(daemon=daemon, agent="")
    jvm.command("keep", 32 * MIB)
    daemon.wait_for_process(jvm.pid, agent="jvm")

    for field in (MAPPINGS, LOCATIONS, FUNCTIONS):
        ids = ids_in_pprof(daemon, jvm.pid, field)
        assert ids and ids == list(range(1, len(ids) + 1))
