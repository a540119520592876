"""The browser, and the hosts that it is shown."""

import functools
import resource
import shutil
import time

import pytest

from support import KIB, MIB
from support.boot import FakeClock
from support.cgroupfs import FakeCgroupfs
from support.heap import HEAP_PROGRAM, start_under_agent
from support.past import PastHost
from support.scene import Scene


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    """One for all of these files."""
    pytest.importorskip("selenium", reason="needs python3-selenium")
    from support.browser import start_browser

    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    driver = start_browser(tmp_path_factory.mktemp("browser"))
    yield driver
    driver.quit()


@pytest.fixture
def page(browser, cleanup, tmp_path):
    """It asks for `cleanup` so as to close before the daemon does."""
    from support.browser import Page

    page = Page(browser, tmp_path)
    yield page
    page.close()


@pytest.fixture(params=[(1280, 800, "light"), (360, 640, "dark")], ids=["desktop", "phone"])
def screen(request, page):
    """The page on each kind of screen, and in each theme."""
    width, height, theme = request.param
    page.resize(width, height)
    page.prefer(theme)
    page.is_phone = width < 600
    return page


@pytest.fixture
def past(start_daemon, procfs, make_folder):
    return PastHost(start_daemon, procfs, make_folder)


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
        return start_under_agent(cleanup, daemon, shutil.copy(program, make_folder()), commands, "16K")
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
