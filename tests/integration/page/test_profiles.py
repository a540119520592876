"""Heap profiles and the flame graph."""

import gzip
import subprocess

import pytest

from support.host import under_agent
from support.page import FIND, FLAME, HEAP, boxes, is_in_view, pressed, stacks, width
from support.runtimes import start_obedient
from support.scene import LEAKER

Keys = pytest.importorskip("selenium.webdriver", reason="needs python3-selenium").Keys


def test_the_flame_graph_zooms_and_searches(page, daemon, profiled):
    page.open(daemon.url, f"process?pid={profiled.pid}")
    assert width(page, "keep_objects") == pytest.approx(0.25, abs=0.05)

    page.click("keep_objects", FLAME)
    page.wait(lambda: "fill_cache" not in boxes(page), "the zoom")
    assert width(page, "keep_objects") == pytest.approx(1, abs=0.01)
    page.click("Zoom out")
    assert width(page, "fill_cache") == pytest.approx(0.75, abs=0.05)

    def colour(function):
        return page.control(function, FLAME).value_of_css_property("background-color")

    plain = {function: colour(function) for function in ("keep_objects", "fill_cache")}
    page.type(FIND, "KEEP_")
    page.shows("8 MiB matches", within=HEAP)
    assert [function for function in plain if colour(function) != plain[function]] == ["keep_objects"]
    page.type(FIND, "nonesuch")
    page.shows("Nothing matches", within=HEAP)

    page.click("Allocation sites on top")
    page.expect(lambda: boxes(page)[:3], ["all", "fill_cache", "keep_objects"])


TWO_LINES = """\
#include <stdio.h>
#include <stdlib.h>
void *volatile kept;
void wrap(void) {
    for (int i = 0; i < 9; i++) kept = malloc(1 << 20);
#line 50
    for (int i = 0; i < 107; i++) kept = malloc(1 << 20);
}
""" + "".join(f"void step{n}(void) {{ {f'step{n - 1}' if n else 'wrap'}(); }}\n" for n in range(50)) + """\
int main(void) { step49(); puts("ready"); fflush(stdout); getchar(); }
"""


@pytest.fixture
def deep(daemon, cleanup, make_folder):
    """Under 50 calls, wrap() has allocated 9 MiB in line 5 and 107 MiB in line 50."""
    folder = make_folder()
    (folder / "wrap.c").write_text(TWO_LINES)
    subprocess.run(["gcc", "-g", "-o", "wrap", "wrap.c"], cwd=folder, check=True)
    program = start_obedient(cleanup, [folder / "wrap"],
                             under_agent(daemon.runtime_dir, MEMMON_SAMPLE_BYTES="4K"))
    daemon.wait_for_process(program.pid, agent="native")
    return program


def test_a_search_for_a_line_finds_that_line_and_not_its_function(screen, daemon, deep):
    screen.open(daemon.url, f"process?pid={deep.pid}")
    screen.control("all", FLAME)
    screen.press("/", "wrap.c:5")
    screen.shows("9 MiB matches", within=HEAP)
    screen.type(FIND, "wrap.c:50 ")
    screen.shows("107 MiB matches", within=HEAP)


def test_a_box_that_is_asked_for_comes_into_view_with_its_caption(screen, daemon, deep):
    def wait_for_box():
        caption = screen.find('//*[@class = "flame-detail"]', HEAP)
        screen.wait(lambda: is_in_view(screen, screen.control("wrap", FLAME)) and
                    is_in_view(screen, caption) and
                    caption.text.startswith("wrap: 116 MiB"), "the box and its caption")

    screen.open(daemon.url, f"process?pid={deep.pid}")
    screen.tab_to(screen.find("//tbody//button", HEAP))
    screen.press(Keys.ENTER)
    wait_for_box()

    screen.click("wrap", FLAME)
    screen.wait(lambda: "zoom" in screen.parameters(), "the zoom")
    link = screen.view
    screen.driver.get("about:blank")
    screen.open(daemon.url, link)
    wait_for_box()


def test_a_scripts_stacks_are_its_own_lines_with_libraries_folded(page, daemon, cleanup, make_folder):
    script = make_folder() / "shop.py"
    script.write_text("import json\ndef load():\n    return json.loads('[' + '[1.5],' * 200000 + '1]')\n"
                      "kept = load()\nprint('ready', flush=True)\ninput()\n")
    program = start_obedient(cleanup, ["/usr/bin/python3", script],
                             under_agent(daemon.runtime_dir, MEMMON_SAMPLE_BYTES="64K"))
    daemon.wait_for_process(program.pid, agent="native")

    page.open(daemon.url, f"process?pid={program.pid}")
    page.shows("load shop.py:3", "← <module>:4", within=HEAP)
    assert {"<module> shop.py", "load"} <= set(boxes(page)) and "loads" not in boxes(page)
    page.click("Library frames")
    page.wait(lambda: "loads" in boxes(page), "the library's frames")


def test_each_view_has_its_own_stacks_and_download_above_the_size_classes(page, daemon, profiled):
    page.open(daemon.url, f"process?pid={profiled.pid}")
    page.click("Growth", HEAP)
    page.shows("No stacks", within=HEAP)

    for view in ("Recent garbage", "Frequent garbage", "Live"):
        function = "fill_cache" if view == "Live" else "churn"
        page.click(view, HEAP)
        page.expect(lambda: (pressed(page), stacks(page)[:1]), (["1 hour", view], [function]))
        assert function in boxes(page)
        profile = gzip.decompress(page.download("Download for pprof"))
        assert function.encode() in profile and (b"fill_cache" in profile) == (view == "Live")

    assert "1 MiB 8 8 0" in page.texts("//tbody/tr", "Size classes")


def test_without_an_agent_the_page_gives_the_line_to_add(page, scene):
    scene.procfs.set_process(20, "loose")
    scene.procfs.set_identity(20, "loose")
    daemon = scene.start()
    line = "LD_PRELOAD=" + daemon.unix.json("/api/v1/daemon")["native_agent_path"]

    for pid in (LEAKER, 20):
        page.open(daemon.url, f"process?pid={pid}")
        page.expect(lambda: page.texts("//pre", HEAP), [f"memmon attach {pid}"])
        page.shows(f"MEMMON_RUNTIME_DIR={daemon.runtime_dir} {line} PROGRAM", within=HEAP)
    page.open(daemon.url, "group?group=loose")
    page.shows("No member of the group has stacks", line, within=HEAP)
