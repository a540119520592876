"""What a Kubernetes node's journal tells of kills. Real evictions and kills are in tests/vm/node."""

import os
import shutil
import subprocess
import time

import pytest

from support import BUILD, MIB, PATIENCE_SECONDS, SUBJECT, wait_for
from support.boot import FakeClock
from support.cgroupfs import FakeCgroupfs
from support.cli import output
from support.incidents import listed, wait_for_incident
from support.pods import Pod

NOBODY = 65534
KERNEL_THREAD = 0x200000


class Node:
    """Real processes, in made-up pods. The daemon has no helper, and so reads the made-up journal itself."""

    def __init__(self, start_daemon, namespace, cleanup, procfs, make_folder):
        self.namespace, self.cleanup = namespace, cleanup
        self.folder, self.links, self.state = make_folder(), make_folder(), make_folder()
        self.tree = FakeCgroupfs(make_folder(), None, 2)
        self.clock = FakeClock(self.folder, int(time.clock_gettime(time.CLOCK_BOOTTIME)) + 1000)
        self.journal, self.reads = self.folder / "journal", self.folder / "reads"
        self.journal.touch()
        self.reads.touch()
        for path in (self.folder, self.links, self.state, self.tree.root, self.reads):
            os.chown(path, NOBODY, NOBODY)
        self.pass_for_the_host(procfs)
        libraries = [shutil.copy(BUILD / "tests/helpers" / name, self.folder)
                     for name in ("clock.so", "journal.so")]
        env = self.clock.env | {"LD_PRELOAD": " ".join(libraries), "TEST_JOURNAL_FILE": self.journal,
                                "TEST_JOURNAL_READS": self.reads}
        self.start = lambda: start_daemon(
            "--path.cgroupfs", self.tree.root, "--path.container-logs", self.links, "--state-dir", self.state,
            interval="10ms", max_interval="10ms", namespace=namespace, user=NOBODY, env=env)

    def spawn(self, name):
        child = self.namespace.popen([SUBJECT, name], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.cleanup.callback(child.communicate, timeout=PATIENCE_SECONDS)
        return child, int(child.stdout.readline().split()[1])

    def pass_for_the_host(self, procfs):
        """Logs are read only beside a /proc whose second process is a thread of the kernel."""
        assert self.spawn("kthreadd")[1] == 2
        procfs.set_process(2, "kthreadd")
        stat = procfs.root / "2/stat"
        stat.write_text(stat.read_text().replace(" 4194304 ", f" {KERNEL_THREAD} "))
        self.namespace.cover("/proc/2/stat", stat)
        if os.path.exists("/dev/kmsg"):
            self.namespace.cover("/dev/kmsg", "/dev/null")

    def add_pod(self, name, megabytes=8):
        pod = Pod(self.links, "shop", name)
        pod.child, pod.pid = self.spawn("app")
        pod.child.stdin.write(f"anon {megabytes * MIB}\n".encode())
        pod.child.stdin.flush()
        assert pod.child.stdout.readline().startswith(b"ok")
        pod.link("app")
        self.tree.set_cgroup(pod.cgroup_of("app"), anon=megabytes * MIB)
        (self.folder / name).write_text(f"0::{pod.cgroup_of('app')}\n")
        self.namespace.cover(f"/proc/{pod.pid}/cgroup", self.folder / name)
        return pod

    def log(self, message, **fields):
        times = [time.monotonic_ns() // 1000, time.time_ns() // 1000]
        with self.journal.open("a") as file:
            print(*times, *(f"{name}={value}" for name, value in fields.items()), f"MESSAGE={message}",
                  sep="\t", file=file)

    def log_of_evictions(self, message, unit="kubelet.service"):
        self.log(f'I1012 19:34:45.445172    2480 eviction_manager.go:595] "Eviction manager: {message}',
                 _SYSTEMD_UNIT=unit)

    def run_short_of(self, resource, **options):
        self.log_of_evictions(f'must evict pod(s) to reclaim" resourceName="{resource}"', **options)

    def name_evicted(self, pod, **options):
        self.log_of_evictions(f'pod is evicted successfully" pod="shop/{pod.name}"', **options)

    def end(self, daemon, pod):
        daemon.wait_for_process(pod.pid, container_name="app")
        pod.child.kill()
        pod.child.wait(PATIENCE_SECONDS)
        wait_for(lambda: daemon.process(pod.pid) is None, "the exit to be seen")

    def wait_for_reads(self):
        """Once the third has begun, the second has seen all that came before, and has been acted on."""
        count = self.reads.stat().st_size
        wait_for(lambda: self.reads.stat().st_size >= count + 3, "the journal to be read")


@pytest.fixture
def node(start_daemon, make_namespace, cleanup, procfs, make_folder):
    return Node(start_daemon, make_namespace(None), cleanup, procfs, make_folder)


def test_only_an_eviction_for_memory_is_an_incident_and_it_has_the_process_that_ended_earlier(node):
    deleted, full, leaking = (node.add_pod(name) for name in ("deleted", "full", "leaking"))
    daemon = node.start()
    node.end(daemon, deleted)
    node.run_short_of("memory", unit="other.service")
    node.name_evicted(deleted, unit="other.service")
    node.run_short_of("ephemeral-storage")
    node.end(daemon, full)
    node.name_evicted(full)

    node.run_short_of("memory")
    node.end(daemon, leaking)
    node.clock.set(node.clock.seconds + 20)
    node.wait_for_reads()
    assert listed(daemon) == []
    node.name_evicted(leaking)

    incident = wait_for_incident(daemon, kind="oom-kill", killer="kubelet", **leaking.names("app"))
    assert (incident["pid"], incident["pod_uid"], incident["limit_bytes"]) == (leaking.pid, leaking.uid, None)
    assert incident["history"] and incident["consumption_bytes"] >= 8 * MIB
    assert "The kubelet evicted the whole pod" in output(daemon, "incidents", incident["id"])
    assert len(listed(daemon)) == 1


def test_evictions_while_the_daemon_was_stopped_are_recorded_once(node):
    for name in ("first", "second"):
        node.run_short_of("memory")
        node.name_evicted(Pod(node.links, "shop", name))
        daemon = node.start()
        wait_for_incident(daemon, killer="kubelet", pod_name=name, pid=None)
        counts = [each["count"] for each in listed(daemon)]
        assert daemon.stop() == 0

    assert counts == [1, 1]


def test_without_kmsg_the_journal_has_the_kills_of_the_kernel(node):
    pod = node.add_pod("leaking")
    cgroup = pod.cgroup_of("app")

    def log_kill(pid, facility):
        fields = {"_TRANSPORT": "kernel", "SYSLOG_FACILITY": facility, "_SOURCE_MONOTONIC_TIMESTAMP": pid}
        node.log(f"oom-kill:constraint=CONSTRAINT_MEMCG,oom_memcg={cgroup},task_memcg={cgroup},task=brief,"
                 f"pid={pid},uid=0", PRIORITY=6, **fields)
        node.log(f"Memory cgroup out of memory: Killed process {pid} (brief) total-vm:9kB, anon-rss:8kB",
                 PRIORITY=3, **fields)

    log_kill(7000, facility=1)
    for count, pid in enumerate((7001, 7002), start=1):
        log_kill(pid, facility=0)
        daemon = node.start()
        wait_for_incident(daemon, killer="kernel", comm="brief", limit_cgroup=cgroup, count=count)
        assert daemon.stop() == 0
        assert daemon.log.count("incident: oom-kill") == 1
