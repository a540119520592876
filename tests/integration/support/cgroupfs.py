"""Folders laid out like /sys/fs/cgroup, for states that a real kernel will not produce on demand."""

import os
import shutil

from . import MIB

# What v1 shows for "no limit", with pages of 4 KiB and of 64 KiB.
V1_UNLIMITED = 9223372036854771712
V1_UNLIMITED_LARGE_PAGES = 9223372036854710272


def keyed(**figures):
    return "".join(f"{key} {value}\n" for key, value in figures.items())


class FakeCgroupfs:
    """`root` is for --path.cgroupfs. A path is text, with surrogates for bytes that are not UTF-8."""

    def __init__(self, root, procfs, version):
        self.root = root
        self.procfs = procfs
        self.version = version
        self.memory_root = root if version == 2 else root / "memory"
        if version == 2:
            self.write("/", "cgroup.controllers", "cpu io memory pids\n")
        else:
            self.set_cgroup("/", anon=256 * MIB)
            self.write("/", "release_agent", "\n")

    def folder(self, path):
        return self.memory_root / path.lstrip("/")

    def write(self, path, name, text):
        """Whole or not at all, since the daemon may be reading."""
        folder = self.folder(path)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "draft").write_text(text)
        os.replace(folder / "draft", folder / name)

    def set_cgroup(self, path, anon=MIB, active_file=0, inactive_file=0, slab=0, swap=0, limit=None,
                   oom_kills=0):
        """Add a cgroup, or change it. The figures include its descendants', and `slab` is reclaimable."""
        usage = anon + active_file + inactive_file + slab
        # The charge comes last, since it is the sign of a new or a changed cgroup.
        if self.version == 2:
            files = {
                "stat": keyed(anon=anon, file=active_file + inactive_file, swapcached=0,
                              inactive_file=inactive_file, active_file=active_file, slab_reclaimable=slab),
                "max": limit or "max",
                "high": "max",
                "swap.current": swap,
                "swap.max": "max",
                "events": keyed(max=99, oom=9, oom_kill=oom_kills, oom_group_kill=0),
                "current": usage,
            }
        else:
            files = {
                # The keys without "total_" leave out the descendants.
                "stat": keyed(rss=0, swap=0, inactive_file=0, active_file=0, total_rss=anon, total_swap=swap,
                              total_inactive_file=inactive_file, total_active_file=active_file),
                "limit_in_bytes": limit or V1_UNLIMITED,
                "memsw.limit_in_bytes": V1_UNLIMITED,
                "kmem.usage_in_bytes": slab,
                "swappiness": 60,
                "oom_control": keyed(oom_kill_disable=0, under_oom=0, oom_kill=oom_kills),
                "usage_in_bytes": usage,
            }
        for name, content in files.items():
            self.write(path, f"memory.{name}", str(content).rstrip() + "\n")

    def remove(self, path):
        shutil.rmtree(self.folder(path))

    def add_process(self, pid, path):
        """Before the daemon starts. A v1 host here is a pure one, with no line for a unified hierarchy."""
        self.procfs.set_process(pid, f"member-{pid}")
        lines = f"0::{path}\n" if self.version == 2 else f"5:cpu,cpuacct:/\n4:memory:{path}\n"
        (self.procfs.root / str(pid) / "cgroup").write_bytes(os.fsencode(lines))
