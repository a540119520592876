"""The daemon is stopped with SIGSTOP and continued. CI feigns most of the minute; tests/long waits it out."""

import contextlib
import resource
import time

import pytest

from . import KIB, MIB
from .daemon import at_least
from .incidents import listed

RATE = 256 * KIB
SECONDS = 60


def check_a_stopped_minute(daemon, spawn, interval, pass_second):
    """`daemon` reads every process at each `interval`. pass_second() returns a second later by its clock."""
    def grow(seconds):
        for _ in range(seconds):
            pass_second()
            grower.touch(RATE)

    def counts():
        metrics = daemon.metrics()
        return metrics.value("memmond_polls_total"), metrics.value("memmond_missed_polls_total")

    grower, idle, leaver = spawn(), spawn(), spawn()
    # Three hours away at the true rate, but minutes if the whole minute's growth were taken for one poll's.
    limit = grower.status()["VmSize"] + 3 * 3600 * RATE
    resource.prlimit(grower.outer_pid, resource.RLIMIT_AS, (limit, limit))
    observed = daemon.wait_for_process(grower.pid, limit_bytes=bool)["observed_seconds"]
    daemon.wait_for_process(leaver.pid)
    began, (polls, missed) = time.monotonic(), counts()

    with contextlib.closing(daemon.tcp.connection()) as scrape:
        with daemon.stopped():
            stopped = time.monotonic()
            scrape.request("GET", "/metrics")
            leaver.exit()
            newcomer = spawn()
            grow(SECONDS)
            away = time.monotonic() - stopped
        assert scrape.getresponse().status == 200
    process = daemon.wait_for_process(grower.pid, observed_seconds=at_least(observed + SECONDS),
                                      consumption_bytes=at_least(SECONDS * RATE))
    daemon.wait_for_polls(3)
    later_polls, later_missed = counts()

    assert later_polls - polls <= (time.monotonic() - began - away) / interval + 3
    assert later_missed - missed >= away / interval - 2
    assert 0 < process["demand_bytes_per_second"] < 4 * RATE
    assert daemon.process(grower.pid)["consumption_bytes"] == pytest.approx(SECONDS * RATE, abs=MIB)
    assert {newcomer.pid, idle.pid} <= daemon.pids() and leaver.pid not in daemon.pids()
    assert "alert" not in daemon.log and "warning" not in daemon.log and listed(daemon) == []
