"""The agents, as built here, under the real loader and libraries of old versions of glibc.

Those are conda-forge's, in the prefixes of MEMMOND_RUNTIMES that are named like "sysroot_linux-64-2.17".
"""

import contextlib
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import MIB, SOURCE, wait_for
from support.daemon import Daemon
from support.host import BLOCK, Host, Profile, children_of, under_agent
from support.jvm import JDKS, Jvm, needs_agent, site, site_of
from support.runtimes import PREFIXES, PYTHONS, bytes_at, heap_when

HOSTS = SOURCE / "tests/hosts"
LEAKED_BLOCKS = 20
USUAL_LOADER = b"/lib64/ld-linux-x86-64.so.2"
GLIBCS = {match[1]: prefix / "x86_64-conda-linux-gnu/sysroot" for prefix in PREFIXES
          if (match := re.fullmatch(r"sysroot_linux-64-(.+)", prefix.name))}

pytestmark = pytest.mark.parametrize("version", GLIBCS)

PLAIN_PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
void *keep_block(void) { return malloc(100000); }
int main(void) { keep_block(); puts("done"); fflush(stdout); getchar(); return 0; }
"""
PYTHON_PROGRAM = """
def keep():
    return [bytes(1000) for _ in range(8000)]
kept = keep()
print("done", flush=True)
input()
"""


def make_folder(cleanup):
    return Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def daemon(cleanup):
    daemon = Daemon(make_folder(cleanup))
    cleanup.callback(daemon.close)
    daemon.wait_until_ready()
    return daemon


def libraries(version):
    return GLIBCS[version] / "lib64"


def loader(version):
    return libraries(version) / f"ld-{version}.so"


def build(version, output, *arguments):
    root = GLIBCS[version]
    subprocess.run(["gcc", "-g", "-D_GNU_SOURCE", "-nostdinc", f"-isystem{root}/usr/include", "-isystem",
                    subprocess.check_output(["gcc", "-print-file-name=include"], text=True).strip(),
                    f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64",
                    f"-Wl,--dynamic-linker={loader(version)}", "-o", output, *arguments], check=True)
    return output


def with_old_loader(cleanup, version, program):
    """A copy of a program of conda-forge's that names the old loader, with its own libraries in ../lib."""
    folder = make_folder(cleanup)
    (folder / "ld").symlink_to(loader(version))
    (folder / "lib").symlink_to(program.parents[1] / "lib")
    (folder / "bin").mkdir()
    copy, link = folder / "bin" / program.name, bytes(folder / "ld")
    assert len(link) <= len(USUAL_LOADER)
    copy.write_bytes(program.read_bytes().replace(USUAL_LOADER, link.ljust(len(USUAL_LOADER), b"\0"), 1))
    copy.chmod(0o755)
    return copy


def start(cleanup, daemon, version, *command, **variables):
    host = Host(command, under_agent(daemon.runtime_dir, LD_LIBRARY_PATH=libraries(version), **variables))
    return cleanup.enter_context(contextlib.closing(host))


def check_glibc(pid, version):
    mapped = re.findall(r"/\S*/(?:ld|libc|libdl|libpthread)[-.]\S+", Path(f"/proc/{pid}/maps").read_text())

    assert {Path(path).name for path in mapped} == {
        f"{name}-{version}.so" for name in ("ld", "libc", "libdl", "libpthread")}


def test_a_program_that_links_only_libc_is_profiled(cleanup, daemon, tmp_path, version):
    (tmp_path / "plain.c").write_text(PLAIN_PROGRAM)
    host = start(cleanup, daemon, version, build(version, tmp_path / "plain", tmp_path / "plain.c"))

    check_glibc(host.expect("done").pid, version)
    assert Profile(daemon, host.pid).calls("keep_block")[:2] == ["keep_block", "main"]
    host.finish()


def test_threads_and_a_child_leak_in_a_plugin_while_the_loader_is_locked(cleanup, daemon, tmp_path, version):
    plugins = [build(version, tmp_path / f"{name}.so", "-shared", "-fPIC", f"-D{name}", HOSTS / "plugin.c")
               for name in ("FIRST_PLUGIN", "SECOND_PLUGIN")]
    program = build(version, tmp_path / "leaky", HOSTS / "leaky-threads.c", "-pthread", "-ldl")
    host = start(cleanup, daemon, version, program, *plugins).expect("child")
    [child] = children_of(host.pid)

    assert Profile(daemon, child).calls("leak_in_child")[:2] == ["plugin_one", "leak_in_child"]
    check_glibc(host.go_on().expect("done").pid, version)
    profile = Profile(daemon, host.pid)
    assert profile.calls("leak_in_thread")[:3] == ["plugin_one", "leak_in_thread", "start_thread"]
    assert profile.bytes("leak_in_thread") == profile.bytes("plugin_one") == LEAKED_BLOCKS * BLOCK
    host.finish()


def test_python_has_its_lines(cleanup, daemon, version):
    # The system's own is built for the system's glibc.
    python = PYTHONS.get("python-3.12") or pytest.skip("needs conda-forge's Python 3.12")
    host = start(cleanup, daemon, version, with_old_loader(cleanup, version, Path(python)), "-c",
                 PYTHON_PROGRAM, MEMMON_SAMPLE_BYTES=4096).expect("done")

    check_glibc(host.pid, version)
    daemon.wait_for_process(host.pid, agent="native")
    heap_when(daemon, host.pid, lambda heap: bytes_at(heap, "keep") == pytest.approx(8 * MIB, rel=0.2))
    host.go_on().finish()


@needs_agent
def test_a_jvm_has_its_lines(cleanup, daemon, tmp_path, version):
    jdk = next((jdk for jdk in JDKS if jdk.version == 21), None) or pytest.skip("needs conda-forge's JDK 21")
    jvm = Jvm(tmp_path, jdk=jdk, agent="sample_bytes=32K", daemon=daemon,
              launcher=with_old_loader(cleanup, version, jdk.home / "bin/java"),
              env={"LD_LIBRARY_PATH": libraries(version)})
    cleanup.callback(jvm.exit)
    jvm.command("keep", 16 * MIB)

    check_glibc(jvm.pid, version)
    daemon.wait_for_process(jvm.pid, jvm_status="agent")
    wait_for(lambda: site_of(daemon.heap(jvm.pid)["stacks"][0]) == site("keep"), "the stack")
    assert jvm.exit() == 0
