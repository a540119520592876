"""Keep memmond busy for a long time, and exit with 1 unless its memory and descriptors stay flat."""

import argparse
import os
import re
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from report import markdown_table
from servers import BenchError
from soak_load import Load
from soak_service import Service

# Twice the life of an empty group, and twice the time between two saves of the state.
WARM_UP_MINUTES = 10
# The daemon really grows for its first six minutes, and a trend may take six more to become steady.
TREND_SETTLED_MINUTES = 12
MINUTES = range(TREND_SETTLED_MINUTES + 1, 24 * 60 + 1)
# From the first quarter of the time after the warm-up to the last, by their medians. 128 KiB is what malloc
# adds to the heap in one step; resident memory also gains pages of code as rare paths first run. The median
# of the descriptors moves a little with the moment at which an exit is noticed.
MAX_RISES = {"Anonymous memory, KiB": 128, "Resident memory, KiB": 256, "Descriptors": 2, "Threads": 0,
             "The helper's anonymous memory, KiB": 128}


@dataclass(frozen=True)
class Sample:
    figures: dict[str, int]
    trend: str
    alert: str


def memory_kib(pid: int, line: str) -> int:
    """The figures in status may lag by many pages for each processor; these are exact."""
    return int(re.findall(rf"^{line}: +(\d+) kB", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)[0])


def take_sample(daemon: Service) -> Sample:
    figures = [memory_kib(daemon.pid, "Anonymous"), memory_kib(daemon.pid, "Rss"),
               len(os.listdir(f"/proc/{daemon.pid}/fd")), len(os.listdir(f"/proc/{daemon.pid}/task")),
               memory_kib(daemon.helper(), "Anonymous")]
    itself = daemon.api(f"processes/{daemon.pid}")
    return Sample(dict(zip(MAX_RISES, figures)), itself["trend"], itself["alert"])


def soak(daemon: Service, load: Load, minutes: int) -> list[Sample]:
    """Return a sample for each second."""
    samples = []
    started = time.monotonic()
    for second in range(60 * minutes):
        samples.append(take_sample(daemon))
        if second % 60 == 59:
            figures = "; ".join(f"{name} {value:,}" for name, value in samples[-1].figures.items())
            print(f"bench-soak: minute {second // 60 + 1}: {figures}; {samples[-1].trend}", file=sys.stderr)
        load.run_second(second)
        time.sleep(max(0, started + second + 1 - time.monotonic()))
    if load.counts["state saves"] < 2:
        raise BenchError("memmond has not been saving its state")
    return samples


def judge(samples: list[Sample]) -> list[tuple[list[str], bool]]:
    """Return the cells of each row, and whether it meets its target."""
    warm = samples[60 * WARM_UP_MINUTES:]
    quarter = len(warm) // 4
    rows = []
    for name, max_rise in MAX_RISES.items():
        values = [sample.figures[name] for sample in warm]
        first, last = statistics.median_low(values[:quarter]), statistics.median_low(values[-quarter:])
        rows.append(([name, f"{first:,}", f"{last:,}", f"{max(values):,}", f"{last - first:+,}",
                      f"<= {max_rise}"], last - first <= max_rise))
    settled = samples[60 * TREND_SETTLED_MINUTES:]
    for name, count in [("Seconds `growing`", sum(sample.trend == "growing" for sample in settled)),
                        ("Seconds with an alert", sum(sample.alert != "none" for sample in samples))]:
        rows.append(([name, "", "", "", f"{count:,}", "0"], count == 0))
    return rows


def run_and_report(minutes: int) -> bool:
    daemon, started = Service(), time.monotonic()
    load = Load(daemon)
    rows = judge(soak(daemon, load, minutes))

    head = ["Measure", "First quarter", "Last quarter", "Highest", "Result", "Target", "Verdict"]
    counts = ", ".join(f"{count:,} {name}" for name, count in load.counts.items())
    print(f"In {(time.monotonic() - started) / 60:.0f} minutes: {counts}",
          markdown_table(head, [[*cells, "met" if met else "MISSED"] for cells, met in rows]), sep="\n\n")
    return all(met for _, met in rows)


def parse_minutes(text: str) -> int:
    if not text.isdecimal() or int(text) not in MINUTES:
        raise argparse.ArgumentTypeError(f'"{text}" is not a number from {MINUTES[0]} to {MINUTES[-1]}')
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench-soak", description=__doc__)
    parser.add_argument("--print-minutes", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--minutes", type=parse_minutes, default=30, metavar="N",
                        help=f"how long to run, from {MINUTES[0]} to {MINUTES[-1]}; the first "
                             f"{WARM_UP_MINUTES} are the warm-up (default: 30)")
    arguments = parser.parse_args()

    # So that a bad option is refused before the guest boots.
    if arguments.print_minutes:
        print(arguments.minutes)
        return 0
    return 0 if run_and_report(arguments.minutes) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench-soak: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
