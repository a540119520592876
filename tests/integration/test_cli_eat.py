"""memmon eat. No test takes more than 256 MiB. Real OOM kills are tested in the guest."""

import json
import os
import re
import select
import signal
import subprocess
import time
import zlib
from pathlib import Path

import pytest

from support import BUILD, KIB, MEMMON, MIB, PAGE, PATIENCE_SECONDS, wait_for
from support.cli import csv_rows, table_cells
from support.daemon import environment, run
from support.heap import AGENT

# The same command without sanitizers, for the tests that need the real malloc.
PLAIN_EAT = BUILD / "tests/helpers/eat"
FUNCTIONS = {"array": "eat_array", "string": "eat_string", "list": "eat_list_node", "tree": "eat_tree_node"}


def status_of(pid):
    try:
        return Path(f"/proc/{pid}/status").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def status_bytes(pid, key):
    return int(re.search(rf"^{key}:\s*(\d+)", status_of(pid), re.MULTILINE)[1]) * KIB


def is_alive(pid):
    return re.search(r"^State:\t[^ZX]", status_of(pid), re.MULTILINE)


class Eater:
    def __init__(self, command, env=None, stderr=subprocess.PIPE):
        self.parent = subprocess.Popen([*command, "--output=json"], stdout=subprocess.PIPE, stderr=stderr,
                                       text=True, env=environment(env), start_new_session=True)

    def find_child(self):
        def children():
            pids = filter(str.isdigit, os.listdir("/proc"))
            return [pid for pid in pids if f"\nPPid:\t{self.parent.pid}\n" in status_of(pid)]
        [self.pid] = map(int, wait_for(children, "the child"))

    def wait_until_it_has(self, size):
        wait_for(lambda: status_bytes(self.pid, "RssAnon") >= size, f"{size} bytes to be touched")

    def finish(self):
        """The exit status, the report and standard error."""
        report, errors = self.parent.communicate(timeout=PATIENCE_SECONDS)
        return self.parent.returncode, json.loads(report), errors


@pytest.fixture
def start_eater(cleanup):
    def start(flags, program=(MEMMON, "eat"), **options):
        eater = Eater([*program, *flags.split()], **options)
        cleanup.enter_context(eater.parent)
        cleanup.callback(eater.parent.kill)
        eater.find_child()
        return eater
    return start


@pytest.mark.parametrize("arguments, cause", [
    ("", "needs --max"),
    ("--rate 1M --hold 1s", "needs --max"),
    ("--max 0", "--max takes a size above 0"),
    ("--max lots", "--max takes a size"),
    ("--max 1M --rate 0", "--rate takes a size above 0"),
    ("--max 1M --shape ring", "array, string, list, tree or garbage"),
    ("--max 1M --hold 5", "--hold takes a duration"),
    ("--max 1M 5", "unexpected argument"),
])
def test_wrong_usage_exits_2_and_names_the_cause(arguments, cause):
    result = run(MEMMON, "eat", *arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.parametrize("shape", [*FUNCTIONS, "garbage"])
@pytest.mark.parametrize("size", [1, 3 * MIB + 77])
def test_it_takes_exactly_max_and_is_silent_off_a_terminal(shape, size):
    result = run(MEMMON, "eat", f"--max={size}", f"--shape={shape}", "--output=json")
    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads(result.stdout).items() >= {
        "outcome": "reached-max", "obtained_bytes": size, "refusals": 0, "shape": shape}.items()


def test_the_report_is_also_a_table_or_csv():
    table = dict(table_cells(run(MEMMON, "eat", "--max=2M").stdout))
    [row] = csv_rows(run(MEMMON, "eat", "--max=2M", "--output=csv").stdout)
    assert (table["obtained"], table["refusals"], table["shape"]) == ("2.0 MiB", "0", "array")
    assert (row["obtained_bytes"], row["refusals"]) == (str(2 * MIB), "0")


@pytest.mark.parametrize("shape", FUNCTIONS)
@pytest.mark.parametrize("option, key", [("-v", "VmSize"), ("-d", "VmData")])
def test_under_an_rlimit_it_finds_the_room_within_2_percent(start_eater, shape, option, key):
    idle = start_eater("--max=1 --hold=1h", program=[PLAIN_EAT])
    room = 24 * MIB
    limit = status_bytes(idle.pid, key) + room

    result = run("sh", "-c", f'ulimit {option} {limit // KIB} && exec "$0" "$@"', PLAIN_EAT, "--max=128M",
                 f"--shape={shape}", "--output=json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["outcome"]) == (0, "out-of-room")
    assert report["obtained_bytes"] == pytest.approx(room, rel=0.02)
    assert 2 <= report["refusals"] < 100


@pytest.mark.parametrize("shape", FUNCTIONS)
def test_what_it_holds_is_resident_unique_and_incompressible(start_eater, shape):
    eater = start_eater(f"--max=16M --shape={shape} --hold=1h", program=[PLAIN_EAT])
    eater.wait_until_it_has(16 * MIB)
    assert status_bytes(eater.pid, "RssAnon") < 20 * MIB

    maps = (line.split() for line in Path(f"/proc/{eater.pid}/maps").read_text().splitlines())
    spans = ([int(end, 16) for end in row[0].split("-")] for row in maps if row[1] == "rw-p")
    start, end = max(spans, key=lambda span: span[1] - span[0])
    with open(f"/proc/{eater.pid}/mem", "rb") as memory:
        pages = [os.pread(memory.fileno(), PAGE, (start + end) // 2 + i * PAGE) for i in range(64)]
    assert len(set(pages)) == len(pages)
    assert sum(len(zlib.compress(page)) for page in pages) > 0.75 * PAGE * len(pages)


def test_garbage_churns_through_the_hold_without_growing(start_eater):
    def cpu_ticks():
        return int(Path(f"/proc/{eater.pid}/stat").read_text().split()[13])
    eater = start_eater("--max=32M --shape=garbage --hold=1h", program=[PLAIN_EAT])
    wait_for(lambda: cpu_ticks() >= 0.3 * os.sysconf("SC_CLK_TCK"), "the churn to go on")
    assert status_bytes(eater.pid, "VmHWM") < 16 * MIB


@pytest.mark.parametrize("shape", FUNCTIONS)
def test_a_profile_names_the_shapes_function(daemon, start_eater, shape):
    eater = start_eater(f"--max=16M --shape={shape} --hold=1h", program=[PLAIN_EAT], env={
        "LD_PRELOAD": AGENT, "MEMMON_SAMPLE_BYTES": "64K", "MEMMON_RUNTIME_DIR": daemon.runtime_dir})
    eater.wait_until_it_has(16 * MIB)
    daemon.wait_for_process(eater.pid, agent="native")

    def top_function():
        return [stack["frames"][0]["function"] for stack in daemon.heap(eater.pid)["stacks"][:1]]
    wait_for(lambda: top_function() == [FUNCTIONS[shape]], FUNCTIONS[shape])


@pytest.mark.parametrize("flags", ["--max=4M --rate=16M", "--max=500 --rate=2000", "--max=1M --hold=250ms"])
def test_a_rate_or_a_hold_takes_its_time(flags):
    result = run(MEMMON, "eat", *flags.split(), "--output=json")
    assert result.returncode == 0 and json.loads(result.stdout)["seconds"] >= 0.249


def test_a_rate_is_taken_in_small_steps(start_eater):
    started = time.monotonic()
    eater = start_eater("--max=64M --rate=4M", program=[PLAIN_EAT])
    eater.wait_until_it_has(status_bytes(eater.pid, "RssAnon") + 2 * MIB)
    eater.parent.terminate()
    _, report, _ = eater.finish()
    assert 0 < report["obtained_bytes"] <= 4 * MIB * (time.monotonic() - started)


def test_only_the_child_volunteers_and_it_dies_with_its_parent(start_eater):
    def adjustment(pid):
        return int(Path(f"/proc/{pid}/oom_score_adj").read_text())
    eater = start_eater("--max=1M --hold=1h")
    wait_for(lambda: adjustment(eater.pid) == 1000, "the child to volunteer")
    assert adjustment(eater.parent.pid) == adjustment("self")

    eater.parent.kill()
    wait_for(lambda: not is_alive(eater.pid), "the child to die")


def test_an_ordinary_kill_is_reported_with_the_bytes_and_not_blamed_on_memory(start_eater):
    eater = start_eater("--max=32M --hold=1h", program=[PLAIN_EAT])
    eater.wait_until_it_has(32 * MIB)
    os.kill(eater.pid, signal.SIGKILL)

    status, report, errors = eater.finish()
    assert (status, report["outcome"], report["pid"]) == (1, "killed", eater.pid)
    assert report["obtained_bytes"] == pytest.approx(32 * MIB, rel=0.1)
    assert "killed by signal 9" in errors and "lack of memory" not in errors


@pytest.mark.parametrize("send, number", [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_an_interruption_releases_everything_and_still_reports(start_eater, send, number):
    eater = start_eater("--max=1M --hold=1h")
    send(eater.parent.pid, number)

    status, report, errors = eater.finish()
    assert (status, report["outcome"], errors) == (-number, "interrupted", "")
    assert not is_alive(eater.pid)


def test_a_terminal_shows_progress(start_eater, cleanup):
    master, terminal = os.openpty()
    cleanup.callback(os.close, master)
    cleanup.callback(os.close, terminal)
    start_eater("--max=2M --hold=1h", stderr=terminal)
    seen = bytearray()

    def is_holding():
        if select.select([master], [], [], 0)[0]:
            seen.extend(os.read(master, 4096))
        return b"holding: 2.0 MiB of 2.0 MiB, 0 refused" in seen
    wait_for(is_holding, "a line of progress")
