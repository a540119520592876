"""Pods and containers get their names from the kubelet's links. A real kubelet is in tests/vm/node."""

import json
import shutil

import pytest

from support import MIB, wait_for
from support.cgroupfs import FakeCgroupfs, keyed
from support.cli import output
from support.incidents import wait_for_incident, whole
from support.pods import Pod

APP, SANDBOX, OTHER = 11, 12, 13


class Node:
    def __init__(self, start_daemon, procfs, make_folder):
        self.procfs, self.links = procfs, make_folder()
        self.tree = FakeCgroupfs(make_folder(), procfs, 2)
        self.web, self.other = Pod(self.links, "shop", "web-0"), Pod(self.links, "test", "web-0")
        state = make_folder()
        self.start = lambda **options: start_daemon(
            "--path.procfs", procfs.root, "--path.cgroupfs", self.tree.root, "--state-dir", state,
            "--path.container-logs", self.links, interval="10ms", max_interval="10ms", **options)
        procfs.write("vmstat", keyed(oom_kill=0))
        for pid, pod, container in ((APP, self.web, "app"), (SANDBOX, self.web, "pause"),
                                    (OTHER, self.other, "db")):
            self.tree.set_cgroup(pod.cgroup)
            self.tree.set_cgroup(pod.cgroup_of(container), anon=63 * MIB, limit=64 * MIB)
            self.tree.add_process(pid, pod.cgroup_of(container))
            procfs.set_process(pid, container, anon=48 * MIB)
        self.web.link("app")


@pytest.fixture
def node(start_daemon, procfs, make_folder):
    return Node(start_daemon, procfs, make_folder)


def test_processes_cgroups_and_metrics_have_names_also_from_a_link_that_comes_late(node):
    daemon = node.start()
    daemon.wait_for_process(APP, **node.web.names("app"))
    daemon.wait_for_process(SANDBOX, **node.web.names())
    assert daemon.process(OTHER)["pod_name"] is None
    node.other.link("db")
    daemon.wait_for_process(OTHER, **node.other.names("db"))

    def found(**query):
        return {each["pid"] for each in daemon.unix.json("/api/v1/processes", **query)["processes"]}
    assert found(pod_uid="web-0") == {APP, SANDBOX, OTHER}
    assert found(pod_uid="shop/web-0") == found(pod_uid=node.web.uid) == found(search="sho") == {APP, SANDBOX}
    assert found(container_id="db") == {OTHER}
    [pod] = daemon.unix.json("/api/v1/cgroups", cgroup=node.web.cgroup)["cgroups"]
    assert pod.items() >= node.web.names().items()
    assert daemon.metrics().value("memmond_cgroup_names_info", container_id=node.web.id_of("app"),
                                  **node.web.names("app")) == 1
    assert output(daemon, "list", "--pod", "test/web-0").split()[-3:] == ["test", "web-0", "db"]


def test_an_incident_keeps_the_names_when_the_pod_has_gone(node, make_folder):
    message = make_folder() / "message"
    message.parent.chmod(0o777)
    command = ["/bin/sh", "-c", "cat >$0.new; mv $0.new $0", str(message)]
    daemon = node.start(settings=json.dumps({"notify": [{"command": command}]}))
    daemon.wait_for_process(APP, container_name="app")
    with daemon.stopped():
        node.tree.write(node.web.cgroup_of("app"), "memory.events", keyed(max=99, oom=10, oom_kill=1))
        node.procfs.write("vmstat", keyed(oom_kill=1))
        shutil.rmtree(node.procfs.root / str(APP))
    incident = wait_for_incident(daemon, kind="oom-kill", pid=APP, **node.web.names("app"))
    wait_for(lambda: f"app (PID {APP}) in container app of pod shop/web-0 was" in daemon.log)
    wait_for(message.exists)
    assert json.loads(message.read_text()).items() >= node.web.names("app").items()
    assert daemon.stop() == 0

    shutil.rmtree(node.links)
    daemon = node.start()
    wait_for_incident(daemon, **node.web.names("app"))
    assert whole(daemon, incident) == incident
    assert "in container app of pod shop/web-0 was" in output(daemon, "incidents", incident["id"])
    wait_for(lambda: "pods have no names" in daemon.log)
