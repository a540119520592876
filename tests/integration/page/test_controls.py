"""The keyboard, and the themes."""

import re

import pytest

from support.page import boxes, names, stacks, wait_for_chart

Keys = pytest.importorskip("selenium.webdriver", reason="needs python3-selenium").Keys


def test_the_keyboard_alone_leads_to_a_function(page, daemon, profiled):
    page.open(daemon.url)
    page.shows("Host memory")
    page.press("/", profiled.name)
    page.expect(lambda: (names(page), names(page, "Groups")), ([profiled.name],) * 2)
    page.tab_to(profiled.name)
    page.press(Keys.ENTER)

    page.expect(lambda: stacks(page)[:1], ["fill_cache"])
    wait_for_chart(page)
    page.tab_to("all")
    page.press(*[Keys.DOWN] * boxes(page).index("obey"), Keys.DOWN)
    assert page.focused.text == "fill_cache"
    page.press(Keys.RIGHT, Keys.ENTER)
    page.wait(lambda: "fill_cache" not in boxes(page), "the zoom")
    assert page.focused.text == "keep_objects"
    assert page.focused.value_of_css_property("outline-style") != "none"

    page.press(Keys.ESCAPE)
    page.wait(lambda: "fill_cache" in boxes(page), "the whole graph")


def test_the_theme_is_the_systems_until_the_reader_picks_the_other(page, small_host):
    def theme():
        body = page.find("")
        text, ground = (sum(map(int, re.findall(r"\d+", body.value_of_css_property(name))[:3])) / 3
                        for name in ("color", "background-color"))
        assert abs(text - ground) > 128
        return "light" if ground > text else "dark"

    page.open(small_host.url, "host")
    page.expect(theme, "light")
    page.prefer("dark")
    page.expect(theme, "dark")

    page.click("Switch to the light theme")
    page.expect(theme, "light")
    page.driver.refresh()
    page.control("Switch to the dark theme")
    assert theme() == "light"
