"""Each allocation of a poll fails in turn. Afterwards the figures are right, and nothing stored is lost."""

import contextlib
import json
import os
import shutil
import struct
import threading

import pytest

from support import MIB, agent, wait_for
from support.boot import set_boot_id
from support.daemon import having
from support.incidents import COUNTER, SERVICE, KillScene, listed, whole
from support.stand_in import StandIn
from support.starve import Starver

# So few that old ones give way under a fault too.
KEPT_INCIDENTS = 10
SETTINGS = json.dumps({
    "state": {"save_interval": "1s"}, "incidents": {"max_count": KEPT_INCIDENTS},
    "process_names": [{"name": "{{.Username}}-{{.Matches.job}}", "cmdline": [r"--job=(?P<job>\S+)"]}]})
HITS = "memmond_bound_hits_total"
# So that no process is young, and matched again in any case.
UPTIME = 1000

pytestmark = pytest.mark.parametrize("lasting", [False, True], ids=["once", "from then on"])


class Scene(KillScene):
    def __init__(self, start_daemon, procfs, make_folder, lasting):
        super().__init__(start_daemon, procfs, make_folder)
        self.clock.set(UPTIME)
        self.starver = Starver(make_folder(), lasting, self.clock)
        self.clock.env = self.starver.env
        set_boot_id(procfs, 1)

    def add_job(self, pid, size, cgroup):
        self.tree.set_cgroup(cgroup, anon=size)
        self.set_job(pid, size, cgroup)

    def set_job(self, pid, size, cgroup):
        self.procfs.set_process(pid, f"worker-{pid}", anon=size)
        self.procfs.set_identity(pid, "worker", f"--job={pid}", cgroup=cgroup)


@pytest.fixture
def scene(start_daemon, procfs, make_folder, lasting):
    return Scene(start_daemon, procfs, make_folder, lasting)


def endure(starver, is_right):
    """Wait for the armed fault and some polls under it, or for all to be right without it. Then recover."""
    def is_right_later():
        with contextlib.suppress(AssertionError):
            if is_right():
                return True
        starver.clock.set(starver.clock.seconds + 5)

    def end_the_fault():
        """On a thread, since a loop that has no memory at all answers no request."""
        while not starver.fired and not done.wait(0.002):
            continue
        done.wait(0.03)
        starver.disarm()

    done = threading.Event()
    ender = threading.Thread(target=end_the_fault)
    ender.start()
    try:
        wait_for(lambda: starver.fired or is_right())
    finally:
        if not (starver.fired and starver.lasting):
            done.set()
        ender.join()
    wait_for(lambda: is_right_later() or is_right())


def is_on_disk(folder, incident):
    path = folder / f"incidents/{incident['id']}.json"
    return path.exists() and json.loads(path.read_text()) == incident


def test_a_first_poll_that_loads_the_state_and_an_incident(scene, lasting):
    scene.add_job(20, 48 * MIB, "/job.service")
    stored = scene.store("old", heap=None, heap_views=None, history=[], limit_history=[], neighbours=[],
                         process=None, forecast=None)
    assert scene.start(settings=SETTINGS).stop() == 0
    files = {path: path.read_bytes() for path in (stored, scene.state_dir / "state")}
    scene.add_job(20, 8 * MIB, "/job.service")

    def is_right():
        daemon = scene.daemon
        remembered = {"consumption_bytes": 8 * MIB, "peak_bytes": 48 * MIB}
        [cgroup] = daemon.unix.json("/api/v1/cgroups", cgroup="/job.service")["cgroups"] or [None]
        return (having(daemon.process(20), remembered | {"group": "root-20", "unit": "job.service"})
                and having(daemon.group("root-20"), remembered) and having(cgroup, remembered)
                and [each["id"] for each in listed(daemon)] == ["old"])

    def attempt(number):
        scene.starver.arm(number)
        scene.start(settings=SETTINGS, ready=False)
        endure(scene.starver, lambda: scene.daemon.unix.ready() and is_right())
        assert scene.daemon.stop() == 0
        assert set(os.listdir(scene.state_dir)) - {"history.db"} == {"incidents", "state"}
        assert stored.read_bytes() == files[stored]
        (scene.state_dir / "state").write_bytes(files[scene.state_dir / "state"])
        scene.clock.set(UPTIME)
    scene.starver.sweep(attempt, samples=20)


def test_a_poll_with_a_birth_a_new_cgroup_a_kill_and_a_save(scene, lasting):
    # A lasting fault may leave only a few of the kills recorded, so the store is full from the start.
    for number in range(KEPT_INCIDENTS):
        scene.store(f"old-{number}", cgroup="/old.service")
    daemon = scene.start(settings=SETTINGS)
    state = scene.state_dir / "state"
    pids = iter(range(1000, 100000, 2))

    def attempt(number):
        born, victim = (pid := next(pids)), pid + 1
        cgroup, group = f"/job-{born}.service", f"root-{victim}"
        with daemon.stopped():
            scene.set_job(victim, 48 * MIB, SERVICE)
        daemon.wait_for_process(victim, group=group, cgroup=SERVICE)
        hits = daemon.metrics()

        def has_hit(metrics, bound):
            return metrics.value(HITS, bound=bound) > hits.value(HITS, bound=bound)

        with daemon.stopped():
            scene.add_job(born, 8 * MIB, cgroup)
            scene.count_kills(1)
            shutil.rmtree(scene.procfs.root / str(victim))
            saved = state.exists() and state.read_bytes()
            scene.clock.set(scene.clock.seconds + 5)
            scene.starver.arm(number)

        def is_right():
            assert having(daemon.process(born), {"group": f"root-{born}", "unit": cgroup[1:],
                                                 "limit_kind": "host", "consumption_bytes": 8 * MIB})
            assert not daemon.process(victim) and state.exists() and state.read_bytes() != saved
            assert daemon.unix.json("/api/v1/cgroups", cgroup=cgroup)["total"] == 1
            # A kill cannot wait for memory. If it is not recorded in full, that is counted.
            metrics = daemon.metrics()
            incidents = [whole(daemon, each) for each in listed(daemon, limit=1) if each["pid"] == victim]
            assert all(each["history"] and is_on_disk(scene.state_dir, each) for each in incidents)
            # An exhaustive sweep kills more groups than get a counter of their own.
            is_counted = (metrics.value(COUNTER, kind="oom-kill", group=group) == 1
                          or has_hit(metrics, "incident_groups"))
            return incidents and is_counted or has_hit(metrics, "memory")
        endure(scene.starver, is_right)
        shutil.rmtree(scene.procfs.root / str(born))
        scene.tree.remove(cgroup)
        scene.clock.set(scene.clock.seconds + 3600)
        wait_for(lambda: not daemon.process(born))
    scene.starver.sweep(attempt, samples=100)

    wait_for(lambda: len(listed(daemon)) == len(os.listdir(scene.state_dir / "incidents")) == KEPT_INCIDENTS)
    before = listed(daemon)
    assert listed(scene.restart(settings=SETTINGS)) == before and "warning" not in scene.daemon.log


def test_polls_with_a_new_agent_its_pools_and_its_incident(start_daemon, make_folder, namespace, cleanup,
                                                           lasting):
    starver = Starver(make_folder(), lasting)
    peer = cleanup.enter_context(contextlib.closing(StandIn(namespace)))
    daemon = start_daemon(env=starver.env, interval="10ms", max_interval="10ms", namespace=namespace)
    me, tables, sizes = peer.pid, [], iter(range(MIB, 2 * MIB))

    def greet(number):
        size, table = next(sizes), agent.JvmTable()
        table.fill_stack([0], 1, 0)
        table.write_figures(2, size)
        while tables:
            tables.pop().close()
            daemon.wait_for_process(me, agent=None)
        tables.append(table)
        with daemon.stopped():
            peer.tell(daemon, table.GREETING, table.fd)
            peer.tell(daemon, agent.pools_line({"name": "cache", "used_bytes": size}))
            starver.arm(number)
        endure(starver, lambda: all(having(daemon.pool(me, name), {"used_bytes": size})
                                    for name in ("jvm-heap", "cache")))
        assert daemon.heap(me)["stacks"][0]["bytes"] == MIB
    starver.sweep(greet, samples=100)
    assert daemon.metric("memmond_refused_messages_total") == 0

    errors = iter(range(1, MIB))

    def raise_error(number):
        # Far enough from the last to be an incident of its own, also for a poll that is under way.
        daemon.wait_for_polls(2)
        starver.clock.set_wall_clock(3600 * (count := next(errors)))
        starver.clock.set(starver.clock.seconds + 11)
        daemon.wait_for_polls(2)
        skipped = daemon.metric(HITS, bound="memory")
        earlier = listed(daemon, limit=1)
        with daemon.stopped():
            tables[0].write(agent.JvmTable.HEAP_ERRORS, struct.pack("=Q", count))
            starver.arm(number)

        def is_right():
            if daemon.metric(HITS, bound="memory") > skipped:
                return True
            assert (latest := listed(daemon, limit=1)) != earlier
            incident = whole(daemon, latest[0])
            heap = incident["heap"]
            assert heap and (heap["truncated"] or heap["stacks"][0]["bytes"] == MIB)
            return is_on_disk(daemon.state_dir, incident)
        endure(starver, is_right)
    starver.sweep(raise_error, samples=100)
    tables.pop().close()
