"""OOM kills of real processes in a Namespace, where only the cgroup and the kernel's counts are made up."""

from . import MIB, PATIENCE_SECONDS
from .cgroupfs import FakeCgroupfs, keyed
from .incidents import LIMIT, SERVICE


class StagedKills:
    """`flags` are for the daemon."""

    def __init__(self, namespace, folder):
        self._namespace = namespace
        self._tree = FakeCgroupfs(folder / "cgroup", None, 2)
        self._vmstat = folder / "vmstat"
        self._membership = folder / "membership"
        self._membership.write_text(f"0::{SERVICE}\n")
        self.flags = ("--path.cgroupfs", self._tree.root)
        self.count = 0
        self._publish()
        namespace.cover("/proc/vmstat", self._vmstat)

    def _publish(self):
        self._tree.set_cgroup(SERVICE, anon=LIMIT - MIB, limit=LIMIT, oom_kills=self.count)
        self._vmstat.write_text(keyed(oom_kill=self.count))

    def enrol(self, pid):
        self._namespace.cover(f"/proc/{pid}/cgroup", self._membership)

    def kill(self, daemon, victim):
        daemon.wait_for_process(victim.pid, cgroup=SERVICE)
        with daemon.stopped():
            self.count += 1
            # In place first, since inotify watches the file itself.
            (self._tree.folder(SERVICE) / "memory.events").write_text(keyed(oom_kill=self.count))
            self._publish()
            victim.child.kill()
            victim.child.wait(PATIENCE_SECONDS)
