"""What ./dev installs. CI sets up every command at once, which hides a gap in the list for one."""

import re
import subprocess

import pytest

from support import SOURCE

INSTALLED_THROUGH = {"debhelper-compat": "debhelper", "pkgconf": "pkg-config"}


def build_dependencies():
    """The first choice for each entry of Build-Depends."""
    field = re.search(r"^Build-Depends:\n((?: .*\n)+)", (SOURCE / "debian/control").read_text(), re.MULTILINE)
    names = [line.split()[0].rstrip(",") for line in field[1].splitlines()]
    return {INSTALLED_THROUGH.get(name, name) for name in names}


@pytest.mark.parametrize("command", ["package", "test-packages", "test-upgrade"])
def test_a_command_that_builds_the_debian_packages_installs_what_they_need(command):
    # dpkg does not count a JDK that it has not installed, such as this one.
    script = 'javac() { :; }; source scripts/packages.sh; packages_for "$1"'

    listed = subprocess.check_output(["bash", "-c", script, "bash", command], cwd=SOURCE, text=True).split()

    assert build_dependencies() - set(listed) == set()
