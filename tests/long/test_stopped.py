"""SIGSTOP for a real minute, at the default interval."""

import contextlib
import tempfile
import time
from pathlib import Path

from support.daemon import Daemon
from support.pause import check_a_stopped_minute
from support.subject import Subject


def test_a_stopped_minute_brings_no_burst_of_polls_and_no_alert():
    def spawn():
        subject = Subject("subject")
        stack.callback(subject.exit)
        return subject

    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        daemon = Daemon(folder, interval=None, max_interval="1s")
        stack.callback(daemon.close)
        daemon.wait_until_ready()
        check_a_stopped_minute(daemon, spawn, 1, lambda: time.sleep(1))
