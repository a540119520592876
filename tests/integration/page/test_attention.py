"""What the first screen says."""

import math
import re

from support import MIB
from support.page import ANSWER, ATTENTION, CHART, is_in_view, legend, wait_for_chart

LIMITS = "Max data size {} unlimited bytes\nMax address space unlimited unlimited\n"


def sentences(page):
    return page.texts('//*[@class = "sentence"]', ATTENTION)


def test_the_leak_that_is_nearest_to_its_limit_comes_first_and_the_rest_are_counted(screen, past):
    past.total = 1024 * 1024 * MIB
    past.procfs.set_process(30, "slow", anon=100 * MIB)
    past.procfs.write("30/limits", LIMITS.format(190 * MIB))
    daemon = past.start()
    for step in range(1, 31):
        past.step(10, slow_30=100 + 1.5 * step,
                  **{f"fast{n}_{20 + n}": 100 + (4 + n) * step for n in range(4)})
    daemon.wait_for_process(30, trend="growing")

    screen.open(daemon.url)
    screen.shows("and 2 more", "The host’s memory grows by", "it runs out in about", within=ATTENTION)
    named = [sentence.split()[0] for sentence in sentences(screen) if "host" not in sentence]
    assert named[1:] == ["fast3", "fast2"]
    assert "slow" in sentences(screen)[0] and "host" in sentences(screen)[1]
    plot = wait_for_chart(screen)
    assert screen.is_phone or is_in_view(screen, plot)
    assert list(legend(screen))[:2] == ["fast3", "fast2"]

    screen.click("and 2 more")
    screen.shows("fast0", within=ATTENTION)


def test_a_new_process_that_rises_fast_is_named_on_a_settled_host(screen, past):
    daemon = past.start()
    for _ in range(30):
        past.step(10)
    screen.open(daemon.url)
    screen.shows("Nothing needs attention", within=ATTENTION)

    past.procfs.start_ticks = 100 * past.clock.seconds
    for second in range(1, 7):
        past.step(eater_20=5 * second)
    said = screen.shows("A new process, eater (PID 20), is rising fast: 5 MiB/s", within=ATTENTION)
    assert "Nothing needs attention" not in said

    screen.click("eater", ATTENTION)
    screen.shows("eater is rising fast", within=ANSWER)


def test_a_leak_that_speeds_up_says_so_and_its_projection_ends_at_the_limit(screen, past):
    past.total = 16 * 1024 * MIB
    daemon = past.start()
    for step in range(60):
        past.step(10, runaway_20=round(20 * math.exp(step / 15)))
    process = daemon.wait_for_process(20, doubling_seconds=bool)

    screen.open(daemon.url)
    screen.shows("speeds up", within=ATTENTION)
    screen.open(daemon.url, "process?pid=20")
    said = screen.shows("and speeds up", "The rate doubles every", "If that goes on", within=ANSWER)
    assert "At this rate" not in said
    screen.find("", CHART)
    [(name, projected)] = [item for item in legend(screen).items() if item[0].startswith("Projected")]
    room = (process["consumption_bytes"] + process["headroom_bytes"]) / 1024 / MIB

    assert name.removeprefix("Projected in ") == re.search(r"in about (.*?)\.", said)[1]
    assert abs(float(projected.removesuffix(" GiB")) - room) < 0.1 * room
