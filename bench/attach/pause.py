"""Measure for how long attaching stops a process, beside heaptrack. Exits with 1 if it misses the target."""

import argparse
import contextlib
import os
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from report import markdown_table
from servers import run_memmond

TARGET_MILLISECONDS = 20
HEAPTRACK_RUNS = 3

# Each has tables to patch. libcurl brings about as many as a database server has.
LIBRARIES: dict[str, list[str]] = {"the C library": [], "about 30 libraries": ["libcurl-gnutls.so.4"]}


class Spinner:
    def __init__(self, child: subprocess.Popen[bytes]) -> None:
        self.child = child
        self.read()

    def read(self) -> float:
        assert self.child.stdout
        return int(self.child.stdout.readline()) / 1e6

    def longest_pause(self) -> float:
        """In milliseconds, since the last call."""
        self.child.send_signal(signal.SIGUSR1)
        return self.read()


@contextlib.contextmanager
def spinning(build: Path, libraries: list[str]) -> Iterator[Spinner]:
    with subprocess.Popen([build / "bench/attach/spinner", *libraries], stdout=subprocess.PIPE) as child:
        try:
            yield Spinner(child)
        finally:
            child.kill()


def measure_memmon(build: Path, runtime_dir: Path, libraries: list[str]) -> list[float]:
    """The pauses of the first attaching, which loads the agent, of detaching, and of attaching again."""
    pauses = []
    with spinning(build, libraries) as spinner:
        for command in "attach", "detach", "attach":
            spinner.longest_pause()
            subprocess.run([build / "memmon", command, str(spinner.child.pid)], check=True,
                           stdout=subprocess.DEVNULL,
                           env={"MEMMON_RUNTIME_DIR": str(runtime_dir)})
            pauses.append(spinner.longest_pause())
    return pauses


def measure_heaptrack(build: Path, libraries: list[str]) -> float:
    with spinning(build, libraries) as spinner, tempfile.TemporaryDirectory() as folder:
        with subprocess.Popen(["heaptrack", "--pid", str(spinner.child.pid)], cwd=folder,
                              start_new_session=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as heaptrack:
            assert heaptrack.stdout
            if not any(b"injection finished" in line for line in heaptrack.stdout):
                sys.exit("heaptrack did not attach")
            pause = spinner.longest_pause()
            os.killpg(heaptrack.pid, signal.SIGKILL)
    return pause


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the folder of a release build")
    parser.add_argument("--runs", type=int, default=50, help="processes to attach to (default: 50)")
    arguments = parser.parse_args()
    rows, missed = [], False

    with run_memmond(arguments.build, {}) as daemon:
        for name, libraries in LIBRARIES.items():
            runs = [measure_memmon(arguments.build, daemon.folder, libraries) for _ in range(arguments.runs)]
            medians = [statistics.median(pauses) for pauses in zip(*runs)]
            peer = statistics.median(measure_heaptrack(arguments.build, libraries)
                                     for _ in range(HEAPTRACK_RUNS))
            met = max(medians) < TARGET_MILLISECONDS
            missed |= not met
            rows.append([name,
                         *(f"{pause:.1f} ms" for pause in (*medians, max(max(run) for run in runs), peer)),
                         f"1/{peer / medians[0]:.0f}", "met" if met else "missed"])
    print(markdown_table(["A process with", "First attach", "Detach", "Attach again", "Longest",
                          "heaptrack", "Ratio",
                          f"< {TARGET_MILLISECONDS} ms"], rows))
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
