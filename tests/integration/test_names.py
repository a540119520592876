"""Frames have names wherever the binary is, and where they have none the reply says why."""

import contextlib
import functools
import http.server
import os
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from support import BUILD, NOBODY, wait_for
from support.cli import output
from support.daemon import run
from support.heap import AGENT, Profiled
from support.incidents import wait_for_incident, whole
from support.kills import StagedKills

PLUGIN = """#include <stdlib.h>
void *volatile kept;
static inline __attribute__((always_inline)) void inner(void) { kept = malloc(1 << 20); }
void leak(void) { inner(); kept = 0; }
"""
# Answers like tests/helpers/heap.c. A line is the path of a plugin to run, or "close".
HOST = r"""#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>
void leak(void);
int main(int count, char **arguments)
{
    char line[4096];
    void *plugin = NULL;
    prctl(PR_SET_NAME, arguments[1]);
    leak();
    while (dprintf(1, "ok %d\n", getpid()) && scanf("%4095s", line) == 1 && strcmp(line, "exit"))
        if (!strcmp(line, "close"))
            dlclose(plugin);
        else
            for (int i = 0; i < 2; i++)
                ((void (*)(void))dlsym(plugin = i ? plugin : dlopen(line, RTLD_NOW), "leak"))();
}
"""
NAMED = [("inner", 3), ("leak", 4)]
AS_NOBODY = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")


def tool(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def top(heap):
    return [(frame["function"], frame["line"]) for frame in heap["stacks"][0]["frames"][:2]]


def reason(heap, module):
    return {entry["module"]: entry["reason"] for entry in heap["missing_names"]}.get(module)


def holds(daemon, name):
    for link in Path(f"/proc/{daemon.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if name in os.readlink(link):
                return True
    return False


@pytest.fixture
def folder(make_folder, cleanup):
    cleanup.callback(os.umask, os.umask(0o022))
    path = make_folder().resolve()
    (path / "plugin.c").write_text(PLUGIN)
    (path / "host.c").write_text(HOST)
    return path


@pytest.fixture
def build(folder):
    def compile_it(name, *flags):
        sources = ["-shared", "-fPIC"] if name.endswith(".so") else ["host.c"]
        tool("gcc", "-g", "-Wl,--build-id", *flags, *sources, "plugin.c", "-o", name, cwd=folder)
        return folder / name
    return compile_it


@pytest.fixture
def start(cleanup, make_folder):
    def start_it(daemon, program, wrapper=()):
        preload = ("env", f"LD_PRELOAD={shutil.copy(AGENT, make_folder())}")
        process = Profiled(daemon, program, {"PATH": os.environ["PATH"], "MEMMON_SAMPLE_BYTES": 0},
                           wrapper=(*wrapper, *preload))
        cleanup.callback(process.exit)
        daemon.wait_for_process(process.pid, agent="native")
        return process
    return start_it


def split(program, debug_file):
    tool("objcopy", "--only-keep-debug", program, debug_file)
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", program)


@pytest.mark.root
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_deleted_library_and_a_replaced_program_have_names(daemon, build, start, folder, build_id):
    program, plugin = (build(name, f"-Wl,--build-id={build_id}") for name in ("server", "plugin.so"))
    process = start(daemon, program)
    process.command(str(plugin))
    plugin.unlink()
    Path(shutil.copy("/bin/true", folder)).rename(program)

    heap = daemon.heap(process.pid)
    assert top(heap) == NAMED
    assert [(frame["module"], frame["function"]) for frame in heap["stacks"][0]["frames"][1:3]] == \
        [("plugin.so", "leak"), ("server", "main")]
    assert reason(heap, "server") is reason(heap, "plugin.so") is None


@pytest.mark.root
@pytest.mark.parametrize("debug", ["inside", "linked", "split"])
def test_a_private_folder_gives_names(daemon, build, start, folder, debug):
    program = build("server", *["-gsplit-dwarf"] * (debug == "split"))
    if debug == "linked":
        split(program, folder / "symbols.dbg")
    os.chown(folder, 0, NOBODY)
    folder.chmod(0o750)
    assert top(daemon.heap(start(daemon, program, AS_NOBODY).pid)) == NAMED


@pytest.mark.root
@pytest.mark.parametrize("closed, expected", [("server", "closed-to-user"), ("server.debug", "stripped")])
def test_a_file_that_the_user_may_not_read_gives_no_names(daemon, build, start, folder, closed, expected):
    program = build("server")
    if closed == "server.debug":
        split(program, folder / closed)
    (folder / closed).chmod(0o711)
    process = start(daemon, program, AS_NOBODY)

    heap = daemon.heap(process.pid)
    assert (top(heap)[0], reason(heap, "server")) == ((None, None), expected)
    table = output(daemon, "heap", process.pid)
    assert f"\n  {program} " in table.partition("Some names or lines are missing:")[2]


@pytest.mark.root
def test_with_no_helper_an_open_file_has_names_and_a_closed_one_a_reason(start_daemon, build, start, folder):
    daemon = start_daemon(user=NOBODY)
    shutil.copy(BUILD / "memmond-symbolize", daemon.folder)
    assert top(daemon.heap(start(daemon, build("open")).pid)) == NAMED

    process = start(daemon, build("closed"))
    folder.chmod(0o700)
    assert reason(daemon.heap(process.pid), "closed") == "not-allowed"


@pytest.mark.root
def test_a_container_has_names_after_its_kill(start_daemon, namespace, build, folder, make_folder):
    kills = StagedKills(namespace, make_folder())
    daemon = start_daemon(*kills.flags, namespace=namespace)
    program, inside = build("server"), make_folder()
    split(program, folder / "server.debug")
    setup = f'mount -t tmpfs none {inside} && mv {program} {program}.debug {inside} && exec "$@"'
    with daemon.stopped():
        process = Profiled(daemon, inside / "server", {"PATH": os.environ["PATH"], "MEMMON_SAMPLE_BYTES": 0},
                           namespace, ("unshare", "--mount", "sh", "-c", setup, "sh", "env",
                                       f"LD_PRELOAD={AGENT}"))
        kills.enrol(process.pid)
    daemon.wait_for_process(process.pid, agent="native")
    wait_for(lambda: holds(daemon, "server.debug"))

    kills.kill(daemon, process)
    incident = wait_for_incident(daemon, comm=process.name)
    wait_for(lambda: not whole(daemon, incident)["heap"]["symbols_pending"])
    assert top(whole(daemon, incident)["heap"]) == NAMED
    wait_for(lambda: not holds(daemon, "server"))


@pytest.mark.root
def test_files_are_shared_and_let_go(daemon, build, start):
    program, plugin, other = build("server"), build("plugin.so"), build("other.so", "-O1")
    first, second = start(daemon, program), start(daemon, program)
    first.command(str(plugin))
    wait_for(lambda: holds(daemon, "plugin.so"))
    first.command("close")
    plugin.unlink()
    first.command(str(other))
    wait_for(lambda: not holds(daemon, "plugin.so"))
    assert reason(daemon.heap(first.pid), "plugin.so") == "gone"
    wait_for(lambda: run("ls", "-l", f"/proc/{daemon.pid}/fd").stdout.count(str(program)) == 1)

    first.exit()
    second.exit()
    wait_for(lambda: not holds(daemon, str(program.parent)))


class Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def test_debuginfod_supplies_a_stripped_program(start_daemon, build, start, folder, cleanup):
    program = build("server")
    [build_id] = re.findall(r"Build ID: (\w+)", tool("readelf", "--notes", program))
    served = folder / f"served/buildid/{build_id}/debuginfo"
    served.parent.mkdir(parents=True)
    split(program, served)
    server = cleanup.enter_context(
        http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Files, directory=folder / "served")))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    cleanup.callback(server.shutdown)

    state_dir = folder / "closed/state"
    state_dir.parent.mkdir(mode=0o700)
    daemon = start_daemon("--state-dir", state_dir,
                          env={"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*"})
    old = state_dir / "debuginfod/abcd/debuginfo"
    old.parent.mkdir(parents=True)
    old.touch()
    os.truncate(old, 2 << 30)
    for path in (old.parent, old.parent.parent):
        os.chown(path, state_dir.stat().st_uid, -1)

    heap = daemon.heap(start(daemon, program).pid)
    assert (top(heap), reason(heap, "server")) == (NAMED, None)
    assert (state_dir / f"debuginfod/{build_id}/debuginfo").read_bytes() == served.read_bytes()
    assert not old.exists()
