"""The allocators and profilers that are compared, and how a program is run under each."""

import os
import re
import resource
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

JEMALLOC = "libjemalloc.so.2"
TCMALLOC = "libtcmalloc.so.4"
SAMPLE_BYTES = 512 * 1024


@dataclass(frozen=True, eq=False)
class Setup:
    """An allocator, or with a baseline a profiler over that allocator."""

    name: str
    baseline: "Setup | None" = None
    preload: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    wrapper: tuple[str, ...] = ()

    def run(self, command: list[str]) -> str:
        """Return all that it printed."""
        environment = {"PATH": os.environ["PATH"], "PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "1",
                       "LD_PRELOAD": self.preload, **self.variables}
        done = subprocess.run([*self.wrapper, *command], env=environment, text=True, check=False,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if done.returncode != 0 or "cannot be preloaded" in done.stdout:
            sys.exit(f"bench-agent: {command[0]} failed under {self.name}:\n{done.stdout}")
        return done.stdout

    def cpu_seconds(self, command: list[str]) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        self.run(command)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def wall_seconds(self, command: list[str]) -> float:
        start = time.perf_counter()
        self.run(command)
        return time.perf_counter() - start

    def instructions(self, command: list[str]) -> float:
        output = self.run(["valgrind", "--tool=cachegrind", "--cache-sim=no",
                           "--cachegrind-out-file=/dev/null", *command])
        return float(re.findall(r"I\s+refs:\s+([\d,]+)", output)[-1].replace(",", ""))


class Setups:
    """Every sampler takes a sample per 512 KiB."""

    def __init__(self, build: Path, scratch: Path) -> None:
        glibc = Setup("glibc")
        jemalloc = Setup("jemalloc", preload=JEMALLOC)
        tcmalloc = Setup("tcmalloc", preload=TCMALLOC)
        agent = str(build / "libmemmon.so")
        daemon = {"MEMMON_RUNTIME_DIR": str(scratch)}

        self.agent = Setup("libmemmon.so over glibc", glibc, agent, daemon)
        self.agent_over_jemalloc = Setup("libmemmon.so over jemalloc", jemalloc,
                                         f"{agent} {JEMALLOC}", daemon)
        self.jemalloc = Setup("jemalloc, prof:true", jemalloc, JEMALLOC,
                              {"MALLOC_CONF": "abort_conf:true,prof:true,lg_prof_sample:19"})
        self.tcmalloc = Setup("tcmalloc, sampling", tcmalloc, TCMALLOC,
                              {"TCMALLOC_SAMPLE_PARAMETER": str(SAMPLE_BYTES)})
        self.heaptrack = Setup("heaptrack", glibc, wrapper=("heaptrack", "-o", str(scratch / "heaptrack")))

        self.samplers = [self.agent, self.agent_over_jemalloc, self.jemalloc, self.tcmalloc]
        self.all = [*self.samplers, self.heaptrack]
