"""Addresses, the browser's history, a proxy, and a phone's screen."""

import gzip
import os
import socket
import subprocess

import pytest

from support import PATIENCE_SECONDS
from support.incidents import wait_for_incident
from support.nginx import NGINX, configure_nginx
from support.page import (FIND, FLAME, HEAP, SEARCH, UNREACHABLE, names, pressed, report_pool, stacks,
                          wait_for_chart)
from support.scene import CRITICAL_BY_SECONDS, LEAKER, LIMITED, SERVICE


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
            command = configure_nginx(folder, f"listen {address};", "location / { return 404; }",
                                      f"location /hosts/one/ {{ proxy_pass {daemon.url.rstrip('/')}/; }}",
                                      as_this_user=True)
            nginx = subprocess.Popen(command, env={"NGINX": f"{listener.fileno()};"},
                                     pass_fds=[listener.fileno()])
        cleanup.callback(nginx.wait, PATIENCE_SECONDS)
        cleanup.callback(nginx.terminate)
        return f"http://{address}/hosts/one/"
    return start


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


def test_each_view_of_a_real_process_outlasts_a_reload_and_fits_a_phone(page, leak):
    daemon, program = leak
    pool = "a-pool-with-a-long-name-" + "x" * 30
    report_pool(daemon, pool)
    incident = wait_for_incident(daemon, kind="critical-alert", pid=program.pid)
    page.resize(360, 640)

    for view, *texts in [
        ("", "keep_objects", "Host memory", pool),
        (f"group?group={program.name}", "Size classes", f"{program.pid}"),
        (f"pool?pid={os.getpid()}&pool={pool}", f"{pool} of", "Memory over time"),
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
    assert (pressed(page), page.control(FIND).get_property("value")) == (["1 hour", "Growth"], "keep")
    assert page.control("Zoom out").is_enabled()


def test_each_other_view_outlasts_a_reload_and_fits_a_phone(page, scene):
    daemon = scene.start()
    scene.play(CRITICAL_BY_SECONDS)
    page.resize(360, 640)

    for view, *texts in [
        ("", "reaches its 320 MiB limit"),
        ("?search=web", LIMITED),
        ("host", "The host", "Memory over time", "neighbour"),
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
    assert page.focused == page.control("worker-11", "Processes")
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
