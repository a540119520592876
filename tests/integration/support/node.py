"""Daemons that root starts, and that replace one another with no systemd."""

import contextlib
import os
import re
import shutil

from . import NOBODY, wait_for
from .daemon import Daemon
from .heap import AGENT, HEAP_PROGRAM, Profiled, line_of
from .script import Script

NEEDED = ("sys_ptrace", "checkpoint_restore", "dac_read_search")
TO_STEP_DOWN = ("setuid", "setgid", "chown", "dac_override", "kill")
AS_NOBODY = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
FINISHED = r"looked for the tables .* found (\d+)"


class Node:
    """A PID namespace, whose daemons follow one another in the same folders."""

    def __init__(self, cleanup, namespace, folder):
        self.cleanup, self.namespace, self.folder = cleanup, namespace, folder
        self.runtime_dir = folder / "run"
        (self.runtime_dir / "agent").mkdir(parents=True)
        self.agent = shutil.copy(AGENT, folder)
        self.program = shutil.copy(HEAP_PROGRAM, folder)

    def start_daemon(self, *flags, capabilities=(*NEEDED, *TO_STEP_DOWN), **options):
        (self.folder / "log").unlink(missing_ok=True)
        wrapper = ["setpriv", "--bounding-set=-all" + "".join(f",+{name}" for name in capabilities)]
        daemon = Daemon(self.folder, *flags, namespace=self.namespace, wrapper=wrapper, **options)
        self.cleanup.callback(daemon.close)
        daemon.wait_until_ready()
        return daemon

    def start_native(self, program=None, **env):
        """As a user other than the daemon's."""
        started = Profiled(self, program or self.program, {"PATH": os.environ["PATH"], **env}, self.namespace,
                           (*AS_NOBODY, "env", f"LD_PRELOAD={self.agent}", f"LD_LIBRARY_PATH={self.folder}"))
        self.cleanup.callback(started.exit)
        return started

    def start_script(self, code):
        return self.cleanup.enter_context(contextlib.closing(Script(code, self.namespace)))


def found(daemon):
    return int(wait_for(lambda: re.search(FINISHED, daemon.log), "the end of the search")[1])


def cached_bytes(heap):
    return sum(stack["bytes"] for stack in heap["stacks"]
               if stack["frames"] and stack["frames"][0]["line"] == line_of("cache"))
