"""The parts of the web page, as read through a browser.Page."""

import os

from . import MIB
from .agent import pools_line, tell

ATTENTION, HEAP, FLAME = "What needs attention", "Heap", "Flame graph"
ANSWER, CHART = "Answer", "Chart"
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
    """Returns its plot, once that has a line."""
    page.wait(lambda: page.script("return document.querySelector('.plot .whole')?.getTotalLength()"),
              "a chart")
    return page.find("", CHART)


def legend(page):
    """The names and figures under the first chart."""
    return dict(page.script("""
        return Array.from(document.querySelectorAll('.chart + .legend li'), (item) =>
            [item.textContent.slice(0, item.textContent.length - item.lastChild.textContent.length).trim(),
             item.lastChild.textContent]);
    """))


def is_in_view(page, element):
    """Wholly, and with nothing on top of it."""
    return page.script("""
        const [element] = arguments, { top, bottom, left, right } = element.getBoundingClientRect();
        return top >= 0 && bottom <= innerHeight && left >= 0 && right <= innerWidth &&
            element.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2));
    """, element)


def report_pool(daemon, name):
    """It belongs to the test's own process."""
    line = pools_line({"name": name, "used_bytes": MIB, "limit_bytes": 8 * MIB})
    assert tell(daemon.agent_socket, line) == []
    daemon.wait_for_pool(os.getpid(), name, consumption_bytes=MIB)
