"""Sorting, searching and updating the tables."""

import pytest

from support import MIB
from support.page import SEARCH, is_in_view, names

Keys = pytest.importorskip("selenium.webdriver", reason="needs python3-selenium").Keys


def test_ten_thousand_processes_are_sorted_and_searched_in_a_bounded_table(page, start_on_procfs, procfs):
    # Links, since so many files would take seconds to write and to remove.
    for number in range(10000):
        if number < 500:
            procfs.set_process(1000 + number, f"job-{number:03}", anon=(500 - number) * MIB)
        else:
            (procfs.root / str(1000 + number)).symlink_to(str(1000 + number % 500))
    daemon = start_on_procfs(interval="1m", max_interval="1m")
    page.open(daemon.url)
    page.shows("10 of 10,000", within="Processes")
    assert names(page) == ["job-000"] * 10

    page.click("Memory", "Processes")
    page.expect(lambda: names(page), ["job-499"] * 10)
    for order, first in (("ascending", "job-000"), ("descending", "job-499")):
        page.click("Name", "Processes")
        page.expect(lambda: names(page), [first] * 10)
        assert page.texts(f'//th[@aria-sort = "{order}"]', "Processes") == ["Name"]

    for rows in (50, 250):
        page.click("Show more", "Processes")
        page.expect(lambda: len(names(page)), rows)
    page.shows("250 of 10,000", "Sort or search to find the rest", within="Processes")
    page.open(daemon.url, "?processes.rows=10000")
    page.expect(lambda: names(page), [f"job-{row // 20:03}" for row in range(250)])

    page.type(SEARCH, "JOB-123")
    page.expect(lambda: (names(page), names(page, "Groups")), (["job-123"] * 20, ["job-123"]))
    page.type(SEARCH, "nonesuch")
    page.shows("No processes", "None matches “nonesuch”", within="Processes")


def test_what_a_search_finds_is_on_the_screen_from_any_view(screen, start_on_procfs, procfs):
    procfs.set_process(20, "needle")
    procfs.set_process(21, "Überwacher", uid=65534)
    daemon = start_on_procfs()

    for view, search, name in [("", "needle ", "needle"), ("host", "nobody", "Überwacher"),
                               ("", "ÜBERW", "Überwacher")]:
        screen.open(daemon.url, view)
        screen.shows("1 hour")
        screen.control(SEARCH).send_keys(search)
        screen.expect(lambda: (names(screen), screen.parameters()), ([name], {"search": search}))
        assert is_in_view(screen, screen.control(name, "Processes"))


def test_a_phone_shows_the_column_that_it_sorts_by(page, scene):
    daemon = scene.start()
    scene.play(300)
    page.resize(360, 640)
    page.open(daemon.url)
    page.find('//select/option[. = "By growth"]', "Processes").click()
    page.shows("Growth", "30 MiB/min", within="Processes")

    assert names(page) == ["leaker", "neighbour"]
    assert page.script("const { scrollWidth, clientWidth } = document.documentElement;"
                       "return scrollWidth - clientWidth") <= 0


def test_an_update_keeps_scroll_focus_typed_text_and_selection(page, small_host, procfs):
    def grow_to_the_top(number, size):
        procfs.set_process(100 + number, f"worker-{number}", anon=size)
        page.expect(lambda: names(page)[0], f"worker-{number}")

    page.resize(1200, 400)
    page.open(small_host.url)
    page.shows("10 of 12", within="Processes")
    page.type(SEARCH, "worer")
    page.press(Keys.LEFT, Keys.LEFT)
    page.shows("None matches", within="Processes")
    page.press("k")
    page.shows("10 of 12", within="Processes")
    page.shows("10 of 12", within="Groups")

    page.script("scrollTo(0, 200)")
    grow_to_the_top(4, 20 * MIB)
    assert page.focused == page.control(SEARCH)
    assert page.script("const { value, selectionStart } = document.activeElement;"
                       "return [value, selectionStart, scrollY]") == ["worker", 4, 200]

    # This row moves.
    link = page.control("worker-6", "Processes")
    page.script("arguments[0].focus(); getSelection().selectAllChildren(arguments[0])", link)
    scroll = page.script("return scrollY")
    grow_to_the_top(6, 30 * MIB)
    assert page.focused == link
    assert page.script("return [String(getSelection()), scrollY]") == ["worker-6", scroll]
