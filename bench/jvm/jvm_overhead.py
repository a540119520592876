"""Measure what libmemmon-jvm.so adds to a JVM's CPU time, and exit with 1 if it misses a target."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from java_sources import write_sources
from report import markdown_table
from servers import BenchError, Memmond, run_memmond

HERE = Path(__file__).parent
CHURN_GB = 20
LIVE_MB = 50
CLASSES = 60
MAX_PERCENT = 2


@dataclass(frozen=True)
class Pair:
    """CPU seconds of all threads, from start to exit."""

    plain: float
    watched: float


@dataclass(frozen=True)
class Row:
    measure: str
    unit: str
    figures: list[float]
    target: float | None = None

    @property
    def met(self) -> bool:
        return self.target is None or statistics.mean(self.figures) <= self.target

    def cells(self) -> list[str]:
        error = statistics.stdev(self.figures) / len(self.figures) ** 0.5
        verdict = [f"<= {self.target}{self.unit}", "met" if self.met else "MISSED"]
        return [self.measure, f"{statistics.mean(self.figures):.2f}{self.unit}", f"{error:.2f}{self.unit}",
                *(verdict if self.target else ["", ""])]


def cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"bench-jvm: this failed: {process.args!r}")
    return float(usage.ru_utime + usage.ru_stime)


class Bench:
    def __init__(self, arguments: argparse.Namespace, daemon: Memmond) -> None:
        self.daemon, self.scratch, self.runs = daemon, daemon.folder, arguments.runs
        self.tools = f"{arguments.jdk}/bin/" if arguments.jdk else ""
        self.agent = f"-agentpath:{arguments.build.resolve()}/libmemmon-jvm.so=runtime_dir={self.scratch}"
        self.java = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0))), f"{self.tools}java",
                     "-XX:ActiveProcessorCount=2", "-XX:+UseG1GC", "-Xms256m", "-Xmx256m"]
        subprocess.run([f"{self.tools}javac", "-d", self.scratch, HERE / "Churn.java"], check=True)

    def require_agent(self, pid: int) -> None:
        """An agent that had failed to start would cost nothing."""
        for _ in range(20):
            time.sleep(0.5)
            if any(each["pid"] == pid and each["agent"] == "jvm"
                   for each in self.daemon.api("processes")["processes"]):
                return
        sys.exit("bench-jvm: the agent did not reach memmond")

    def run_pair(self, arguments: Callable[[str], list[str]], run: int, check: bool) -> Pair:
        """Both share one core at the same time, so whatever slows the machine slows them alike."""
        sides: list[tuple[str, list[str]]] = [("plain", []), ("watched", [self.agent])]
        if run % 2:
            sides.reverse()
        processes = {side: subprocess.Popen([*self.java, *flags, *arguments(side)], stdout=subprocess.DEVNULL)
                     for side, flags in sides}
        try:
            if check:
                self.require_agent(processes["watched"].pid)
            return Pair(cpu_seconds(processes["plain"]), cpu_seconds(processes["watched"]))
        finally:
            for process in processes.values():
                process.kill()

    def churn_pairs(self, gigabytes: int, live_mb: int) -> list[Pair]:
        command = ["-cp", str(self.scratch), "Churn", str(gigabytes), str(live_mb)]
        return [self.run_pair(lambda _: command, run, gigabytes > 0 and run == 0) for run in range(self.runs)]

    def churn(self) -> Iterator[Row]:
        starts = [pair.watched - pair.plain for pair in self.churn_pairs(0, 0)]
        yield Row("Start, CPU time", " ms", [1000 * seconds for seconds in starts])

        # Seconds for each GB are the share of a core at 1 GB/s.
        start = statistics.mean(starts)
        shares = [100 * (pair.watched - pair.plain - start) / CHURN_GB
                  for pair in self.churn_pairs(CHURN_GB, LIVE_MB)]
        yield Row("Share of a core for each GB/s allocated", "%", shares, MAX_PERCENT)

    def javac(self) -> Iterator[Row]:
        listing = self.scratch / "sources.txt"
        listing.write_text("".join(f'"{path}"\n' for path in write_sources(self.scratch / "src", CLASSES)))

        def command(side: str) -> list[str]:
            return ["-m", "jdk.compiler/com.sun.tools.javac.Main", "-d", str(self.scratch / side),
                    f"@{listing}"]

        pairs = [self.run_pair(command, run, run == 0) for run in range(self.runs)]
        yield Row(f"javac, CPU time of {statistics.mean(pair.plain for pair in pairs):.0f} s", "%",
                  [100 * (pair.watched / pair.plain - 1) for pair in pairs], MAX_PERCENT)


PARTS = {"churn": Bench.churn, "javac": Bench.javac}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench-jvm", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--jdk", type=Path, metavar="DIR", help="the JDK to run (default: the one on PATH)")
    parser.add_argument("--part", choices=PARTS, action="append",
                        help="what to measure; repeatable (default: all)")
    parser.add_argument("--runs", type=int, choices=range(2, 101), default=10, metavar="N",
                        help="pairs of runs to take the mean of, from 2 to 100 (default: 10)")
    arguments = parser.parse_args()

    build = arguments.build.resolve()
    if not (build / "libmemmon-jvm.so").exists():
        sys.exit(f"bench-jvm: {build} was configured without a JDK; remove it and try again")
    with run_memmond(build, {}) as daemon:
        bench = Bench(arguments, daemon)
        rows = [row for part in arguments.part or PARTS for row in PARTS[part](bench)]

    head = ["Added to", "Mean", "Standard error", "Target", "Verdict"]
    print(markdown_table(head, [row.cells() for row in rows]))
    return 0 if all(row.met for row in rows) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"bench-jvm: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
