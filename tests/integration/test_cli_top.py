"""memmon top, through a real terminal."""

import os
import re
import shutil
import signal
import time

import pytest

from support import MEMMON, MIB, agent, wait_for
from support.cgroupfs import FakeCgroupfs
from support.daemon import run
from support.heap import AGENT, HEAP_PROGRAM, Profiled, line_of
from support.scene import CRITICAL_BY_SECONDS, Scene
from support.terminal import Terminal

COLOR = r"\x1b\[(\d+;)*3[0-7]m"


def selected(text):
    """The pattern of a row in reverse video, for a screen taken with -e."""
    return rf"\x1b\[(0;)?7m(\x1b\[\d+m)* +\d+ {text}"


@pytest.fixture
def start_top(cleanup, make_folder, require):
    require("tmux")

    def start(daemon, ready=True, arguments=(), **options):
        terminal = Terminal(make_folder(), MEMMON, "top", "--url", f"unix:{daemon.socket_path}", *arguments,
                            **options)
        cleanup.callback(terminal.close)
        if ready:
            terminal.wait_for(r"^ +\d+ \S")
        return terminal
    return start


@pytest.fixture
def staged(start_daemon, procfs):
    """A daemon on a made-up host, where the order of the rows is known."""
    for pid, name, size in (10, "large", 30), (11, "middle", 20), (12, "small", 10):
        procfs.set_process(pid, name, anon=size * MIB)
    return start_daemon("--path.procfs", procfs.root)


def test_the_list_fits_80_columns_and_draws_a_change(staged, procfs, start_top):
    top = start_top(staged)
    host, tabs, heading, first, *_, keys = top.screen().splitlines()

    assert re.match(r"host \S+ .iB of \S+ .iB  headroom .* processes 3", host)
    assert tabs.split() == "[1 processes] 2 groups 3 cgroups 4 pools".split()
    assert heading.split() == "PID NAME ▼CONSUMPTION HISTORY HEADROOM TO-LIMIT ALERT".split()
    assert re.match(r" +10 large +30.0 MiB ▁+ ", first)
    assert keys.startswith("q quit  Enter details")

    # A column shows the most in its time, so the old size must have had one to itself.
    wait_for(lambda: staged.process(10)["observed_seconds"] > 2, "some history")
    procfs.set_process(10, "large", anon=60 * MIB)
    top.wait_for(r"large +60.0 MiB ▁+█+ ")


def test_cgroups_and_groups_have_tabs_and_the_least_headroom_sorts_first(start_daemon, procfs, make_folder,
                                                                         start_top):
    cgroupfs = FakeCgroupfs(make_folder(), procfs, 2)
    for pid, path, size, limit in (10, "/roomy.service", 50, 200), (11, "/tight.service", 10, 40):
        cgroupfs.set_cgroup(path, anon=size * MIB, limit=limit * MIB)
        cgroupfs.add_process(pid, path)
    top = start_top(start_daemon("--path.procfs", procfs.root, "--path.cgroupfs", cgroupfs.root))

    top.press("Tab")
    top.wait_for(r"PROCESSES(.|\n)*^ member-10 +1.0 MiB")
    top.press("3")
    top.wait_for(r"/roomy.service.*\n /tight.service +10.0 MiB .* 30.0 MiB")
    top.press("s", "s", "s")
    top.wait_for(r"▲HEADROOM.*\n /tight.service")
    top.press("r")
    top.wait_for(r"▼HEADROOM.*\n /roomy.service")
    top.press("Enter")
    top.wait_for(r"cgroup /roomy.service(.|\n)*200.0 MiB \|-+(.|\n)*None of its processes is growing")


def test_a_leak_shows_its_time_to_the_limit_and_its_alert(start_daemon, procfs, make_folder, start_top):
    scene = Scene(start_daemon, procfs, make_folder)
    daemon = scene.start()
    scene.play(CRITICAL_BY_SECONDS)
    top = start_top(daemon)

    top.wait_for(r"leaker .* MiB +\d+m( \d+s)? critical$")
    top.press("3")
    top.wait_for("web.service .* critical")
    top.press("Enter")
    top.wait_for(r"Growing in it:\n +\d+  leaker, by .*/s")


def test_a_container_is_shown_by_the_start_of_its_id(start_daemon, procfs, make_folder, start_top):
    cgroupfs = FakeCgroupfs(make_folder(), procfs, 2)
    path = f"/docker-{'0123456789abcdef' * 4}.scope"
    cgroupfs.set_cgroup(path)
    cgroupfs.add_process(10, path)
    top = start_top(start_daemon("--path.procfs", procfs.root, "--path.cgroupfs", cgroupfs.root), columns=100)

    top.press("3")
    top.wait_for(r"docker-0123456789ab\.scope +1.0 MiB")


def test_the_filter_and_the_selection_reach_beyond_the_rows_that_are_fetched(staged, procfs, start_top):
    for pid in range(100, 200):
        procfs.set_process(pid, "filler", anon=15 * MIB)
    staged.wait_for_group("filler", processes=100)
    top = start_top(staged, lines=10)

    top.press("/", "SMAq", "BSpace", "Enter")
    assert "filler" not in top.wait_for(r"filter SMA\n.*\n +12 small .*\n\n")
    top.press("Escape")
    top.wait_for("11 middle")
    top.press("Down")
    top.wait_for(selected("middle"), "-e")
    procfs.set_process(11, "middle", anon=MIB)
    top.wait_for(selected("middle +1.0 MiB"), "-e")
    top.press("Home")
    top.wait_for(selected("large"), "-e")
    top.press("End")
    top.wait_for("12 small .*\n +11 middle")


def test_enter_shows_history_and_stacks_or_how_to_get_them(daemon, spawn, cleanup, start_top):
    profiled = Profiled(daemon, HEAP_PROGRAM, {"LD_PRELOAD": AGENT, "MEMMON_SAMPLE_BYTES": 0})
    cleanup.callback(profiled.exit)
    profiled.command(f"cache {4 * MIB}")
    plain = spawn()
    top = start_top(daemon)

    def open_row(name):
        top.press("/", "C-u", name, "Enter")
        top.wait_for(rf"CONSUMPTION.*\n.*{name}.*\n\n")
        top.press("Enter")

    open_row(profiled.name)
    top.wait_for(rf"\|.*#+\n +0 B \+-+\n.* ago +now(.|\n)*#1  4.0 MiB.*\n.*heap.c:{line_of('cache')}")
    top.resize(30, 24)
    top.wait_for(rf"^    \w.*heap.c:{line_of('cache')}$")
    top.resize(80, 24)
    top.press("Left")
    open_row(plain.name)
    top.wait_for(r"no stacks(.|\n)*LD_PRELOAD=/\S+/libmemmon.so")
    plain.exit()
    top.wait_for(rf"\(gone\) process {plain.name}")


def test_a_pool_has_a_row_and_a_history(daemon, start_reporters, start_top):
    line = agent.pools_line({"name": "a&b", "used_bytes": MIB, "limit_bytes": 3 * MIB}).decode()
    start_reporters(daemon, line)
    top = start_top(daemon)

    # Any JVM on the machine has pools too.
    top.press("4", "/", "a&b", "Enter")
    top.wait_for(r"CONSUMPTION.*\n.*a&b \(.* 1.0 MiB ▁+ +2.0 MiB")
    top.press("Enter")
    top.wait_for(r"pool a&b(.|\n)*3.0 MiB \|-+")


def test_names_stay_text_and_wide_ones_keep_the_columns(staged, procfs, start_top):
    procfs.set_process(20, "\x1b]2;owned\a", anon=40 * MIB)
    procfs.set_process(21, "日本語", anon=50 * MIB)
    top = start_top(staged)

    top.wait_for(r"\\x1b\]2;owned\\x07")
    screen = top.wait_for("日本語").replace("日本語", "sixsix")
    assert len({line.index(".0 MiB") for line in screen.splitlines()[3:8]}) == 1
    top.press("Down", "Enter")
    top.wait_for(r"process \\x1b\]2;owned\\x07, PID 20")
    assert "owned" not in top.state("pane_title")


def test_no_color_and_a_plain_locale_are_respected(staged, procfs, start_top):
    procfs.set_process(21, "café", anon=5 * MIB)
    start_top(staged).wait_for(COLOR, "-e")

    screen = start_top(staged, env={"NO_COLOR": "1", "LC_ALL": "C"}).wait_for(r"caf\? +5.0 MiB _+ ", "-e")
    assert screen.isascii() and not re.search(COLOR, screen)


def test_it_follows_the_size_of_the_terminal(staged, start_top):
    top = start_top(staged)

    for columns, lines, pattern in ((140, 40, "USER .* PEAK +GROWTH"), (32, 6, r"^ large +30.0 MiB$"),
                                    (12, 3, "Too small"), (1, 1, r"\A.?\n\Z"),
                                    (80, 24, r"small(.*\n){18}q quit")):
        top.resize(columns, lines)
        top.wait_for(pattern)
    top.press("q")
    assert top.wait_for_exit() == 0


def test_it_outlasts_the_daemon_and_quits_while_that_hangs(staged, procfs, start_daemon, start_top):
    top = start_top(staged)

    assert staged.stop() == 0
    assert "large" in top.wait_for("Stale since .* gone away")
    procfs.set_process(13, "newcomer")
    successor = start_daemon("--path.procfs", procfs.root, runtime_dir=staged.runtime_dir)
    assert "Stale" not in top.wait_for("newcomer")
    with successor.stopped():
        top.wait_for("does not answer")
        top.press("q")
        assert top.wait_for_exit() == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_the_terminal_as_it_was(staged, start_top, number):
    top = start_top(staged)

    os.kill(top.pid, number)
    assert top.wait_for_exit() == 128 + number


def test_it_says_why_it_cannot_start(staged, start_top):
    result = run(MEMMON, "top", "--url", f"unix:{staged.socket_path}")
    assert (result.returncode, result.stdout) == (1, "") and "needs a terminal" in result.stderr

    for term in "dumb", "no-such-terminal":
        top = start_top(staged, ready=False, env={"TERM": term})
        assert top.wait_for_exit() == 1 and f'TERM is "{term}"' in top.errors

    assert staged.stop() == 0
    top = start_top(staged, ready=False)
    assert top.wait_for_exit() == 1 and "no daemon is listening" in top.errors


def test_the_past_has_a_process_that_has_exited(staged, procfs, start_top):
    staged.wait_for_polls()
    moment = staged.host()["time"]
    staged.wait_for_polls()
    shutil.rmtree(procfs.root / "10")
    wait_for(lambda: staged.process(10) is None and time.time() > moment + 1)

    top = start_top(staged, arguments=["--at", str(moment)])
    top.wait_for(r"PAST \d{4}-[\s\S]* 10 large +30.0 MiB")
    top.press("{")
    top.wait_for("The history begins")
    top.press("n")
    top.wait_for(r"^host [\s\S]* 11 middle")
    assert "large" not in top.screen()
