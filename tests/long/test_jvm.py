"""The forecast on real JVMs, in real time: every collector, with and without the agent, leaking and healthy.

All of them run at once, against one daemon. With MEMMOND_SERIES=FILE, the pools' figures are saved there.
"""

import contextlib
import itertools
import json
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import KIB, MIB
from support.daemon import Daemon
from support.jvm import COLLECTORS, JDKS, Jvm, OutOfMemory, needs_agent, site, site_of

pytestmark = needs_agent

HEAP = 128 * MIB
SECONDS = 380
STEPS_PER_SECOND = 4
CHURN = 16 * MIB  # a second, as are the rates below: about fifty times the leak

# Each has a cache that is larger than the leak at first, and sessions that die once they are old.
CACHE = 16 * MIB
SESSIONS = 8 * MIB
PROGRAMS = {
    "leaking": {"leak": 330 * KIB, "renew": 256 * KIB},
    "healthy": {"leak": 0, "renew": 1024 * KIB},
    # Its garbage takes most of the run to fill the old generation for the first time.
    "slow-pile": {"leak": 0, "renew": 200 * KIB},
}
CASES = [(program, collector, mode) for program in PROGRAMS for collector in COLLECTORS
         for mode in ("agent", "counters")]

# ZGC's counters never show the heap after a collection, and the daemon says so in `jvm_problem`.
CASES.remove(("leaking", "Z", "counters"))


class Run:
    def __init__(self, folder, daemon, program, collector, mode):
        # The two modes take turns on the oldest JDK that has every collector and on the newest.
        jdks = sorted(jdk for jdk in JDKS if jdk.version >= 15)
        jdk = jdks[-((COLLECTORS.index(collector) + (mode == "agent")) % 2)]
        flags = ["-XX:MaxTenuringThreshold=1"] + ([] if program == "healthy" else [f"-Xms{HEAP}"])
        self.jvm = Jvm(folder, *flags, jdk=jdk, collector=collector, heap=HEAP, daemon=daemon,
                       agent="sample_bytes=128K" if mode == "agent" else None)
        self.rates = PROGRAMS[program] | {"churn": CHURN}
        self.has_agent = mode == "agent"
        self.series = []
        self.growth = []
        self.failed_after = None

    def serve(self, began):
        self.jvm.command("keep", CACHE)
        self.jvm.command("sessions", SESSIONS)
        for step in range(SECONDS * STEPS_PER_SECOND):
            time.sleep(max(began + step / STEPS_PER_SECOND - time.monotonic(), 0))
            try:
                for command, rate in self.rates.items():
                    self.jvm.command(command, rate / STEPS_PER_SECOND)
            except OutOfMemory:
                self.failed_after = time.monotonic() - began
                return

    def observe(self, daemon, pools, second):
        if self.failed_after is None and self.jvm.pid in pools:
            self.series.append(pools[self.jvm.pid] | {"second": second})
            if self.has_agent and second % 20 == 0:
                self.growth.append(list(map(site_of, daemon.heap(self.jvm.pid, view="growth")["stacks"])))

    def alerts(self):
        return [point["second"] for point in self.series if point["alert"] != "none"]


@pytest.fixture(scope="module")
def runs():
    with contextlib.ExitStack() as stack:
        def make_folder():
            return Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))

        daemon = Daemon(make_folder(), interval=None, max_interval=None)
        stack.callback(daemon.close)
        daemon.wait_until_ready()
        runs = {}
        for case in CASES:
            runs[case] = Run(make_folder(), daemon, *case)
            stack.callback(runs[case].jvm.exit)

        with ThreadPoolExecutor(len(runs)) as threads:
            began = time.monotonic()
            servers = [threads.submit(run.serve, began) for run in runs.values()]
            # On a busy machine the servers fall behind, and end late.
            for second in itertools.count(1):
                if all(server.done() for server in servers):
                    break
                time.sleep(max(began + second - time.monotonic(), 0))
                pools = {pool["pid"]: pool for pool in daemon.pools(pool="jvm-heap")}
                for run in runs.values():
                    run.observe(daemon, pools, second)
        if path := os.environ.get("MEMMOND_SERIES"):
            Path(path).write_text(json.dumps({"-".join(case): run.series for case, run in runs.items()}))
        for server in servers:
            server.result()
    return runs


@pytest.mark.parametrize("case", [case for case in CASES if case[0] == "leaking"], ids="-".join)
def test_a_leak_under_churn_alerts_before_the_error_and_growth_names_its_line(runs, case):
    run = runs[case]
    assert run.failed_after, "the heap never ran out"
    alerts = run.alerts()
    print(f"{run.jvm.jdk}: alerts at {alerts[:1]} to {alerts[-1:]} s; error at {run.failed_after:.0f} s")

    assert alerts and alerts[0] < run.failed_after - 30 and alerts[-1] > run.failed_after - 5
    if run.has_agent:
        assert [sites[:1] for sites in run.growth[-5:]] == [[site("leak")]] * 5


@pytest.mark.parametrize("case", [case for case in CASES if case[0] != "leaking"], ids="-".join)
def test_garbage_that_piles_up_raises_nothing(runs, case):
    run = runs[case]
    peak = max(point["consumption_bytes"] for point in run.series)
    print(f"{run.jvm.jdk}: up to {peak / MIB:.0f} MiB after a collection; "
          f"growth named a site in {sum(map(bool, run.growth))} of {len(run.growth)} views")

    assert len(run.series) > SECONDS * 0.9
    assert (run.failed_after, run.alerts()) == (None, [])
