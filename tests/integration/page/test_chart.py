"""The chart: its parts, gaps and marks, zooming, and picking a moment."""

import pytest

from support.page import CHART, SEARCH, is_in_view, legend, names, pressed, wait_for_chart

Keys = pytest.importorskip("selenium.webdriver", reason="needs python3-selenium").Keys


@pytest.fixture
def night(past):
    """Of 100 seconds, "batch" held 800 MiB from the 40th to the 60th. "web" was restarted at the 80th."""
    past.start()
    for sizes in ({"web_30": 50}, {}, {}, {"batch_20": 800}, {}, {"batch_20": None}, {},
                  {"web_30": None, "web_31": 50}, {}, {}):
        past.procfs.start_ticks = 100 * (past.clock.seconds + 10)
        past.step(10, **sizes)
    return past


def axes(page):
    return page.texts('//*[@class = "level" or @class = "times"]/span', "Host memory")


def has_marker(page):
    return bool(page.find_all('//*[contains(@class, "marker")]/span', CHART))


def test_a_tap_or_a_click_shows_the_tables_of_that_moment_with_those_that_have_exited(screen, night):
    screen.open(night.daemon.url)
    plot = wait_for_chart(screen)
    screen.expect(lambda: legend(screen).get("tmpfs"), "30 MiB")
    assert {"batch": "0 B", "web": "50 MiB", "Kernel": "10 MiB", "Cache, freed on demand": "100 MiB",
            "The rest": "8 MiB"}.items() <= legend(screen).items()

    screen.drag(plot, (0.5, 0.5), finger=screen.is_phone)
    screen.expect(lambda: names(screen), ["batch", "web", "steady"])
    screen.shows("The tables show", "exited on")
    assert legend(screen)["batch"] == "800 MiB" and has_marker(screen)

    screen.driver.refresh()
    screen.click("batch", "Processes")
    screen.shows("This process exited on", "It ran for 20 s", "its peak was 800 MiB")
    wait_for_chart(screen)
    screen.driver.back()
    screen.click("Back to now")
    screen.expect(lambda: names(screen), ["web", "steady"])


def test_a_zoom_outlasts_an_update_a_reload_and_going_back(screen, night):
    screen.open(night.daemon.url)
    plot = wait_for_chart(screen)
    whole = axes(screen)
    screen.drag(plot, (0.3, 0.5), (0.5, 0.5), (0.7, 0.5), finger=screen.is_phone)
    screen.wait(lambda: "since" in screen.parameters(), "the zoom")
    if screen.is_phone:
        screen.click("Fit height")
    else:
        screen.drag(plot, (0.5, 0.6), (0.5, 0.4), (0.5, 0.1))
    screen.wait(lambda: "high" in screen.parameters(), "the zoom in height")
    asked, zoomed = screen.parameters(), axes(screen)
    assert float(asked["until"]) - float(asked["since"]) == pytest.approx(40, abs=4)

    night.step(10, web_31=60)
    screen.shows("60 MiB", within="Processes")
    assert axes(screen) == zoomed != whole
    screen.driver.refresh()
    screen.expect(lambda: axes(screen), zoomed)
    screen.click("Incidents")
    screen.shows("No incidents")
    screen.driver.back()
    screen.expect(lambda: axes(screen), zoomed)

    screen.click("Reset zoom")
    screen.expect(screen.parameters, {})
    screen.click("Month")
    screen.expect(lambda: (pressed(screen), screen.parameters()), (["Month"], {"range": "30d"}))


def test_the_keyboard_alone_reads_picks_zooms_and_resets(screen, night):
    screen.open(night.daemon.url)
    plot = wait_for_chart(screen)
    screen.tab_to(plot)
    screen.press(Keys.HOME, *[Keys.PAGE_DOWN] * 5)
    screen.expect(lambda: legend(screen)["batch"], "800 MiB")
    assert has_marker(screen) and plot.get_attribute("aria-valuetext").startswith("918 MiB at")

    screen.press(Keys.ENTER, "+")
    screen.expect(lambda: (names(screen)[:1], sorted(screen.parameters())),
                  (["batch"], ["at", "since", "until"]))
    screen.press(Keys.ESCAPE)
    screen.expect(screen.parameters, {})

    screen.press("/")
    assert screen.focused == screen.control(SEARCH)


def test_a_restart_is_marked_and_leads_to_its_process(page, night):
    page.open(night.daemon.url)
    page.click("web was restarted")
    page.shows("PID 31")
    page.click("web")
    page.shows("PID 30", "PID 31", "each at the age of", within="Versions")
    page.shows("There is no advice yet", "of the 7 days", within="Advised limit")


@pytest.mark.parametrize("settings", ["", "history: {keep: 0}"], ids=["from the disk", "from memory"])
def test_the_time_in_which_the_daemon_was_stopped_is_a_gap(page, past, settings):
    past.start(settings)
    past.step(10)
    past.step(10)
    past.restart_after(180, settings)
    past.step(10)
    past.step(10)

    page.open(past.daemon.url)
    plot = wait_for_chart(page)
    gap = page.find('//*[@class = "gap"]', CHART)
    assert gap.rect["width"] / plot.rect["width"] == pytest.approx(180 / 220, abs=0.05)
    assert page.script("return document.querySelector('.whole').getAttribute('d')").count("M") == 2
    assert is_in_view(page, plot) and gap.text == "No figures"
