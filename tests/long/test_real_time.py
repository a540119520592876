"""A forecast with nothing made up: real processes, the real clock and the default intervals."""

import contextlib
import resource
import tempfile
import time
from pathlib import Path

from support import KIB, MIB
from support.daemon import Daemon
from support.subject import Subject

RATE = 256 * KIB
SECONDS = 360


def test_a_leak_toward_an_rlimit_is_critical_a_minute_before_an_allocation_fails():
    with contextlib.ExitStack() as stack:
        leaker, neighbour = Subject("leaker"), Subject("neighbour")
        stack.callback(leaker.exit)
        stack.callback(neighbour.exit)
        neighbour.touch(8 * MIB)
        limit = leaker.status()["VmSize"] + RATE * SECONDS
        resource.prlimit(leaker.pid, resource.RLIMIT_AS, (limit, limit))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        daemon = Daemon(folder, interval=None, max_interval=None)
        stack.callback(daemon.close)
        daemon.wait_until_ready()

        began, critical_seconds = time.monotonic(), 0
        for second in range(1, SECONDS + 3):
            time.sleep(max(began + second - time.monotonic(), 0))
            pages = daemon.metrics().series("memmond_limit_alert_level", pid=leaker.pid)
            critical = pages == [({"limit_kind": "rlimit_as", "pid": str(leaker.pid),
                                   "reason": "growth"}, 2)]
            critical_seconds = critical_seconds + 1 if critical else 0
            try:
                leaker.touch(RATE)
            except RuntimeError:
                break

        print(f"lead time: critical for the last {critical_seconds} s of {second} s")
        assert SECONDS - 5 <= second <= SECONDS + 1
        assert critical_seconds >= 60
        daemon.wait_for_process(neighbour.pid, trend="steady", alert="none")
