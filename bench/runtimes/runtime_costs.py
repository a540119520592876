"""Measure what profiling costs in Python, Node.js and Go beside their own profilers, and whether the live
bytes agree. Exit with 1 if a target is missed."""

import argparse
import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from report import markdown_table
from servers import BenchError, Memmond, run_memmond, wait_until

HERE = Path(__file__).parent
MIB = 1 << 20
SAMPLE_BYTES = 512 << 10
# Three standard errors.
TOLERANCE = 3

Command = list[str]


@dataclass(frozen=True)
class Row:
    measure: str
    own: str
    peers: str
    target: str
    met: bool


def agreement(name: str, own: float, peer_name: str, peer: float, samplers: int) -> Row:
    error = math.sqrt(samplers * SAMPLE_BYTES * peer)
    return Row(f"{name}, live", f"{own / MIB:.1f} MiB", f"{peer_name} {peer / MIB:.1f} MiB",
               f"within {TOLERANCE * error / MIB:.0f} MiB", abs(own - peer) <= TOLERANCE * error)


def count_instructions(command: Command, variables: dict[str, str]) -> float:
    output = subprocess.run(["valgrind", "--tool=cachegrind", "--cache-sim=no",
                             "--cachegrind-out-file=/dev/null",
                             *command], env=os.environ | variables | {"PYTHONHASHSEED": "0"}, check=True,
                            capture_output=True, text=True).stderr
    return float(max(int(count.replace(",", "")) for count in re.findall(r"I\s+refs:\s+([\d,]+)", output)))


@contextmanager
def holding(command: Command, variables: dict[str, str]) -> Iterator[tuple[int, float]]:
    """Yield its PID and the figure that it prints once it has filled up."""
    with subprocess.Popen(command, env=os.environ | variables, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as child:
        assert child.stdout
        yield child.pid, float(child.stdout.readline())


def sum_profile(node: dict[str, Any]) -> float:
    return float(node["selfSize"] + sum(map(sum_profile, node["children"])))


class Bench:
    def __init__(self, build: Path, daemon: Memmond, scratch: Path, runs: int) -> None:
        self.build, self.daemon, self.scratch, self.runs = build, daemon, scratch, runs
        self.folder = {"MEMMON_RUNTIME_DIR": str(daemon.settings_file.parent)}

    def pool(self, pid: int, name: str) -> float:
        pools = json.loads(self.daemon.get(f"/api/v1/pools?pid={pid}&pool={name}"))["pools"]
        return float(pools[0]["consumption_bytes"]) if pools else 0

    def live_bytes(self, pid: int) -> float:
        stacks = json.loads(self.daemon.get(f"/api/v1/processes/{pid}/heap?limit=1000"))["stacks"]
        return float(sum(stack["bytes"] for stack in stacks if stack["source"] == "heap"))

    def python(self) -> Iterator[Row]:
        prefixes = [each for each in os.environ.get("MEMMOND_RUNTIMES", "").split(":") if "memray" in each]
        if not prefixes:
            raise BenchError("memray is missing; install micromamba")
        python, program = f"{prefixes[0]}/bin/python3", str(HERE / "orders.py")
        capture = str(self.scratch / "memray")
        agent = self.folder | {"LD_PRELOAD": str(self.build / "libmemmon.so")}
        memray = ["-m", "memray", "run", "--quiet", "--force", "--trace-python-allocators", "--aggregate",
                  "-o", capture]

        def per_orders(interpreter: str, options: Command, variables: dict[str, str]) -> float:
            """Without the start."""
            few, many = (count_instructions([interpreter, *options, program, count], variables)
                         for count in ("200", "2200"))
            return many - few

        for interpreter in sys.executable, python:
            plain = per_orders(interpreter, [], {})
            own = 100 * (per_orders(interpreter, [], agent) / plain - 1)
            peers = {"tracemalloc": ["-X", "tracemalloc=16"]} if interpreter != python else {"memray": memray}
            version = subprocess.check_output([interpreter, "--version"], text=True).strip()
            yield Row(f"{version}, instructions", f"{own:.1f}%",
                      ", ".join(f"{name} {100 * (per_orders(interpreter, options, {}) / plain - 1):,.0f}%"
                                for name, options in peers.items()), "<= 5%", own <= 5)

        with holding([python, program, "100000", "wait"], agent) as (pid, _):
            self.daemon.wait_for_polls(2)
            own = self.pool(pid, "python-heap")
        with holding([python, "-X", "tracemalloc", program, "100000", "wait"], {}) as (_, traced):
            yield agreement("Python", own, "tracemalloc", traced, 1)
        subprocess.run([python, *memray, program, "100000"], check=True)
        peak = subprocess.check_output([python, "-c", "import memray, sys; "
                                        "print(memray.FileReader(sys.argv[1]).metadata.peak_memory)",
                                        capture])
        yield agreement("Python", own, "memray", float(peak), 1)

    def share_a_core(self, options: Command, orders: int) -> float:
        """Percent more CPU time than a plain run beside it, so that whatever slows the machine slows both."""
        core, program = str(min(os.sched_getaffinity(0))), str(HERE / "orders.js")
        children = [subprocess.Popen(["taskset", "-c", core, "node", *flags, program, str(orders)],
                                     env=os.environ | self.folder, cwd=self.scratch)
                    for flags in (Command(), options)]
        usages = [os.wait4(child.pid, 0)[2] for child in children]
        plain, profiled = (usage.ru_utime + usage.ru_stime for usage in usages)
        return float(100 * (profiled / plain - 1))

    def node(self) -> Iterator[Row]:
        agent = ["--require", str(self.build / "memmon.js")]
        own, peer = ([self.share_a_core(options, 1000000) for _ in range(self.runs)]
                     for options in (agent, ["--heap-prof"]))
        spread = statistics.stdev(own) / math.sqrt(self.runs)
        yield Row("Node.js, CPU time", f"{statistics.mean(own):.1f} \u00b1 {spread:.1f}%",
                  f"--heap-prof {statistics.mean(peer):.1f}%", "<= 3%", statistics.mean(own) <= 3)

        program = [str(HERE / "orders.js"), "100000", "wait"]
        subprocess.run(["node", "--heap-prof", "--heap-prof-name=own.json", *program], cwd=self.scratch,
                       check=True,
                       stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        peer_bytes = sum_profile(json.loads((self.scratch / "own.json").read_text())["head"])
        with holding(["node", *agent, *program], self.folder) as (pid, _):
            time.sleep(20)  # for a listing of the heap at rest
            yield agreement("Node.js", self.live_bytes(pid), "--heap-prof", peer_bytes, 2)

    def go(self) -> Iterator[Row]:
        program = self.scratch / "orders"
        subprocess.run(["go", "build", "-o", program, HERE / "orders.go"], check=True)
        with holding([str(program)], {}) as (pid, peer_bytes):
            wait_until(lambda: self.pool(pid, "go-heap") > 0, "the Go program to be read")
            self.daemon.wait_for_polls(2)
            yield agreement("Go", self.live_bytes(pid), "runtime.MemProfile", peer_bytes, 1)

            files = {line.split()[5] for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                     if "/" in line}
            foreign = len([file for file in files if "memmon" in file])
            yield Row("Go, files of memmond's in the program", str(foreign), "", "0", foreign == 0)


PARTS = {"python": Bench.python, "node": Bench.node, "go": Bench.go}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench-runtimes", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--part", choices=PARTS, action="append",
                        help="what to measure; repeatable (default: all)")
    parser.add_argument("--runs", type=int, choices=range(2, 101), default=3, metavar="N",
                        help="pairs of runs of Node.js, from 2 to 100 (default: 3)")
    arguments = parser.parse_args()

    build = arguments.build.resolve()
    with run_memmond(build, {}) as daemon, tempfile.TemporaryDirectory() as scratch:
        bench = Bench(build, daemon, Path(scratch), arguments.runs)
        rows = [row for part in arguments.part or PARTS for row in PARTS[part](bench)]
    print(markdown_table(["Measure", "memmond", "Peer", "Target", "Verdict"],
                         [[row.measure, row.own, row.peers, row.target, "met" if row.met else "MISSED"]
                          for row in rows]))
    return 0 if all(row.met for row in rows) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"bench-runtimes: {error}")
