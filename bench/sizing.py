"""What a host costs a Prometheus server, in memory and on disk.

A server scrapes one running memmond under many names, as if it were that many hosts. Its memory is taken
over the second half of the run, less that of a server with no targets. Its disk is a snapshot's block.
"""

import argparse
import contextlib
import json
import re
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

# What Prometheus puts in one chunk. With fewer, a chunk's header would count for too much.
SCRAPES = 120
START_SECONDS = 60


def fetch(url: str, method: str = "GET") -> str:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url, method=method), timeout=300) as response:
        return str(response.read().decode())


def print_series(address: str) -> None:
    kinds = Counter(match[1] or "other" for match in re.finditer(
        r"^(?!#)(?:memmond_(host|cgroup|group|process|pool)_)?.+", fetch(f"http://{address}/metrics"), re.M))
    print(f"series of the host: {kinds.total()} {dict(kinds)}")


@contextlib.contextmanager
def prometheus(folder: Path, address: str, hosts: int, interval_seconds: int) -> Iterator[str]:
    """Yields the server's URL."""
    targets = [{"targets": [address], "labels": {"instance": f"host-{number:05}.example:10466"}}
               for number in range(hosts)]
    settings, log = folder / "prometheus.yml", folder / "log"
    settings.write_text(json.dumps({"global": {"scrape_interval": f"{interval_seconds}s"},
                                    "scrape_configs": [{"job_name": "memmond", "static_configs": targets}]}))
    command = ["prometheus", f"--config.file={settings}", f"--storage.tsdb.path={folder}/data",
               "--web.listen-address=127.0.0.1:0", "--web.enable-admin-api"]
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as child:
        try:
            deadline = time.monotonic() + START_SECONDS
            while "Server is ready" not in log.read_text():
                if child.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"sizing: Prometheus did not start:\n{log.read_text()}")
                time.sleep(0.1)
            yield "http://" + re.findall(r'"Listening on" address=(\S+)', log.read_text())[0]
        finally:
            child.kill()


def own_figures(url: str) -> dict[str, float]:
    return {name: float(value) for name, value in re.findall(r"^(\w+) (\S+)$", fetch(f"{url}/metrics"), re.M)}


def print_memory(url: str, interval_seconds: int, idle_bytes: float) -> None:
    time.sleep(SCRAPES // 2 * interval_seconds)
    each = []
    for _ in range(SCRAPES // 2):
        time.sleep(interval_seconds)
        figures = own_figures(url)
        series = figures["prometheus_tsdb_head_series"]
        each.append((figures["process_resident_memory_bytes"] - idle_bytes) / series)
    print(f"series in the server: {series:.0f}")
    print(f"resident bytes a series: median {statistics.median(each):.0f}, most {max(each):.0f}")


def print_disk(url: str, folder: Path) -> None:
    fetch(f"{url}/api/v1/admin/tsdb/snapshot", "POST")
    [block] = folder.glob("data/snapshots/*/*")
    counts = json.loads((block / "meta.json").read_text())["stats"]
    chunk_bytes = sum(path.stat().st_size for path in (block / "chunks").iterdir())
    print(f"samples: {counts['numSamples']}")
    print(f"chunk bytes a sample: {chunk_bytes / counts['numSamples']:.2f}")
    print(f"index bytes a series: {(block / 'index').stat().st_size / counts['numSeries']:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("address", help="HOST:PORT of a memmond without TLS or password")
    parser.add_argument("--hosts", type=int, default=50, help="how many hosts it stands for (50)")
    parser.add_argument("--interval", type=int, default=10, help=f"seconds between {SCRAPES} scrapes (10)")
    options = parser.parse_args()

    print_series(options.address)
    with tempfile.TemporaryDirectory() as name, prometheus(Path(name), options.address, 0, 1) as url:
        idle_bytes = own_figures(url)["process_resident_memory_bytes"]
    with (tempfile.TemporaryDirectory() as name,
          prometheus(Path(name), options.address, options.hosts, options.interval) as url):
        print_memory(url, options.interval, idle_bytes)
        print_disk(url, Path(name))
    print_series(options.address)


if __name__ == "__main__":
    main()
