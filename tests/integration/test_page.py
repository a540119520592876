"""The web page, in a real browser. Every test also fails on a console error or a request to elsewhere."""

import functools
import gzip
import os
import re
import resource
import shutil
import socket
import subprocess
import time
from urllib.parse import quote, urlsplit

import pytest

from support import KIB, MIB, PATIENCE_SECONDS, wait_for
from support.agent import pools_line, tell
from support.boot import FakeClock
from support.cgroupfs import FakeCgroupfs
from support.daemon import run
from support.heap import AGENT, HEAP_PROGRAM, Profiled
from support.incidents import KillScene, wait_for_incident
from support.jvm import line_of, needs_agent
from test_agent_programs import NGINX
from test_alerts import CRITICAL_BY_SECONDS, LEAKER, LIMITED, SERVICE, Scene
from test_incidents import exhaust

Keys = pytest.importorskip("selenium.webdriver", reason="needs python3-selenium").Keys

from support.browser import Page, start_browser  # noqa: E402

MARKUP = "<img src=x>"
ATTENTION, HEAP, FLAME = "What needs attention", "Heap", "Flame graph"
SEARCH, FIND = "Search by name", "Find a function"
UNREACHABLE = "The daemon cannot be reached"

PROXY_SETTINGS = """
daemon off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen {address};
        location /hosts/one/ {{ proxy_pass {upstream}/; }}
        location / {{ return 404; }}
    }}
}}
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    driver = start_browser(tmp_path_factory.mktemp("browser"))
    yield driver
    driver.quit()


@pytest.fixture
def page(browser, cleanup, tmp_path):
    """It asks for `cleanup` so as to close before the daemon does."""
    page = Page(browser, tmp_path)
    yield page
    page.close()


@pytest.fixture
def scene(start_daemon, procfs, make_folder):
    return Scene(start_daemon, procfs, make_folder)


@pytest.fixture
def start_on_procfs(start_daemon, procfs, make_folder):
    """start_on_procfs(**options of Daemon), on a made-up host with no cgroups"""
    tree = FakeCgroupfs(make_folder(), procfs, 2)
    return functools.partial(start_daemon, "--path.procfs", procfs.root, "--path.cgroupfs", tree.root)


@pytest.fixture
def small_host(start_on_procfs, procfs):
    """A daemon that sees a dozen made-up processes, of which worker-N has N MiB and the PID 100 + N."""
    for number in range(1, 13):
        procfs.set_process(100 + number, f"worker-{number}", anon=number * MIB)
    return start_on_procfs()


@pytest.fixture
def preload(cleanup, make_folder):
    """preload(daemon, *commands, program=HEAP_PROGRAM), on a copy that the symbolizer may read"""
    def start(daemon, *commands, program=HEAP_PROGRAM):
        subject = Profiled(daemon, shutil.copy(program, make_folder()),
                           {"LD_PRELOAD": AGENT, "MEMMON_SAMPLE_BYTES": "16K"})
        cleanup.callback(subject.exit)
        for command in commands:
            subject.command(command)
        daemon.wait_for_process(subject.pid, agent="native", group=subject.name)
        return subject
    return start


@pytest.fixture
def profiled(daemon, preload):
    """fill_cache() holds three quarters of its heap, keep_objects() the rest, and churn() made garbage."""
    return preload(daemon, f"cache {24 * MIB}", f"keep {MIB} 8", "churn 1000 10000")


@pytest.fixture
def leak(start_daemon, make_folder, preload):
    """A daemon, and a real process that has leaked beside a larger cache, most of the way to its ulimit -d.

    The daemon's clock is made to run fast.
    """
    clock = FakeClock(make_folder(), int(time.clock_gettime(time.CLOCK_BOOTTIME)) + 10)
    daemon = start_daemon(interval="20ms", max_interval="20ms", env=clock.env)
    program = preload(daemon, f"cache {64 * MIB}")
    limit = program.status()["VmData"] + 32 * MIB
    resource.prlimit(program.pid, resource.RLIMIT_DATA, (limit, limit))

    for _ in range(26):
        program.command(f"keep {32 * KIB} 34")
        clock.set(clock.seconds + 20)
        daemon.wait_for_polls()
    daemon.wait_for_process(program.pid, alert="critical")
    return daemon, program


@pytest.fixture
def start_proxy(cleanup, make_folder, require):
    """start_proxy(daemon) returns the address, with a path, under which nginx serves it."""
    require(NGINX)

    def start(daemon):
        folder = make_folder()
        # It takes over a socket that is already listening, so there is no race for the port.
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.setblocking(False)
            address = "%s:%d" % listener.getsockname()
            (folder / "nginx.conf").write_text(
                PROXY_SETTINGS.format(address=address, upstream=daemon.url.rstrip("/")))
            nginx = subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"],
                                     env={"NGINX": f"{listener.fileno()};"}, pass_fds=[listener.fileno()])
        cleanup.callback(nginx.wait, PATIENCE_SECONDS)
        cleanup.callback(nginx.terminate)
        return f"http://{address}/hosts/one/"
    return start


def names(page, table="Processes"):
    return page.texts("//tbody/tr/td[1]/a", table)


def stacks(page):
    """The functions that allocated, as listed above the flame graph."""
    return page.texts("//tbody//button", HEAP)


def boxes(page):
    return page.texts("//button", FLAME)


def pressed(page):
    return page.texts('//button[@aria-pressed = "true"]')


def width(page, function):
    """As a share of the flame graph's."""
    return page.control(function, FLAME).rect["width"] / page.control("all", FLAME).rect["width"]


def wait_for_chart(page):
    """A copy of a canvas is blank."""
    canvas = page.find('//*[@role = "img"]//canvas', "Consumption")
    page.wait(lambda: page.script("""
        const [canvas] = arguments;
        return canvas.toDataURL() !== canvas.cloneNode().toDataURL();
    """, canvas), "the chart to be drawn")


def report_pool(daemon, name):
    """It belongs to the test's own process."""
    line = pools_line({"name": name, "used_bytes": MIB, "limit_bytes": 8 * MIB})
    assert tell(daemon.agent_socket, line) == []
    daemon.wait_for_pool(os.getpid(), name, consumption_bytes=MIB)


def check_view(page, *texts):
    """The view in the address comes back after a reload, and does not overflow the window."""
    view = page.view
    page.shows(*texts)
    page.driver.refresh()
    page.shows(*texts)
    page.wait(lambda: "Loading" not in page.text(), "all of the view")

    assert page.view == view
    assert page.script("const { scrollWidth, clientWidth } = document.documentElement;"
                       "return scrollWidth - clientWidth") <= 0, f"{view!r} scrolls sideways"


# From an alert to its cause

def test_clicks_lead_from_the_overview_to_a_leaking_process_and_its_leaking_function(page, leak):
    daemon, program = leak
    page.open(daemon.url)
    page.shows(f"{program.name} reaches its", "limit (ulimit -d) in about",
               "fastest-growing allocation is in keep_objects (heap.c:", within=ATTENTION)

    page.click(program.name, ATTENTION)
    page.shows("limit (ulimit -d) in about", "Projected", "Ceiling", "Anonymous", "Swap")
    wait_for_chart(page)
    page.expect(lambda: stacks(page)[:2], ["fill_cache", "keep_objects"])

    page.click("Growth", HEAP)
    page.expect(lambda: stacks(page), ["keep_objects"])
    assert boxes(page)[-3:] == ["main", "obey", "keep_objects"]

    page.driver.back()
    page.click("keep_objects", ATTENTION)
    page.expect(lambda: (pressed(page), stacks(page)), (["Growth"], ["keep_objects"]))


def test_an_alert_is_a_sentence_that_names_the_limit_the_time_left_and_the_grower(page, scene):
    daemon = scene.start()
    page.open(daemon.url)
    page.shows("Still learning", within=ATTENTION)

    scene.play(CRITICAL_BY_SECONDS)
    said = page.shows("app-web.slice reaches its 320 MiB limit in about",
                      f"leaker (PID {LEAKER}) grows by 30 MiB/min.", "Add the agent", within=ATTENTION)
    assert re.search(r"(?i)^critical.* in about \d+ (s|min) ", said) and "neighbour" not in said

    page.click("app-web.slice", ATTENTION)
    page.shows("Reaches the 320 MiB limit of app-web.slice")
    page.expect(lambda: names(page), ["leaker", "neighbour"])


@needs_agent
def test_an_out_of_memory_error_opens_with_its_chart_and_flame_graph(page, daemon, start_jvm):
    jvm = start_jvm(heap="32m", agent="sample_bytes=65536", daemon=daemon)
    daemon.wait_for_pool(jvm.pid, "jvm-heap", oom_errors_total=0)
    wait_for(lambda: len(daemon.history("pool", pid=jvm.pid, pool="jvm-heap")["points"]) > 1)
    exhaust(jvm)
    wait_for_incident(daemon, kind="jvm-oom", pid=jvm.pid)
    jvm.exit()

    page.open(daemon.url)
    page.click("Incidents")
    page.click(f"{jvm.name} raised an OutOfMemoryError", "Newest first")
    page.shows("“heap”", f"Subject.java:{line_of('leak')}")
    wait_for_chart(page)
    assert stacks(page)[0] == "Subject.leak"
    assert width(page, "Subject.leak") > 0.5
    assert b"Subject.leak" in gzip.decompress(page.download("Download for pprof"))


def test_a_kill_is_on_the_overview_and_on_the_page_of_its_victim(page, start_daemon, procfs, make_folder):
    kills = KillScene(start_daemon, procfs, make_folder)
    daemon = kills.start()
    pid = kills.add("victim")
    for _ in range(3):
        kills.clock.set(kills.clock.seconds + 10)
        daemon.wait_for_polls()
    kills.end(pid, kills=1)
    incident = wait_for_incident(daemon, pid=pid)
    sentence = "victim was killed for lack of memory"

    page.open(daemon.url)
    page.click(sentence, ATTENTION)
    page.shows("64 MiB limit of web.service", "48 MiB", "This process had no agent", "member-10")
    wait_for_chart(page)

    page.open(daemon.url, f"process?pid={pid}")
    page.shows("This process is gone")
    page.click(sentence)
    assert page.view == f"incident?id={incident['id']}"


def test_names_that_look_like_markup_stay_text(page, daemon, spawn, preload, tmp_path, require):
    require("objcopy")
    renamed = tmp_path / "heap"
    assert run("objcopy", "--strip-debug", "--remove-section=.note.gnu.build-id",
               f"--redefine-sym=keep_objects={MARKUP}", HEAP_PROGRAM, renamed).returncode == 0
    program = preload(daemon, f"keep {MIB} 8", program=renamed)
    subject = spawn(MARKUP)
    daemon.wait_for_process(subject.pid, group=MARKUP)
    report_pool(daemon, MARKUP)

    def assert_no_element():
        assert page.find_all("//main//img") == page.find_all('//*[@src = "x"]') == []

    for table in ("Processes", "Groups", "Pools"):
        page.open(daemon.url, f"?search={quote(MARKUP)}")
        page.wait(lambda: [name.startswith(MARKUP) for name in names(page, table)] == [True], table)
        assert_no_element()
        page.click(names(page, table)[0], table)
        page.wait(lambda: MARKUP in page.texts("//h1")[0] and MARKUP in page.driver.title, "the heading")
        page.shows("Consumption")
        assert_no_element()

    page.open(daemon.url, f"process?pid={program.pid}")
    page.click(MARKUP, FLAME)
    page.shows(f"{MARKUP}: 8 MiB", within=HEAP)
    assert stacks(page)[0] == MARKUP
    assert_no_element()


# Tables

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


# Heap profiles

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

    for pid, advice in ((LEAKER, f"[Service] Environment={line}"), (20, line)):
        page.open(daemon.url, f"process?pid={pid}")
        page.expect(lambda: page.texts("//pre", HEAP), [advice])
    page.open(daemon.url, "group?group=loose")
    page.shows("No member has an agent", line, within=HEAP)


# Addresses, and a phone's screen

def test_each_view_of_a_real_process_outlasts_a_reload_and_fits_a_phone(page, leak):
    daemon, program = leak
    pool = "a-pool-with-a-long-name-" + "x" * 30
    report_pool(daemon, pool)
    incident = wait_for_incident(daemon, kind="critical-alert", pid=program.pid)
    page.resize(360, 640)

    for view, *texts in [
        ("", "keep_objects", "Host memory", pool),
        (f"group?group={program.name}", "Size classes", f"{program.pid}"),
        (f"pool?pid={os.getpid()}&pool={pool}", f"{pool} of", "Consumption"),
        ("incidents", f"The alert on {program.name} became critical"),
        (f"incident?id={incident['id']}", "Heap at that moment", "fill_cache"),
        (f"process?pid={program.pid}", "Size classes", "Projected"),
    ]:
        page.open(daemon.url, view)
        check_view(page, *texts)

    page.click("Growth", HEAP)
    page.expect(lambda: stacks(page), ["keep_objects"])
    page.click("obey", FLAME)
    page.type(FIND, "keep")
    check_view(page, "Fastest-growing stacks", "matches (100%)")
    assert (pressed(page), page.control(FIND).get_property("value")) == (["Growth"], "keep")
    assert page.control("Zoom out").is_enabled()


def test_each_other_view_outlasts_a_reload_and_fits_a_phone(page, scene):
    daemon = scene.start()
    scene.play(CRITICAL_BY_SECONDS)
    page.resize(360, 640)

    for view, *texts in [
        ("?search=web", "reaches its 320 MiB limit", LIMITED),
        ("host", "The host", "Consumption", "neighbour"),
        (f"cgroup?cgroup={SERVICE}", SERVICE, "Projected", "leaker"),
        (f"process?pid={LEAKER}", "systemctl edit", "Projected"),
        ("nowhere", "There is no such page"),
    ]:
        page.open(daemon.url, view)
        check_view(page, *texts)


def test_back_returns_to_the_table_as_it_was_left(page, small_host):
    page.resize(1200, 400)
    page.open(small_host.url)
    page.type(SEARCH, "worker-1")
    page.click("Memory", "Processes")
    order = ["worker-1", "worker-10", "worker-11", "worker-12"]
    page.expect(lambda: (names(page), len(names(page, "Groups"))), (order, 4))
    link = page.control("worker-11", "Processes")
    scroll = page.script("arguments[0].scrollIntoView(); return scrollY", link)
    assert scroll > 0

    page.click("worker-11", "Processes")
    page.shows("What it is made of")
    assert (page.view, page.script("return scrollY")) == ("process?pid=111", 0)

    page.driver.back()
    page.expect(lambda: (names(page), page.script("return scrollY")), (order, scroll))
    page.driver.refresh()
    page.expect(lambda: names(page), order)
    assert page.control(SEARCH).get_property("value") == "worker-1"
    page.driver.forward()
    page.shows("What it is made of")


def test_the_page_works_under_a_path_of_a_proxy(page, daemon, profiled, start_proxy):
    base = start_proxy(daemon)
    page.open(base)
    page.type(SEARCH, profiled.name)
    page.click(profiled.name, "Processes")
    wait_for_chart(page)
    assert b"fill_cache" in gzip.decompress(page.download("Download for pprof"))
    links = page.script("return Array.from(document.links, (link) => link.href)")
    assert f"{base}metrics" in links and all(link.startswith(base) for link in links)

    page.excused_message = "502 (Bad Gateway)"
    assert daemon.stop() == 0
    page.click("Incidents")
    page.shows(UNREACHABLE)


# Keyboard and themes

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


# States

def test_an_empty_host_says_what_is_missing(page, start_on_procfs):
    daemon = start_on_procfs()
    page.open(daemon.url)
    page.shows("Still learning", "No cgroups", "No groups", "No processes", "memmon doctor")

    page.click("Incidents")
    page.shows("No incidents")

    page.excused_message = "404 (Not Found)"
    page.open(daemon.url, "incident?id=20200101-000000-1")
    page.shows("The daemon could not answer", "20200101-000000-1")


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
    shown = page.shows("This process is gone", "These are its last figures", profiled.name, "fill_cache")
    wait_for_chart(page)
    assert "Download for pprof" not in shown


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
