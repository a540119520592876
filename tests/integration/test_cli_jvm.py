"""memmon collect, and the other commands on a JVM."""

import json
import re
import shutil
import signal
import subprocess

import pytest

from support import MEMMON, MIB, PATIENCE_SECONDS, wait_for
from support.cli import at, boxes_in, csv_rows, folded, memmon, output, table_cells
from support.daemon import environment, run
from support.heap import AGENT
from support.jvm import JVM_AGENT, line_of, needs_agent

pytestmark = needs_agent

KEPT_PATH = "Subject.main;Subject.obey;Subject.keep;long[]"


@pytest.fixture
def start_holder(daemon, start_jvm, cleanup):
    """start_holder(*flags, agents=what the daemon must see, **options of Jvm)

    The JVM keeps 16 MiB, and has as much garbage.
    """
    def start(*flags, agents="jvm", collector="G1", **options):
        jvm = start_jvm("-Xms128m", "-Xmn64m", *flags, collector=collector, daemon=daemon,
                        agent="" if agents else None, **options)
        cleanup.callback(jvm.child.send_signal, signal.SIGCONT)
        jvm.command("keep", 16 * MIB)
        jvm.command("churn", 17 * MIB)
        daemon.wait_for_process(jvm.pid, agent=agents, jvm_status=lambda word: word not in (None, "pending"))
        return jvm
    return start


@pytest.fixture
def jvm(daemon, start_holder):
    jvm = start_holder()
    daemon.wait_for_pool(jvm.pid, "jvm-heap", limit_bytes=128 * MIB)
    return jvm


def failure(daemon, *arguments):
    result = memmon(daemon, *arguments)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


@pytest.mark.parametrize("arguments, cause", [
    ("collect", "needs PID"),
    ("collect 1 --timeout 5", "from 1ms to 60s"),
    ("collect 1 --timeout 0", "from 1ms to 60s"),
    ("watch 1 --collect --timeout 61s", "from 1ms to 60s"),
    ("watch 1 --timeout 5s", "needs --collect"),
    ("heap 1 --agent java", "one of native, jvm, python"),
    ("sampling 1 on --agent java", "one of native, jvm, python"),
])
def test_wrong_usage_exits_2_before_any_daemon_is_asked(make_folder, arguments, cause):
    result = run(MEMMON, *arguments.split(), env={"MEMMON_RUNTIME_DIR": make_folder()})
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_collect_prints_what_is_left_and_what_was_freed(daemon, jvm):
    first = json.loads(output(daemon, "collect", "--output=json", jvm.pid))
    [second] = csv_rows(output(daemon, "collect", "--output=csv", jvm.pid))
    third = dict(table_cells(output(daemon, "collect", jvm.pid)))

    assert 16 * MIB <= first["consumption_bytes"] < 24 * MIB and first["freed_bytes"] >= 16 * MIB
    assert second.keys() == first.keys() and int(second["collections_total"]) > first["collections_total"]
    assert third["limit"] == "128.0 MiB" and third["pause"].endswith("s")
    assert {"consumption", "freed"} <= third.keys()


def test_collect_gives_up_at_the_deadline(daemon, jvm):
    jvm.child.send_signal(signal.SIGSTOP)
    assert "within 100ms" in failure(daemon, "collect", "--timeout=100ms", jvm.pid)
    assert "within 50ms" in failure(daemon, "watch", "--collect", "--timeout=50ms", jvm.pid)


def test_collect_fails_if_the_jvm_does_not_collect(daemon, start_holder):
    assert "did not" in failure(daemon, "collect", start_holder(collector="Epsilon").pid)


def test_collect_without_the_agent_says_how_to_attach_it(daemon):
    assert "no JVM agent" in failure(daemon, "collect", 1)


def test_watch_collects_before_each_line_until_the_jvm_exits(daemon, jvm, cleanup):
    watch = cleanup.enter_context(subprocess.Popen(
        [MEMMON, "watch", "--collect", "--output=json", str(jvm.pid)], stdout=subprocess.PIPE,
        stderr=subprocess.PIPE, text=True, env=environment(at(daemon))))
    cleanup.callback(watch.kill)
    first, second = (json.loads(watch.stdout.readline())["collection"] for _ in range(2))
    jvm.exit()

    assert first["freed_bytes"] >= 16 * MIB > second["freed_bytes"]
    assert second["collections_total"] > first["collections_total"]
    assert watch.communicate(timeout=PATIENCE_SECONDS)[1] == f"memmon: process {jvm.pid} has exited\n"
    assert watch.returncode == 0


def test_watch_shows_the_heap_and_collects_only_if_asked(daemon, jvm):
    plain = dict(zip(*table_cells(output(daemon, "watch", "--count=1", jvm.pid)), strict=True))
    [row] = csv_rows(output(daemon, "watch", "--count=1", "--output=csv", jvm.pid))
    forced = dict(zip(*table_cells(output(daemon, "watch", "--count=1", "--collect", jvm.pid)), strict=True))

    assert plain["HEAP-LIMIT"] == forced["HEAP-LIMIT"] == "128.0 MiB"
    assert int(row["jvm_heap.limit_bytes"]) == 128 * MIB
    assert re.fullmatch(r"(1[6-9]|2\d)\.\d MiB", forced["FREED"])


def test_show_puts_the_heap_next_to_what_is_beyond_it(daemon, start_holder):
    pid = start_holder(agents=None).pid
    daemon.wait_for_pool(pid, "jvm-heap")
    figures, heap, pools = map(table_cells, output(daemon, "show", pid).split("\n\n"))
    [row] = csv_rows(output(daemon, "show", "--output=csv", pid))

    assert dict(figures)["JVM status"] == row["jvm_status"] == "counters"
    assert heap[-2] == ["heap committed", "128.0 MiB"]
    assert heap[-1][0] == "beyond the heap" and heap[-1][1].endswith("B")
    assert pools[0][-1] == "OOM-ERRORS" and "jvm-heap" in [cells[0] for cells in pools]
    assert int(row["jvm_heap.committed_bytes"]) // MIB == 128


def test_show_says_why_a_jvm_has_no_figures(daemon, start_holder):
    pid = start_holder("-XX:+PerfDisableSharedMem", agents=None).pid
    figures = dict(table_cells(output(daemon, "show", pid)))
    assert (figures["JVM status"], figures["JVM problem"]) == ("missing", daemon.process(pid)["jvm_problem"])


def test_every_heap_format_has_the_java_line_and_the_type(daemon, jvm):
    output(daemon, "collect", jvm.pid)
    flags = ["--limit=1", jvm.pid]
    wait_for(lambda: daemon.heap(jvm.pid)["stacks"][0]["type"] == "long[]", "the garbage to be found dead")
    [row] = csv_rows(output(daemon, "heap", "--output=csv", *flags))
    [stack] = json.loads(output(daemon, "heap", "--output=json", *flags))["stacks"]
    table, svg = (output(daemon, "heap", f"--output={form}", *flags) for form in ("table", "svg"))
    [path] = folded(daemon, *flags)

    assert re.search(rf"objects of type long\[]\n +Subject.keep +Subject.java:{line_of('keep')}\n", table)
    assert (row["type"], row["line"], row["offset"]) == (stack["type"], str(line_of("keep")), "")
    assert path == row["stack"] == KEPT_PATH
    assert any(tip.startswith("long[] (") for tip in boxes_in(svg))


def test_heap_says_why_there_can_be_no_stacks(daemon, start_holder, make_folder):
    """A copy of the agent, which finds no daemon, takes the sampler first."""
    folder = make_folder()
    pid = start_holder(f"-agentpath:{shutil.copy(JVM_AGENT, folder)}=runtime_dir={folder}").pid
    problem = wait_for(lambda: daemon.heap(pid)["problem"], "the problem")
    result = memmon(daemon, "heap", "--output=folded", pid)

    assert output(daemon, "heap", pid).endswith(f"\n\n{problem}\n")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", f"memmon: warning: {problem}\n")


def test_of_two_agents_either_can_be_chosen(daemon, start_holder):
    pid = start_holder(agents="native,jvm", env={"LD_PRELOAD": AGENT}).pid
    both, java = folded(daemon, pid), folded(daemon, pid, "--agent=jvm")
    lines = memmon(daemon, "heap", "--output=folded", "--agent=native", pid).stdout.splitlines()
    native = {line.rsplit(" ", 1)[0] for line in lines}
    assert KEPT_PATH in (both.keys() & java.keys()) - native
    assert native and not native & java.keys()

    output(daemon, "sampling", "--agent=jvm", pid, "off")
    assert "sampling is off" in output(daemon, "heap", "--agent=jvm", pid)
    assert "sampling is off" not in output(daemon, "heap", "--agent=native", pid)
