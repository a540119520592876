"""A log that is not read must hold up neither the daemon nor its exit."""

import fcntl
import os
import pty
import re
import select
import signal
import socket
import subprocess
import termios
import time
import tty

import pytest

from support import MEMMOND, PATIENCE_SECONDS, wait_for
from support.agent import tell
from support.client import Client
from support.daemon import environment
from support.disk import mount_small_disk
from support.incidents import KillScene, wait_for_incident
from support.systemd import AS_JOURNAL, fill_socket

DROPPED = "memmond_dropped_log_lines_total"
BAD_LINES = 50


def make_pipe():
    return os.pipe()


def make_nonblocking_pipe():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    return reader, writer


def make_socket():
    return [end.detach() for end in socket.socketpair()]


def make_stopped_terminal():
    reader, writer = pty.openpty()
    tty.setraw(writer)
    termios.tcflow(writer, termios.TCOOFF)
    return reader, writer


def provoke_lines(agent_socket):
    assert len(tell(agent_socket, b"nonsense\n" * BAD_LINES)) == BAD_LINES


class Unread:
    """A daemon whose standard error nobody reads, until read_until() does."""

    def __init__(self, cleanup, folder, make_ends):
        self.reader, self.writer = make_ends()
        for end in (self.reader, self.writer):
            cleanup.callback(os.close, end)
        self.flags = fcntl.fcntl(self.writer, fcntl.F_GETFL)
        # On api.sock, requests would add lines of their own.
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.child = cleanup.enter_context(subprocess.Popen(
            [MEMMOND, "--config.file=/dev/null", "--web.listen-address", address, "--interval=50ms",
             "--log.level=debug", "--runtime-dir", folder, "--state-dir", folder],
            stderr=self.writer, env=environment()))
        cleanup.callback(self.child.kill)
        self.api, self.agent_socket = Client(f"http://{address}"), folder / "agent/agent.sock"
        self.provoked = 0
        wait_for(self.api.ready)

    def overflow(self):
        def provoke():
            for _ in range(20):
                provoke_lines(self.agent_socket)
                self.provoked += BAD_LINES
            return self.metric(DROPPED) > 0
        wait_for(provoke)
        polls = self.metric("memmond_polls_total")
        wait_for(lambda: self.metric("memmond_polls_total") >= polls + 2)

    def metric(self, name):
        return self.api.metrics().value(name)

    def read_until(self, pattern):
        if os.isatty(self.writer):
            termios.tcflow(self.writer, termios.TCOON)
        text = ""
        while not re.search(pattern, text):
            assert select.select([self.reader], [], [], PATIENCE_SECONDS)[0], text[-200:]
            text += os.read(self.reader, 1 << 20).decode()
        return text


@pytest.mark.parametrize("make_ends", [make_pipe, make_nonblocking_pipe, make_socket, make_stopped_terminal])
def test_every_line_is_written_or_counted_while_the_daemon_goes_on(cleanup, make_folder, make_ends):
    daemon = Unread(cleanup, make_folder(), make_ends)
    daemon.overflow()
    assert fcntl.fcntl(daemon.writer, fcntl.F_GETFL) == daemon.flags, "other processes share these"

    text = daemon.read_until(r"warning: dropped .*\n")
    dropped = daemon.metric(DROPPED)
    assert f"dropped {dropped:.0f} lines" in text
    # The host's other processes may cause a few lines too, such as that of an incident.
    others = text.count("agent.sock: The line is not one JSON object.\n") + dropped - daemon.provoked
    assert 0 <= others < 10
    daemon.child.terminate()
    assert daemon.child.wait(PATIENCE_SECONDS) == 0


def test_the_exit_does_not_wait_long_for_a_reader(cleanup, make_folder):
    daemon = Unread(cleanup, make_folder(), make_pipe)
    daemon.overflow()
    began = time.monotonic()
    daemon.child.terminate()

    assert daemon.child.wait(PATIENCE_SECONDS) == 0
    assert time.monotonic() - began < 10


def test_lines_that_a_full_disk_refuses_are_counted(start_daemon, make_folder, namespace):
    disk = make_folder()
    shell = mount_small_disk(namespace, disk, "64k")
    shell("touch log && ! cat /dev/zero >filler")
    daemon = start_daemon(namespace=namespace, wrapper=["sh", "-c", 'exec "$@" 2>>"$0"', disk / "log"])
    assert daemon.metric(DROPPED) > 0
    shell("rm filler")
    daemon.child.send_signal(signal.SIGHUP)

    log = namespace.procfs.parent / disk.relative_to("/") / "log"
    wait_for(lambda: f"dropped {daemon.metric(DROPPED):.0f} lines" in log.read_text())


def test_a_stalled_journal_holds_up_no_incident(start_daemon, procfs, make_folder, namespace, cleanup):
    run = make_folder()
    (run / "systemd/journal").mkdir(parents=True)
    journal = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    journal.bind(str(run / "systemd/journal/socket"))
    (run / "systemd/journal/socket").chmod(0o666)
    journal.settimeout(PATIENCE_SECONDS)
    fill_socket(cleanup, journal)
    namespace.cover("/run", run)
    scene = KillScene(start_daemon, procfs, make_folder)
    daemon = scene.start(namespace=namespace, wrapper=AS_JOURNAL)
    scene.kill("web")
    incident = wait_for_incident(daemon, comm="web")

    entry = next(filter(None, iter(lambda: journal.recv(1 << 16), None))).decode().splitlines()
    assert {f"MEMMOND_INCIDENT={incident['id']}", "MEMMOND_COMM=web", "PRIORITY=3"} <= set(entry)
    assert any(field.startswith("MESSAGE=incident: oom-kill: web") for field in entry)
