"""Divides the tests into light ones, which need only what "./dev test" installs, and heavy ones.

A test is heavy if it has the marker `heavy`. It gets that by itself from one of HEAVY_FIXTURES, from
needs_jdk or needs_agent, or from being in HEAVY_PATHS. A light test that reaches for a heavy program or
module fails, also on a machine that has it.
"""

import os
import sys
import tempfile
from pathlib import Path

import pytest

from .jvm import needs_agent, needs_jdk

HEAVY_FIXTURES = {"operators", "require", "start_jvm"}
HEAVY_MODULES = ("jsonschema", "selenium", "yaml")

# These import heavy modules, so the light suite does not even collect them.
HEAVY_PATHS = [Path(__file__).resolve().parents[1] / name
               for name in ("page", "test_fleet.py", "test_kubernetes.py", "test_openapi.py")]

HEAVY_PROGRAMS = """
    c++ chromedriver chromium clang curl dwz g++ git go htpasswd java javac jcmd jstat musl-gcc nginx node
    openssl pgbench prometheus prometheus-process-exporter promtool psql redis-cli redis-server smem strace
    systemd-analyze systemd-socket-activate tmux
""".split()

REFUSAL = """#!/bin/sh
echo "a light test may not run ${0##*/}: call require() for it, which makes the test heavy" >&2
exit 127
"""


def is_heavy_path(path):
    return any(path.resolve().is_relative_to(heavy) for heavy in HEAVY_PATHS)


def is_heavy(item):
    return item.get_closest_marker("heavy") is not None


class Suites:
    """A pytest plugin that keeps the tests of `suite`: light, heavy or all."""

    def __init__(self, suite):
        if suite not in ("light", "heavy", "all"):
            raise pytest.UsageError(f'MEMMOND_SUITE is "{suite}", but must be light, heavy or all')
        self.suite = suite
        self.path = os.environ["PATH"]
        self.refusals = tempfile.TemporaryDirectory(prefix="memmond-light-", dir="/tmp")
        os.chmod(self.refusals.name, 0o755)
        for name in HEAVY_PROGRAMS:
            program = Path(self.refusals.name, name)
            program.write_text(REFUSAL)
            program.chmod(0o755)
        if suite == "light":
            # None makes an import fail.
            sys.modules.update(dict.fromkeys(HEAVY_MODULES))

    def pytest_unconfigure(self):
        self.refusals.cleanup()

    def pytest_ignore_collect(self, collection_path):
        return True if self.suite == "light" and is_heavy_path(collection_path) else None

    def pytest_itemcollected(self, item):
        if (is_heavy_path(item.path) or HEAVY_FIXTURES.intersection(item.fixturenames)
                or any(mark in (needs_jdk.mark, needs_agent.mark) for mark in item.iter_markers("skipif"))):
            item.add_marker("heavy")

    def pytest_collection_modifyitems(self, config, items):
        if self.suite != "all":
            wanted = self.suite == "heavy"
            config.hook.pytest_deselected(items=[item for item in items if is_heavy(item) != wanted])
            items[:] = [item for item in items if is_heavy(item) == wanted]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item):
        os.environ["PATH"] = self.path if is_heavy(item) else f"{self.refusals.name}:{self.path}"
