"""What the page says when there is nothing to show, or no longer."""

from urllib.parse import urlsplit

from support import MIB
from support.page import ATTENTION, UNREACHABLE, names, wait_for_chart


def test_an_empty_host_says_what_is_missing(page, start_on_procfs):
    daemon = start_on_procfs()
    page.open(daemon.url)
    page.shows("Still learning", "No cgroups", "No groups", "No processes", "memmon doctor")

    page.click("Incidents")
    page.shows("No incidents")


def test_an_address_that_names_nothing_says_so(screen, small_host):
    screen.excused_message = "404 (Not Found)"
    for view, *texts in [
        ("incident?id=20200101-000000-1", "There is no such incident", "20200101-000000-1"),
        ("incident?id=../host", "There is no such incident"),
        ("process?pid=abc", "There is no such process", "“abc” is not a PID"),
        ("process?pid=4000", "There is no such process", "no record of PID 4000"),
        ("pool?pid=-1&pool=x", "There is no such pool"),
        ("pool?pid=101&pool=x", "There is no such pool"),
        ("group?group=nobody", "There is no such group"),
        ("cgroup?cgroup=/nowhere", "There is no such cgroup"),
    ]:
        screen.open(small_host.url, view)
        shown = screen.shows(*texts)
        assert "gone" not in shown and "could not answer" not in shown


def test_a_quiet_host_needs_no_attention_once_it_has_been_learnt(page, scene):
    daemon = scene.start()
    scene.play(300, rate=0)
    page.open(daemon.url)
    page.shows("Nothing needs attention", within=ATTENTION)

    page.click("neighbour", "Processes")
    page.shows("Steady", "is left under the 320 MiB limit of app-web.slice")


def test_a_process_that_ends_keeps_its_last_figures_and_profile(page, daemon, profiled):
    page.open(daemon.url, f"process?pid={profiled.pid}")
    page.shows("Still learning", "fill_cache")
    wait_for_chart(page)

    # A request for its history may cross its end.
    page.excused_message = "404 (Not Found)"
    profiled.exit()
    shown = page.shows("This process exited on", profiled.name, "fill_cache")
    wait_for_chart(page)
    assert "Download for pprof" not in shown

    page.driver.refresh()
    page.shows("This process exited on", "its peak was")
    assert profiled.name in page.texts("//h1")[0]
    wait_for_chart(page)


def test_a_daemon_that_hangs_is_shown_as_lost_before_any_request_is_given_up(page, small_host):
    page.open(small_host.url)
    page.shows("worker-12", within="Processes")
    page.script("AbortController.prototype.abort = () => {}")
    with small_host.stopped():
        page.shows(UNREACHABLE)
    page.wait(lambda: UNREACHABLE not in page.text(), "the daemon to be back")


def test_the_figures_stay_while_the_daemon_is_away_and_then_go_on(page, small_host, start_on_procfs, procfs):
    page.open(small_host.url)
    page.shows("worker-12", within="Processes")

    page.excused_message = "net::ERR_"
    assert small_host.stop() == 0
    page.wait(lambda: UNREACHABLE in " ".join(page.texts('//*[@role = "alert"]')), "the warning")
    assert names(page)[0] == "worker-12"

    procfs.set_process(200, "newcomer", anon=64 * MIB)
    start_on_procfs(listen=urlsplit(small_host.url).netloc)
    page.expect(lambda: (names(page)[0], UNREACHABLE in page.text()), ("newcomer", False))
