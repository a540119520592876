"""Measure libmemmon.so beside other heap profilers, and exit with 1 if it misses a target."""

import argparse
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from profilers import Setup, Setups
from report import markdown_table
from servers import BenchError, run_memmond

HERE = Path(__file__).parent
KIB = 1024

# Frames between main() and malloc, as in an ordinary server.
DEPTH = 20
# Of a program's instructions.
MAX_PERCENT = 2

Figures = dict[Setup, float]


@dataclass(frozen=True)
class Row:
    """What each profiler adds to its own allocator."""

    measure: str
    form: str
    figures: Figures
    target: str = ""
    met: bool = True


def least(profilers: list[Setup], runs: int, measure: Callable[[Setup], float]) -> Figures:
    """Noise only adds, and taking turns spreads it evenly. heaptrack is too slow to repeat much."""
    setups = dict.fromkeys(setup for each in profilers for setup in (each.baseline, each) if setup)
    figures: dict[Setup, list[float]] = {setup: [] for setup in setups}
    for run in range(runs):
        for setup in setups:
            if run == 0 or not setup.wrapper:
                figures[setup].append(measure(setup))
    return {setup: min(values) for setup, values in figures.items()}


def added(figures: Figures, scale: float = 1) -> Figures:
    return {setup: scale * (value - figures[setup.baseline])
            for setup, value in figures.items() if setup.baseline}


def added_percent(figures: Figures) -> Figures:
    return {setup: 100 * (value / figures[setup.baseline] - 1)
            for setup, value in figures.items() if setup.baseline}


class Bench:
    def __init__(self, build: Path, scratch: Path, runs: int) -> None:
        self.build, self.scratch, self.runs = build, scratch, runs
        self.setups = Setups(build, scratch)

    def run_pairs(self, setup: Setup, threads: int, live_mib: int, depth: int = DEPTH) -> tuple[float, float]:
        """Return the nanoseconds of a pair, and resident bytes."""
        numbers = threads, live_mib, depth, 1 if setup.wrapper else 12
        output = setup.run([str(self.build / "bench/agent/pairs"), *map(str, numbers)])
        nanoseconds, resident, samples = map(float, output.split("pairs: ")[1].split()[:3])
        if "libmemmon" in setup.preload and samples == 0:
            sys.exit(f"bench-agent: {setup.name} took no samples")
        return nanoseconds, resident

    def pair_gains(self, threads: int, live_mib: int, depth: int = DEPTH) -> Figures:
        return added(least(self.setups.all, self.runs,
                           lambda setup: self.run_pairs(setup, threads, live_mib, depth)[0]))

    def pairs(self) -> Iterator[Row]:
        setups = self.setups
        cases = [("1 thread", 1, 0), ("2 threads", 2, 0),
                 ("1 thread, 4 GiB live", 1, 4096), ("2 threads, 4 GiB live", 2, 4096)]
        for name, threads, live_mib in cases:
            gains = self.pair_gains(threads, live_mib)
            met = max(gains[setups.agent], gains[setups.agent_over_jemalloc]) < gains[setups.jemalloc]
            yield Row(f"Pair, {name}", "{:,.1f} ns", gains, "< prof:true", met)
        yield Row("Pair, 1 thread, shallow stack", "{:,.1f} ns", self.pair_gains(1, 0, depth=1))

    def program(self, name: str, command: list[str], judged: list[Setup]) -> Iterator[Row]:
        gains = added_percent(least(self.setups.samplers, 1, lambda setup: setup.instructions(command)))
        yield Row(f"{name}, instructions", "{:.1f}%", gains, f"<= {MAX_PERCENT}%",
                  all(gains[setup] <= MAX_PERCENT for setup in judged))
        seconds = least(self.setups.all, 2 * self.runs, lambda setup: setup.cpu_seconds(command))
        yield Row(f"{name}, CPU time", "{:,.1f}%", added_percent(seconds))

    def programs(self) -> Iterator[Row]:
        maps = str(self.scratch / "maps")
        subprocess.run(["g++", "-std=c++17", "-O2", "-o", maps, HERE / "maps.cc"], check=True)
        yield from self.program("Python", [sys.executable, "-S", str(HERE / "objects.py")],
                                [self.setups.agent])
        yield from self.program("C++", [maps], [self.setups.agent, self.setups.agent_over_jemalloc])

    def footprint(self) -> Iterator[Row]:
        agent, samplers = self.setups.agent, self.setups.samplers
        gains = added(least(samplers, 3, lambda setup: self.run_pairs(setup, 1, 1024)[1]), 1 / KIB)
        yield Row("Resident, 1 GiB live", "{:,.0f} KiB", gains, "<= 1,024 KiB", gains[agent] <= KIB)
        gains = added(least(samplers, 20 * self.runs, lambda setup: setup.wall_seconds(["true"])), 1000)
        yield Row("Start", "{:.2f} ms", gains, "< 1 ms", gains[agent] < 1)


PARTS = {"pairs": Bench.pairs, "programs": Bench.programs, "footprint": Bench.footprint}


def format_table(profilers: list[Setup], rows: list[Row]) -> str:
    lines = []
    for row in rows:
        cells = [row.form.format(row.figures[setup]) if setup in row.figures else "" for setup in profilers]
        lines.append([row.measure, *cells, row.target, row.target and ("met" if row.met else "MISSED")])
    return markdown_table(["Added to", *(setup.name for setup in profilers), "Target", "Verdict"], lines)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench-agent", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--part", choices=PARTS, action="append",
                        help="what to measure; repeatable (default: all)")
    parser.add_argument("--runs", type=int, choices=range(1, 101), default=5, metavar="N",
                        help="runs to take the best of, from 1 to 100 (default: 5)")
    arguments = parser.parse_args()

    build = arguments.build.resolve()
    # The agent's start includes handing its table over.
    with run_memmond(build, {}) as daemon:
        bench = Bench(build, daemon.folder, arguments.runs)
        rows = [row for part in arguments.part or PARTS for row in PARTS[part](bench)]

    print(format_table(bench.setups.all, rows))
    return 0 if all(row.met for row in rows) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"bench-agent: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
