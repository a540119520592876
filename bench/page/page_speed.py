"""Measure how soon the page's overview is drawn, among 10,000 processes and with a month of history.
Exit with 1 if that takes over a second."""

import argparse
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from history_costs import add_month
from report import markdown_table
from servers import BenchError, in_crowd, run_memmond, wait_until
from support.browser import start_browser

LOADS = 7
OUTAGE = "return document.querySelector('.outage').innerText"
VIEWS = {"Overview, an hour": "", "Overview, a month": "?range=30d",
         "Overview, a moment 20 days ago": "?range=30d&at={then:.0f}"}

# Runs before the page's own scripts, and notes the first frame that has the chart and the tables.
STOPWATCH = """
    const isDrawn = () => document.querySelector('.plot .area') && ['Processes', 'Groups'].every(
        (table) => document.querySelector(`[aria-label^="${table}"] tbody a`));
    const look = () => requestAnimationFrame(() =>
        isDrawn() ? setTimeout(() => { window.drawnMs = performance.now(); }) : look());
    look();
"""


def time_load(browser: Any, url: str) -> float:
    browser.get("about:blank")
    browser.execute_cdp_cmd("Network.clearBrowserCache", {})
    browser.get(url)
    wait_until(lambda: bool(browser.execute_script("return window.drawnMs")), f"{url} to be drawn", 0.5)
    return float(browser.execute_script("return window.drawnMs")) / 1000


def measure(build: Path, size: int) -> list[tuple[str, float, float]]:
    """Each row is a measure, its seconds and its target."""
    with run_memmond(build, {"history": {"keep": 0}}) as daemon, tempfile.TemporaryDirectory() as folder:
        add_month(build, daemon, size)
        wait_until(lambda: len(daemon.members()) == size, "the whole crowd", 1)
        daemon.wait_for_polls(15)
        with start_browser(folder) as browser:
            browser.set_window_size(1280, 800)
            browser.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": STOPWATCH})
            rows = []
            for name, view in VIEWS.items():
                url = f"{daemon.url}/#/{view.format(then=time.time() - 20 * 86400)}"
                rows.append((name, statistics.median(time_load(browser, url) for _ in range(LOADS)), 1.0))

            daemon.process.send_signal(signal.SIGSTOP)
            began = time.monotonic()
            wait_until(lambda: bool(browser.execute_script(OUTAGE)),
                       "the page to miss the daemon", 0.05)
            return [*rows, ("A daemon that hangs is shown", time.monotonic() - began, 5)]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench-page", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--in-crowd", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--size", type=int, default=10000, help="the number of processes (default: 10000)")
    arguments = parser.parse_args()

    build = arguments.build.resolve()
    if not arguments.in_crowd:
        return subprocess.call(in_crowd(build, arguments.size, [sys.executable, *sys.argv, "--in-crowd"]))
    rows = measure(build, arguments.size)
    print(markdown_table(["Measure", "Result", "Target", "Verdict"],
                         [[name, f"{seconds:.2f} s", f"< {most:g} s", "met" if seconds < most else "MISSED"]
                          for name, seconds, most in rows]))
    return 0 if all(seconds < most for _, seconds, most in rows) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"bench-page: {error}")
