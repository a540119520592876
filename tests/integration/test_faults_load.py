"""A stopped daemon, a storm of short-lived processes, and a crowd of agents."""

import subprocess
import time

from support import BUILD, MIB, PATIENCE_SECONDS, wait_for
from support.boot import FakeClock
from support.heap import AGENT, HEAP_PROGRAM
from support.incidents import bytes_in, listed
from support.pause import check_a_stopped_minute

AGENTS = 200


def test_a_stopped_minute_brings_no_burst_of_polls_and_no_alert(start_daemon, namespace, spawn, make_folder):
    def pass_second():
        clock.set(clock.seconds + 1)
        time.sleep(0.01)

    clock = FakeClock(make_folder(), int(time.clock_gettime(time.CLOCK_BOOTTIME)) + 60)
    daemon = start_daemon(env=clock.env, interval="10ms", max_interval="10ms", namespace=namespace)
    check_a_stopped_minute(daemon, lambda: spawn(namespace=namespace), 0.01, pass_second)


def test_a_thousand_short_lived_processes_a_second(start_daemon, namespace, spawn):
    daemon = start_daemon(interval="10ms", max_interval="10ms", namespace=namespace)
    steady = spawn(namespace=namespace, touch=32 * MIB)
    size = daemon.wait_for_whole(steady)["consumption_bytes"]
    steady.free(32 * MIB)
    before = daemon.metrics()

    with namespace.popen([BUILD / "tests/helpers/churn", "1000", "3000"], stdout=subprocess.PIPE) as churn:
        while churn.poll() is None:
            assert daemon.metric("memmond_process_peak_bytes", pid=steady.pid) == size
            time.sleep(0.1)
        assert churn.returncode == 0
        print(f"reached {int(churn.stdout.read())} processes a second")

    lasting = {"init": 1, "memmond": 1, "memmond-keeper": 1, steady.name: 1}
    wait_for(lambda: daemon.members() in (lasting, lasting | {"memmond-helper": 1}))
    wait_for(lambda: daemon.metric("process_open_fds") <= before.value("process_open_fds") + 2)
    assert daemon.group("brief-0") and daemon.process(steady.pid)["peak_bytes"] == size
    for counter in ("memmond_denied_reads_total", "memmond_malformed_reads_total"):
        assert not any(daemon.metrics().by("file", counter).values())
    assert "warning" not in daemon.log and listed(daemon) == []


def test_two_hundred_agents_that_greet_at_once(start_daemon, namespace, cleanup):
    def end_all():
        for child in children:
            child.stdin.close()
        for child in children:
            child.stdout.close()
            assert child.wait(PATIENCE_SECONDS) == 0

    daemon = start_daemon(namespace=namespace, wrapper=["prlimit", "--nofile=4096"])
    descriptors = daemon.metric("process_open_fds")
    children = []
    cleanup.callback(end_all)
    program = ["env", f"LD_PRELOAD={AGENT}", f"MEMMON_RUNTIME_DIR={daemon.runtime_dir}",
               "MEMMON_SAMPLE_BYTES=0", HEAP_PROGRAM, "crowd"]
    # So that all of their greetings are waiting when it goes on.
    with daemon.stopped():
        for count in range(1, AGENTS + 1):
            children.append(namespace.popen([*program, f"keep 1000 {count}"], stdin=subprocess.PIPE,
                                            stdout=subprocess.PIPE))
        pids = [[child.stdout.readline() for _ in range(2)][0].split()[1].decode() for child in children]

    wait_for(lambda: daemon.metric("memmond_agents") == AGENTS)
    daemon.wait_for_group("crowd", processes=AGENTS)
    heap = wait_for(lambda: not (heap := daemon.unix.json("/api/v1/groups/crowd/heap"))["symbols_pending"]
                    and heap)
    assert (heap["processes"], bytes_in(heap, "keep_objects")) == (AGENTS, 1000 * sum(range(AGENTS + 1)))
    for count, pid in enumerate(pids, 1):
        assert bytes_in(daemon.heap(pid), "keep_objects") == 1000 * count
    assert len(daemon.pools(pool="native-heap")) == AGENTS
    assert daemon.metric("memmond_refused_messages_total") == 0

    end_all()
    wait_for(lambda: daemon.metric("memmond_agents") == 0)
    wait_for(lambda: daemon.metric("process_open_fds") <= descriptors + 2)
