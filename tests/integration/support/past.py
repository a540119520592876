"""A host with a past, for the history and the page."""

import shutil

from . import MIB
from .boot import FakeClock, set_boot_id
from .procfs import sizes as kib_lines

EPOCH = 1700000000


class PastHost:
    """A made-up host whose clock the test moves."""

    def __init__(self, start_daemon, procfs, make_folder):
        self.procfs, self.state_dir, self._start_daemon = procfs, make_folder(), start_daemon
        self.clock = FakeClock(make_folder(), 1000)
        self.clock.set_wall_clock(0, frozen_at=EPOCH)
        self.clock_error = 0
        set_boot_id(procfs, 1)
        procfs.set_process(10, "steady", anon=20 * MIB)
        self.sizes, self.total = {"10": 20 * MIB}, 4096 * MIB
        self.set_memory()

    def start(self, settings="", **options):
        self.daemon = self._start_daemon("--path.procfs", self.procfs.root, "--state-dir", self.state_dir,
                                         settings=settings, interval="10ms", max_interval="10ms",
                                         env=self.clock.env, **options)
        self.daemon.wait_for_polls()
        return self.daemon

    def restart_after(self, seconds, settings=""):
        assert self.daemon.stop() == 0
        self._advance(seconds)
        return self.start(settings)

    def _advance(self, seconds):
        self.clock.set(self.clock.seconds + seconds)
        self.clock.set_wall_clock(self.clock.seconds - 1000 + self.clock_error, frozen_at=EPOCH)

    def set_memory(self):
        """Beside its processes, the host holds 30 MiB in tmpfs, 10 in the kernel, and 8 unexplained."""
        available = self.total - sum(self.sizes.values()) - 48 * MIB
        self.procfs.write("meminfo", kib_lines({
            "MemTotal": self.total, "MemAvailable": available, "MemFree": available - 100 * MIB,
            "AnonPages": sum(self.sizes.values()), "SwapTotal": 0,
            "SwapFree": 0, "Shmem": 30 * MIB, "SUnreclaim": 10 * MIB, "KernelStack": 0, "PageTables": 0}))

    def step(self, seconds=1, **sizes):
        """`sizes` are in MiB, by names such as job_20 for PID 20; None is an exit."""
        with self.daemon.stopped():
            for key, size in sizes.items():
                name, pid = key.split("_")
                self.sizes[pid] = int((size or 0) * MIB)
                if size is None:
                    shutil.rmtree(self.procfs.root / pid)
                else:
                    self.procfs.set_process(int(pid), name, anon=self.sizes[pid])
            self.set_memory()
            self._advance(seconds)
        self.daemon.wait_for_polls(3)
        return self.daemon.host()["time"]

    def sizes_at(self, moment):
        return {row["program"]: row["consumption_bytes"] / MIB for row in self.daemon.processes(at=moment)}
