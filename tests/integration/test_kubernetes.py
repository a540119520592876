"""The manifests in etc/kubernetes: their flags, settings, mounts and probes, put to the real daemon."""

import re
import subprocess
from pathlib import Path

import pytest

from support import HELPER, MEMMOND, MIB, SOURCE
from support.cgroupfs import FakeCgroupfs
from support.daemon import Daemon, run
from support.kubernetes import DAEMON, DAEMON_POD, HELPER_CONTAINER, INIT_CONTAINER, OBJECTS
from support.node import Node, found

FLAGS = dict(argument.split("=") for argument in DAEMON["args"])
APPLICATION_POD = OBJECTS["Pod"]["spec"]


def mounts(pod):
    """The first container's mounts, each with its volume, by their paths."""
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    return {mount["mountPath"]: mount | volumes[mount["name"]]
            for mount in pod["containers"][0]["volumeMounts"]}


@pytest.fixture
def daemon(start_daemon, make_folder, procfs):
    """As the DaemonSet runs it, with its mounts under a folder of the test's, and on loopback."""
    root = make_folder()
    for path, mount in mounts(DAEMON_POD).items():
        folder = root / path[1:]
        folder.mkdir(parents=True)
        for name, text in OBJECTS["ConfigMap"]["data"].items() if "configMap" in mount else ():
            (folder / name).write_text(text)
    FakeCgroupfs(root / FLAGS["--path.cgroupfs"][1:], procfs, 2).set_cgroup("/kubepods")
    flags = {flag: root / value[1:] if value[0] == "/" else value for flag, value in FLAGS.items()}

    check = run(MEMMOND, "--check-config", *(f"{flag}={value}" for flag, value in flags.items()))
    assert check.returncode == 0, check.stderr
    flags["--web.listen-address"] = "127.0.0.1:0"
    daemon = start_daemon(*(word for pair in flags.items() for word in pair), ready=False)
    daemon.root, daemon.socket_path = root, flags["--runtime-dir"] / "api.sock"
    daemon.wait_until_ready()
    return daemon


def test_the_port_answers_the_probes_and_prometheus_and_nothing_else(daemon):
    [port] = DAEMON["ports"]
    assert FLAGS["--web.listen-address"] == f":{port['containerPort']}"
    for probe in ("readinessProbe", "livenessProbe"):
        assert DAEMON[probe]["httpGet"]["port"] == port["name"]
        assert daemon.tcp.request(DAEMON[probe]["httpGet"]["path"]).status == 200

    assert daemon.tcp.metrics().value("memmond_cgroup_consumption_bytes", cgroup="/kubepods") > 0
    assert daemon.tcp.request("/api/v1/processes").status == 403


def test_the_application_sees_only_the_agent_socket_in_a_folder_that_outlasts_the_daemon(daemon):
    [shared] = [mount for mount in mounts(APPLICATION_POD).values() if "hostPath" in mount]
    on_node = Path(shared["hostPath"]["path"])
    runtime_on_node = mounts(DAEMON_POD)[FLAGS["--runtime-dir"]]["hostPath"]["path"]
    folder = daemon.root / FLAGS["--runtime-dir"][1:] / on_node.relative_to(runtime_on_node)

    assert shared["readOnly"]
    assert [path.name for path in folder.iterdir()] == ["agent.sock"]
    assert daemon.stop() == 0
    assert list(folder.iterdir()) == []


def test_the_state_is_left_on_the_node(daemon):
    assert daemon.stop() == 0

    assert "hostPath" in mounts(DAEMON_POD)[FLAGS["--state-dir"]]
    assert (daemon.root / FLAGS["--state-dir"][1:] / "state").stat().st_size > 0


def test_a_quota_covers_the_priority_class_of_the_daemon():
    quota = OBJECTS["ResourceQuota"]
    [scope] = quota["spec"]["scopeSelector"]["matchExpressions"]

    assert quota["metadata"]["namespace"] == OBJECTS["DaemonSet"]["metadata"]["namespace"]
    assert scope["values"] == [DAEMON_POD["priorityClassName"]]


def as_container(container, folder):
    """Its command with its capabilities, and with the node's folders under the test's."""
    added = container["securityContext"]["capabilities"]["add"]
    words = [word.replace("/run/memmond", f"{folder}/run").replace("/var/lib/memmond", f"{folder}/state")
             .replace("/usr/libexec/memmond", str(HELPER.parent))
             for word in container["command"] + container.get("args", [])]
    return ["setpriv", "--bounding-set=-all" + "".join(f",+{name.lower()}" for name in added), *words]


def test_its_containers_take_over_from_a_root_daemon_and_keep_a_profile(cleanup, namespace, make_folder):
    node = Node(cleanup, namespace, make_folder())
    old = node.start_daemon("--user", "root")
    application = node.start_native(MEMMON_SAMPLE_BYTES=0)
    size = application.command(f"cache {MIB}")
    old.wait_for_process(application.pid, agent="native")
    assert old.stop() == 0
    (node.folder / "log").unlink()

    context = DAEMON["securityContext"]
    assert context["capabilities"] == {"drop": ["ALL"]} and context["runAsUser"] != 0
    subprocess.run(as_container(INIT_CONTAINER, node.folder), check=True)
    new = Daemon(node.folder, namespace=namespace, user=context["runAsUser"])
    cleanup.callback(new.close)
    new.wait_until_ready()
    assert not new.unix.json("/api/v1/daemon")["helper"]

    helper = namespace.popen(as_container(HELPER_CONTAINER, node.folder))
    cleanup.callback(helper.wait)
    cleanup.callback(helper.kill)
    assert found(new) == 1
    assert sum(stack["bytes"] for stack in new.heap(application.pid)["stacks"]) >= size
    assert "cannot save" not in new.log and new.stop() == 0


def test_the_images_are_of_this_release():
    version = run(MEMMOND, "--version").stdout.split()[1]
    texts = [path.read_text() for path in [*(SOURCE / "etc/kubernetes").iterdir(), SOURCE / "docs/fleet.md"]]

    assert set(re.findall(r"memmond:(\d+\.[\d.]+)", "".join(texts))) == {version}
