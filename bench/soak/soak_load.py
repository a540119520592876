"""The soak's load: what starts, ends and is asked for in each second.

Every newcomer replaces the oldest of its kind, so the load is level. Every name and every cgroup is new, so
nothing that the daemon keeps by name is ever used again.
"""

import json
import os
import signal
import socket
import subprocess
import time
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from servers import BenchError
from soak_service import JOB, STATE_FILE, Service

CGROUPS = Path("/sys/fs/cgroup/soak.slice")
PRELOAD = {"LD_PRELOAD": "/usr/local/lib/libmemmon.so", "MEMMON_SAMPLE_BYTES": "64K"}
LIBRARIES = {"LD_LIBRARY_PATH": f"{JOB}/libraries"}
VIEWS = ["live", "growth", "recent-garbage", "frequent-garbage"]
LISTS = ["processes?sparkline=32", "groups", "cgroups", "pools", "alerts", "host", "incidents",
         "profile-targets", "history?subject=host", "why?subject=host", "history?subject=host&since=0"]
GZIP = {"Accept-Encoding": "gzip"}
SCRAPE_HEADERS: list[dict[str, str]] = [
    {}, GZIP, {**GZIP, "Accept": "application/openmetrics-text; version=1.0.0"}]
# A runtime's process lives this long. The emulator needs a good part of it for the start.
RUNTIME_SECONDS = 120

Process = subprocess.Popen[bytes]


@dataclass(frozen=True)
class Runtime:
    name: str
    command: list[str]
    variables: dict[str, str]
    orders: list[str]
    function: str  # is in the name of a frame once the orders are done


RUNTIMES = [
    Runtime("Java", [f"{JOB}/java/bin/java", "-agentpath:/usr/local/lib/libmemmon-jvm.so", "-Xmx64m",
                     "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", str(JOB), "Subject", "jvm"],
            LIBRARIES, ["keep 16000000", "churn 20000000", "gc"], "keep"),
    Runtime("Python", [f"{JOB}/python/python3", f"{JOB}/keeper.py"],
            {**PRELOAD, **LIBRARIES, "PYTHONHOME": f"{JOB}/python/home"}, ["large 100"], "large"),
    Runtime("Node.js", [f"{JOB}/node", "--require=/usr/local/share/memmond/memmon.js", f"{JOB}/keeper.js"],
            LIBRARIES, ["buffers 1000"], "buffers"),
    Runtime("Go", [f"{JOB}/keeper"], {}, ["keep 200", "keep 1"], "main.keep"),
]


def tell(process: Process, *commands: str) -> None:
    assert process.stdin
    process.stdin.write("".join(f"{command}\n" for command in commands).encode())


def new_cgroup(max_bytes: int) -> Callable[[], object]:
    """Make one that is named as a container's is, and return what moves its caller there."""
    cgroup = CGROUPS / f"docker-{os.urandom(32).hex()}.scope"
    cgroup.mkdir()
    (cgroup / "memory.max").write_text(str(max_bytes))
    return partial((cgroup / "cgroup.procs").write_text, "0")


def remove_empty_cgroups() -> None:
    for cgroup in CGROUPS.glob("*.scope"):
        with suppress(OSError):
            cgroup.rmdir()


class Shift:
    """Processes that obey their input, and leave in the order in which they came."""

    def __init__(self, size: int, may_kill: bool = True, usual_status: int | None = None) -> None:
        self.size, self.may_kill, self.usual_status = size, may_kill, usual_status
        self.members: deque[Process] = deque()

    def add(self, command: list[str], variables: dict[str, str] | None = None,
            before_exec: Callable[[], object] | None = None) -> Process:
        if len(self.members) == self.size:
            self.end_oldest()
        self.members.append(subprocess.Popen(
            command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
            env={"PATH": os.environ["PATH"], **(variables or {})}, preexec_fn=before_exec))
        return self.members[-1]

    def end_oldest(self) -> None:
        oldest = self.members.popleft()
        if oldest.poll() != self.usual_status:
            raise BenchError(f"{oldest.args!r} has the status {oldest.returncode}")
        if self.may_kill and oldest.pid % 2:
            oldest.kill()
        oldest.communicate()


class Load:
    def __init__(self, daemon: Service) -> None:
        self.daemon = daemon
        self.counts: Counter[str] = Counter()
        self.plain, self.pooled, self.native = Shift(20), Shift(10), Shift(10)
        self.victims = Shift(1, usual_status=-signal.SIGKILL)
        # A JVM that is killed leaves its counter file in /tmp.
        self.by_runtime = {runtime.name: Shift(1, may_kill=False) for runtime in RUNTIMES}
        self.last_save = 0.0
        self.veteran = Shift(1).add(["heap", "veteran", "cache 4000000"], PRELOAD)
        CGROUPS.mkdir()
        (CGROUPS / "cgroup.subtree_control").write_text("+memory")

    def start_plain(self, second: int) -> None:
        self.plain.add(["heap", f"plain-{second}"], before_exec=new_cgroup(256 << 20))
        remove_empty_cgroups()
        for member in self.plain.members:
            tell(member, "keep 200000 2" if (second + member.pid) % 4 else "release")

    def start_pooled(self, second: int) -> None:
        pools = [{"name": f"pool-{second}-{n}", "used_bytes": n << 20, "limit_bytes": 1 << 30}
                 for n in range(3)]

        # A pool belongs to the process that connects.
        def report() -> None:
            with socket.socket(socket.AF_UNIX) as peer:
                peer.connect("/run/memmond/agent/agent.sock")
                peer.sendall(json.dumps({"version": 1, "pools": pools}).encode() + b"\n")

        self.pooled.add(["heap", f"pooled-{second}"], before_exec=report)

    def start_native(self, second: int) -> None:
        self.native.add(["heap", f"native-{second}", "cache 2000000"], PRELOAD)
        for member in self.native.members:
            tell(member, "cache 500000", "churn 1000 500")
        tell(self.veteran, "release", "cache 4000000")

    def start_victim(self, second: int) -> None:
        self.victims.add(["heap", f"victim-{second}", "keep 100000 40"], PRELOAD, new_cgroup(16 << 20))

    def overfill_victim(self, _: int) -> None:
        tell(self.victims.members[0], "keep 100000 400")

    def start_runtime(self, runtime: Runtime, _: int) -> None:
        tell(self.by_runtime[runtime.name].add(runtime.command, runtime.variables), *runtime.orders)

    def scrape(self, second: int) -> None:
        self.daemon.get("/metrics", SCRAPE_HEADERS[second % len(SCRAPE_HEADERS)])

    def read_list(self, second: int) -> None:
        self.daemon.api(LISTS[second % len(LISTS)])

    def read_heap(self, _: int) -> None:
        turn = self.counts["heap profiles"]
        pid = [self.veteran, self.native.members[0]][turn // len(VIEWS) % 2].pid
        self.daemon.api(f"processes/{pid}/heap?view={VIEWS[turn % len(VIEWS)]}")
        self.daemon.get(f"/processes/{pid}/debug/pprof/heap")
        self.daemon.get("/groups/veteran/debug/pprof/allocs")

    def check_stacks(self, process: Process, function: str) -> None:
        stacks = self.daemon.api(f"processes/{process.pid}/heap")["stacks"]
        if not any(function in (frame["function"] or "") for stack in stacks for frame in stack["frames"]):
            raise BenchError(f"memmond has no stack with {function} for {process.args!r}")

    def check_runtime(self, runtime: Runtime, _: int) -> None:
        self.check_stacks(self.by_runtime[runtime.name].members[0], runtime.function)

    def check(self, second: int) -> None:
        """A daemon that took no notice of the load would be flat too."""
        self.check_stacks(self.veteran, "fill_cache")
        self.check_stacks(self.native.members[0], "fill_cache")
        if not self.daemon.api(f"processes/{self.pooled.members[0].pid}")["pools"]:
            raise BenchError("memmond has not taken a pool")
        oldest = self.daemon.api(f"processes/{self.plain.members[0].pid}")
        if not oldest["container_id"] or not self.daemon.api(f"groups?group={oldest['comm']}")["groups"]:
            raise BenchError(f"memmond has no container or no group for {oldest['comm']}")
        if not any(incident["pid"] == self.victims.members[0].pid and incident["has_heap"]
                   for incident in self.daemon.api("incidents")["incidents"]):
            raise BenchError(f"memmond has no incident with stacks for the kill before second {second}")
        if not any(life["ending"] == "exited"
                   for life in self.daemon.api(f"lives?since={time.time() - 120:.0f}")["lives"]):
            raise BenchError("the history has no process that has exited")

    def schedule(self) -> list[tuple[str, int, int, Callable[[int], object]]]:
        """The name, first second and period of each action. Requests wait until agents have connected."""
        starts = [RUNTIME_SECONDS * i // len(RUNTIMES) for i in range(len(RUNTIMES))]
        return [
            ("processes in new cgroups", 0, 1, self.start_plain),
            ("processes with pools", 0, 2, self.start_pooled),
            ("native agents", 1, 2, self.start_native),
            ("victims", 0, 30, self.start_victim),
            ("OOM kills", 10, 30, self.overfill_victim),
            *((f"checks of {runtime.name}", start + RUNTIME_SECONDS - 1, RUNTIME_SECONDS,
               partial(self.check_runtime, runtime)) for start, runtime in zip(starts, RUNTIMES)),
            *((f"starts of {runtime.name}", start, RUNTIME_SECONDS, partial(self.start_runtime, runtime))
              for start, runtime in zip(starts, RUNTIMES)),
            ("scrapes", 0, 1, self.scrape),
            ("JSON lists", 0, 1, self.read_list),
            ("heap profiles", 17, 5, self.read_heap),
            ("reloads", 20, 30, lambda _: os.kill(self.daemon.pid, signal.SIGHUP)),
            ("other checks", 58, 60, self.check)]

    def run_second(self, second: int) -> None:
        for name, first, period, action in self.schedule():
            if second >= first and (second - first) % period == 0:
                action(second)
                self.counts[name] += 1
        if STATE_FILE.exists() and (saved := STATE_FILE.stat().st_mtime) != self.last_save:
            self.last_save = saved
            self.counts["state saves"] += 1
