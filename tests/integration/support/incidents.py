"""Reads a daemon's incidents, and stages OOM kills on a made-up host. Real ones are tested in the guest."""

import json
import re
import shutil
import time

from . import MIB, SOURCE, wait_for
from .boot import FakeClock
from .cgroupfs import FakeCgroupfs, keyed
from .daemon import run

GOLDEN = SOURCE / "tests/unit/incident/incident-v1.json"
COUNTER = "memmond_incidents_total"
SERVICE = "/web.service"
LIMIT = 64 * MIB


def listed(daemon, **query):
    return daemon.unix.json("/api/v1/incidents", **query)["incidents"]


def whole(daemon, incident):
    return daemon.unix.json(f"/api/v1/incidents/{incident['id']}")


def wait_for_incident(daemon, **expected):
    """The only incident with these values, in full."""
    [found] = wait_for(lambda: [each for each in listed(daemon) if each.items() >= expected.items()],
                       f"an incident with {expected}")
    return whole(daemon, found)


def pprof_rows(daemon, incident, home, view="live"):
    """The bytes that `go tool pprof` gives each function that allocated."""
    result = run("go", "tool", "pprof", "-top", "-unit=byte", "-nodefraction=0", "-symbolize=none",
                 f"{daemon.url}/incidents/{incident['id']}/debug/pprof/heap?view={view}",
                 env={"HOME": home, "PPROF_TMPDIR": home})
    assert result.returncode == 0, result.stderr
    rows = re.findall(r"^ *(\d+)B +(?:\S+ +){4}(\S+)", result.stdout, re.MULTILINE)
    return {function: int(size) for size, function in rows}


def bytes_in(heap, function):
    return sum(stack["bytes"] for stack in heap["stacks"]
               if stack["frames"] and stack["frames"][0]["function"] == function)


class KillScene:
    """A service under a limit. Its processes are five seconds old, and so fit for a crash loop."""

    def __init__(self, start_daemon, procfs, make_folder, version=2):
        self.procfs = procfs
        self.tree = FakeCgroupfs(make_folder(), procfs, version)
        self.clock = FakeClock(make_folder(), 10)
        self.state_dir = make_folder()
        self.folder = self.state_dir / "incidents"
        self._start_daemon = start_daemon
        self._last_pid = 100
        self._kills = 0
        self.count_kills(0)
        self.tree.add_process(10, SERVICE)

    def start(self, **options):
        self.daemon = self._start_daemon(
            "--path.procfs", self.procfs.root, "--path.cgroupfs", self.tree.root,
            "--state-dir", self.state_dir, interval="10ms", max_interval="10ms", env=self.clock.env,
            **options)
        return self.daemon

    def restart(self, **options):
        assert self.daemon.stop() == 0
        return self.start(**options)

    def count_kills(self, count):
        self._kills += count
        self.tree.set_cgroup(SERVICE, anon=LIMIT - MIB, limit=LIMIT, oom_kills=self._kills)
        if self.tree.version == 2:
            self.tree.write(SERVICE, "memory.events", keyed(oom=self._kills, oom_kill=self._kills))
        self.procfs.write("vmstat", keyed(pgfault=1, oom_kill=self._kills))

    def add(self, name):
        self._last_pid += 1
        with self.daemon.stopped():
            self.tree.add_process(self._last_pid, SERVICE)
            self.procfs.set_process(self._last_pid, name, anon=48 * MIB)
        self.daemon.wait_for_process(self._last_pid, cgroup=SERVICE, group=bool, consumption_bytes=48 * MIB)
        return self._last_pid

    def end(self, pid, kills):
        with self.daemon.stopped():
            self.count_kills(kills)
            shutil.rmtree(self.procfs.root / str(pid))
        wait_for(lambda: self.daemon.process(pid) is None, "the exit to be seen")

    def kill(self, name):
        pid = self.add(name)
        self.end(pid, kills=1)
        return pid

    def store(self, name, age=3600, **members):
        """Write a file as an earlier daemon would have, `age` seconds ago."""
        then = round(time.time() - age)
        incident = json.loads(GOLDEN.read_text()) | {
            "id": name, "kind": "oom-kill", "cgroup": SERVICE, "time": then, "first_time": then} | members
        self.folder.mkdir(exist_ok=True)
        path = self.folder / f"{name}.json"
        path.write_text(json.dumps(incident))
        return path
