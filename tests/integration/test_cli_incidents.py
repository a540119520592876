"""memmon incidents, on a daemon that has recorded a staged kill or has read files made here."""

import gzip
import json
import re
import subprocess
import time
from xml.etree import ElementTree

import pytest

from support import MEMMON, MIB, PATIENCE_SECONDS
from support.cli import at, csv_rows, memmon, output, table_cells
from support.daemon import environment, run
from support.incidents import SERVICE, KillScene, wait_for_incident

THEN = int(time.time()) - 3600
HOSTILE = "\x1b]0;x\x07\x9b2J\u202e\n=1"


def utc(seconds):
    return time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(seconds))


def ramp(top):
    return [{"time": THEN - 100 + i, "consumption_bytes": top * i // 100} for i in range(101)]


def heap(view, *functions):
    return {"view": view, "sampling": True, "sample_bytes": 524288, "samples": 9, "live_bytes": 64 * MIB,
            "stacks": [{"bytes": 32 * MIB >> i, "objects": 4, "growth_bytes_per_second": 1000, "frames": [
                {"function": name, "file": "cache.c", "line": 42, "module": "web"},
                {"function": "main", "module": "web"}]} for i, name in enumerate(functions)]}


KILL = {
    "kind": "oom-kill", "victim": "confirmed", "pid": 321, "comm": "web", "unit": "web.service",
    "cgroup": SERVICE, "consumption_bytes": 63 * MIB, "limit_bytes": 64 * MIB, "limit_kind": "cgroup",
    "limit_cgroup": SERVICE, "history_subject": "process", "history": ramp(63 * MIB),
    "forecast": {"trend": "growing", "alert": "critical", "growth_bytes_per_second": MIB},
    "neighbours": [{"pid": 7, "comm": "sidecar", "consumption_bytes": MIB}],
}
STACKS = {"has_heap": True, "heap": heap("live", *(f"put_{i}" for i in range(7))),
          "heap_views": {"growth": heap("growth", "leak")}}


@pytest.fixture
def holding(start_daemon, make_folder):
    """holding(ID=members, ...) starts a daemon that has these incidents on disk."""
    def start(**incidents):
        state = make_folder()
        (state / "incidents").mkdir()
        for name, members in incidents.items():
            whole = {"version": 1, "id": name, "time": THEN, "first_time": THEN, "count": 1} | members
            (state / f"incidents/{name}.json").write_text(json.dumps(whole))
        return start_daemon("--state-dir", state)
    return start


def shown(daemon, *arguments):
    return output(daemon, "incidents", *arguments, TZ="UTC")


@pytest.mark.parametrize("arguments, cause", [
    ("--kind crash", "--kind takes oom-kill"),
    ("--limit 0", "--limit takes a whole number"),
    ("--view growth", "needs the ID"),
    ("--output svg", "needs the ID"),
    ("../host", "not the ID of an incident"),
    ("a --kind oom-kill", "does not go with an ID"),
    ("a --view dead", "--view takes live"),
    ("a --output json --limit 1", "always whole"),
])
def test_wrong_usage_exits_2_and_names_the_cause(make_folder, arguments, cause):
    result = run(MEMMON, "incidents", *arguments.split(), env={"MEMMON_RUNTIME_DIR": make_folder()})
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_with_no_incidents_people_are_told_so_and_programs_get_an_empty_list(daemon):
    assert shown(daemon).startswith("No incidents are on record")
    assert "of kind jvm-oom" in shown(daemon, "--kind=jvm-oom")
    assert json.loads(shown(daemon, "--output=json"))["incidents"] == []
    assert shown(daemon, "--output=csv").startswith("time,kind,")

    result = memmon(daemon, "incidents", "20260131-140500-1")
    assert result.returncode == 1 and "no incident 20260131-140500-1" in result.stderr


def test_a_recorded_kill_is_listed_and_explained(start_daemon, procfs, make_folder):
    scene = KillScene(start_daemon, procfs, make_folder)
    daemon = scene.start()
    pid = scene.kill("web")
    incident = wait_for_incident(daemon, kind="oom-kill")

    assert table_cells(shown(daemon, "--kind=oom-kill")) == [
        ["TIME", "KIND", "PROCESS", "PID", "VICTIM", "LIMIT", "COUNT", "ID", "KILLER"],
        [utc(incident["time"]), "oom-kill", "web", str(pid), "confirmed", "64.0 MiB", "1", incident["id"],
         "kernel"]]
    story = shown(daemon, incident["id"])
    assert story.splitlines()[0] == (
        f"web (PID {pid}) in web.service was killed for lack of memory at {utc(incident['time'])}, "
        f"under the 64.0 MiB limit of the cgroup {SERVICE}.")
    assert re.search(r"\[Service\]:\n +Environment=LD_PRELOAD=/\S+/libmemmon.so\n$", story)
    assert json.loads(shown(daemon, incident["id"], "--output=json")) == incident


def test_the_list_is_newest_first_and_can_be_narrowed(holding):
    daemon = holding(a=KILL, b=KILL | {"kind": "jvm-oom", "time": THEN + 1}, c=KILL | {"time": THEN + 2})

    def ids(*flags):
        return "".join(row["id"] for row in csv_rows(shown(daemon, "--output=csv", *flags)))
    assert (ids(), ids("--limit=2"), ids("--kind=oom-kill"), ids("b")) == ("cba", "cb", "ca", "b")


def test_one_in_full_has_the_plot_the_forecast_the_neighbours_and_the_top_stacks(holding):
    daemon = holding(a=KILL | STACKS | {"count": 3, "first_time": THEN - 60})
    story = shown(daemon, "a")
    cells = table_cells(story)

    assert f"3 times since {utc(THEN - 60)}" in story
    assert re.search(r"^ +64.0 MiB \|-+=+$", story, re.MULTILINE)
    assert ["trend", "growing"] in cells and ["alert", "critical"] in cells
    assert ["7", "sidecar", "1.0 MiB", "-", "-"] in cells
    assert re.findall(r"put_(\d) +cache.c:42", story) == list("01234")
    assert "2 more; see them with --limit 7" in story and "LD_PRELOAD" not in story
    assert "put_6" in shown(daemon, "a", "--limit=7")
    assert ["leak", "cache.c:42"] in table_cells(shown(daemon, "a", "--view=growth"))


def test_the_story_says_what_happened_and_how_sure_that_is(holding):
    cases = {
        "earlyoom": ({"killer": "earlyoom"}, "for lack of memory by earlyoom", "its killer named it"),
        "oomd": ({"killer": "systemd-oomd"}, "by systemd-oomd", "its largest process"),
        "inferred": ({"victim": "inferred"}, "was probably killed", "likeliest"),
        "unknown": ({"victim": "unknown", "pid": None}, "An unknown process", "no process is named"),
        "host": ({"limit_kind": "host"}, "limit of the whole host", "confirmed"),
        "jvm": ({"kind": "jvm-oom", "limit_kind": "pool", "oom_error": "heap"}, "of its heap", "-agentpath:"),
        "alert": ({"kind": "critical-alert", "limit_kind": "rlimit_as"}, "ulimit -v", "not a kill"),
        "shared": ({"history": ramp(MIB), "limit_history": ramp(64 * MIB)}, "web", "everything under the"),
    }
    daemon = holding(**{name: KILL | members for name, (members, _, _) in cases.items()})
    for name, (_, in_headline, below) in cases.items():
        headline, rest = shown(daemon, name).split("\n", 1)
        assert in_headline in headline and below in rest


def test_stacks_come_in_the_formats_of_the_heap_command(holding):
    daemon = holding(a=KILL | STACKS, bare=KILL)
    pprof = subprocess.run([MEMMON, "incidents", "a", "--output=pprof"], stdout=subprocess.PIPE, check=True,
                           env=environment(at(daemon)), timeout=PATIENCE_SECONDS)

    assert b"put_6" in gzip.decompress(pprof.stdout)
    assert shown(daemon, "a", "--output=folded", "--limit=1") == f"main;put_0 {32 * MIB}\n"
    assert shown(daemon, "a", "--output=folded", "--view=growth") == "main;leak 1000\n"
    assert "put_6" in "".join(ElementTree.fromstring(shown(daemon, "a", "--output=svg")).itertext())
    assert json.loads(shown(daemon, "a", "--output=json", "--view=live")) == STACKS["heap"]
    assert [row["function"] for row in csv_rows(shown(daemon, "a", "--output=csv", "--view=growth"))] == [
        "leak"]
    for name in ("pprof", "folded", "svg"):
        result = memmon(daemon, "incidents", "bare", f"--output={name}")
        assert (result.returncode, result.stdout) == (1, "") and "no heap profile" in result.stderr


def test_hostile_names_send_no_escape_codes(holding):
    names = dict.fromkeys(("comm", "unit", "group", "cgroup", "limit_cgroup", "victim", "oom_error"), HOSTILE)
    daemon = holding(a=KILL | names | {"neighbours": [names], "process": {"user": HOSTILE},
                                       "forecast": {"trend": HOSTILE}, "heap": heap("live", HOSTILE)})
    for flags in ("", "--output=csv", "a", "a --output=csv", "a --output=folded", "a --output=svg"):
        text = shown(daemon, *flags.split())
        assert "\\x1b" in text and all(line.isprintable() for line in text.split("\n"))
    assert shown(daemon, "a", "--output=json").rstrip("\n").isprintable()


def test_a_file_with_missing_or_absurd_members_is_still_shown(holding):
    absurd = [{"time": 1e308, "consumption_bytes": 1}, {"time": -1e308}, 5, {"time": 9}, *ramp(0)[::-1]]
    daemon = holding(bare={"kind": "oom-kill"},
                     odd=KILL | {"history": absurd, "neighbours": "x", "forecast": [], "limit_bytes": "big"})
    for name in ("bare", "odd"):
        story = shown(daemon, name)
        assert "the limit is not known" in story and "too little history" in story
