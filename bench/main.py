"""Measure memmond beside prometheus-process-exporter, and exit with 1 if it misses a target."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import report
from measure import PARTS
from servers import in_crowd

SIZES = [1000, 10000]
MAX_SIZE = 20000


def parse_size(text: str) -> int:
    if not text.isdecimal() or not SIZES[0] <= int(text) <= MAX_SIZE:
        raise argparse.ArgumentTypeError(f'"{text}" is not a number from {SIZES[0]} to {MAX_SIZE}')
    return int(text)


def measure_in_crowd(build: Path, size: int, parts: list[str]) -> list[report.Result]:
    measure = [sys.executable, str(Path(__file__).with_name("measure.py")), str(build), str(size), *parts]

    finished = subprocess.run(in_crowd(build, size, measure), stdout=subprocess.PIPE, check=False)
    if finished.returncode != 0:
        sys.exit(f"bench: the measurement at {size:,} processes failed")
    return [report.Result(**fields) for fields in json.loads(finished.stdout)]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--size", type=parse_size, action="append", metavar="PROCESSES",
                        help="size of the crowd; repeatable (default: 1000 and 10000)")
    parser.add_argument("--part", choices=PARTS, action="append",
                        help="what to measure; repeatable (default: all)")
    arguments = parser.parse_args()

    results = []
    for size in arguments.size or SIZES:
        results += measure_in_crowd(arguments.build, size, arguments.part or list(PARTS))

    print(report.describe_machine(), report.format_table(results), sep="\n\n")
    return 0 if all(result.met for result in results) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
