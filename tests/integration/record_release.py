"""Adds a folder to released/, for test_released.py. Run it once for each release, as root, on that build:

    MEMMOND_BUILD=BUILD_FOLDER pytest tests/integration/record_release.py
"""

import gzip
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import MEMMOND, MIB, SOURCE, wait_for
from support.agent import JvmTable, Table
from support.daemon import run
from support.heap import AGENT, HEAP_SOURCE, Profiled
from support.incidents import listed, wait_for_incident, whole
from support.jvm import exhaust
from support.released import RELEASES, ReleaseScene
from support.scene import BATCH, CRITICAL_BY_SECONDS, LEAKER, QUIET, STEP_SECONDS

VICTIM, JVM = 101, 200


@pytest.fixture
def release():
    return RELEASES / run(MEMMOND, "--version").stdout.split()[-1]


@pytest.fixture
def scene(start_daemon, procfs, make_folder, namespace, cleanup):
    return ReleaseScene(start_daemon, procfs, make_folder, namespace, cleanup)


@pytest.fixture
def start_native(scene, namespace, make_folder, cleanup):
    """From a folder of its own, so that no path of the build is recorded."""
    folder = make_folder()
    variables = {"PATH": os.environ["PATH"], "MEMMON_SAMPLE_BYTES": 65536}
    shutil.copy(HEAP_SOURCE, folder)
    subprocess.run(["gcc", "-O2", "-g", "-D_GNU_SOURCE", f"-I{SOURCE}/src", "heap.c", "-o", "heap"],
                   cwd=folder, check=True)

    def start(pid):
        with scene.daemon.stopped():
            namespace.set_next_pid(pid)
            program = Profiled(scene.daemon, folder / "heap", variables, namespace,
                               ("env", f"LD_PRELOAD={AGENT}"))
            cleanup.callback(program.exit)
            scene.disguise(pid)
        for command in (f"cache {8 * MIB}", "keep 4096 256", "churn 65536 40", "descend 3"):
            program.command(command)
        scene.daemon.wait_for_process(pid, agent="native")
        return program
    return start


def write_packed(path, data):
    path.write_bytes(gzip.compress(data, mtime=0))


def copy_table(daemon, size, path):
    [table] = (link for link in Path(f"/proc/{daemon.pid}/fd").iterdir()
               if link.exists() and link.stat().st_size == size)
    write_packed(path, table.read_bytes())


def test_write_the_files(scene, release, namespace, start_native, start_jvm):
    release.mkdir(parents=True)
    daemon = scene.start()
    start_native(LEAKER)
    copy_table(daemon, Table.SIZE, release / "native-table.gz")

    scene.tree.add_process(VICTIM, BATCH)
    scene.procfs.set_process(VICTIM, "batch", anon=48 * MIB)
    start_native(VICTIM)
    scene.kill("batch")

    scene.tree.add_process(JVM, QUIET)
    scene.procfs.set_process(JVM, "search")
    with daemon.stopped():
        namespace.set_next_pid(JVM)
        jvm = start_jvm(heap="32m", agent="sample_bytes=65536", daemon=daemon, namespace=namespace,
                        name="search")
        scene.disguise(JVM)
    daemon.wait_for_pool(JVM, "jvm-heap", oom_errors_total=0)
    jvm.command("churn", 64 * MIB)
    jvm.command("keep", 4 * MIB)
    exhaust(jvm)
    wait_for_incident(daemon, kind="jvm-oom")
    copy_table(daemon, JvmTable.SIZE, release / "jvm-table.gz")

    for _ in range(CRITICAL_BY_SECONDS // STEP_SECONDS):
        scene.report_pool()
        scene.play(STEP_SECONDS)
    scene.report_pool()
    wait_for(lambda: not any(whole(daemon, each)["heap"]["symbols_pending"] for each in listed(daemon)))
    assert {each["kind"] for each in listed(daemon)} == {"oom-kill", "jvm-oom", "critical-alert"}
    assert daemon.stop() == 0
    shutil.copytree(scene.state_dir, release / "state")
    moment = {"seconds_since_boot": scene.clock.seconds, "leaked_bytes": scene.size}
    (release / "moment.json").write_text(json.dumps(moment) + "\n")


def test_write_the_answers(scene, release):
    answers = scene.ask(release)

    assert all(answers[f"{agent} table"]["live"]["stacks"] for agent in ("native", "jvm"))
    write_packed(release / "answers.json.gz", json.dumps(answers).encode())
