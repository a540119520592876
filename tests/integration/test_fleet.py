"""The scrape configurations and the fleet's rules in etc/prometheus, in a real server over real daemons."""

import functools
import http.server
import json
import shutil
import threading
from collections import defaultdict
from urllib.parse import urlsplit

import pytest
import yaml

from support import MIB, SOURCE, wait_for
from support.access import WebSettings
from support.boot import FakeClock
from support.certificates import Certificate, bcrypt
from support.cgroupfs import FakeCgroupfs
from support.daemon import run
from support.kubernetes import DAEMON, DAEMON_LABELS
from support.procfs import FakeProcfs
from support.prometheus import Server
from support.scene import BATCH, CRITICAL_BY_SECONDS, SERVICE, Troubles

FOLDER = SOURCE / "etc/prometheus"
PASSWORD = "correct horse"
WEB_POD, NEW_WEB_POD, DATA_POD = (f"{digit * 8}-1111-2222-3333-444444444444" for digit in "abc")
# The kubelet names a static pod's cgroup by a hash, which is not the UID that the API has for it.
STATIC_POD = "d" * 32
APP, SIDECAR, PAUSE, NEW_APP, DATABASE, ETCD = (digit * 64 for digit in "123456")

# kube-state-metrics, with the labels of its release 2. The pod "web" is there under two addresses, and under
# the UID of its replacement too. "pending" has no container yet.
KUBE_STATE = f"""\
kube_pod_info{{namespace="shop",pod="web",uid="{WEB_POD}",node="a",pod_ip=""}} 1
kube_pod_info{{namespace="shop",pod="web",uid="{WEB_POD}",node="a",pod_ip="192.0.2.1"}} 1
kube_pod_info{{namespace="shop",pod="web",uid="{NEW_WEB_POD}",node="a",pod_ip="192.0.2.2"}} 1
kube_pod_info{{namespace="data",pod="web",uid="{DATA_POD}",node="b",pod_ip="192.0.2.3"}} 1
kube_pod_init_container_info{{namespace="shop",pod="web",container="proxy",\
container_id="containerd://{SIDECAR}"}} 1
""" + "".join(
    f'kube_pod_container_info{{namespace="{space}",pod="{pod}",container="{name}",container_id="{id}"}} 1\n'
    for space, pod, name, id in [
        ("shop", "web", "app", f"containerd://{APP}"), ("shop", "web", "app", f"containerd://{NEW_APP}"),
        ("data", "web", "database", f"cri-o://{DATABASE}"), ("system", "etcd-b", "etcd", f"cri-o://{ETCD}"),
        ("shop", "pending", "app", "")])


def load(name):
    return yaml.safe_load((FOLDER / name).read_text())


def address(daemon):
    return urlsplit(daemon.url).netloc


class Fleet:
    """The folder of a Prometheus server, with all that scrape-hosts.yml names, and hosts that trust it."""

    def __init__(self, start_daemon, make_folder):
        self.folder = make_folder()
        self._make_folder = make_folder
        authority = Certificate(self.folder, "ca")
        authority.issue_to_client("prometheus")
        (self.folder / "memmond.password").write_text(PASSWORD + "\n")
        (self.folder / "targets").mkdir()
        shutil.copytree(FOLDER, self.folder, dirs_exist_ok=True)
        web = WebSettings(self.folder).write(
            authority.issue("host"), {"prometheus": bcrypt(PASSWORD)},
            client_auth_type="RequireAndVerifyClientCert", client_ca_file="ca.crt")
        self.start_daemon = functools.partial(start_daemon, *web.flags)

    def start_host(self, total, cgroups):
        """`cgroups` gives each path its MiB, and the name of its one process or None."""
        procfs = FakeProcfs(self._make_folder())
        tree = FakeCgroupfs(self._make_folder(), procfs, 2)
        procfs.set_host(total=total * MIB, available=total * MIB // 4)
        for pid, (path, (size, name)) in enumerate(cgroups.items(), 10):
            tree.set_cgroup(path, anon=size * MIB)
            if name:
                procfs.set_process(pid, name, anon=size * MIB)
                procfs.set_identity(pid, name, cgroup=path)
        # With the clock stopped, a ceiling stays as it is.
        clock = FakeClock(self._make_folder(), 10)
        daemon = self.start_daemon("--path.procfs", procfs.root, "--path.cgroupfs", tree.root, env=clock.env)
        for seconds in range(20, 100, 10):
            clock.set(seconds)
            daemon.wait_for_polls()
        return daemon

    def set_targets(self, addresses):
        (self.folder / "targets/all.yml").write_text(json.dumps([{"targets": list(addresses)}]))


@pytest.fixture
def fleet(start_daemon, make_folder, require):
    require("prometheus")
    return Fleet(start_daemon, make_folder)


@pytest.fixture
def start_server(cleanup, make_folder, fleet):
    """start_server(settings) runs them and their rules as they are, but every second."""
    def start(settings):
        folder = shutil.copytree(fleet.folder, make_folder(), dirs_exist_ok=True)
        for name in settings["rule_files"]:
            groups = [group | {"interval": "1s"} for group in load(name)["groups"]]
            (folder / name).write_text(json.dumps({"groups": groups}))
        server = Server(folder, settings | {"global": {"scrape_interval": "1s"}})
        cleanup.callback(server.close)
        server.wait_until_ready()
        return server
    return start


class KubeState(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(KUBE_STATE.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def kube_state_replicas(cleanup):
    addresses = []
    for _ in range(2):
        server = cleanup.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), KubeState))
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        cleanup.callback(server.shutdown)
        addresses.append(f"127.0.0.1:{server.server_port}")
    return addresses


def recorded(server):
    """For each recorded name, the values by their labels' values, in the order of the labels' names."""
    found = defaultdict(dict)
    for labels, value in server.query('{__name__=~".+:.+"}'):
        found[labels.pop("__name__")][tuple(labels[name] for name in sorted(labels))] = value
    return found


def need(daemon, **labels):
    return daemon.metric("memmond_cgroup_recent_peak_bytes", **labels)


def wait_for_targets(server):
    return wait_for(lambda: server.client.json("/api/v1/targets")["data"]["activeTargets"], "discovery")


def with_pods(*pods):
    """The job of scrape-kubernetes.yml alone, as if it had discovered these (address, name, port, node).

    Debian builds Prometheus without Kubernetes discovery.
    """
    settings = load("scrape-kubernetes.yml")
    job = settings["scrape_configs"][0]
    del job["kubernetes_sd_configs"]
    job["static_configs"] = [{"targets": [address], "labels": {
        "__meta_kubernetes_pod_label_app_kubernetes_io_name": name,
        "__meta_kubernetes_pod_container_port_name": port,
        "__meta_kubernetes_pod_node_name": node}} for address, name, port, node in pods]
    return settings | {"scrape_configs": [job]}


def test_promtool_passes_the_configurations_and_their_rules(fleet):
    fleet.set_targets(["127.0.0.1:10466"])
    (fleet.folder / "cluster.yml").write_text(json.dumps(with_pods()))
    result = run("promtool", "check", "config", "--lint-fatal", "scrape-hosts.yml", "cluster.yml",
                 cwd=fleet.folder)

    assert result.returncode == 0, result.stdout + result.stderr


def test_only_the_daemons_pod_is_scraped_and_under_the_name_of_its_node(daemon, start_server):
    name = DAEMON_LABELS["app.kubernetes.io/name"]
    port = DAEMON["ports"][0]["name"]
    server = start_server(with_pods((address(daemon), name, port, "node-a"),
                                    (address(daemon), "other", port, "node-b"),
                                    (address(daemon), name, "other", "node-c")))

    [target] = wait_for_targets(server)
    assert target["labels"] == {"job": "memmond", "instance": "node-a"}
    assert target["scrapeUrl"] == f"{daemon.url}/metrics"


def test_every_rule_gives_the_right_values_over_three_hosts(fleet, start_server, kube_state_replicas, procfs,
                                                            make_folder):
    web = f"/kubepods.slice/kubepods-pod{WEB_POD.replace('-', '_')}.slice"
    new_web = f"/kubepods.slice/kubepods-pod{NEW_WEB_POD.replace('-', '_')}.slice"
    one = fleet.start_host(1000, {
        "/kubepods.slice": (151, None), web: (111, None), new_web: (40, None),
        f"{web}/cri-containerd-{APP}.scope": (100, "server"),
        f"{web}/cri-containerd-{SIDECAR}.scope": (10, "proxy"),
        f"{web}/cri-containerd-{PAUSE}.scope": (1, "pause"),
        f"{new_web}/cri-containerd-{NEW_APP}.scope": (40, "server"),
        "/quiet.service": (30, "neighbour")})
    two = fleet.start_host(2000, {
        "/kubepods": (252, None), f"/kubepods/pod{DATA_POD}": (201, None),
        f"/kubepods/pod{DATA_POD}/crio-{DATABASE}": (200, "server"),
        f"/kubepods/pod{STATIC_POD}": (51, None), f"/kubepods/pod{STATIC_POD}/crio-{ETCD}": (50, "etcd")})
    troubles = Troubles(fleet.start_daemon, procfs, make_folder)
    three = troubles.start()

    fleet.set_targets(map(address, (one, two, three)))
    settings, cluster = load("scrape-hosts.yml"), load("scrape-kubernetes.yml")
    settings["rule_files"] = cluster["rule_files"]
    settings["scrape_configs"].append(
        cluster["scrape_configs"][1] | {"static_configs": [{"targets": kube_state_replicas}]})
    server = start_server(settings)
    troubles.play(CRITICAL_BY_SECONDS)
    troubles.kill("batch")
    leaked = troubles.size // MIB

    def by_group(figures, unit=1):
        return {(group, "memmond"): figure * unit for group, figure in figures.items()}

    def by_container(figure):
        return {(name, address(daemon), "memmond", namespace, pod): figure(daemon, id, size)
                for daemon, namespace, pod, name, id, size in [
                    (one, "shop", "web", "app", APP, 100), (one, "shop", "web", "proxy", SIDECAR, 10),
                    (two, "data", "web", "database", DATABASE, 200),
                    (two, "system", "etcd-b", "etcd", ETCD, 50)]}

    expected = {
        "job:memmond_hosts:count": {("memmond",): 3},
        "job:memmond_host_consumption_bytes:sum": {("memmond",): (750 + 1500 + leaked + 4 + 32) * MIB},
        "job:memmond_host_total_bytes:sum": {("memmond",): (1000 + 2000 + 4096) * MIB},
        "job_limit_kind:memmond_limits_in_danger:count": {("memmond", "cgroup"): 1},
        "job_group:memmond_group_consumption_bytes:sum": by_group(
            dict(server=340, proxy=10, pause=1, etcd=50, neighbour=34, leaker=leaked, batch=0), MIB),
        "job_group:memmond_group_processes:sum": by_group(
            dict(server=3, proxy=1, pause=1, etcd=1, neighbour=2, leaker=1, batch=0)),
        "job_group:memmond_group_growing_processes:sum": by_group(
            dict(server=0, proxy=0, pause=0, etcd=0, neighbour=0, leaker=1, batch=0)),
        "job_kind_group:memmond_hosts_with_incidents:count": {
            ("batch", "memmond", "oom-kill"): 1, ("leaker", "memmond", "critical-alert"): 1},
        "job_unit:memmond_needed_bytes:max": {
            ("memmond", "quiet.service"): need(one, unit="quiet.service"),
            ("memmond", "web.service"): need(three, cgroup=SERVICE),
            ("memmond", BATCH[1:]): need(three, cgroup=BATCH)},
        "pod_uid:memmond_pod:info": {
            ("shop", "web", WEB_POD): 1, ("shop", "web", NEW_WEB_POD): 1, ("data", "web", DATA_POD): 1},
        "container_id:memmond_container:info": {
            ("app", APP, "shop", "web"): 1, ("app", NEW_APP, "shop", "web"): 1,
            ("proxy", SIDECAR, "shop", "web"): 1, ("database", DATABASE, "data", "web"): 1,
            ("etcd", ETCD, "system", "etcd-b"): 1},
        "namespace_pod:memmond_cgroup_consumption_bytes:max": {
            (address(one), "memmond", "shop", "web"): 111 * MIB,
            (address(two), "memmond", "data", "web"): 201 * MIB},
        "namespace_pod_container:memmond_cgroup_consumption_bytes:max": by_container(
            lambda daemon, id, size: size * MIB),
        "namespace_pod_container:memmond_needed_bytes:max": by_container(
            lambda daemon, id, size: need(daemon, container_id=id)),
    }
    assert expected.keys() == {rule["record"] for name in ("fleet.yml", "pods.yml")
                               for group in load(name)["groups"] for rule in group["rules"]}

    def compare():
        assert server.query("sum(up)") == [({}, 5)]
        found = recorded(server)
        assert {name: found[name] for name in expected} == expected
        return True
    wait_for(compare)
    assert "Evaluating rule failed" not in server.log


def test_two_shards_share_the_hosts_and_miss_none(fleet, start_server):
    # Forty names for one daemon, so that neither shard is empty by chance. Only discovery is looked at.
    port = urlsplit(fleet.start_daemon().url).port
    hosts = {f"127.0.0.1:{'0' * zeros}{port}" for zeros in range(40)}
    fleet.set_targets(hosts)
    servers = []
    for shard in "01":
        settings = load("scrape-hosts.yml")
        share, keep = settings["scrape_configs"][0]["relabel_configs"]
        share["modulus"], keep["regex"] = 2, shard
        servers.append(start_server(settings))

    first, second = ({target["labels"]["instance"] for target in wait_for_targets(each)} for each in servers)
    assert first | second == hosts
    assert not first & second
