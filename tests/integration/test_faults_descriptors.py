"""The running daemon's descriptor limit is lowered until few or none are left, and then raised again."""

import contextlib
import itertools
import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from support import MIB, wait_for
from support.client import Client
from support.daemon import at_least
from support.heap import start_keeping
from support.host import Profile
from support.incidents import COUNTER, KillScene, listed, wait_for_incident
from support.metrics import Metrics


class Scraper:
    """Keeps one connection, as Prometheus does."""

    def __init__(self, daemon, cleanup):
        self.connection = cleanup.enter_context(contextlib.closing(daemon.tcp.connection()))
        self.get("/-/ready")

    def get(self, path):
        self.connection.request("GET", path)
        return self.connection.getresponse().read()

    def metric(self, name, **labels):
        return Metrics(self.get("/metrics")).value(name, **labels)

    def wait_for_polls(self, count):
        target = self.metric("memmond_polls_total") + count
        wait_for(lambda: self.metric("memmond_polls_total") >= target, f"{count} polls")


def limit_descriptors(daemon, soft):
    """As the daemon's user, since root in a container may not change another's limits."""
    own = re.findall(r"^[UG]id:\s+(\d+)", Path(f"/proc/{daemon.pid}/status").read_text(), re.MULTILINE)
    subprocess.run(["prlimit", f"--pid={daemon.pid}", f"--nofile={soft}:"], user=int(own[0]),
                   group=int(own[1]), check=True)


@contextlib.contextmanager
def descriptors_left(daemon, count):
    soft = re.search(r"open files +(\d+)", Path(f"/proc/{daemon.pid}/limits").read_text())[1]
    with daemon.stopped():
        taken = set(map(int, os.listdir(f"/proc/{daemon.pid}/fd")))
        free = (number for number in itertools.count() if number not in taken)
        limit = next(itertools.islice(free, count, None)) if count else 3
        limit_descriptors(daemon, limit)
    try:
        yield
    finally:
        limit_descriptors(daemon, soft)


def busy_share(pid):
    """Of the next half second, the part in which it ran."""
    def sample():
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]), time.monotonic_ns()
    ran, began = sample()
    time.sleep(0.5)
    run, now = sample()
    return (run - ran) / (now - began)


def test_newcomers_wait_at_no_cost_and_are_served_afterwards(start_daemon, procfs, cleanup):
    daemon = start_daemon("--path.procfs", procfs.root)
    scraper = Scraper(daemon, cleanup)

    with descriptors_left(daemon, 0):
        # One listener has a connection open, and the other has none.
        waiting = [cleanup.enter_context(contextlib.closing(client.connection()))
                   for client in (daemon.tcp, daemon.unix)]
        for connection in waiting:
            connection.request("GET", "/-/healthy")
        cleanup.enter_context(Client(daemon.agent_socket).connect())
        scraper.wait_for_polls(2)
        assert busy_share(daemon.pid) < 0.2

    assert [connection.getresponse().status for connection in waiting] == [200, 200]


@pytest.mark.parametrize("left", [0, 1, 2])
def test_no_process_loses_its_past_or_its_group(start_daemon, namespace, spawn, cleanup, left):
    rules = [{"name": "job", "cmdline": ["--job"]}, {"name": "other", "cmdline": ["."]}]
    daemon = start_daemon(settings=json.dumps({"process_names": rules}), namespace=namespace)
    subjects = plain, headless = [spawn(namespace=namespace, arguments=["--job"]) for _ in range(2)]
    headless.end_main_thread()
    for subject in subjects:
        subject.touch(32 * MIB)
        daemon.wait_for_process(subject.pid, peak_bytes=at_least(32 * MIB), group="job")
        subject.free(32 * MIB)
    scraper = Scraper(daemon, cleanup)
    scraper.wait_for_polls(2)
    newcomers = []

    def run_out():
        """It may take more than one, since the daemon can have closed a file after its limit was set."""
        newcomers.append(spawn(namespace=namespace, arguments=["--job"]))
        scraper.wait_for_polls(2)
        return scraper.metric("memmond_bound_hits_total", bound="descriptors") > 0

    with descriptors_left(daemon, left):
        for subject in subjects:
            subject.touch(8 * MIB)
        for _ in range(5):
            scraper.wait_for_polls(2)
            assert scraper.metric("memmond_group_processes", group="job") == 2
        assert any(run_out() for _ in range(10))

    for subject in subjects:
        daemon.wait_for_process(subject.pid, peak_bytes=at_least(32 * MIB),
                                consumption_bytes=pytest.approx(8 * MIB, abs=MIB))
    for newcomer in newcomers:
        daemon.wait_for_process(newcomer.pid, group="job")
    assert not any(daemon.metrics().by("file", "memmond_malformed_reads_total").values())


@pytest.mark.parametrize("left", [0, 1, 2])
def test_agents_old_and_new_have_their_profiles_afterwards(start_daemon, namespace, cleanup, left):
    daemon = start_daemon(namespace=namespace)
    old = start_keeping(daemon, namespace, cleanup)
    daemon.wait_for_process(old.pid, agent="native")
    scraper, reader = Scraper(daemon, cleanup), Scraper(daemon, cleanup)

    with descriptors_left(daemon, left):
        new = start_keeping(daemon, namespace, cleanup)
        reader.get(f"/api/v1/processes/{old.pid}/heap")
        scraper.wait_for_polls(3)

    for process in (old, new):
        assert Profile(daemon, process.pid).bytes("keep_objects") == 100000


def test_a_kill_is_counted_once_and_saved_afterwards(start_daemon, procfs, make_folder, cleanup):
    scene = KillScene(start_daemon, procfs, make_folder)
    daemon = scene.start(settings="state: {save_interval: 1s}")
    scene.kill("web")
    file = scene.folder / f"{wait_for_incident(daemon, comm='web')['id']}.json"
    state = scene.state_dir / "state"
    scene.clock.set(20)
    wait_for(lambda: file.exists() and state.exists())
    scraper = Scraper(daemon, cleanup)

    with descriptors_left(daemon, 0):
        scraper.wait_for_polls(2)
        scene.count_kills(1)
        scraper.wait_for_polls(10)
        saved = state.read_bytes()
        scene.clock.set(30)
        wait_for(lambda: "cannot save the state" in daemon.log)
        assert state.read_bytes() == saved

    scene.clock.set(40)
    scene.kill("web")
    scene.clock.set(50)
    wait_for(lambda: sum(json.loads(each.read_text())["count"] for each in scene.folder.glob("*.json")) == 3)
    wait_for(lambda: "saved the state" in daemon.log)
    daemon.wait_for_polls(10)
    assert sum(each["count"] for each in listed(daemon)) == 3
    assert sum(count for _, count in daemon.metrics().series(COUNTER)) == 3


def test_the_count_of_a_crash_loop_is_saved_once_its_file_can_be_read(start_daemon, procfs, make_folder,
                                                                      cleanup):
    scene = KillScene(start_daemon, procfs, make_folder)
    daemon = scene.start()
    scene.kill("web")
    file = scene.folder / f"{wait_for_incident(daemon, comm='web')['id']}.json"
    wait_for(file.exists)
    # With no victim there is only the count to save, and that waits for some seconds.
    scene.count_kills(1)
    wait_for_incident(daemon, count=2)
    scraper = Scraper(daemon, cleanup)

    with descriptors_left(daemon, 0):
        scene.clock.set(20)
        scraper.wait_for_polls(3)
    scene.clock.set(30)

    wait_for(lambda: json.loads(file.read_text())["count"] == 2)
