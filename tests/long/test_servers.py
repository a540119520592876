"""Real web frameworks under load, each with a planted leak: the real clock and the default settings."""

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import SOURCE, wait_for
from support.daemon import Daemon, environment
from support.host import AGENT, children_of
from support.runtimes import GOS, NODE_AGENT, build_go, marked_line, site_of

LEAKS = SOURCE / "tests/leaks"

# Each gives its command for a port, and a leak that comes to about a MiB a second.
SERVERS = {
    "storefront.py": (600, lambda port: ["env", f"LD_PRELOAD={AGENT}", "/usr/bin/python3", "-B", "-m",
                                         "gunicorn", "--workers=2", "--log-level=error",
                                         f"--bind=127.0.0.1:{port}", f"--chdir={LEAKS}", "storefront"]),
    "storefront.js": (160, lambda port: ["node", "--require", NODE_AGENT, LEAKS / "storefront.js", port]),
    "storefront.go": (48, lambda port: [build_go(GOS["system"], LEAKS / "storefront.go"), port]),
}


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(port))) == 0


@pytest.mark.parametrize("source", SERVERS)
def test_the_first_growing_stack_is_the_planted_one(source):
    leak_bytes, command = SERVERS[source]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    with contextlib.ExitStack() as stack:
        def start(*words, **variables):
            child = stack.enter_context(subprocess.Popen(words, env=environment(variables),
                                                         start_new_session=True,
                                                         stdout=subprocess.DEVNULL))
            stack.callback(os.killpg, child.pid, signal.SIGKILL)
            return child.pid

        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        daemon = Daemon(folder, interval=None, max_interval=None)
        stack.callback(daemon.close)
        daemon.wait_until_ready()
        pid = start(*command(port), LEAK_BYTES=leak_bytes, MEMMON_RUNTIME_DIR=daemon.runtime_dir,
                    NODE_PATH="/usr/share/nodejs")
        wait_for(lambda: answers(port))
        start("wrk", "--threads=1", "--connections=4", "--duration=120s", f"http://127.0.0.1:{port}/")
        pid = min(wait_for(lambda: children_of(pid))) if source.endswith(".py") else pid
        daemon.wait_for_process(pid, agent=bool)

        def first_is_planted():
            stacks = daemon.heap(pid, view="growth")["stacks"]
            site = site_of(stacks[0]) if stacks else None
            assert site and (site["file"], site["line"]) == (str(LEAKS / source),
                                                             marked_line(LEAKS / source,
                                                                         "planted")), stacks[:1]
            return True
        wait_for(first_is_planted, timeout=120)
