"""The soak's load: what starts, ends and is asked for in each second.

Every newcomer replaces the oldest of its kind, so the load is level. Every name is new, so nothing that the
daemon keeps by name is ever used again.
"""

import json
import os
import socket
import subprocess
from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path

from servers import BenchError, Memmond

JAVA_SOURCE = Path(__file__).parents[2] / "tests/java/Subject.java"
VIEWS = ["live", "growth", "recent-garbage", "frequent-garbage"]
LISTS = ["processes?sparkline=32", "groups", "cgroups", "pools", "alerts", "host", "incidents",
         "profile-targets", "history?subject=host"]
GZIP = {"Accept-Encoding": "gzip"}
SCRAPE_HEADERS: list[dict[str, str]] = [
    {}, GZIP, {**GZIP, "Accept": "application/openmetrics-text; version=1.0.0"}]

Process = subprocess.Popen[bytes]


def tell(process: Process, *commands: str) -> None:
    assert process.stdin
    process.stdin.write("".join(f"{command}\n" for command in commands).encode())


class Shift:
    """Processes that obey their input, and leave in the order in which they came."""

    def __init__(self, size: int, may_kill: bool = True) -> None:
        self.size, self.may_kill = size, may_kill
        self.members: deque[Process] = deque()

    def add(self, command: list[str], variables: dict[str, str] | None = None,
            before_exec: Callable[[], None] | None = None) -> Process:
        if len(self.members) == self.size:
            self.end_oldest()
        self.members.append(subprocess.Popen(
            command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
            env={"PATH": os.environ["PATH"], **(variables or {})}, preexec_fn=before_exec))
        return self.members[-1]

    def end_oldest(self) -> None:
        oldest = self.members.popleft()
        if oldest.poll() is not None:
            raise BenchError(f"{oldest.args!r} exited early, with status {oldest.returncode}")
        if self.may_kill and oldest.pid % 2:
            oldest.kill()
        oldest.communicate()


class Load:
    def __init__(self, build: Path, daemon: Memmond) -> None:
        self.build, self.daemon = build, daemon
        self.counts: Counter[str] = Counter()
        self.plain, self.pooled, self.native = Shift(20), Shift(10), Shift(10)
        # A JVM that is killed leaves its counter file in /tmp.
        self.jvms = Shift(1, may_kill=False)
        self.last_save = 0.0
        self.program = str(build / "tests/helpers/heap")
        self.preload = {"LD_PRELOAD": str(build / "libmemmon.so"), "MEMMON_RUNTIME_DIR": str(daemon.folder),
                        "MEMMON_SAMPLE_BYTES": "64K"}
        self.veteran = Shift(1).add([self.program, "veteran", "cache 4000000"], self.preload)
        subprocess.run(["javac", "-d", daemon.folder, JAVA_SOURCE], check=True)

    def start_plain(self, second: int) -> None:
        self.plain.add([self.program, f"plain-{second}"])
        for member in self.plain.members:
            tell(member, "keep 200000 2" if (second + member.pid) % 4 else "release")

    def start_pooled(self, second: int) -> None:
        pools = [{"name": f"pool-{second}-{n}", "used_bytes": n << 20, "limit_bytes": 1 << 30}
                 for n in range(3)]

        # A pool belongs to the process that connects.
        def report() -> None:
            with socket.socket(socket.AF_UNIX) as peer:
                peer.connect(str(self.daemon.folder / "agent/agent.sock"))
                peer.sendall(json.dumps({"version": 1, "pools": pools}).encode() + b"\n")

        self.pooled.add([self.program, f"pooled-{second}"], before_exec=report)

    def start_native(self, second: int) -> None:
        self.native.add([self.program, f"native-{second}", "cache 2000000"], self.preload)
        for member in self.native.members:
            tell(member, "cache 500000", "churn 1000 500")
        tell(self.veteran, "release", "cache 4000000")

    def start_jvm(self, second: int) -> None:
        agent = f"-agentpath:{self.build}/libmemmon-jvm.so=runtime_dir={self.daemon.folder}"
        jvm = self.jvms.add(["java", agent, "-Xmx64m", "-XX:+UseSerialGC", "-cp", str(self.daemon.folder),
                             "Subject", f"jvm-{second}"])
        tell(jvm, "keep 16000000", "churn 50000000", "gc")

    def scrape(self, second: int) -> None:
        self.daemon.get("/metrics", SCRAPE_HEADERS[second % len(SCRAPE_HEADERS)])

    def read_list(self, second: int) -> None:
        self.daemon.api(LISTS[second % len(LISTS)])

    def read_heap(self, second: int) -> None:
        owners = [self.veteran, self.native.members[0], self.jvms.members[0]]
        pid = owners[self.counts["heap profiles"] % len(owners)].pid
        self.daemon.api(f"processes/{pid}/heap?view={VIEWS[self.counts['heap profiles'] % len(VIEWS)]}")
        self.daemon.get(f"/processes/{pid}/debug/pprof/heap")
        self.daemon.get("/groups/veteran/debug/pprof/allocs")

    def check(self) -> None:
        """A daemon that took no notice of the load would be flat too."""
        for process in self.veteran, self.native.members[0], self.jvms.members[0]:
            stacks = self.daemon.api(f"processes/{process.pid}/heap")["stacks"]
            if not any(frame["function"] for stack in stacks for frame in stack["frames"]):
                raise BenchError(f"memmond has no named stack for {process.args!r}")
        if not self.daemon.api(f"processes/{self.pooled.members[0].pid}")["pools"]:
            raise BenchError("memmond has not taken a pool")
        oldest = self.daemon.api(f"processes/{self.plain.members[0].pid}")
        if not self.daemon.api(f"groups?group={oldest['comm']}")["groups"]:
            raise BenchError(f"memmond has no group for {oldest['comm']}")

    def run_second(self, second: int) -> None:
        # Requests come last, and begin once the first agents have had time to connect.
        for name, first, period, action in [
                ("plain processes", 0, 1, self.start_plain),
                ("processes with pools", 0, 2, self.start_pooled),
                ("native agents", 1, 2, self.start_native),
                ("JVM agents", 0, 60, self.start_jvm),
                ("scrapes", 0, 1, self.scrape),
                ("JSON lists", 0, 1, self.read_list),
                ("heap profiles", 17, 5, self.read_heap),
                ("reloads", 20, 30, lambda _: self.daemon.reload({}))]:
            if second >= first and (second - first) % period == 0:
                action(second)
                self.counts[name] += 1
        if second % 60 == 45:
            self.check()
        state = self.daemon.folder / "state"
        if state.exists() and (saved := state.stat().st_mtime) != self.last_save:
            self.last_save = saved
            self.counts["state saves"] += 1

    def end(self) -> None:
        for shift in self.plain, self.pooled, self.native, self.jvms:
            while shift.members:
                shift.end_oldest()
        self.veteran.communicate()
