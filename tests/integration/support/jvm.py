"""Drives tests/java/Subject.java, on each JDK that is at hand.

Those are the JDK of the javac in PATH, and the homes in MEMMOND_JDKS, with colons between them.
"""

import functools
import hashlib
import os
import pwd
import re
import secrets
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from . import BUILD, KIB, PATIENCE_SECONDS, SOURCE
from .daemon import run

JVM_AGENT = BUILD / "libmemmon-jvm.so"
JAVA_SOURCE = SOURCE / "tests/java/Subject.java"
COLLECTORS = ("G1", "Parallel", "Serial", "Z", "Shenandoah")

# These halve the time that a JVM or a tool takes to start.
QUICK = ("-XX:TieredStopAtLevel=1", "-Xshare:auto")


@dataclass(frozen=True, order=True)
class Jdk:
    version: int
    home: Path

    @classmethod
    def at(cls, home):
        release = (Path(home) / "release").read_text()
        return cls(int(re.search(r'JAVA_VERSION="(\d+)', release)[1]), Path(home).resolve())

    def __str__(self):
        return f"jdk{self.version}"

    def tool(self, name, *arguments):
        flags = (f"-J{flag}" for flag in (*QUICK, "-XX:+UseSerialGC", "-XX:-UsePerfData"))
        result = run(self.home / "bin" / name, *flags, *map(str, arguments))
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout


def find_jdks():
    javac = shutil.which("javac")
    homes = [Path(javac).resolve().parents[1]] if javac else []
    homes += filter(None, os.environ.get("MEMMOND_JDKS", "").split(":"))
    return list(dict.fromkeys(map(Jdk.at, homes)))


JDKS = find_jdks()
needs_jdk = pytest.mark.skipif(not JDKS, reason="needs a JDK")
needs_agent = pytest.mark.skipif(not JDKS or not JVM_AGENT.exists(), reason="needs a JDK when configure runs")


# Before JDK 15, not every build has the last two collectors.
PAIRS = [(jdk, name) for jdk in JDKS for name in (COLLECTORS if jdk.version >= 15 else COLLECTORS[:3])]
every_collector = pytest.mark.parametrize("jdk, collector", PAIRS, ids=str)


@functools.cache
def classes():
    """The folder of the compiled program. It is kept in the build, under the hash of its source."""
    folder = BUILD / "tests/java" / hashlib.sha256(JAVA_SOURCE.read_bytes()).hexdigest()[:16]
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            JDKS[0].tool("javac", "--release", "11", "-Xlint:all", "-d", f"{scratch}/new", JAVA_SOURCE)
            try:
                os.rename(f"{scratch}/new", folder)
            except OSError:
                assert folder.exists(), "only another worker's folder may be in the way"
    return folder


def line_of(site):
    """The number of the line in Subject.java that is marked with this name."""
    lines = JAVA_SOURCE.read_text().splitlines()
    [number] = (number for number, line in enumerate(lines, 1) if f"/* site: {site} */" in line)
    return number


def site_of(stack):
    """The function and line that allocated."""
    return next(((frame["function"], frame["line"]) for frame in stack["frames"]), None)


def site(name):
    return f"Subject.{name}", line_of(name)


def collect(daemon, pid, query=""):
    return daemon.unix.request(f"/api/v1/processes/{pid}/collect{query}", "POST")


class OutOfMemory(Exception):
    pass


class Jvm:
    """It runs on copies in `folder`, which any user may read. Options:

    agent      the agent's options, which may be empty; None for no agent
    daemon     the Daemon that agents report to
    name       its comm, and so its group; unique by default
    user       the UID to run as
    launcher   a program in place of bin/java
    wrapper    a command that ends by executing the JVM
    """

    def __init__(self, folder, *flags, jdk=None, collector="Serial", heap="128m", agent=None, daemon=None,
                 name=None, user=None, launcher=None, wrapper=(), namespace=None, env=None):
        self.jdk = jdk or JDKS[0]
        self.name = name or f"jvm-{secrets.token_hex(4)}"
        self.folder = folder
        self.user = os.geteuid() if user is None else user
        self.output = []

        shutil.copytree(classes(), folder / "classes")
        if agent is not None:
            flags = (*flags, f"-agentpath:{self.copy_agent()}" + (f"={agent}" if agent else ""))
        if user is not None:
            wrapper = (*wrapper, "setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups")
        env = {"PATH": os.environ["PATH"], "HOME": folder,
               "MEMMON_RUNTIME_DIR": daemon.runtime_dir if daemon else folder, **(env or {})}
        self.child = (namespace.popen if namespace else subprocess.Popen)(
            [*wrapper, launcher or self.jdk.home / "bin/java", *QUICK, "-XX:+UnlockExperimentalVMOptions",
             f"-XX:+Use{collector}GC", f"-Xmx{heap}", f"-XX:ErrorFile={folder}/crash", *flags,
             "-cp", folder / "classes", "Subject", self.name],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, cwd=folder,
            env={variable: str(value) for variable, value in env.items()})
        self.pid = self.child.pid
        self.namespace_pid = self.answer()

    def copy_agent(self, name=JVM_AGENT.name):
        copy = self.folder / name
        return copy if copy.exists() else shutil.copy(JVM_AGENT, copy)

    def answer(self):
        """Whatever else the JVM prints is added to `output`."""
        for line in self.child.stdout:
            if match := re.fullmatch(r"ok (-?\d+)\n", line):
                return int(match[1])
            if line == "out-of-memory 0\n":
                raise OutOfMemory()
            self.output.append(line)
        raise RuntimeError(f"the JVM ended with {self.child.wait()}:\n{''.join(self.output)}")

    def send(self, command, number=0):
        print(command, int(number), file=self.child.stdin, flush=True)

    def command(self, command, number=0):
        self.send(command, number)
        return self.answer()

    def attach(self, options=None):
        """Return what jcmd prints."""
        quoted = [f'"{options}"'] if options else []
        return self.jdk.tool("jcmd", self.pid, "JVMTI.agent_load", self.copy_agent(), *quoted)

    def jstat(self):
        """The figures of "jstat -gc", added up under the daemon's names."""
        names, values = (line.split() for line in self.jdk.tool("jstat", "-gc", self.pid).splitlines())
        row = {name: 0 if value == "-" else float(value) for name, value in zip(names, values)}

        def total(columns, unit=KIB):
            return sum(row[column] for column in columns.split()) * unit

        return {
            "jvm-heap": {"used_bytes": total("S0U S1U EU OU"), "committed_bytes": total("S0C S1C EC OC"),
                         "collections_total": total("YGC FGC CGC", 1)},
            "jvm-metaspace": {"used_bytes": total("MU"), "committed_bytes": total("MC")},
        }

    @property
    def counter_file(self):
        user = pwd.getpwuid(self.user).pw_name
        return Path(f"/proc/{self.pid}/root/tmp/hsperfdata_{user}/{self.namespace_pid}")

    def exit(self):
        """End it, and return its status. It may be called again."""
        if not self.child.stdin.closed:
            try:
                self.output += self.child.communicate(timeout=PATIENCE_SECONDS)[0].splitlines(keepends=True)
            finally:
                self.child.kill()
        return self.child.wait()


def exhaust(jvm, command="leak"):
    with pytest.raises(OutOfMemory):
        jvm.command(command, 1 << 50)
