"""The daemon distrusts a JVM's table too. Here the test itself is the agent, and writes what it likes."""

import contextlib
import os
import random
import struct

import pytest

from support import MIB, wait_for
from support.agent import JvmTable, Table
from support.heap import check_every_view
from support.jvm import collect

ME = os.getpid()


@pytest.fixture
def table_type():
    return JvmTable


def read_every_way(daemon):
    check_every_view(daemon, ME)
    assert collect(daemon, ME, "?timeout=10ms").status in (200, 409, 504)
    daemon.wait_for_polls()
    assert daemon.process(ME)["agent"] == "jvm"
    assert all(pool["used_bytes"] >= 0 for pool in daemon.pools(pid=ME))


def test_an_unfit_table_is_refused(daemon, make_table):
    for options, cause in (({"size": Table.SIZE}, "wrong size"), ({"size": JvmTable.SIZE + 1}, "wrong size"),
                           ({"seals": 0}, "sealed against resizing")):
        [refusal] = make_table(**options).hand_over(daemon.agent_socket)
        assert cause in refusal
    assert daemon.unix.request(f"/api/v1/processes/{ME}/heap").status == 404


def test_names_stay_text_and_those_out_of_bounds_are_unknown(daemon, table):
    names = b'\0a"\xff\n\0A.java\0int[]\0'
    methods = [(0, 0), (1, 6), (13, 0), (0xffffffff, 0xffffffff), (JvmTable.NAME_BYTES - 1, 0)]
    table.write(JvmTable.NAMES, names.ljust(JvmTable.NAME_BYTES, b"x"))
    table.write(JvmTable.METHODS, b"".join(struct.pack("=II", *method) for method in methods))
    table.write(JvmTable.NAME_COUNTS, struct.pack("=II", len(methods), JvmTable.NAME_BYTES))
    table.fill_stack(methods=[0xffffffff, 4, 3, 1], line=7, allocated_type=2)
    [stack] = daemon.heap(ME)["stacks"]

    assert stack["type"] == "int[]"
    assert stack["frames"][0].items() >= {"function": 'a"\ufffd\n', "file": "A.java", "line": 7}.items()
    assert all(frame["function"] in (None, "x") for frame in stack["frames"][1:])
    read_every_way(daemon)


def test_names_are_not_taken_for_direct_buffers_in_the_table_of_an_older_agent(daemon, table):
    table.write(JvmTable.NAMES, b"\0" + b"x" * 100)
    table.write_figures(sequence=2, used=MIB)
    daemon.wait_for_pool(ME, "jvm-heap", used_bytes=MIB)

    assert sorted(pool["pool"] for pool in daemon.pools(pid=ME)) == ["jvm-heap", "jvm-metaspace"]


def test_figures_that_are_half_written_are_not_shown(daemon, table):
    table.write_figures(sequence=2, used=MIB)
    daemon.wait_for_pool(ME, "jvm-heap", used_bytes=MIB)
    table.write_figures(sequence=3, used=2 * MIB)
    daemon.wait_for_polls(6)
    assert [pool["used_bytes"] for pool in daemon.pools(pid=ME, pool="jvm-heap")] in ([], [MIB])

    table.write_figures(sequence=4, used=3 * MIB)
    daemon.wait_for_pool(ME, "jvm-heap", used_bytes=3 * MIB)


def test_requests_that_wait_for_a_silent_agent_are_bounded_and_hold_nothing_up(daemon, table, cleanup):
    table.write_figures(sequence=2, used=MIB)
    for _ in range(40):
        connection = cleanup.enter_context(contextlib.closing(daemon.unix.connection()))
        connection.request("POST", f"/api/v1/processes/{ME}/collect?timeout=60s")

    wait_for(lambda: collect(daemon, ME, "?timeout=10ms").status == 503, "a full queue")
    daemon.wait_for_polls()
    assert daemon.stop() == 0


def test_reading_a_table_leaves_its_holes_unfilled(daemon, table):
    table.write(Table.ENTRY_COUNTS, b"\xff" * 16)
    table.write(JvmTable.NAME_COUNTS, b"\xff" * 8)
    blocks = os.fstat(table.fd).st_blocks
    read_every_way(daemon)

    assert os.fstat(table.fd).st_blocks == blocks


@pytest.mark.parametrize("start", [Table.CONTROL, Table.SIZE])
@pytest.mark.parametrize("alphabet", [bytes(range(256)), b"\0\0\0\0\0\0\1\2", b"\xfe"],
                         ids=["any bytes", "small numbers", "large numbers"])
def test_an_accepted_table_may_turn_to_noise(daemon, table, start, alphabet):
    table.fill_stack(methods=range(100), line=1, allocated_type=100)
    noise = random.Random(start).randbytes(JvmTable.SIZE - start)
    table.write(start, noise.translate(alphabet * (256 // len(alphabet))))

    read_every_way(daemon)
