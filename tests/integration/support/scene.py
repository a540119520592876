"""A leak on a made-up host, whose clock the test moves."""

import shutil

from . import KIB, MIB
from .boot import FakeClock, set_boot_id
from .cgroupfs import FakeCgroupfs, keyed
from .incidents import wait_for_incident

LIMITED = "/app.slice/app-web.slice"
SERVICE = f"{LIMITED}/web.service"
WORKER = f"{SERVICE}/worker"
QUIET = f"{LIMITED}/quiet.service"
LEAKER, NEIGHBOUR = 10, 11
RATE = 512 * KIB
LIMIT = 320 * MIB
STEP_SECONDS = 10
# Of the ten minutes that the leak takes to reach the limit.
CRITICAL_BY_SECONDS = 510
PAGE_LEVEL = "memmond_limit_alert_level"
# systemd's way to write a dash, which has to survive being put into a query.
BATCH = r"/batch\x2djobs.service"
PRESSURE = "".join(f"{kind} avg10=0.00 avg60=0.00 avg300=0.00 total=1000\n" for kind in ("some", "full"))


class Scene:
    """A leak two cgroups below a limit, which it shares with a small steady neighbour."""

    def __init__(self, start_daemon, procfs, make_folder):
        self.procfs = procfs
        self.tree = FakeCgroupfs(make_folder(), procfs, 2)
        self.clock = FakeClock(make_folder(), 10)
        self._start_daemon = start_daemon
        self._state_dir = make_folder()
        self.leaker_name = "leaker"
        self.limits = {LIMITED: LIMIT, "/app.slice": LIMIT + 20 * MIB}
        self.total = 4096 * MIB
        set_boot_id(procfs, 1)
        procfs.set_process(NEIGHBOUR, "neighbour", anon=4 * MIB)
        self.set_size(16 * MIB)
        procfs.set_identity(LEAKER, "leaker", cgroup=WORKER)
        procfs.set_identity(NEIGHBOUR, "neighbour", cgroup=QUIET)

    def set_size(self, size):
        self.size = size
        if size:
            self.procfs.set_process(LEAKER, self.leaker_name, anon=size)
        both = size + 4 * MIB
        charges = {"/app.slice": both, LIMITED: both, SERVICE: size, WORKER: size, QUIET: 4 * MIB}
        for path, anon in charges.items():
            self.tree.set_cgroup(path, anon=anon, limit=self.limits.get(path))
        self.procfs.set_host(total=self.total, available=self.total - both - 32 * MIB)

    def start(self, settings=""):
        self.daemon = self._start_daemon(
            "--path.procfs", self.procfs.root, "--path.cgroupfs", self.tree.root,
            "--state-dir", self._state_dir, settings=settings, interval="10ms", max_interval="10ms",
            env=self.clock.env)
        return self.daemon

    def play(self, seconds, rate=RATE):
        for _ in range(seconds // STEP_SECONDS):
            with self.daemon.stopped():
                self.set_size(self.size + rate * STEP_SECONDS)
                self.clock.set(self.clock.seconds + STEP_SECONDS)
            self.daemon.wait_for_polls()
            assert len(self.pages()) <= 1

    def pages(self):
        return self.daemon.metrics().series(PAGE_LEVEL)

    def cgroup(self, path):
        return self.daemon.unix.json("/api/v1/cgroups", cgroup=path)["cgroups"][0]


class Troubles(Scene):
    """Adds to the leak some pressure, and a service whose processes get killed."""

    def __init__(self, start_daemon, procfs, make_folder):
        super().__init__(start_daemon, procfs, make_folder)
        self._kills = 0
        self._count_kills()
        (procfs.root / "pressure").mkdir()
        procfs.write("pressure/memory", PRESSURE)
        self.tree.write(LIMITED, "memory.pressure", PRESSURE)

    def _count_kills(self):
        self.tree.set_cgroup(BATCH, anon=60 * MIB, limit=64 * MIB)
        self.tree.write(BATCH, "memory.events", keyed(oom=self._kills, oom_kill=self._kills))
        self.procfs.write("vmstat", keyed(oom_kill=self._kills))

    def kill(self, name):
        self._kills += 1
        pid = 100 + self._kills
        with self.daemon.stopped():
            self.tree.add_process(pid, BATCH)
            self.procfs.set_process(pid, name, anon=48 * MIB)
        self.daemon.wait_for_process(pid, cgroup=bool, group=name, consumption_bytes=48 * MIB)
        with self.daemon.stopped():
            self._count_kills()
            shutil.rmtree(self.procfs.root / str(pid))
        wait_for_incident(self.daemon, kind="oom-kill", group=name)


class Throttled(Scene):
    """The service stands still at its memory.high."""

    def __init__(self, *fixtures):
        super().__init__(*fixtures)
        self.stalled_seconds = 0
        self.set_size(100 * MIB)
        self.tree.write(SERVICE, "memory.high", f"{100 * MIB}\n")
        (self.procfs.root / "pressure").mkdir()
        self._write_pressure()

    def _write_pressure(self):
        text = "".join(f"{kind} avg10=0.00 avg60=0.00 avg300=0.00 total={int(self.stalled_seconds * 1e6)}\n"
                       for kind in ("some", "full"))
        self.procfs.write("pressure/memory", text)
        for path in ("/app.slice", LIMITED, SERVICE, WORKER):
            self.tree.write(path, "memory.pressure", text)

    def stall(self, seconds, share):
        for _ in range(seconds // 5):
            with self.daemon.stopped():
                self.stalled_seconds += 5 * share
                self._write_pressure()
                self.clock.set(self.clock.seconds + 5)
            self.daemon.wait_for_polls()
            assert len(self.pages()) <= 1
