"""The forecast on real JVMs, in real time: every collector, with and without the agent, leaking and healthy.

Those of a JDK run at once, against one daemon. MEMMOND_SERIES=FILE saves the pools' figures in FILE.jdkN.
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
DIRECT = 64 * MIB
DIRECT_PROGRAMS = {
    "direct-leaking": {"keep-direct": 192 * KIB, "churn-direct": 256 * KIB},
    "direct-healthy": {"churn-direct": 4 * MIB},
    # Nothing is collected until the buffers reach their limit.
    "direct-pile": {"churn-direct": 256 * KIB, "churn": 0},
}
GENERATIONAL = "GenerationalShenandoah"


def list_cases():
    """(program, collector, mode, JDK). The modes take turns on the JDKs before 25; later ones get both."""
    older = sorted(jdk for jdk in JDKS if 15 <= jdk.version < 25)
    newer = [jdk for jdk in JDKS if jdk.version >= 25]
    for index, collector in enumerate((*COLLECTORS, GENERATIONAL)):
        for mode in ("agent", "counters"):
            turn = [older[-((index + (mode == "agent")) % 2)]] if older and collector in COLLECTORS else []
            for jdk, program in itertools.product(turn + newer, PROGRAMS):
                # ZGC without generations never shows the heap after a collection, as `jvm_problem` says.
                if (program, collector, mode) != ("leaking", "Z", "counters") or jdk in newer:
                    yield program, collector, mode, jdk
    for program, collector in itertools.product(DIRECT_PROGRAMS, ("G1", "Z", "Shenandoah")):
        yield program, collector, "agent", max(JDKS)


CASES = list(list_cases()) if JDKS else []


def name_of(case):
    return "-".join(map(str, case))


def cases_of(*programs):
    return pytest.mark.parametrize("case", [case for case in CASES if case[0] in programs], ids=name_of)


class Run:
    def __init__(self, folder, daemon, program, collector, mode, jdk):
        flags = ["-XX:MaxTenuringThreshold=1", f"-XX:MaxDirectMemorySize={DIRECT}"]
        flags += [] if program == "healthy" else [f"-Xms{HEAP}"]
        # So that old cycles are as rare as on a large heap.
        flags += ["-XX:-ZProactive"] if program in DIRECT_PROGRAMS else []
        if collector == GENERATIONAL:
            collector = "Shenandoah"
            flags.append("-XX:ShenandoahGCMode=generational")
        self.jvm = Jvm(folder, *flags, jdk=jdk, collector=collector, heap=HEAP, daemon=daemon,
                       agent="sample_bytes=128K" if mode == "agent" else None)
        self.rates = {"churn": CHURN} | (PROGRAMS | DIRECT_PROGRAMS)[program]
        self.pool = self.jvm.pid, "jvm-direct" if program in DIRECT_PROGRAMS else "jvm-heap"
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
        if self.failed_after is None and self.pool in pools:
            self.series.append(pools[self.pool] | {"second": second})
            if self.has_agent and second % 20 == 0:
                self.growth.append(list(map(site_of, daemon.heap(self.jvm.pid, view="growth")["stacks"])))

    def alerts(self):
        return [point["second"] for point in self.series if point["alert"] != "none"]


@pytest.fixture(scope="module")
def runs(request):
    """Runs the selected cases of one JDK at a time."""
    chosen = [item.callspec.params["case"] for item in request.session.items if item.module is request.module]
    return {case: run for jdk in JDKS
            for case, run in run_together([case for case in chosen if case[-1] == jdk]).items()}


def run_together(cases):
    if not cases:
        return {}
    with contextlib.ExitStack() as stack:
        def make_folder():
            return Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))

        daemon = Daemon(make_folder(), interval=None, max_interval=None)
        stack.callback(daemon.close)
        daemon.wait_until_ready()
        runs = {}
        for case in cases:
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
                pools = {(pool["pid"], name): pool for name in ("jvm-heap", "jvm-direct")
                         for pool in daemon.pools(pool=name)}
                for run in runs.values():
                    run.observe(daemon, pools, second)
        if path := os.environ.get("MEMMOND_SERIES"):
            series = {name_of(case): run.series for case, run in runs.items()}
            Path(f"{path}.{cases[0][-1]}").write_text(json.dumps(series))
        for server in servers:
            server.result()
    return runs


@cases_of("leaking")
def test_a_leak_under_churn_alerts_before_the_error_and_growth_names_its_line(runs, case):
    run = runs[case]
    assert run.failed_after, "the heap never ran out"
    alerts = run.alerts()
    print(f"{run.jvm.jdk}: alerts at {alerts[:1]} to {alerts[-1:]} s; error at {run.failed_after:.0f} s")

    assert alerts and alerts[0] < run.failed_after - 30 and alerts[-1] > run.failed_after - 5
    if run.has_agent:
        assert [sites[:1] for sites in run.growth[-5:]] == [[site("leak")]] * 5


@cases_of("direct-leaking")
def test_a_leak_of_direct_buffers_alerts_before_the_error(runs, case):
    run = runs[case]
    alerts = run.alerts()
    print(f"alerts at {alerts[:1]} to {alerts[-1:]} s; error at {run.failed_after} s")

    assert alerts and alerts[0] < run.failed_after - 30 and alerts[-1] > run.failed_after - 5


@cases_of("healthy", "slow-pile", "direct-healthy", "direct-pile")
def test_garbage_that_piles_up_raises_nothing(runs, case):
    run = runs[case]
    peak = max(point["consumption_bytes"] for point in run.series)
    print(f"{run.jvm.jdk}: up to {peak / MIB:.0f} MiB after a collection; "
          f"growth named a site in {sum(map(bool, run.growth))} of {len(run.growth)} views")

    assert len(run.series) > SECONDS * 0.9
    assert (run.failed_after, run.alerts()) == (None, [])
