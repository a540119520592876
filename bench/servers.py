"""Starts memmond and process-exporter, talks to them, and reads what they cost from /proc."""

import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

PATIENCE_SECONDS = 180
PEER_EXAMPLE = Path("/usr/share/doc/prometheus-process-exporter/examples/all.yaml")
# The same rule, for a system that leaves out /usr/share/doc.
PEER_RULES = {"process_names": [{"name": "{{.Comm}}", "cmdline": [".+"]}]}

# Loopback must not go through a proxy that the environment names.
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class BenchError(Exception):
    """A measurement could not be taken, or would not mean what it claims."""


def wait_until(condition: Callable[[], bool], description: str, pause_seconds: float = 0.1) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"waited {PATIENCE_SECONDS} seconds for {description}")
        time.sleep(pause_seconds)


def children(pid: int) -> list[int]:
    """Those of its main thread, oldest first."""
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def cpu_seconds(pid: int) -> float:
    """Of all its threads and children. From its CPU clock, as the ticks in stat are longer than a poll."""
    own = time.clock_gettime(~pid << 3 | 2)  # what clock_getcpuclockid() gives
    ended = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]))
    return own + ended / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children(pid)))


def private_bytes(pid: int) -> int:
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    sizes = re.findall(r"^Private_(?:Clean|Dirty): +(\d+)", rollup, re.MULTILINE)
    return 1024 * sum(map(int, sizes)) + sum(map(private_bytes, children(pid)))


class Server:
    def __init__(self, process: "subprocess.Popen[bytes]", address: str) -> None:
        self.process = process
        self.url = f"http://{address}"
        self.proc = Path(f"/proc/{process.pid}")

    def get(self, path: str, headers: dict[str, str] | None = None) -> bytes:
        request = urllib.request.Request(self.url + path, headers=headers or {})
        with opener.open(request, timeout=PATIENCE_SECONDS) as response:
            return bytes(response.read())

    def answers(self, path: str) -> bool:
        if self.process.poll() is not None:
            raise BenchError(f"{self.process.args!r} exited with status {self.process.returncode}")
        try:
            self.get(path)
        except OSError:
            return False
        return True

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.process.pid)

    def resident_bytes(self) -> int:
        return int((self.proc / "status").read_text().split("VmRSS:")[1].split()[0]) * 1024

    def children_bytes(self) -> int:
        """What its children, such as the helper, add to its resident memory."""
        return sum(map(private_bytes, children(self.process.pid)))

    def held_descriptors(self) -> int:
        """Count the open statm files. Those of a /proc that is mounted nowhere lack /proc in their path."""
        count = 0
        for link in (self.proc / "fd").iterdir():
            with suppress(FileNotFoundError):
                count += bool(re.search(r"/\d+/statm$", str(link.readlink())))
        if count == 0:
            raise BenchError("memmond seems to hold no statm file open")
        return count


class Memmond(Server):
    def __init__(self, process: "subprocess.Popen[bytes]", address: str, settings_file: Path) -> None:
        super().__init__(process, address)
        self.settings_file = settings_file
        # Its runtime and state directory, which goes when it does.
        self.folder = settings_file.parent

    def api(self, path: str) -> Any:
        return json.loads(self.get(f"/api/v1/{path}"))

    def members(self) -> list[dict[str, Any]]:
        """Return the crowd's processes, from a full listing."""
        return [each for each in self.api("processes")["processes"] if each["comm"].startswith("crowd-")]

    def metric(self, series: str) -> float:
        match = re.search(rf"^{re.escape(series)} (\S+)$", self.get("/metrics").decode(), re.MULTILINE)
        if not match:
            raise BenchError(f"/metrics has no {series}")
        return float(match[1])

    def polls(self) -> int:
        return int(self.metric("memmond_polls_total"))

    def wait_for_polls(self, count: int) -> None:
        goal = self.polls() + count
        wait_until(lambda: self.polls() >= goal, f"{count} polls", pause_seconds=0.02)

    def reload(self, settings: dict[str, Any]) -> None:
        self.settings_file.write_text(json.dumps(settings))
        self.process.send_signal(signal.SIGHUP)


def in_crowd(build: Path, size: int, command: list[str], change_kib: int = 1024) -> list[str]:
    """Make a command run in a PID namespace that holds a crowd and nothing of the host."""
    unshare = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    if os.geteuid() != 0:
        unshare.append("--map-current-user")
    return [*unshare, str(build / "bench/crowd"), "-n", str(size), "-c", str(change_kib), "--", *command]


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def running(command: list[str | Path], quiet: bool = False) -> Iterator["subprocess.Popen[bytes]"]:
    errors = subprocess.DEVNULL if quiet else None
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def run_memmond(build: Path, settings: dict[str, Any]) -> Iterator[Memmond]:
    with tempfile.TemporaryDirectory() as folder:
        address, settings_file = free_address(), Path(folder, "memmond.yml")
        settings_file.write_text(json.dumps(settings))
        with running([build / "memmond", "--config.file", settings_file, "--web.listen-address", address,
                      "--runtime-dir", folder, "--state-dir", folder, "--log.level", "warning"]) as process:
            daemon = Memmond(process, address, settings_file)
            wait_until(lambda: daemon.answers("/-/ready"), "memmond to start")
            yield daemon


@contextmanager
def run_peer() -> Iterator[Server]:
    with tempfile.NamedTemporaryFile("w") as rules:
        rules.write(PEER_EXAMPLE.read_text() if PEER_EXAMPLE.exists() else json.dumps(PEER_RULES))
        rules.flush()
        address = free_address()
        with running(["prometheus-process-exporter", "-config.path", rules.name, "-threads=false",
                      "-gather-smaps=false", "-web.listen-address", address], quiet=True) as process:
            peer = Server(process, address)
            wait_until(lambda: peer.answers("/"), "process-exporter to start")
            yield peer
