"""A real PostgreSQL in a PID namespace, with its data and its only socket in a folder of its own."""

import os
import signal
import subprocess
from pathlib import Path

from . import NOBODY, PATIENCE_SECONDS, wait_for

# Debian keeps the server's programs off the PATH.
PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=Path("initdb")).parent
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


class Postgres:
    def __init__(self, folder, namespace):
        self._folder = folder
        self._client = None
        self._environment = {"PATH": os.environ["PATH"], "PGDATA": f"{folder}/data", "PGHOST": str(folder),
                             "PGUSER": "test", "PGDATABASE": "postgres"}
        os.chown(folder, NOBODY, NOBODY)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=test").check_returncode()
        self._server = self._start(namespace.popen, "postgres", "-k", folder, "--listen_addresses=",
                                   "--fsync=off", "--autovacuum=off", "--shared_buffers=64MB")

    def _start(self, popen, program, *arguments, **options):
        return popen([*AS_NOBODY, PROGRAMS / program, *arguments], env=self._environment, cwd=self._folder,
                     stdin=subprocess.DEVNULL, **options)

    def _run(self, program, *arguments):
        with self._start(subprocess.Popen, program, *arguments, stdout=subprocess.PIPE, text=True) as child:
            output = child.stdout.read()
        return subprocess.CompletedProcess(program, child.returncode, output)

    def number(self, query):
        return int(self._run("psql", "--no-psqlrc", "--tuples-only", "--command", query).stdout)

    def backends(self):
        return self.number("select count(*) from pg_stat_activity where application_name = 'pgbench'")

    def transactions(self):
        return self.number("select count(*) from pgbench_history")

    def keep_busy(self, clients):
        """The rate is capped to leave some CPU for the tests that run beside this one."""
        wait_for(lambda: self._run("pg_isready").returncode == 0, "PostgreSQL to be ready")
        self._run("pgbench", "--initialize", "--quiet", "--scale=2").check_returncode()
        self._client = self._start(subprocess.Popen, "pgbench", f"--client={clients}", "--rate=500",
                                   "--time=600")

    def is_busy(self):
        return self._client.poll() is None

    def close(self):
        if self._client:
            self._client.kill()
            self._client.wait()
        self._server.send_signal(signal.SIGINT)
        self._server.wait(PATIENCE_SECONDS)
