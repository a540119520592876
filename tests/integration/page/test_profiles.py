"""Heap profiles and the flame graph."""

import gzip

import pytest

from support.page import FIND, FLAME, HEAP, boxes, pressed, stacks, width
from support.scene import LEAKER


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


def test_each_view_has_its_own_stacks_and_download_above_the_size_classes(page, daemon, profiled):
    page.open(daemon.url, f"process?pid={profiled.pid}")
    page.click("Growth", HEAP)
    page.shows("No stacks", within=HEAP)

    for view in ("Recent garbage", "Frequent garbage", "Live"):
        function = "fill_cache" if view == "Live" else "churn"
        page.click(view, HEAP)
        page.expect(lambda: (pressed(page), stacks(page)[:1]), ([view], [function]))
        assert function in boxes(page)
        profile = gzip.decompress(page.download("Download for pprof"))
        assert function.encode() in profile and (b"fill_cache" in profile) == (view == "Live")

    assert "1 MiB 8 8 0" in [row.rpartition(" ")[0] for row in page.texts("//tbody/tr", "Size classes")]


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
