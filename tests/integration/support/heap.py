"""Drives tests/helpers/heap.c, and programs that answer like it, under the native agent."""

import gzip
import os
import re
import secrets
import subprocess
from collections import Counter
from pathlib import Path

from . import BUILD, SOURCE
from .subject import Subject

AGENT = BUILD / "libmemmon.so"
HEAP_PROGRAM = BUILD / "tests/helpers/heap"
HEAP_SOURCE = SOURCE / "tests/helpers/heap.c"
VIEWS = ("live", "growth", "recent-garbage", "frequent-garbage")


def line_of(site):
    """The number of the line in heap.c that is marked with this name."""
    lines = HEAP_SOURCE.read_text().splitlines()
    [number] = (number for number, line in enumerate(lines, 1) if f"/* site: {site} */" in line)
    return number


def tables_of(pid):
    """The bytes that are mapped of each table, by its inode."""
    mapped = Counter()
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        if found := re.match(r"(\w+)-(\w+) \S+ \S+ \S+ (\d+) +/memfd:memmon ", line):
            mapped[found[3]] += int(found[2], 16) - int(found[1], 16)
    return mapped


class Profiled(Subject):
    """Its name, and so its group, is unique. `env` is all of its environment but the daemon's folder."""

    def __init__(self, daemon, program, env, namespace=None, wrapper=(), name=None, **options):
        self.name = name or f"heap-{secrets.token_hex(4)}"
        env = {name: str(value) for name, value in (env | {"MEMMON_RUNTIME_DIR": daemon.runtime_dir}).items()}
        self.child = (namespace.popen if namespace else subprocess.Popen)(
            [*wrapper, program, self.name], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, **options)
        self.pid = self._answer()
        self.outer_pid = self.child.pid if namespace else self.pid


def start_keeping(daemon, namespace, cleanup):
    """A program in the namespace that holds exactly 100,000 bytes, from keep_objects()."""
    program = Profiled(daemon, HEAP_PROGRAM, {"PATH": os.environ["PATH"], "MEMMON_SAMPLE_BYTES": 0},
                       namespace, ("env", f"LD_PRELOAD={AGENT}"))
    cleanup.callback(program.exit)
    program.command("keep 1000 100")
    return program


def start_under_agent(cleanup, daemon, program, commands, sample_bytes):
    """Returns once it has obeyed the commands, and the daemon knows of its agent."""
    process = Profiled(daemon, program, {"LD_PRELOAD": AGENT, "MEMMON_SAMPLE_BYTES": sample_bytes})
    cleanup.callback(process.exit)
    for command in commands:
        process.command(command)
    daemon.wait_for_process(process.pid, agent="native", group=process.name)
    return process


def check_every_view(daemon, pid):
    """What must hold of a profile, whatever its table says."""
    for view in VIEWS:
        heap = daemon.heap(pid, view=view, limit=20)
        assert all(stack["bytes"] >= 0 and len(stack["frames"]) <= 128 for stack in heap["stacks"])
    assert gzip.decompress(daemon.tcp.request(f"/processes/{pid}/debug/pprof/heap").body)
