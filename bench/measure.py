"""The measurements. main.py runs this inside the crowd's PID namespace, and reads the results as JSON.

    measure.py BUILD-DIR SIZE PART...
"""

import json
import math
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from busy import busy_host
from report import Result
from servers import BenchError, Memmond, Server, cpu_seconds, run_memmond, run_peer, running, wait_until

MIB = 1 << 20
SEARCHED_PER_POLL = 128
# The slab objects and the page of read buffer behind an open statm file.
KERNEL_BYTES_PER_DESCRIPTOR = 4400
# What memmond is built to keep: see docs/architecture.md.
MAX_HELD_DESCRIPTORS = 2048
LONG_HISTORIES = 256
LONG_HISTORY_POINTS = 256
DEFAULT_MAX_INTERVAL_SECONDS = 5

# Every process is due equally often in this time, and the history is written once.
CPU_WINDOW_SECONDS = 25
ATOP_SAMPLES = 4
LOAD_SECONDS = 8
LOAD_CONNECTIONS = 4
# process-exporter is scraped until it has given both this many collections and this much time.
PEER_MIN_COLLECTIONS = 3
PEER_MIN_SECONDS = 5


@dataclass(frozen=True)
class Peer:
    """What process-exporter costs in this crowd."""

    collection_cpu_seconds: float
    resident_bytes: float
    requests_per_second: float


@dataclass(frozen=True)
class Trial:
    build: Path
    size: int
    peer: Peer
    atop_sample_cpu_seconds: float


def load_with_wrk(server: Server, seconds: int) -> int:
    """Return how many requests for /metrics were completed."""
    output = subprocess.run(["wrk", "--threads=1", f"--connections={LOAD_CONNECTIONS}",
                             f"--duration={seconds}s", f"--timeout={seconds * 2}s", f"{server.url}/metrics"],
                            stdout=subprocess.PIPE, text=True, check=True).stdout
    match = re.search(r"(\d+) requests in", output)
    if not match or "Non-2xx" in output or "Socket errors" in output:
        raise BenchError(f"requests failed under wrk:\n{output}")
    return int(match[1])


def count_peer_members(metrics: bytes) -> int:
    counts = re.findall(rb'^namedprocess_namegroup_num_procs\{groupname="crowd-\d+"\} (\d+)', metrics, re.M)
    return sum(map(int, counts))


def measure_peer(size: int, under_load: bool) -> Peer:
    with run_peer() as peer:
        residents: list[int] = []
        started, cpu_before = time.monotonic(), peer.cpu_seconds()
        while len(residents) < PEER_MIN_COLLECTIONS or time.monotonic() < started + PEER_MIN_SECONDS:
            if count_peer_members(peer.get("/metrics")) < size:
                raise BenchError("process-exporter does not see the whole crowd")
            residents.append(peer.resident_bytes())
        collection_cpu_seconds = (peer.cpu_seconds() - cpu_before) / len(residents)

        rate = math.nan
        if under_load:
            collection_seconds = (time.monotonic() - started) / len(residents)
            seconds = max(LOAD_SECONDS, math.ceil(collection_seconds * PEER_MIN_COLLECTIONS))
            # It collects for one request at a time. The one that wrk cuts short counts in its favour.
            rate = (load_with_wrk(peer, seconds) + 1) / seconds
        return Peer(collection_cpu_seconds, statistics.median(residents), rate)


def measure_atop(size: int) -> float:
    """Return the CPU time of one sample, after the first."""
    interval = math.ceil(size / 4000)

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "atop")
        with running(["atop", "-w", file, str(interval)], quiet=True) as atop:
            readings = []
            for _ in range(ATOP_SAMPLES + 1):
                written = max(file.stat().st_size if file.exists() else 0, 1024)
                wait_until(lambda: file.exists() and file.stat().st_size > written, "atop's sample", 0.05)
                readings.append(cpu_seconds(atop.pid))
    return (readings[-1] - readings[0]) / ATOP_SAMPLES


def wait_for_interval(daemon: Memmond, size: int, seconds: int) -> None:
    def is_settled() -> bool:
        return [member["poll_interval_seconds"] for member in daemon.members()] == [seconds] * size

    wait_until(is_settled, f"memmond to poll the whole crowd every {seconds} s", pause_seconds=1)


def cpu_seconds_per_poll(daemon: Memmond, seconds: int = CPU_WINDOW_SECONDS) -> float:
    """Watch a daemon that polls once a second."""
    daemon.wait_for_polls(1)
    # Begin and end halfway between two polls, so that none is cut in two.
    time.sleep(0.5)
    polls_before, cpu_before = daemon.polls(), daemon.cpu_seconds()
    time.sleep(seconds)
    spent = daemon.cpu_seconds() - cpu_before
    polls = daemon.polls() - polls_before
    if abs(polls - seconds) > 1:
        raise BenchError(f"memmond polled {polls} times in {seconds} seconds")
    return spent / min(polls, seconds)


def cpu_result(measure: str, trial: Trial, seconds: float, reference_seconds: float, target: float) -> Result:
    return Result(f"CPU, {measure}", trial.size, "ms", seconds * 1000, reference_seconds * 1000, target)


def keep_awake(pids: list[int], stop: threading.Event) -> None:
    while not stop.wait(0.5):
        for pid in pids:
            os.kill(pid, signal.SIGUSR2)


def measure_poll(trial: Trial) -> Iterator[Result]:
    stop, reference = threading.Event(), trial.peer.collection_cpu_seconds

    with run_memmond(trial.build, {"max_interval": "1s"}) as daemon:
        wait_for_interval(daemon, trial.size, 1)
        wait_for_start(daemon, trial.size)
        asleep = cpu_seconds_per_poll(daemon)
        threading.Thread(target=keep_awake, args=([each["pid"] for each in daemon.members()], stop),
                         daemon=True).start()
        awake = cpu_seconds_per_poll(daemon)
        stop.set()
    yield cpu_result("poll of every process", trial, asleep, reference, 1 / 80)
    yield cpu_result("the same, if each has run", trial, awake, reference, 1 / 80)
    yield cpu_result("the same, beside atop", trial, awake, trial.atop_sample_cpu_seconds, 1 / 16)


def wait_for_start(daemon: Memmond, size: int) -> None:
    """The search for running agents belongs to the start."""
    daemon.wait_for_polls(size // SEARCHED_PER_POLL + 3 - daemon.polls())


def measure_idle(trial: Trial) -> Iterator[Result]:
    with run_memmond(trial.build, {}) as daemon:
        wait_for_interval(daemon, trial.size, DEFAULT_MAX_INTERVAL_SECONDS)
        wait_for_start(daemon, trial.size)
        young = cpu_seconds_per_poll(daemon)
        settled = cpu_seconds_per_poll(daemon, 2 * CPU_WINDOW_SECONDS)
    yield cpu_result("idle second, at first", trial, young, trial.peer.collection_cpu_seconds, 1 / 300)
    yield cpu_result("idle second, later", trial, settled, trial.peer.collection_cpu_seconds, 1 / 300)


def measure_busy(trial: Trial) -> Iterator[Result]:
    with run_memmond(trial.build, {}) as daemon, busy_host(trial.build, daemon):
        reference = measure_peer(trial.size, under_load=False).collection_cpu_seconds
        wait_for_start(daemon, trial.size)
        seconds = cpu_seconds_per_poll(daemon, 2 * CPU_WINDOW_SECONDS)
    yield cpu_result("busy second", trial, seconds, reference, 1 / 50)


def earn_long_histories(daemon: Memmond, pids: list[int]) -> None:
    """Make these members change until the long histories are taken. They end as they began."""
    # The daemon and this program may earn theirs first, so the last few members can miss out.
    witness = pids[-8]

    def change_twice_and_check() -> bool:
        for _ in range(2):
            for pid in pids:
                os.kill(pid, signal.SIGUSR1)
            daemon.wait_for_polls(2)
        return bool(daemon.api(f"history?subject=process&pid={witness}")["capacity"] == LONG_HISTORY_POINTS)

    wait_until(change_twice_and_check, "long histories", pause_seconds=0)


def check_histories_full(daemon: Memmond) -> None:
    def capacity_if_full(query: str) -> int:
        history = daemon.api(f"history?subject={query}")
        if len(history["points"]) < history["capacity"]:
            raise BenchError(f"the history of {query} has {len(history['points'])} of "
                             f"{history['capacity']} points")
        return int(history["capacity"])

    capacity_if_full("host")
    for group in daemon.api("groups")["groups"]:
        capacity_if_full(f"group&group={group['group']}")
    capacities = [capacity_if_full(f"process&pid={each['pid']}")
                  for each in daemon.api("processes")["processes"]]
    if capacities.count(LONG_HISTORY_POINTS) < LONG_HISTORIES:
        raise BenchError(f"{capacities.count(LONG_HISTORY_POINTS)} processes have a long history, "
                         f"fewer than {LONG_HISTORIES}")


def measure_memory(trial: Trial) -> Iterator[Result]:
    # Poll as fast as it can, to live through minutes in seconds.
    with run_memmond(trial.build, {"interval": "10ms", "max_interval": "10ms"}) as daemon:
        pids = [member["pid"] for member in daemon.members()]
        earn_long_histories(daemon, pids[:LONG_HISTORIES])
        daemon.wait_for_polls(LONG_HISTORY_POINTS)
        daemon.reload({})
        check_histories_full(daemon)
        daemon.get("/metrics")
        if len(daemon.members()) != trial.size:
            raise BenchError("memmond does not see the whole crowd")
        resident = daemon.resident_bytes() + daemon.children_bytes()
        pinned = daemon.held_descriptors() * KERNEL_BYTES_PER_DESCRIPTOR

    reference = trial.peer.resident_bytes / MIB
    yield Result("Resident memory", trial.size, "MiB", resident / MIB, reference, 0.6)
    yield Result("Resident and kernel memory", trial.size, "MiB", (resident + pinned) / MIB, reference, 0.8)


def measure_scrape(trial: Trial) -> Iterator[Result]:
    with run_memmond(trial.build, {}) as daemon:
        # Begin just after a poll, so that the number due is beyond doubt.
        daemon.wait_for_polls(1)
        polls_before, started = daemon.polls(), time.monotonic()
        requests = load_with_wrk(daemon, LOAD_SECONDS)
        due = math.floor(time.monotonic() - started)
        polls = daemon.polls() - polls_before

    yield Result("/metrics under wrk", trial.size, "req/s", requests / LOAD_SECONDS,
                 trial.peer.requests_per_second, 1000, more_is_better=True)
    yield Result("Polls under wrk, of those due", trial.size, "polls", polls, due, 1, more_is_better=True)


PARTS: dict[str, Callable[[Trial], Iterator[Result]]] = {
    "idle": measure_idle,  # first, while the crowd is young
    "poll": measure_poll,
    "busy": measure_busy,
    "memory": measure_memory,
    "scrape": measure_scrape,
}


def main(build: Path, size: int, parts: list[str]) -> None:
    def announce(step: str) -> None:
        print(f"bench: {size:,} processes: {step}", file=sys.stderr)

    announce("process-exporter")
    trial = Trial(build, size, measure_peer(size, under_load="scrape" in parts),
                  measure_atop(size) if "poll" in parts else math.nan)
    results: list[Result] = []
    for part in parts:
        announce(part)
        results += PARTS[part](trial)
    json.dump([asdict(result) for result in results], sys.stdout)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
