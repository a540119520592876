"""A memmond with a folder of its own for settings, sockets, state and log."""

import contextlib
import ctypes
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

from . import MEMMOND, PATIENCE_SECONDS, wait_for
from .client import Client

SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")

# A test run under a service manager must not hand its own sockets and folders on.
MANAGER_VARIABLES = ("NOTIFY_SOCKET", "WATCHDOG_", "LISTEN_", "STATE_DIRECTORY", "RUNTIME_DIRECTORY")


def environment(extra=None):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(MANAGER_VARIABLES)}
    kept.pop("DEBUGINFOD_URLS", None)
    return kept | {name: str(value) for name, value in (extra or {}).items()}


def run(*command, **options):
    """Run a program to its end, and return its status and its output as text."""
    options["env"] = environment(options.get("env"))
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, **options)
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr
    return result


def waits_for_events(pid):
    """Whether a stopped process is in epoll_wait() with no timeout. The call's number depends on the CPU."""
    arguments = [int(word, 16) for word in Path(f"/proc/{pid}/syscall").read_text().split()[1:-2]]
    return bool(arguments) and ctypes.c_int(arguments[3]).value == -1 and os.path.realpath(
        f"/proc/{pid}/fd/{arguments[0]}").endswith("[eventpoll]")


class Daemon:
    """Options, of which None leaves the flag out:

    settings                 text or bytes of the settings file
    interval, max_interval   short by default, to keep tests quick
    listen                   the TCP address
    runtime_dir              a folder of its own by default
    env                      variables to add
    wrapper                  a command that ends by executing the daemon, such as prlimit
    user                     the UID to run as
    namespace                a Namespace to run in
    program                  a copy of memmond to run in its place
    """

    def __init__(self, folder, *flags, settings="", interval="50ms", max_interval="200ms",
                 listen="127.0.0.1:0", runtime_dir="run", env=None, wrapper=(), user=None, namespace=None,
                 program=MEMMOND):
        self.folder = folder
        self.settings_file = folder / "memmond.yml"
        self.runtime_dir = runtime_dir and folder / runtime_dir
        self.state_dir = folder / "state"
        self.socket_path = runtime_dir and self.runtime_dir / "api.sock"
        self.agent_socket = runtime_dir and self.runtime_dir / "agent/agent.sock"
        self._log_file = folder / "log"
        self._status_checked = False

        if settings is not None:
            self.write_settings(settings)
        defaults = {
            "--config.file": None if settings is None else self.settings_file,
            "--interval": interval,
            "--max-interval": max_interval,
            "--web.listen-address": listen,
            "--runtime-dir": self.runtime_dir,
            "--state-dir": self.state_dir,
        }
        command = [*wrapper, *self._program(program, user), *flags]
        for flag, value in defaults.items():
            if value is not None and flag not in flags:
                command += [flag, value]
        with self._log_file.open("ab") as log:
            self.child = (namespace.popen if namespace else subprocess.Popen)(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment(env))
        self.pid = self.child.pid

    def _program(self, program, user):
        if user is None:
            return [program]
        # A copy, since the build folder may be closed to that user.
        os.chown(self.folder, user, user)
        copy = shutil.copy(program, self.folder)
        return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", copy]

    # Life cycle

    def wait_until_ready(self):
        wait_for(lambda: self.child.poll() is not None or self.unix.ready(), "the daemon to be ready")
        assert self.child.poll() is None, f"the daemon exited with {self.child.returncode}:\n{self.log}"

    def write_settings(self, settings):
        self.settings_file.write_bytes(settings if isinstance(settings, bytes) else settings.encode())

    def reload(self, settings=None):
        """Send SIGHUP, and return what was logged up to its outcome."""
        if settings is not None:
            self.write_settings(settings)
        start = len(self.log)
        self.child.send_signal(signal.SIGHUP)
        wait_for(lambda: re.search("reloaded the settings|keeping the old settings", self.log[start:]))
        return self.log[start:]

    def _stop_if_idle(self):
        self.child.send_signal(signal.SIGSTOP)
        stop = os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if stop.si_code != os.CLD_STOPPED or waits_for_events(self.pid):
            return True
        self.child.send_signal(signal.SIGCONT)
        return False

    @contextlib.contextmanager
    def stopped(self):
        """It stops between two polls, so that the next sees all of a change, at the time of the change."""
        wait_for(self._stop_if_idle, "the daemon to be between two polls")
        try:
            yield
        finally:
            self.child.send_signal(signal.SIGCONT)

    def wait_for_exit(self):
        """Return the exit status, which the caller is then to judge."""
        self._status_checked = True
        try:
            return self.child.wait(PATIENCE_SECONDS)
        finally:
            self.child.kill()
            self.child.wait()

    def stop(self, signal_number=signal.SIGTERM):
        self.child.send_signal(signal_number)
        return self.wait_for_exit()

    def close(self):
        status = 0 if self._status_checked else self.stop()
        print(self.log, end="")
        assert not SANITIZER_REPORT.search(self.log), self.log
        assert status == 0, f"the daemon exited with {status}:\n{self.log}"

    # Ways in

    @property
    def log(self):
        return self._log_file.read_text()

    @property
    def urls(self):
        return re.findall(r"listening on (https?://\S+)", self.log)

    @property
    def url(self):
        return self.urls[0]

    @property
    def tcp(self):
        return Client(self.url)

    @property
    def unix(self):
        return Client(self.socket_path)

    # Figures

    def metrics(self):
        return self.unix.metrics()

    def metric(self, name, **labels):
        return self.metrics().value(name, **labels)

    def host(self):
        return self.unix.json("/api/v1/host")

    def processes(self, **query):
        return self.unix.json("/api/v1/processes", **query)["processes"]

    def pids(self):
        return {process["pid"] for process in self.processes()}

    def child_pids(self):
        """Those of the keeper and the helper."""
        return {process["pid"] for process in self.processes()
                if process["comm"] in ("memmond-keeper", "memmond-helper")}

    def process(self, pid):
        """None if the daemon does not know it."""
        response = self.unix.request(f"/api/v1/processes/{pid}")
        assert response.status in (200, 404), response.body
        return response.json() if response.status == 200 else None

    def group(self, name):
        """None if the daemon does not know it."""
        groups = self.unix.json("/api/v1/groups")["groups"]
        return next((group for group in groups if group["group"] == name), None)

    def members(self):
        """The number of processes in each group that has any."""
        groups = self.unix.json("/api/v1/groups")["groups"]
        return {group["group"]: group["processes"] for group in groups if group["processes"]}

    def pools(self, **query):
        return self.unix.json("/api/v1/pools", **query)["pools"]

    def pool(self, pid, name):
        """None if the daemon does not know it."""
        return next(iter(self.pools(pid=pid, pool=name)), None)

    def heap(self, pid, **query):
        return self.unix.json(f"/api/v1/processes/{pid}/heap", **query)

    def history(self, subject, **labels):
        return self.unix.json("/api/v1/history", subject=subject, **labels)

    # Waiting. An expected field is a value, a pytest.approx() or a predicate.

    def wait_for_process(self, pid, **expected):
        return wait_for(lambda: having(self.process(pid), expected), f"process {pid}")

    def wait_for_whole(self, subject, **expected):
        """Until its figures are final. A poll may have caught the Subject a few pages before that."""
        return self.wait_for_process(subject.pid, **expected,
                                     anon_bytes=lambda value: value == subject.status()["RssAnon"])

    def wait_for_group(self, name, **expected):
        return wait_for(lambda: having(self.group(name), expected), f"group {name!r}")

    def wait_for_pool(self, pid, name, **expected):
        return wait_for(lambda: having(self.pool(pid, name), expected), f"pool {name!r} of {pid}")

    def wait_for_members(self, expected):
        def compare():
            found = self.members()
            assert found == expected, f"the groups are {found}, not {expected}"
            return True
        wait_for(compare)

    def wait_for_polls(self, count=2):
        """Two polls make sure that one began after the call."""
        target = self.metric("memmond_polls_total") + count
        wait_for(lambda: self.metric("memmond_polls_total") >= target, f"{count} polls")


def having(subject, expected):
    for field, wanted in expected.items() if subject else ():
        value = subject[field]
        matches = value is not None and wanted(value) if callable(wanted) else value == wanted
        assert matches, f"{field} is {value!r}, not {wanted!r}, in {subject}"
    return subject


def at_least(bound):
    return lambda value: value >= bound


def below(bound):
    return lambda value: value < bound
