"""Record Redis, a JVM, Node and Python, each leaking and each with a bounded cache, and judge the forecast.

It needs redis-server, a JDK and node, and up to 2 GiB of memory. The exit status is 1 if a verdict is wrong.
"""

import argparse
import contextlib
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from workloads import PROGRAMS, RUNTIMES

# Requests a second and the cache's capacity. The leak keeps 6 MiB a minute; the cache is full in 3 minutes.
BEHAVIOURS = {"leak": (100, 0), "cache": (500, 90_000)}

# The share of its limit that a recording reaches: a leak would be killed at its peak.
FULLNESS = {"leak": 1.0, "cache": 0.6}

RECORDING_SECONDS = 26 * 60


def read_consumption(pid: int) -> int:
    sizes = re.findall(r"^(?:RssAnon|VmSwap):\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.M)
    if not sizes:
        raise ProcessLookupError(f"process {pid} has ended")
    return sum(map(int, sizes)) * 1024


def record(folder: Path) -> None:
    with contextlib.ExitStack() as stack:
        runs = []
        for runtime, start in RUNTIMES.items():
            for behaviour, (rate, capacity) in BEHAVIOURS.items():
                scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                workload = stack.enter_context(start(scratch, capacity))
                file = stack.enter_context(open(folder / f"{runtime}-{behaviour}.csv", "w", buffering=1))
                file.write("seconds,bytes\n")
                runs.append((workload, rate, file))

        begin = time.monotonic()
        for second in range(RECORDING_SECONDS + 1):
            time.sleep(max(0, begin + second - time.monotonic()))
            for workload, rate, file in runs:
                file.write(f"{time.monotonic() - begin:.3f},{read_consumption(workload.pid)}\n")
                workload.serve(round(rate * random.uniform(0.4, 1.6)))


def replay(memmon: Path, recording: Path, *options: str) -> Any:
    command = [str(memmon), "replay", "--output", "json", *options, str(recording)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def format_time(seconds: float | None) -> str:
    return "never" if seconds is None else "{}m {:02}s".format(*divmod(round(seconds), 60))


def judge(memmon: Path, recording: Path, behaviour: str) -> bool:
    """Print a row. A leak has to end up growing with an alert; a cache steady, and never to have had one."""
    limit = replay(memmon, recording)["peak_bytes"] / FULLNESS[behaviour]
    summary = replay(memmon, recording, "--limit", f"{limit:.0f}")
    if behaviour == "leak":
        right = summary["trend"] == "growing" and summary["alert"] != "none"
    else:
        right = summary["trend"] == "steady" and not summary["alerts"]

    starts = {alert["alert"]: alert["start_seconds"] for alert in reversed(summary["alerts"])}
    times = [summary["first_growing_seconds"], starts.get("warning"), starts.get("critical")]
    print("|", " | ".join([recording.stem, f"{limit / 2**20:.0f} MiB", *map(format_time, times),
                           summary["trend"], "right" if right else "WRONG"]), "|")
    return bool(right)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memmon", type=Path, help="the program that judges")
    parser.add_argument("folder", type=Path, help="where the recordings go")
    parser.add_argument("--judge-only", action="store_true", help="use the recordings that are there")
    arguments = parser.parse_args()

    needed = [str(arguments.memmon.absolute()), *([] if arguments.judge_only else PROGRAMS)]
    if missing := [program for program in needed if not shutil.which(program)]:
        sys.exit(f"record: cannot find {', '.join(missing)}")
    if not arguments.judge_only:
        print(f"record: this takes {RECORDING_SECONDS // 60} minutes", file=sys.stderr)
        arguments.folder.mkdir(parents=True, exist_ok=True)
        record(arguments.folder)

    print("| Recording | Limit | Growing | Warning | Critical | Last trend | Verdict |")
    print("|---" * 7 + "|")
    verdicts = [judge(arguments.memmon.absolute(), arguments.folder / f"{runtime}-{behaviour}.csv", behaviour)
                for behaviour in BEHAVIOURS for runtime in RUNTIMES]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"record: {error}")
