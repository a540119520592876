"""Runs tests/helpers/grow.c, which leaks one kind of memory."""

import os
import subprocess

from . import BUILD
from .heap import AGENT

GROW = BUILD / "tests/helpers/grow"


def start_growing(cleanup, daemon, mode, *arguments, agent=False, wrapper=(), program=GROW, namespace=None):
    """Returns its PID, once the daemon has seen it."""
    env = {"PATH": os.environ["PATH"]}
    if agent:
        env |= {"LD_PRELOAD": AGENT, "MEMMON_RUNTIME_DIR": daemon.runtime_dir}
    child = cleanup.enter_context((namespace.popen if namespace else subprocess.Popen)(
        [*wrapper, program, mode, *map(str, arguments)], stdout=subprocess.PIPE, env=env))
    cleanup.callback(child.kill)
    pid = int(child.stdout.readline())
    daemon.wait_for_process(pid, agent="native" if agent else None)
    return pid
