"""A few lines of Python in a process of their own, which then stays."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from . import PATIENCE_SECONDS

PROLOGUE = """
import ctypes, json, mmap, os, socket
from support.agent import *
def say(value): print(json.dumps(value), flush=True)
def wait(): return os.read(0, 1)
say(os.getpid())
"""


class Script:
    """The code may say() a value for hear(), and wait() for go_on(). `pid` is that in its namespace."""

    def __init__(self, code, namespace=None):
        self.child = (namespace.popen if namespace else subprocess.Popen)(
            [sys.executable, "-B", "-c", f"{PROLOGUE}{textwrap.dedent(code)}\nwhile wait(): pass"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
            env={"PATH": os.environ["PATH"], "PYTHONPATH": str(Path(__file__).parents[1])})
        self.pid = self.hear()

    def hear(self):
        return json.loads(self.child.stdout.readline())

    def go_on(self):
        self.child.stdin.write(b"\n")

    def close(self):
        self.child.communicate(timeout=PATIENCE_SECONDS)
