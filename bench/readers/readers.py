"""What 128 readers of a large profile cost the daemon, when they keep asking and read next to nothing."""

import argparse
import contextlib
import os
import select
import socket
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

import report
from servers import BenchError, Memmond, run_memmond, wait_until
from support.agent import Table

READERS = 128
SECONDS = 15
MIB = 1 << 20
MAX_ADDED_BYTES = 32 * MIB
MAX_SCRAPE_SECONDS = 0.5
SHARED_FRAMES = 120


def fill(table: Table, stacks: int) -> None:
    """Make stacks of 128 frames, no two frames of the table alike, so that each has a name to look up."""
    parents = [0, *range(SHARED_FRAMES)]
    leaves: list[int] = []
    while len(leaves) < stacks:
        own = min(8, Table.MAX_NODES - len(parents))
        parents += [SHARED_FRAMES, *range(len(parents), len(parents) + own - 1)] if own else []
        leaves.append(len(parents) - 1 if own else len(parents) - 1 - len(leaves))
    table.fill(b"/nonexistent/program", parents, [(leaf, 4096 + leaf) for leaf in leaves])


@contextlib.contextmanager
def reader(daemon: Memmond, path: str) -> Iterator[socket.socket]:
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.connect(("127.0.0.1", urlsplit(daemon.url).port))
        connection.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        yield connection


def figure(daemon: Memmond, name: str) -> float:
    return float(daemon.get("/metrics").split(f"\n{name} ".encode())[1].split()[0])


def peak_bytes(daemon: Memmond) -> int:
    return int((daemon.proc / "status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def timed(action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    return time.monotonic() - start


def measure(build: Path, stacks: int, path: str) -> tuple[list[str], bool]:
    with run_memmond(build, {}) as daemon, contextlib.closing(Table()) as table:
        fill(table, stacks)
        if refusals := table.hand_over(daemon.folder / "agent/agent.sock"):
            raise BenchError(refusals[0])
        wait_until(lambda: figure(daemon, "memmond_agents") == 1, "the table")
        before, slowest, statuses = daemon.resident_bytes(), 0.0, Counter[str]()

        for _ in range(2):
            with contextlib.ExitStack() as stack:
                readers = [stack.enter_context(reader(daemon, path)) for _ in range(READERS)]
                end = time.monotonic() + SECONDS
                while time.monotonic() < end:
                    slowest = max(slowest, timed(lambda: daemon.get("/metrics")))
                    time.sleep(0.05)
                statuses.update(each.recv(12)[9:].decode() for each in select.select(readers, [], [], 0)[0])
        added, missed = peak_bytes(daemon) - before, figure(daemon, "memmond_missed_polls_total")

    met = added < MAX_ADDED_BYTES and missed == 0 and slowest < MAX_SCRAPE_SECONDS and "200" in statuses
    answers = ", ".join(f"{count} x {status}" for status, count in sorted(statuses.items()))
    return [f"{stacks:,}", "pprof" if "pprof" in path else "JSON", f"{added / MIB:.1f} MiB", f"{missed:.0f}",
            f"{slowest:.3f} s", answers, "yes" if met else "NO"], met


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench-readers", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    build, process = parser.parse_args().build, f"processes/{os.getpid()}"
    results = [measure(build, stacks, path) for stacks in (10000, Table.MAX_SITES)
               for path in (f"/api/v1/{process}/heap?limit={stacks}", f"/{process}/debug/pprof/heap")]

    headings = ["Stacks", "Reply", "Peak added", "Missed polls", "Slowest /metrics", "Answers", "Met"]
    print(report.markdown_table(headings, [row for row, _ in results]))
    return 0 if all(met for _, met in results) else 1


if __name__ == "__main__":
    sys.exit(main())
