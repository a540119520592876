"""The host's figures and limits on systems that cannot be staged: ZFS, zswap, zram, strict overcommit."""

import pytest

from support import MIB
from support.cgroupfs import FakeCgroupfs, keyed
from support.procfs import FakeProcfs, sizes

GIB = 1024 * MIB


class System:
    """A /proc with a /sys beside it."""

    def __init__(self, start_daemon, folder):
        self.folder, self._start_daemon = folder, start_daemon
        (folder / "proc").mkdir()
        self.procfs = FakeProcfs(folder / "proc")

    def write(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def start(self, *flags, **meminfo):
        self.write("proc/meminfo", sizes({"MemTotal": 16 * GIB, "MemFree": GIB, "MemAvailable": GIB,
                                          "SwapTotal": 0, "SwapFree": 0} | meminfo))
        return self._start_daemon("--path.procfs", self.procfs.root, *flags)

    def enable_zswap(self):
        self.write("sys/module/zswap/parameters/enabled", "Y\n")
        self.write("sys/module/zswap/parameters/max_pool_percent", "25\n")


@pytest.fixture
def system(start_daemon, make_folder):
    return System(start_daemon, make_folder())


def figures(subject, *names):
    return [subject[f"{name}_bytes"] / GIB for name in names]


def test_the_cache_that_zfs_would_give_up_is_room(system):
    system.write("proc/spl/kstat/zfs/arcstats", "9 1 0x01 2 0 0 0\nname type data\n"
                 f"c_min     4    {GIB // 2}\nc_max     4    1\nsize      4    {10 * GIB}\nl2_size   4  7\n")
    assert figures(system.start().host(), "headroom", "consumption") == [10.5, 5.5]


def test_free_swap_that_lxcfs_has_wrapped_round_is_none(system):
    host = system.start(MemAvailable=6 * GIB, SwapFree=(2**64 - 128) * 1024).host()
    assert figures(host, "headroom", "swap") == [6, 0]


def test_zram_counts_a_page_once_and_its_free_slots_less_the_ram_that_they_take(system):
    system.write("proc/swaps",
                 f"Filename  Type  Size  Used  Priority\n/dev/zram0  partition\t{8 << 20}\t{4 << 20}\t5\n")
    system.write("sys/block/zram0/mm_stat", f"{4 * GIB} {GIB - 5} {GIB} 0 0 0 0 0 0\n")
    host = system.start(SwapTotal=8 * GIB, SwapFree=4 * GIB, AnonPages=13 * GIB).host()
    assert figures(host, "consumption", "swap_headroom", "headroom") == [18, 3, 4]


def test_zswap_counts_a_page_once_and_takes_ram_until_its_pool_is_full(system):
    system.enable_zswap()
    host = system.start(SwapTotal=20 * GIB, SwapFree=14 * GIB, Zswap=3 * GIB, Zswapped=6 * GIB).host()
    assert figures(host, "consumption", "swap_headroom") == [18, 13]


def test_a_cgroup_can_swap_only_as_much_as_fits_under_its_limit_compressed(system, make_folder):
    system.enable_zswap()
    tree = FakeCgroupfs(make_folder(), system.procfs, 2)
    tree.set_cgroup("/app", anon=GIB, swap=GIB, limit=2 * GIB)
    tree.write("/app", "memory.zswap.max", "max\n")
    tree.write("/app", "memory.stat", keyed(anon=GIB // 2, inactive_file=0, active_file=0, zswap=GIB // 2,
                                            zswapped=GIB))
    daemon = system.start("--path.cgroupfs", tree.root, MemAvailable=8 * GIB, SwapTotal=20 * GIB,
                          SwapFree=19 * GIB)
    [cgroup] = daemon.unix.json("/api/v1/cgroups")["cgroups"]
    # At 2:1 the limit holds 4 GiB.
    assert figures(cgroup, "consumption", "headroom") == [1.5, 2.5]


@pytest.mark.parametrize("mode, kind, room", [(2, "commit", 0.75), (0, "host", 8)])
def test_the_commit_limit_binds_under_strict_overcommit(system, mode, kind, room):
    system.write("proc/sys/vm/overcommit_memory", f"{mode}\n")
    system.write("proc/sys/vm/admin_reserve_kbytes", f"{256 << 10}\n")
    system.procfs.set_process(10, "server")
    daemon = system.start(MemAvailable=8 * GIB, CommitLimit=8 * GIB, Committed_AS=7 * GIB)
    for subject in daemon.host(), daemon.process(10):
        assert (subject["limit_kind"], *figures(subject, "headroom")) == (kind, room)


def test_the_working_set_is_the_kubelets(system):
    """That is the root cgroup's anonymous memory and page cache, less the inactive part: no kernel memory."""
    host = system.start(AnonPages=6 * GIB, Cached=4 * GIB, Buffers=GIB, SwapCached=0, Slab=4 * GIB,
                        **{"Inactive(file)": 3 * GIB}).host()
    assert figures(host, "working_set") == [8]
