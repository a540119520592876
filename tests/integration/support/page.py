"""The parts of the web page, as read through a browser.Page."""

import os

from . import MIB
from .agent import pools_line, tell

ATTENTION, HEAP, FLAME = "What needs attention", "Heap", "Flame graph"
SEARCH, FIND = "Search by name", "Find a function"
UNREACHABLE = "The daemon cannot be reached"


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
