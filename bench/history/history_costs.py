"""Measure what the history costs, beside atop and beside a daemon without one, and how soon it answers about
a month. Exit with 1 if a target is missed."""

import argparse
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from report import markdown_table
from servers import BenchError, Memmond, in_crowd, run_memmond, running

PROCESSES = 1000
MIB = 1 << 20
DAY = 86400
SETTLING_SECONDS = 80

Row = tuple[str, str, str, bool]


def state_folder(daemon: Memmond) -> Path:
    """A daemon that root starts keeps its files apart from others."""
    return next(daemon.folder.glob("memmond-state"), daemon.folder)


def stored_bytes(daemon: Memmond) -> int:
    """With what is still in the write-ahead log, and without that file's own size, which does not grow."""
    with closing(sqlite3.connect(f"file:{state_folder(daemon)}/history.db?mode=ro", uri=True)) as database:
        return int(database.execute("SELECT sum(pgsize - unused) FROM dbstat").fetchone()[0])


def stir(pids: list[int], seconds: int) -> None:
    for _ in range(seconds):
        for pid in pids:
            os.kill(pid, signal.SIGUSR1)
        time.sleep(1)


def measure_costs(build: Path, seconds: int) -> Iterator[Row]:
    with (run_memmond(build, {}) as daemon, run_memmond(build, {"history": {"keep": 0}}) as plain,
          tempfile.TemporaryDirectory() as folder,
          running(["atop", "-w", Path(folder, "atop"), "10"], quiet=True)):
        def read() -> list[float]:
            return [stored_bytes(daemon), Path(folder, "atop").stat().st_size,
                    daemon.cpu_seconds(), plain.cpu_seconds()]

        pids = [member["pid"] for member in daemon.members()][::10]
        plain.members()
        stir(pids, SETTLING_SECONDS)
        before = read()
        stir(pids, seconds)
        disk, peer_disk, cpu, plain_cpu = (after - earlier for after, earlier in zip(read(), before))
        added = daemon.resident_bytes() - plain.resident_bytes()
    yield (f"Disk: {disk / seconds:.0f} B/s, and atop {peer_disk / seconds:,.0f}",
           f"1/{peer_disk / disk:.1f}",
           "< 1/10", 10 * disk < peer_disk)
    yield "CPU added", f"{cpu / plain_cpu - 1:.1%}", "< 10%", cpu < 1.1 * plain_cpu
    yield "Memory added", f"{added / MIB:.2f} MiB", "< 1.5 MiB", added < 1.5 * MIB


def time_route(daemon: Memmond, route: str) -> float:
    began = time.monotonic()
    daemon.get(f"/api/v1/{route}")
    return 1000 * (time.monotonic() - began)


def add_month(build: Path, daemon: Memmond, processes: int) -> float:
    """Give a daemon that keeps no history one of 30 days. Return the most bytes that it took on disk."""
    folder = state_folder(daemon)
    output = subprocess.check_output([build / "bench/history/month", folder, "30", str(processes), "256"])
    for file in folder.glob("history.db*"):
        os.chown(file, folder.stat().st_uid, -1)
    daemon.reload({})
    daemon.wait_for_polls(2)
    return float(output.split()[0])


def measure_month(build: Path) -> Iterator[Row]:
    with run_memmond(build, {"history": {"keep": 0}}) as daemon:
        now, most = time.time(), add_month(build, daemon, PROCESSES)
        yield "Disk for 30 days", f"{most / MIB:.0f} MiB", "< 256 MiB", most < 256 * MIB
        questions = {
            "list --at": [f"processes?at={now - ago}" for ago in (60, 7200, DAY, 3 * DAY, 29 * DAY)],
            "history of a group or a process": ["history?subject=group&group=service-01&since=0",
                                                "history?subject=process&pid=10000002&since=0"],
            "history of the host, with who rose most": [f"history?subject=host&since={now - ago}"
                                                        for ago in (3600, DAY, 30 * DAY)],
            "lives": ["lives?limit=2000", "lives?group=service-01&limit=2000"],
            "compare, or advise for one": ["compare?group=service-01", "advice?group=service-01"],
        }
        for name, routes in questions.items():
            slowest = max(min(time_route(daemon, route) for _ in range(3)) for route in routes)
            yield name, f"{slowest:.0f} ms", "< 200 ms", slowest < 200


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench-history", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--in-crowd", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--part", choices=["costs", "month"], help="what to measure (default: both)")
    parser.add_argument("--seconds", type=int, choices=range(50, 3601, 50), default=150, metavar="N",
                        help="for how long to measure the costs: a multiple of 50 (default: 150)")
    arguments = parser.parse_args()

    build = arguments.build.resolve()
    if not arguments.in_crowd:
        return subprocess.call(in_crowd(build, PROCESSES, [sys.executable, *sys.argv, "--in-crowd"],
                                        change_kib=256))
    rows = [*(measure_costs(build, arguments.seconds) if arguments.part != "month" else ()),
            *(measure_month(build) if arguments.part != "costs" else ())]
    print(markdown_table(["Measure", "Result", "Target", "Verdict"],
                         [[*row[:3], "met" if row[3] else "MISSED"] for row in rows]))
    return 0 if all(row[3] for row in rows) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"bench-history: {error}")
