"""Servers that share memory, beside leaks of it: the real clock and the default intervals."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import MIB
from support.client import Client
from support.daemon import Daemon
from support.grow import GROW
from support.namespace import Namespace
from support.nginx import configure_nginx
from support.postgres import Postgres

SECONDS = 420

# Its workers read a table that the parent loaded, and so copy it within their first minute.
PREFORK = """
import os, random, time
table = [str(i) * 20 for i in range(200000)]
for _ in range(3):
    if os.fork() == 0:
        while True:
            sum(len(random.choice(table)) for _ in range(100))
            time.sleep(0.1)
os.wait()
"""


def test_busy_servers_stay_quiet_while_leaks_of_shared_memory_grow():
    with contextlib.ExitStack() as stack:
        def make_folder():
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
            folder.chmod(0o755)
            return folder

        def start(*command):
            child = stack.enter_context(namespace.popen(command, stdout=subprocess.DEVNULL))
            stack.callback(child.kill)

        namespace = stack.enter_context(contextlib.closing(Namespace()))
        daemon = Daemon(make_folder(), interval=None, max_interval=None, namespace=namespace)
        stack.callback(daemon.close)
        daemon.wait_until_ready()
        database = stack.enter_context(contextlib.closing(Postgres(make_folder(), namespace)))
        database.keep_busy(clients=8)
        web = make_folder()
        start(*configure_nginx(web, f"listen unix:{web}/nginx.sock;", "return 200;", workers=4))
        start(sys.executable, "-c", PREFORK)
        for mode in ("memfd", "spool"):
            os.symlink(GROW, web / mode)
            start(web / mode, mode, "500", "1000")

        began, grew = time.monotonic(), set()
        for second in range(5, SECONDS, 5):
            time.sleep(max(began + second - time.monotonic(), 0))
            for _ in range(50):
                assert Client(web / "nginx.sock").request("/").status == 200
            processes = daemon.processes()
            grew |= {process["comm"] for process in processes if process["trend"] == "growing"}
            assert [process for process in processes if process["alert"] != "none"] == []

        assert grew == {"memfd", "spool"}
        assert max(process["shmem_bytes"] for process in daemon.processes(comm="postgres")) > 30 * MIB
        for mode in grew:
            [leaker] = daemon.processes(comm=mode)
            print(mode, leaker["consumption_bytes"], leaker["growth_bytes_per_second"])
            assert leaker["consumption_bytes"] > 0.8 * SECONDS * MIB / 2
