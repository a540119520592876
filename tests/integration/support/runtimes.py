"""The versions of Python, Node.js and Go at hand, and programs of theirs that obey commands.

MEMMOND_RUNTIMES lists further prefixes, with colons between them. Each is named like "python-3.14".
"""

import fcntl
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from . import BUILD, PATIENCE_SECONDS, SOURCE, wait_for
from .host import Host

PROGRAMS = SOURCE / "tests/runtimes"
NODE_AGENT = BUILD / "memmon.js"
PREFIXES = [Path(prefix) for prefix in os.environ.get("MEMMOND_RUNTIMES", "").split(":") if prefix]


def in_prefixes(pattern, program):
    return {prefix.name: str(prefix / "bin" / program)
            for prefix in PREFIXES if re.fullmatch(pattern, prefix.name)}


def on_system(program, folder=None):
    path = shutil.which(program, path=folder)
    return {"system": path} if path else {}


PYTHONS = on_system("python3", "/usr/bin") | in_prefixes(r"python-3\.(9|1\d)", "python3")
ODD_PYTHONS = in_prefixes(r"python-(3\.8|freethreading.*)", "python3")
NODES = on_system("node") | in_prefixes("nodejs-.*", "node")
GOS = on_system("go") | in_prefixes("go-.*", "go")


def each(name, programs):
    return pytest.mark.parametrize(name, programs.values(), ids=list(programs))


def build_go(go, source, *flags, cgo=False):
    """Once for all tests, since it takes seconds."""
    folder = BUILD / "tests/go"
    program = folder / re.sub(r"\W+", "-", f"{source.stem}{go}{flags}{cgo}") / source.stem
    program.parent.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        sources = sorted(source.glob("*.go")) if source.is_dir() else [source]
        if not program.exists() or program.stat().st_mtime < max(one.stat().st_mtime for one in sources):
            subprocess.run([go, "build", *flags, "-o", program, "." if source.is_dir() else source],
                           cwd=source if source.is_dir() else None, check=True, timeout=10 * PATIENCE_SECONDS,
                           env=os.environ | {"CGO_ENABLED": str(int(cgo)), "GOTOOLCHAIN": "local",
                                             "GOFLAGS": "-buildvcs=false"})
    return program


class Obedient(Host):
    """It reads a command on each line, and answers each with one."""

    def tell(self, command):
        self.child.stdin.write(f"{command}\n".encode())
        answer = self.child.stdout.readline().decode()
        assert answer, f"it ended with {self.child.wait(PATIENCE_SECONDS)}: {self.errors}"
        return answer.strip()


def start_obedient(cleanup, command, env):
    program = Obedient([str(word) for word in command], env)
    cleanup.callback(program.close)
    return program.expect("ready")


def marked_line(path, mark):
    """The number of the line that ends in a comment with this mark."""
    [number] = (number for number, line in enumerate(path.read_text().splitlines(), 1)
                if re.search(rf"(#|//) {re.escape(mark)}$", line))
    return number


def site_of(stack):
    return stack["frames"][stack["site"]] if stack["site"] is not None else None


def stacks_at(heap, function):
    """Those whose own line is in that function."""
    return [stack for stack in heap["stacks"]
            if site_of(stack) and
            re.search(rf"(^|\.){re.escape(function)}$", site_of(stack)["function"] or "")]


def bytes_at(heap, function):
    return sum(stack["bytes"] for stack in stacks_at(heap, function))


def heap_when(daemon, pid, condition, **query):
    def fetch():
        heap = daemon.heap(pid, **{"limit": 1000} | query)
        assert not heap["symbols_pending"] and condition(heap), [
            (stack["bytes"], site_of(stack)) for stack in heap["stacks"][:5]]
        return heap
    # On a busy machine, Node.js leaves a long time between its listings.
    return wait_for(fetch, timeout=4 * PATIENCE_SECONDS)
