"""Makes a sleeping crowd into a busy host."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from servers import BenchError, Memmond, children, running, wait_until

CHANGING_SHARE = 10
THREADED, THREADS = 10, 200
AGENTS = 50
BIRTHS_PER_SECOND = 50
# Long enough that a poll sees each of them.
LIFE_SECONDS = 1.5
SCRAPE_SECONDS = 15


@contextmanager
def more_members(build: Path, size: int, options: list[str], variables: list[str]) -> Iterator[list[int]]:
    """Start a small crowd of another kind, and give its PIDs."""
    with running(["env", *variables, build / "bench/crowd", "-n", str(size), "-c", "256", "-e", *options,
                  "--", "sleep", "infinity"]) as crowd:
        wait_until(lambda: len(children(crowd.pid)) > size, "more members")
        *members, sleeper = children(crowd.pid)
        try:
            yield members
        finally:
            os.kill(sleeper, signal.SIGKILL)


def stir(daemon: Memmond, pids: list[int], stop: threading.Event) -> None:
    young: list[subprocess.Popen[bytes]] = []
    began = time.monotonic()

    for birth in count():
        if stop.wait(began + birth / BIRTHS_PER_SECOND - time.monotonic()):
            break
        young = [each for each in young if each.poll() is None]
        young.append(subprocess.Popen(["sleep", str(LIFE_SECONDS)]))
        for pid in pids[birth % BIRTHS_PER_SECOND::BIRTHS_PER_SECOND]:
            os.kill(pid, signal.SIGUSR1)
        if birth % (SCRAPE_SECONDS * BIRTHS_PER_SECOND) == 0:
            daemon.get("/metrics", {"Accept-Encoding": "gzip"})
    for each in young:
        each.wait()


@contextmanager
def busy_host(build: Path, daemon: Memmond) -> Iterator[None]:
    sleepers = [member["pid"] for member in daemon.members()]
    agent = [f"LD_PRELOAD={build / 'libmemmon.so'}", f"MEMMON_RUNTIME_DIR={daemon.folder}"]
    stop = threading.Event()

    with (more_members(build, THREADED, ["-t", str(THREADS)], []) as threaded,
          more_members(build, AGENTS, [], agent) as profiled):
        wait_until(lambda: daemon.metric("memmond_agents") >= AGENTS, "the agents", 1)
        changing = [*threaded, *(each for pids in (sleepers, profiled) for each in pids[::CHANGING_SHARE])]
        thread = threading.Thread(target=stir, args=(daemon, changing, stop))
        thread.start()
        try:
            yield
            if not thread.is_alive():
                raise BenchError("the load has stopped")
        finally:
            stop.set()
            thread.join()
