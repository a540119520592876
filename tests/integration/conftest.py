"""Fixtures for tests that drive the built programs.

    make check && MEMMOND_BUILD=BUILD_FOLDER pytest -n 2

MEMMOND_SUITE=light leaves out the tests that need more than a compiler: see support/suites.py.
With CI=true, a test that would be skipped fails instead.
"""

import contextlib
import os
import secrets
import shutil
import tempfile
from pathlib import Path

import pytest

from support import MEMMOND, SUBJECT
from support.agent import Table
from support.daemon import Daemon, run
from support.desk import Desk
from support.host import HOSTS, Host, Profile, under_agent
from support.jvm import Jvm
from support.namespace import Namespace
from support.procfs import FakeProcfs
from support.prometheus import Prometheus
from support.reporters import Reporters
from support.subject import Subject
from support.suites import Suites


def pytest_configure(config):
    # ASan cannot see a library use what has been freed, but a library trips over a filling.
    os.environ["ASAN_OPTIONS"] = "max_free_fill_size=65536:" + os.environ.get("ASAN_OPTIONS", "")
    for program in (MEMMOND, SUBJECT):
        if not program.exists():
            raise pytest.UsageError(f"{program} is missing: run 'make check', and set MEMMOND_BUILD")
    config.pluginmanager.register(Suites(os.environ.get("MEMMOND_SUITE", "all")))


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root")


def forbid_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"no test may be skipped in CI: {report.longrepr}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    forbid_skip_in_ci((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    forbid_skip_in_ci((yield).get_result())


@pytest.fixture
def cleanup():
    """One stack for all that a test starts, so that it ends in reverse order whichever fixture made it."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def make_folder(cleanup):
    """Unlike tmp_path, these are open to other users and short enough for a socket's address."""
    def make():
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="memmond-", dir="/tmp")))
        folder.chmod(0o755)
        return folder
    return make


@pytest.fixture
def require():
    """require(PROGRAM) skips the test unless that is installed. This fixture makes a test heavy."""
    def check(program):
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
    return check


@pytest.fixture
def start_daemon(cleanup, make_folder):
    """start_daemon(*flags, ready=True, **options of Daemon). At the end, SIGTERM must stop it cleanly."""
    def start(*flags, ready=True, **options):
        daemon = Daemon(make_folder(), *flags, **options)
        cleanup.callback(daemon.close)
        if ready:
            daemon.wait_until_ready()
        return daemon
    return start


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture
def check(tmp_path):
    """check(text or bytes of a settings file) runs memmond --check-config."""
    def check_config(settings):
        path = tmp_path / "memmond.yml"
        path.write_bytes(settings if isinstance(settings, bytes) else settings.encode())
        return run(MEMMOND, "--check-config", "--config.file", path)
    return check_config


@pytest.fixture
def spawn(cleanup):
    """spawn(name=None, touch=0, **options of Subject). By default its name, and so its group, is unique."""
    def start(name=None, touch=0, namespace=None, **options):
        subject = Subject(f"test-{secrets.token_hex(4)}" if name is None else name, namespace, **options)
        cleanup.callback(subject.exit)
        if touch:
            subject.touch(touch)
        return subject
    return start


@pytest.fixture
def start_jvm(cleanup, make_folder):
    """start_jvm(*flags, **options of Jvm)"""
    def start(*flags, **options):
        jvm = Jvm(make_folder(), *flags, **options)
        cleanup.callback(jvm.exit)
        return jvm
    return start


@pytest.fixture
def start_reporters(cleanup):
    """start_reporters(daemon, action, **options of Reporters)"""
    def start(daemon, action, **options):
        return cleanup.enter_context(contextlib.closing(Reporters(daemon.agent_socket, action, **options)))
    return start


@pytest.fixture
def table_type():
    """Override this for another agent's table."""
    return Table


@pytest.fixture
def make_table(cleanup, table_type):
    """make_table(**options of Table), for a test that is itself the agent"""
    return lambda **options: cleanup.enter_context(contextlib.closing(table_type(**options)))


@pytest.fixture
def table(daemon, make_table):
    """One that the daemon has accepted."""
    table = make_table()
    assert table.hand_over(daemon.agent_socket) == []
    return table


@pytest.fixture
def make_namespace(cleanup):
    """make_namespace(mount options of its /proc)"""
    if os.geteuid() != 0:
        pytest.skip("needs root, for a PID namespace")

    def make(*options):
        return cleanup.enter_context(contextlib.closing(Namespace(*options)))
    return make


@pytest.fixture
def namespace(make_namespace):
    return make_namespace()


@pytest.fixture
def procfs(make_folder):
    """A made-up tree, for --path.procfs."""
    return FakeProcfs(make_folder())


@pytest.fixture
def start_prometheus(cleanup, make_folder, require):
    """start_prometheus(daemon, **options of Prometheus)"""
    require("prometheus")

    def start(daemon, **options):
        prometheus = Prometheus(make_folder(), daemon.url, **options)
        cleanup.callback(prometheus.close)
        prometheus.wait_until_ready()
        return prometheus
    return start


@pytest.fixture
def start_host(cleanup):
    """start_host(runtime folder, scenario, its argument, program=, wrapper=, **options of under_agent)"""
    def start(runtime_dir, *arguments, program=HOSTS / "host", wrapper=(), **options):
        host = Host([*wrapper, program, *arguments], under_agent(runtime_dir, **options))
        return cleanup.enter_context(contextlib.closing(host))
    return start


@pytest.fixture
def profile_of(daemon, start_host):
    """Run a scenario to a clean end, and return the live profile from just before that."""
    def run(*arguments, **options):
        host = start_host(daemon.runtime_dir, *arguments, **options).expect("done")
        profile = Profile(daemon, host.pid)
        assert host.finish() == ""
        return profile
    return run


@pytest.fixture
def desk():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Desk(Path(folder))
