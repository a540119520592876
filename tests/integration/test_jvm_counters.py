"""A JVM without the agent, read through its performance counters."""

import os
import random
import shutil
import struct

import pytest

from support import KIB, MIB, NOBODY, wait_for
from support.daemon import at_least
from support.jvm import JDKS, every_collector, needs_jdk

pytestmark = needs_jdk

# The JVM's own folder is carried over into it.
PRIVATE_TMP = ("unshare", "--mount", "sh", "-c",
               'cd && mount -t tmpfs none /tmp && mkdir ~ && cp -r . ~ && cd && exec "$@"', "sh")


def wait_for_figures(daemon, pid):
    daemon.wait_for_process(pid, jvm_status="counters", jvm_problem=None, agent=None)
    return daemon.wait_for_pool(pid, "jvm-heap", used_bytes=at_least(1))


def wait_for_refusal(daemon, pid, status):
    """Return the reason that it gives."""
    process = daemon.wait_for_process(pid, jvm_status=status, pools=[], beyond_heap_bytes=None)
    assert process["consumption_bytes"] > 0 and daemon.metric("memmond_unreadable_jvms") >= 1
    return process["jvm_problem"]


@every_collector
def test_the_figures_agree_with_jstat(daemon, start_jvm, jdk, collector):
    jvm = start_jvm(jdk=jdk, collector=collector)
    for command, size in (("keep", 24 * MIB), ("churn", 200 * MIB), ("gc", 0), ("churn", 4 * MIB)):
        jvm.command(command, size)
    daemon.wait_for_pool(jvm.pid, "jvm-heap", collections_total=at_least(1))

    def compare():
        for name, figures in jvm.jstat().items():
            pool = daemon.pool(jvm.pid, name)
            for field, value in figures.items():
                # jstat rounds each column to a tenth of a KiB.
                assert pool[field] == pytest.approx(value, abs=KIB if "bytes" in field else 0), (name, field)
        return True

    # The counters of an idle JVM soon stand still.
    wait_for(compare)
    heap = daemon.pool(jvm.pid, "jvm-heap")
    assert heap["limit_bytes"] == 128 * MIB
    problem = daemon.wait_for_process(jvm.pid, jvm_status="counters")["jvm_problem"]
    assert "cannot alert" in problem if collector == "Z" else problem is None
    # Where there are no generations, consumption is the least of the last few seconds' readings.
    least = 1 if collector in ("Z", "Shenandoah") else 24 * MIB
    assert least <= heap["consumption_bytes"] <= heap["committed_bytes"]


def test_consumption_leaves_out_new_garbage_and_the_rest_shows_beyond_the_heap(daemon, start_jvm, spawn):
    jvm = start_jvm("-Xms128m", "-XX:+AlwaysPreTouch")
    jvm.command("keep", 16 * MIB)
    jvm.command("gc")
    heap = daemon.wait_for_pool(jvm.pid, "jvm-heap", full_collections_total=1,
                                consumption_bytes=pytest.approx(17 * MIB, abs=2 * MIB))
    jvm.command("churn", 16 * MIB)

    daemon.wait_for_pool(jvm.pid, "jvm-heap", used_bytes=at_least(32 * MIB), limit_kind="pool",
                         consumption_bytes=heap["consumption_bytes"],
                         headroom_bytes=heap["limit_bytes"] - heap["consumption_bytes"])
    process = daemon.wait_for_process(jvm.pid, consumption_bytes=at_least(heap["committed_bytes"]))
    assert process["beyond_heap_bytes"] == process["consumption_bytes"] - heap["committed_bytes"]
    assert daemon.metric("memmond_pool_committed_bytes", pid=jvm.pid, pool="jvm-heap") == 128 * MIB
    assert heap["oom_errors_total"] is None
    # The counters' maximum for the metaspace is only what is reserved.
    assert daemon.pool(jvm.pid, "jvm-metaspace")["limit_kind"] != "pool"
    daemon.wait_for_process(spawn("java").pid, jvm_status=None, jvm_problem=None, pools=[])


def test_a_jvm_is_found_under_any_launcher_and_before_the_daemon_starts(start_daemon, start_jvm, make_folder):
    home = make_folder()
    (home / "bin").mkdir()
    (home / "lib").symlink_to(JDKS[0].home / "lib")
    jvm = start_jvm(launcher=shutil.copy(JDKS[0].home / "bin/java", home / "bin/shop"))

    wait_for_figures(start_daemon(), jvm.pid)


def test_a_jvm_of_another_user_in_a_container_is_read(daemon, start_jvm, namespace):
    jvm = start_jvm(namespace=namespace, wrapper=PRIVATE_TMP, user=NOBODY)
    jvm.command("keep", 16 * MIB)

    assert jvm.namespace_pid != jvm.pid and not os.path.exists(f"/tmp/hsperfdata_nobody/{jvm.namespace_pid}")
    wait_for_figures(daemon, jvm.pid)
    daemon.wait_for_pool(jvm.pid, "jvm-heap", used_bytes=at_least(16 * MIB))


def test_a_jvm_without_a_counter_file_says_so(daemon, start_jvm):
    jvm = start_jvm("-XX:+PerfDisableSharedMem")

    assert "PerfDisableSharedMem" in wait_for_refusal(daemon, jvm.pid, "missing")


@pytest.mark.root
def test_an_unprivileged_daemon_reads_only_the_jvms_of_its_own_user(start_daemon, start_jvm):
    daemon = start_daemon(user=NOBODY)
    own, other = (start_jvm(wrapper=PRIVATE_TMP, user=user) for user in (NOBODY, 0))

    wait_for_figures(daemon, own.pid)
    assert "helper" in wait_for_refusal(daemon, other.pid, "denied")
    assert daemon.metric("memmond_denied_reads_total", file="hsperfdata") > 0


def test_the_file_of_a_killed_jvm_with_the_same_pid_is_stale(daemon, start_jvm, namespace):
    killed = start_jvm(namespace=namespace, wrapper=PRIVATE_TMP)
    remains, written = killed.counter_file.read_bytes(), killed.counter_file.stat().st_mtime
    killed.child.kill()
    killed.exit()
    # Start times are coarse, so the file and the start that it records are put back by an hour.
    began = counter_offset(remains, b"sun.rt.createVmBeginTime")
    [milliseconds] = struct.unpack_from("=q", remains, began)
    remains = patched(remains, began, struct.pack("=q", milliseconds - 3600000))

    namespace.set_next_pid(killed.namespace_pid)
    jvm = start_jvm("-XX:-UsePerfData", namespace=namespace, wrapper=PRIVATE_TMP)
    assert jvm.namespace_pid == killed.namespace_pid
    jvm.counter_file.parent.mkdir(exist_ok=True)
    jvm.counter_file.write_bytes(remains)
    os.utime(jvm.counter_file, (written - 3600, written - 3600))

    assert wait_for_refusal(daemon, jvm.pid, "stale")


def counter_offset(content, name):
    """Where a counter's value is. Its name follows an entry's header of 20 bytes."""
    entry = content.index(name + b"\0") - 20
    return entry + struct.unpack_from("=i", content, entry + 16)[0]


def patched(content, offset, data):
    return content[:offset] + data + content[offset + len(data):]


class Counters:
    """A JVM's counter file, in a /tmp of its own. The JVM keeps the original, which is moved aside."""

    def __init__(self, jvm):
        self.pid = jvm.pid
        self.path = jvm.counter_file
        self.folder = self.path.parent
        self.content = self.path.read_bytes()
        self.elsewhere = self.folder.parent / "elsewhere"
        self.original = self.folder.parent / "original"

    def remove(self):
        self.elsewhere.mkdir()
        (self.elsewhere / self.path.name).write_bytes(self.content)
        self.path.rename(self.original)

    def write(self, content, owner=0):
        new = self.folder.parent / "new"
        new.write_bytes(content)
        os.chown(new, owner, owner)
        new.rename(self.path)

    def link_folder(self):
        self.folder.rmdir()
        self.folder.symlink_to("elsewhere")

    def restore(self):
        if self.folder.is_symlink():
            self.folder.unlink()
        else:
            shutil.rmtree(self.folder)
        shutil.rmtree(self.elsewhere)
        self.folder.mkdir()
        self.original.rename(self.path)


@pytest.fixture
def counters(start_jvm):
    return Counters(start_jvm(wrapper=PRIVATE_TMP))


@pytest.mark.root
def test_an_unfit_counter_file_is_refused_and_a_good_one_read_again(start_daemon, counters):
    content, name = counters.content, counters.path.name
    first_entry = struct.unpack_from("=i", content, 24)[0]

    def garble(offset, number):
        return lambda: counters.write(patched(content, offset, struct.pack("=i", number)))

    faults = {
        "cut in the header": lambda: counters.write(content[:16]),
        "cut in the entries": lambda: counters.write(content[:KIB]),
        "noise": lambda: counters.write(random.Random(1).randbytes(len(content))),
        "entries past the end": garble(24, 1 << 30),
        "an entry of no length": garble(first_entry, 0),
        "an entry of negative length": garble(first_entry, -8),
        "a name past the end": garble(first_entry + 4, 1 << 30),
        "a FIFO": lambda: os.mkfifo(counters.path),
        "a folder": counters.path.mkdir,
        "a symbolic link": lambda: counters.path.symlink_to(f"../elsewhere/{name}"),
        "a linked folder": counters.link_folder,
        "a hard link": lambda: os.link(counters.elsewhere / name, counters.path),
        "another owner": lambda: counters.write(content, owner=NOBODY),
    }
    daemon = start_daemon(interval="20ms", max_interval="20ms")
    for fault, stage in faults.items():
        print(fault)
        wait_for_figures(daemon, counters.pid)
        with daemon.stopped():
            counters.remove()
            stage()
        assert wait_for_refusal(daemon, counters.pid, "malformed")
        daemon.wait_for_polls()
        with daemon.stopped():
            counters.restore()

    wait_for_figures(daemon, counters.pid)
    assert daemon.metric("memmond_malformed_reads_total", file="hsperfdata") >= len(faults)


@pytest.mark.root
def test_counters_with_random_damage_do_no_harm(start_daemon, counters):
    daemon = start_daemon(interval="10ms", max_interval="10ms")
    chance = random.Random(1)
    used = struct.unpack_from("=i", counters.content, 8)[0]
    counters.remove()

    for _ in range(20):
        content = counters.content
        for _ in range(chance.choice([2, 10, 100])):
            content = patched(content, chance.randrange(used), chance.choice([b"\xff" * 8, b"\x7f", b"\0"]))
        counters.write(content)
        daemon.wait_for_polls(6)
        assert all(pool["used_bytes"] >= 0 for pool in daemon.pools(pid=counters.pid))

    counters.restore()
    wait_for(lambda: daemon.process(counters.pid)["jvm_status"] == "counters")
