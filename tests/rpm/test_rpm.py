"""The RPM packages in the folder MEMMOND_PACKAGES. They are unpacked, and never installed."""

import os
import re
import subprocess
from pathlib import Path

import pytest

PACKAGES = Path(os.environ["MEMMOND_PACKAGES"])
[DAEMON], [AGENTS] = (PACKAGES.glob(f"{name}-[0-9]*.rpm") for name in ("memmond", "memmond-agents"))


def output(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def query(package, *options):
    return output("rpm", "--query", "--package", *options, package)


def requirements(package):
    return [line for line in query(package, "--requires").splitlines() if not line.startswith("rpmlib(")]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    for package in DAEMON, AGENTS:
        subprocess.run(["bash", "-o", "pipefail", "-c", 'rpm2archive - <"$0" | tar -xz', package], cwd=folder,
                       check=True)
    return folder


def test_the_agents_need_only_glibc_2_17():
    needs = {re.match(r"ld-linux|[^(]+", need)[0] for need in requirements(AGENTS)}
    minors = re.findall(r"GLIBC_2\.(\d+)", " ".join(requirements(AGENTS)))

    assert needs <= {"/sbin/ldconfig", "ld-linux", "libc.so.6", "libdl.so.2", "libpthread.so.0", "rtld"}
    assert max(map(int, minors)) <= 17


def test_the_daemon_needs_its_libraries_and_agents_of_its_own_version():
    needs = requirements(DAEMON)
    [agents] = (need for need in needs if need.startswith("memmond-agents"))

    assert agents in query(AGENTS, "--provides").splitlines()
    assert any(need.startswith("libmicrohttpd.so") for need in needs)


def test_the_files_are_divided_as_in_debian(root):
    agents = query(AGENTS, "--list").split()

    assert {Path(path).name.removesuffix(".gz") for path in agents} >= {
        "libmemmon.so", "libmemmon.so.0", "libmemmon-malloc.so", "libmemmon-jvm.so", "memmon.js", "memmon.h",
        "memmon.pc", "memmon.3", "LICENSE"}
    shared = set(agents) & set(query(DAEMON, "--list").split())
    assert all((root / path[1:]).is_dir() for path in shared)
    assert not [path for path in agents if re.search(r"/s?bin/|/systemd/|^/etc/", path)]
    assert [path for path in root.rglob("*") if not path.exists()] == [], "dangling links"


def test_an_upgrade_leaves_the_settings_alone():
    flags = query(DAEMON, "--queryformat", r"[%{FILEFLAGS:fflags} %{FILENAMES}\n]").splitlines()

    assert "cn /etc/memmond/memmond.yml" in flags


def test_the_units_run_programs_that_are_there_as_users_that_are_made(root):
    units = "".join(path.read_text() for path in root.glob("usr/lib/systemd/system/*"))
    programs = re.findall(r"^Exec\w+=\W?(/\S*memmon\S*)", units, re.MULTILINE)
    made = re.findall(r"^u (\S+)", (root / "usr/lib/sysusers.d/memmond.conf").read_text(), re.MULTILINE)

    assert programs and all(os.access(root / program[1:], os.X_OK) for program in programs)
    assert set(re.findall(r"^User=(\S+)", units, re.MULTILINE)) == set(made)


def test_the_scriptlets_parse_and_removal_stops_every_socket(root):
    scriptlets = {name: query(DAEMON, "--queryformat", f"%{{{name}}}")
                  for name in ("POSTIN", "PREUN", "POSTUN", "POSTTRANS")}
    for text in scriptlets.values():
        output("sh", "-n", input=text)

    stopped = " ".join(re.findall(r"systemctl stop (.*)", scriptlets["PREUN"])).split()
    assert {name for name in stopped if name.endswith(".socket")} == {
        path.name for path in root.glob("usr/lib/systemd/system/*.socket")}


def test_the_programs_run_and_the_drill_has_the_names_of_its_functions(root):
    version = query(DAEMON, "--queryformat", "%{VERSION}")

    assert version in output(root / "usr/sbin/memmond", "--version").split()
    assert version in output(root / "usr/bin/memmon", "--version").split()
    assert "eat_list_node" in output("nm", root / "usr/bin/memmon")
