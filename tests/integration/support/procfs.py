"""A folder laid out like /proc, for states that a real kernel will not produce on demand."""

import os

from . import KIB, MIB, PAGE

BOOT_TIME = 1700000000


def sizes(figures):
    return "".join(f"{key}:\t{size // KIB:8} kB\n" for key, size in figures.items())


class FakeProcfs:
    def __init__(self, root):
        self.start_ticks = 500
        self.root = root
        self.write("stat", f"cpu  1 0 1 1 0 0 0 0 0 0\nbtime {BOOT_TIME}\n")
        self.write("uptime", "1000.00 1000.00\n")
        self.write("loadavg", "0.00 0.00 0.00 1/1 1\n")
        self.set_host(total=1024 * MIB, available=768 * MIB)

    def write(self, path, text):
        """In place and never empty in between, since the daemon may hold the file open."""
        fd = os.open(self.root / path, os.O_WRONLY | os.O_CREAT, 0o644)
        os.ftruncate(fd, os.write(fd, text.encode()))
        os.close(fd)

    def set_host(self, total, available, swap_total=0, swap_free=0):
        self.write("meminfo", sizes({"MemTotal": total, "MemFree": available // 2, "MemAvailable": available,
                                     "SwapTotal": swap_total, "SwapFree": swap_free}))

    def set_identity(self, pid, *arguments, cgroup="/"):
        """Give a process a command line and a v2 cgroup."""
        self.write(f"{pid}/cmdline", "".join(f"{argument}\0" for argument in arguments))
        self.write(f"{pid}/cgroup", f"0::{cgroup}\n")

    def set_process(self, pid, name, anon=MIB, file=MIB, shmem=0, swap=0, hugetlb=0, faults=(0, 0), uid=0):
        """Add a process, or change it."""
        folder = self.root / str(pid)
        draft = folder if folder.exists() else self.root / "draft"
        draft.mkdir(mode=0o755, exist_ok=True)
        resident = anon + file + shmem
        uids = f"\t{uid}" * 4
        virtual = 2 * (resident + swap + hugetlb)

        self.write(draft / "stat", f"{pid} ({name}) S 1 {pid} {pid} 0 -1 4194304 {faults[0]} 0 {faults[1]} 0 "
                   f"0 0 0 0 20 0 1 0 {self.start_ticks} {virtual} {resident // PAGE}{' 0' * 28}\n")
        self.write(draft / "status", f"Name:\t{name}\nUid:{uids}\nNSpid:\t{pid}\n" + sizes({
            "VmSize": virtual, "VmHWM": resident, "VmRSS": resident, "RssAnon": anon, "RssFile": file,
            "RssShmem": shmem, "VmData": anon + swap, "VmSwap": swap, "HugetlbPages": hugetlb}))
        pages = [size // PAGE for size in (virtual, resident, file + shmem, 0, 0, anon + swap, 0)]
        self.write(draft / "statm", " ".join(map(str, pages)) + "\n")
        draft.rename(folder)
