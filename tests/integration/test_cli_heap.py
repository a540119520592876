"""memmon heap and memmon sampling, and pools in memmon list and show."""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest

from support import MEMMON, MIB, NOBODY, PATIENCE_SECONDS, agent, wait_for
from support.cli import SVG, boxes_in, csv_rows, folded, memmon, output, table_cells
from support.daemon import environment, run
from support.heap import HEAP_PROGRAM, HEAP_SOURCE, line_of, start_under_agent

# Function 1 calls 2 and 3, and allocates too. Function 4 stands alone.
TREE = b"/missing/lib.so", [0, 0, 1, 1, 0], [(1, MIB), (2, 4 * MIB), (3, 2 * MIB), (4, MIB)]


@pytest.fixture
def start_profiled(daemon, cleanup):
    """Every allocation is sampled, so the figures are exact."""
    return lambda *commands: start_under_agent(cleanup, daemon, HEAP_PROGRAM, commands, sample_bytes=0)


@pytest.fixture
def hand_over(daemon, cleanup):
    """hand_over(module path, parents, sites) gives this process a table made by hand, and returns its PID."""
    def hand(path, parents, sites, total=1 << 40):
        table = agent.Table()
        cleanup.callback(table.close)
        table.fill(path, parents, sites)
        # By default its first size class accounts for all of this process, so the daemon finds no problem.
        table.write(table.ENTRY_COUNTS + 16, total.to_bytes(8, sys.byteorder))
        assert table.hand_over(daemon.agent_socket) == []
        return os.getpid()
    return hand


@pytest.fixture
def tree(hand_over):
    return hand_over(*TREE)


@pytest.mark.parametrize("arguments, cause", [
    ("heap", "either a PID or --group"),
    ("heap 1 --group a", "either a PID or --group"),
    ("heap x", "not a PID"),
    ("heap 1 --view dead", "--view takes live, growth"),
    ("heap 1 --output png", "pprof, folded or svg"),
    ("heap 1 --limit 0", "from 1 to"),
    pytest.param("heap --group " + "x" * 1025, "longer than 1024 bytes", id="long group"),
    ("sampling 1", "needs PID on|off"),
    ("sampling 1 yes", "expected on or off"),
    ("sampling 1 on --sample-bytes lots", "takes a size"),
    ("sampling 1 on --garbage -1", "takes a whole number"),
    ("list --pools --groups", "only one"),
])
def test_wrong_usage_exits_2_before_any_daemon_is_asked(make_folder, arguments, cause):
    result = run(MEMMON, *arguments.split(), env={"MEMMON_RUNTIME_DIR": make_folder()})
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.parametrize("arguments", ["heap 1", "heap 1 --output pprof", "sampling 1 on"])
def test_a_process_without_an_agent_gets_the_daemons_advice(daemon, arguments):
    result = memmon(daemon, *arguments.split())
    assert (result.returncode, result.stdout) == (1, "")
    assert "LD_PRELOAD" in result.stderr


# memmon heap

def test_the_table_names_the_line_that_holds_the_most(daemon, start_profiled):
    process = start_profiled(f"cache {4 * MIB}")
    summary, first = output(daemon, "heap", "--limit=1", process.pid).split("\n\n")
    figures, innermost, *callers = first.splitlines()

    assert summary.startswith(f"Live heap of process {process.pid}\n4.0 MiB live; ")
    assert re.fullmatch(r"#1  4\.0 MiB \(\d+\.\d%\) in \d+ objects", figures)
    assert innermost.endswith(f"{HEAP_SOURCE.name}:{line_of('cache')}")
    assert any(re.fullmatch(rf" +main +\S+heap.c:{line_of('main')}", line) for line in callers)


def test_each_view_shows_its_own_stacks(daemon, start_profiled):
    process = start_profiled("churn 1000 50")
    site = f"heap.c:{line_of('churn')}\n"

    assert site not in output(daemon, "heap", process.pid)
    assert site in output(daemon, "heap", "--view=recent-garbage", process.pid)
    assert site in output(daemon, "heap", "--view=frequent-garbage", process.pid)
    assert "too early to judge growth" in output(daemon, "heap", "--view=growth", process.pid)


def test_the_c_librarys_lack_of_names_is_mentioned_only_with_all_frames(daemon, hand_over):
    pid = hand_over(b"/missing/libc.so.6", [0, 0], [(1, MIB)])

    assert "are missing" not in output(daemon, "heap", pid)
    assert "/missing/libc.so.6 has gone" in output(daemon, "heap", "--all-frames", pid)


def test_a_deep_stack_is_cut_only_in_the_table(daemon, hand_over):
    pid = hand_over(b"/missing/lib.so", [0, *range(40)], [(40, MIB)])
    assert output(daemon, "heap", pid).endswith(
        "    lib.so+0x19\n    ... and 24 more frames\n\nSome names or lines are missing:\n"
        "  /missing/lib.so has gone, or went with its process. Put a copy under /usr/lib/debug/.build-id.\n")
    assert [path.count(";") + 1 for path in folded(daemon, pid)] == [40]


def test_a_table_has_ten_stacks_and_the_other_formats_all(daemon, hand_over):
    pid = hand_over(b"/missing/lib.so", [0] * 301, [(node, node * MIB) for node in range(1, 301)])
    assert re.findall(r"^#(\d+) ", output(daemon, "heap", pid), re.MULTILINE) == [*map(str, range(1, 11))]
    assert len(json.loads(output(daemon, "heap", "--output=json", pid))["stacks"]) == 300
    assert folded(daemon, "--limit=2", pid) == {"lib.so+0x12c": 300 * MIB, "lib.so+0x12b": 299 * MIB}


def test_flame_graphs_have_all_of_ten_thousand_deep_stacks(daemon, hand_over):
    depth, count = 100, 10000
    pid = hand_over(b"/missing/lib.so", [0, *range(depth), *[depth] * count],
                    [(depth + 1 + leaf, MIB) for leaf in range(count)], total=count * MIB)
    paths, svg = (memmon(daemon, "heap", f"--output={form}", pid).stdout for form in ("folded", "svg"))

    assert [line.split()[1] for line in paths.splitlines()] == [str(MIB)] * count
    assert {"all (9.8 GiB, 100.0%)", "lib.so+0x64 (9.8 GiB, 100.0%)"} <= boxes_in(svg).keys()


def test_json_and_csv_hold_what_the_api_does(daemon, start_profiled):
    process = start_profiled(f"cache {MIB}")
    stacks = daemon.heap(process.pid)["stacks"]
    rows = csv_rows(output(daemon, "heap", "--output=csv", process.pid))

    assert json.loads(output(daemon, "heap", "--output=json", process.pid))["stacks"] == stacks
    assert [int(row["bytes"]) for row in rows] == [stack["bytes"] for stack in stacks]
    assert rows[0].keys() - {"stack", "site_function", "site_file", "site_line"} == \
        (stacks[0] | stacks[0]["frames"][0]).keys() - {"frames", "site", "inlined", "library", "language"}
    assert int(rows[0]["line"]) == line_of("cache")
    assert ";main;" in rows[0]["stack"] and rows[0]["stack"].endswith(";" + rows[0]["function"])


def test_folded_stacks_start_at_the_outermost_frame(daemon, tree):
    assert folded(daemon, tree) == {"lib.so+0x1": MIB, "lib.so+0x1;lib.so+0x2": 4 * MIB,
                                    "lib.so+0x1;lib.so+0x3": 2 * MIB, "lib.so+0x4": MIB}


def test_folded_stacks_add_up_to_the_live_heap(daemon, start_profiled):
    process = start_profiled(f"cache {MIB}", "descend 3")
    assert sum(folded(daemon, process.pid).values()) == daemon.heap(process.pid)["live_bytes"]


@pytest.mark.parametrize("name", ["a/b?c=%41 #é", ".."])
def test_a_group_is_the_sum_of_its_processes_whatever_its_name(daemon, start_profiled, name):
    processes = [start_profiled(f"cache {MIB}") for _ in range(2)]
    daemon.reload(json.dumps({"process_names": [{"name": name, "comm": [each.name for each in processes]}]}))
    daemon.wait_for_group(name, processes=2)

    one = folded(daemon, processes[0].pid)
    assert folded(daemon, "--group", name) == {path: 2 * size for path, size in one.items()}
    assert output(daemon, "heap", "--group", name).startswith(f"Live heap of group {name}\n")


def test_pprof_is_the_daemons_profile_and_never_goes_to_a_terminal(daemon, start_profiled, cleanup):
    process = start_profiled(f"cache {MIB}")

    def pprof(*flags, stdout=subprocess.PIPE):
        return subprocess.run([MEMMON, "heap", "--output=pprof", *flags, str(process.pid)], stdout=stdout,
                              stderr=subprocess.PIPE, timeout=PATIENCE_SECONDS,
                              env=environment({"MEMMON_RUNTIME_DIR": daemon.runtime_dir}))
    whole, live = gzip.decompress(pprof().stdout), gzip.decompress(pprof("--view=live").stdout)
    assert b"heap.c" in whole and b"alloc_space" in whole
    assert b"heap.c" in live and b"alloc_space" not in live

    master, terminal = os.openpty()
    cleanup.callback(os.close, master)
    cleanup.callback(os.close, terminal)
    refused = pprof(stdout=terminal)
    assert refused.returncode == 2 and b"send it to a file" in refused.stderr


def test_in_the_flame_graph_callees_stand_on_their_caller_in_proportion(daemon, hand_over):
    boxes = boxes_in(memmon(daemon, "heap", "--output=svg", hand_over(*TREE, total=8 * MIB)).stdout)
    _, floor, whole = boxes["all (8.0 MiB, 100.0%)"]
    row = floor - boxes["lib.so+0x4 (1.0 MiB, 12.5%)"][1]

    assert row > 0
    assert {tip: (round(8 * x / whole), (floor - y) / row, round(8 * width / whole))
            for tip, (x, y, width) in boxes.items()} == {
        "all (8.0 MiB, 100.0%)": (0, 0, 8),
        "lib.so+0x1 (7.0 MiB, 87.5%)": (0, 1, 7), "lib.so+0x4 (1.0 MiB, 12.5%)": (7, 1, 1),
        "lib.so+0x2 (4.0 MiB, 50.0%)": (1, 2, 4), "lib.so+0x3 (2.0 MiB, 25.0%)": (5, 2, 2),
    }


def test_an_empty_view_is_still_a_valid_document(daemon, tree):
    flags = ["heap", "--view=recent-garbage", tree]
    svg, csv, lines = (memmon(daemon, *flags, f"--output={form}") for form in ("svg", "csv", "folded"))
    assert boxes_in(svg.stdout) == {}
    assert csv.stdout.startswith("bytes,objects,")
    assert lines.stdout == ""
    assert all("no stacks in this view: " in text for text in (svg.stdout, csv.stderr, lines.stderr))


@pytest.mark.parametrize("name, shown", [
    ("map<LONG, vector<int> >::insert<int>", "map<...>::insert<int>"),
    ("<Vec<LONG> as Extend<fn() -> u8>>::extend", "<Vec<...> as Extend<...>>::extend"),
    ("LONG::operator<", "LONG::operator<"),
    ("pair<first, second>::swap", "pair<first, second>::swap"),
])
def test_only_the_table_leaves_out_a_long_names_template_arguments(daemon, hand_over, name, shown):
    name, shown = (text.replace("LONG", "x" * 60) for text in (name, shown))
    pid = hand_over(f"/missing/{name}".encode(), [0, 0], [(1, MIB)])
    assert f"\n    {shown}+0x1\n\n" in output(daemon, "heap", pid)
    assert folded(daemon, pid) == {f"{name}+0x1": MIB}


def test_an_odd_name_stays_text_in_every_format(daemon, hand_over):
    name = "=<script>&amp;\x1b[2J\n\uffff" + "é" * 80
    pid = hand_over(f"/missing/{name}".encode(), [0, 0, 0], [(1, MIB), (2, 3 * MIB)], total=4 * MIB)
    shown = name.replace("\x1b", r"\x1b").replace("\n", r"\n")
    svg, table, paths, csv = (memmon(daemon, "heap", f"--output={form}", pid).stdout
                              for form in ("svg", "table", "folded", "csv"))

    assert f"    {shown}+0x1\n" in table
    assert f"{shown.replace(';', ':')}+0x1 {MIB}\n" in paths
    assert csv_rows(csv)[0]["module"] == "'" + shown
    assert shown.replace("\uffff", "\ufffd") + "+0x1 (1.0 MiB, 25.0%)" in boxes_in(svg)
    assert {element.tag.removeprefix(SVG) for element in ElementTree.fromstring(svg).iter()} == {
        "svg", "style", "rect", "text", "g", "title"}


def test_in_the_growth_view_a_leak_is_weighed_by_its_rate(daemon, start_profiled):
    process = start_profiled(f"cache {32 * MIB}")
    output(daemon, "sampling", process.pid, "on", "--sample-bytes=64K")
    process.send(f"serve {4 * MIB}")
    flags = ["--view=growth", "--limit=1", process.pid]
    [(path, rate)] = wait_for(lambda: folded(daemon, *flags), "a growing stack").items()

    assert path.endswith(";leak") and 0 < rate < 8 * MIB
    assert re.search(r"growing by .*/s\n +leak ", output(daemon, "heap", *flags))
    assert re.search(r"<title>leak \([^<]*/s, 100", output(daemon, "heap", "--output=svg", *flags))


# memmon sampling

def test_sampling_is_switched_and_keeps_the_settings_not_given(daemon, start_profiled):
    process = start_profiled()
    table = output(daemon, "sampling", process.pid, "on", "--sample-bytes=64K", "--garbage=7")
    assert [value for _, value in table_cells(table)] == [str(process.pid), "on", "64.0 KiB", "7"]

    assert csv_rows(output(daemon, "sampling", process.pid, "off", "--output=csv")) == [
        {"pid": str(process.pid), "sampling": "false", "sample_bytes": "65536", "garbage": "7"}]
    assert daemon.heap(process.pid)["sampling"] is False
    assert "sampling is off" in output(daemon, "heap", process.pid)


def test_a_refusal_to_switch_sampling_names_the_cause(daemon, tree):
    for flag, cause in [(f"--url={daemon.url}", "read-only"), ("--sample-bytes=5G", "0 to 4G")]:
        result = memmon(daemon, "sampling", tree, "off", flag)
        assert (result.returncode, result.stdout) == (1, "")
        assert cause in result.stderr
    assert daemon.heap(tree)["sampling"] is True


@pytest.mark.root
def test_another_user_may_not_switch_sampling(daemon, tree, make_folder):
    result = run("setpriv", f"--reuid={NOBODY}", shutil.copy(MEMMON, make_folder()), "sampling", str(tree),
                 "off", f"--url=unix:{daemon.socket_path}")
    assert result.returncode == 1 and "Only root and its owner" in result.stderr


# Pools

@pytest.fixture
def pools(daemon, start_reporters):
    """The PID of a process that has two."""
    line = agent.pools_line({"name": "small", "used_bytes": MIB}, {"name": "large", "used_bytes": 5 * MIB})
    [pid] = start_reporters(daemon, line.decode()).pids
    daemon.wait_for_pool(pid, "large", consumption_bytes=5 * MIB)
    daemon.wait_for_pool(pid, "small", consumption_bytes=MIB)
    return pid


def test_list_shows_pools_largest_first_with_their_process(daemon, pools):
    heading, *rows = table_cells(output(daemon, "list", "--pools"))
    assert heading[:4] == ["PID", "COMMAND", "POOL", "CONSUMPTION"]
    own = [row[2:4] for row in rows if row[0] == str(pools)]  # any JVM on this host has pools too
    assert own == [["large", "5.0 MiB"], ["small", "1.0 MiB"]]
    assert len(output(daemon, "list", "--pools", "--group=no-such").splitlines()) == 1


def test_the_csv_of_pools_has_a_column_for_every_key_of_the_api(daemon, pools):
    row, *_ = csv_rows(output(daemon, "list", "--pools", "--output=csv"))
    assert {key.split(".")[0] for key in row} == daemon.pool(pools, "large").keys()


def test_show_names_the_agent_and_lists_the_pools(daemon, start_profiled):
    process = start_profiled(f"cache {4 * MIB}")
    daemon.wait_for_pool(process.pid, "native-heap", used_bytes=lambda used: used >= 4 * MIB)
    figures, pools = output(daemon, "show", process.pid).split("\n\n")

    assert re.search(r"^agent +native$", figures, re.MULTILINE)
    assert re.fullmatch(r"POOL +USED .*\nnative-heap +4\.0 MiB .*\n", pools)


def test_since_shows_only_what_has_been_added(daemon, cleanup):
    program = start_under_agent(cleanup, daemon, HEAP_PROGRAM, ["keep 16000 1024"], "8K")
    daemon.wait_for_pool(program.pid, "native-heap", used_bytes=lambda size: size > 12 * MIB)
    filled = time.time()
    wait_for(lambda: daemon.heap(program.pid, since=time.time())["since"] > filled, "a mark")
    moment = time.time()
    assert "No stack holds more" in daemon.heap(program.pid, since=moment)["problem"]
    program.command("keep 8000 1024")

    added = sum(stack["bytes"] for stack in daemon.heap(program.pid, since=moment)["stacks"])
    assert added == pytest.approx(8000 * 1024, rel=0.15)
    assert ", added since 2" in output(daemon, "heap", "--since", moment, program.pid)
