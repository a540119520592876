"""Time memmon replay beside awk on the same rows, and exit with 1 if it misses a target."""

import argparse
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROWS = 1_000_000
ROUNDS = 3
START = 1_769_868_300

# The least that a peer could do: keep a peak and an average, and for CSV print as many numbers in a row.
AWK_SAMPLE = "{ if ($2 > peak) peak = $2; average += ($2 - average) / 4 }"
AWK = {
    "table": AWK_SAMPLE + " END { print peak, average }",
    "csv": AWK_SAMPLE + '{ printf "%s' + ",%.0f" * 15 + '\\n", $1' + ", $2, peak, average" * 5 + " }",
}

# Rows a second, as a multiple of awk's. Against mawk on the machine of docs/performance.md, each of these
# is half a million rows a second or so.
TARGETS = {"table": 0.2, "csv": 3.0}


def plain_row(second: int, size: int) -> str:
    return f"{START + second},{size}\n"


def grafana_row(second: int, size: int) -> str:
    return f"{time.strftime('%F %T', time.gmtime(START + second))},{size / 2**20:.2f} MiB\n"


def write_leak(path: Path, row: Callable[[int, int], str]) -> None:
    noise = random.Random(1)
    with path.open("w") as file:
        file.write("seconds,bytes\n")
        file.writelines(row(second, 2**28 + 500 * second + noise.randrange(2**24)) for second in range(ROWS))


def rows_per_second(command: list[str]) -> float:
    """By CPU time and the best of a few rounds, so that a busy machine changes little."""
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    times = []
    for _ in range(ROUNDS):
        before = used()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        times.append(used() - before)
    return ROWS / min(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memmon", type=Path)
    memmon = str(parser.parse_args().memmon.absolute())

    print("| Input | Output | memmon, rows/s | awk, rows/s | Ratio | Target | Verdict |")
    print("|---" * 7 + "|")
    met = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "series.csv")
        for name, row in {"seconds, bytes": plain_row, "dates, MiB": grafana_row}.items():
            write_leak(path, row)
            for output, target in TARGETS.items():
                ours = rows_per_second([memmon, "replay", "--limit", "1G", "--output", output, str(path)])
                peer = rows_per_second(["awk", "-F,", AWK[output], str(path)])
                met.append(ours / peer >= target)
                print(f"| {name} | {output} | {ours:,.0f} | {peer:,.0f} | {ours / peer:.2f} | >= {target} "
                      f"| {'met' if met[-1] else 'MISSED'} |")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
