"""The state file: what outlives the daemon, and what a crash, a bad file or a bad disk costs."""

import collections
import os
import random
import re
import shutil
import signal
import subprocess
import time

import pytest

from support import MIB, NOBODY, wait_for
from support.boot import FakeClock, set_boot_id
from support.cgroupfs import FakeCgroupfs
from support.daemon import at_least
from support.disk import each_disk_fault, mount_small_disk

PID = 10
PEAK, USUAL = 96 * MIB, 8 * MIB
HOST_TOTAL = 1024 * MIB
OFTEN = "state: {save_interval: 10ms}\n"
LABELS = {"process": {"pid": PID}, "group": {"group": "app"}, "cgroup": {"cgroup": "/app.service"},
          "host": {}}
EVERY_KIND = set(LABELS)


class Machine:
    """A made-up host whose one process, and so its group, its cgroup and the host, are all of one size."""

    def __init__(self, start_daemon, procfs, make_folder):
        self.procfs = procfs
        self.tree = FakeCgroupfs(make_folder(), procfs, 2)
        self.state_dir = make_folder()
        self.file = self.state_dir / "state"
        self._start_daemon = start_daemon
        set_boot_id(procfs, 1)
        self.add_app()

    def add_app(self):
        self.set_size(USUAL)
        self.procfs.set_identity(PID, "app", cgroup="/app.service")

    def set_size(self, size):
        self.procfs.set_process(PID, "app", anon=size)
        self.tree.set_cgroup("/app.service", anon=size)
        self.procfs.set_host(total=HOST_TOTAL, available=HOST_TOTAL - size)

    def start(self, **options):
        return self._start_daemon("--path.procfs", self.procfs.root, "--path.cgroupfs", self.tree.root,
                                  "--state-dir", self.state_dir, interval="10ms", max_interval="10ms",
                                  **options)

    def spike(self, daemon):
        """Leave a peak that a later daemon can know only from the state file."""
        for size in (PEAK, USUAL):
            self.set_size(size)
            wait_for(lambda: {each["consumption_bytes"] for each in subjects(daemon).values()} == {size})

    def save_a_spike(self, **options):
        daemon = self.start(**options)
        self.spike(daemon)
        assert daemon.stop() == 0


@pytest.fixture
def machine(start_daemon, procfs, make_folder):
    return Machine(start_daemon, procfs, make_folder)


def subjects(daemon):
    cgroups = daemon.unix.json("/api/v1/cgroups")["cgroups"]
    found = {"process": daemon.process(PID), "group": daemon.group("app"),
             "cgroup": cgroups and cgroups[0], "host": daemon.host()}
    return {kind: subject for kind, subject in found.items() if subject}


def remembered(daemon):
    return {kind for kind, subject in subjects(daemon).items() if subject["peak_bytes"] == PEAK}


def warnings(daemon):
    return re.findall(r"warning: (.*)", daemon.log)


def is_failing(daemon):
    return daemon.metric("memmond_save_failing", file="state") == 1


def test_figures_and_history_of_every_kind_of_subject_survive_a_restart(machine, make_folder):
    clock = FakeClock(make_folder(), 100)
    # So slow an average still shows the spike long after it.
    options = {"env": clock.env, "settings": "averages: {weight: 1}"}
    first = machine.start(**options)
    clock.set(130)
    machine.spike(first)
    clock.set(160)
    first.wait_for_polls()
    assert first.stop() == 0
    clock.set(170)
    second = machine.start(**options)

    assert remembered(second) == EVERY_KIND
    for kind, subject in subjects(second).items():
        assert subject["observed_seconds"] == pytest.approx(70), kind
        assert subject["average_bytes"] > USUAL and subject["deviation_bytes"] > 0, kind
        assert subject["recent_peak_bytes"] == PEAK and subject["ceiling_bytes"] >= PEAK, kind
        points = second.history(kind, **LABELS[kind])["points"]
        assert max(point["consumption_bytes"] for point in points) == PEAK, kind
        assert points[-1]["time"] - points[0]["time"] >= 40, kind
    assert warnings(second) == []
    assert machine.file.stat().st_mode & 0o077 == 0


def test_a_real_process_keeps_its_peak(start_daemon, spawn):
    subject = spawn(touch=32 * MIB)
    first = start_daemon()
    peak = first.wait_for_process(subject.pid, peak_bytes=at_least(32 * MIB))["peak_bytes"]
    assert first.stop() == 0
    subject.free(32 * MIB)

    process = start_daemon("--state-dir", first.state_dir).process(subject.pid)
    assert process["consumption_bytes"] < 32 * MIB and process["peak_bytes"] == peak


def test_after_a_reboot_all_but_processes_are_matched(machine, make_folder):
    clock = FakeClock(make_folder(), 5000)
    machine.save_a_spike(env=clock.env)
    set_boot_id(machine.procfs, 2)
    clock.set(20)
    daemon = machine.start(env=clock.env)

    assert remembered(daemon) == EVERY_KIND - {"process"}
    times = [point["time"] for point in daemon.history("host")["points"]]
    assert times == sorted(times) and times[-1] <= time.time() + 1


def test_a_process_with_the_same_pid_and_another_start_time_starts_afresh(machine):
    machine.save_a_spike()
    stat = (machine.procfs.root / f"{PID}/stat").read_text()
    machine.procfs.write(f"{PID}/stat", stat.replace(" 0 500 ", " 0 501 "))

    assert remembered(machine.start()) == EVERY_KIND - {"process"}


def test_a_group_and_a_cgroup_that_appear_late_get_their_state_even_two_restarts_on(machine):
    machine.save_a_spike()
    set_boot_id(machine.procfs, 2)
    shutil.rmtree(machine.procfs.root / str(PID))
    machine.tree.remove("/app.service")
    assert machine.start().stop() == 0
    daemon = machine.start()
    assert set(subjects(daemon)) == {"host"}
    with daemon.stopped():
        machine.add_app()

    wait_for(lambda: remembered(daemon) == EVERY_KIND - {"process"})


def wait_for_saves(file, count=2):
    """Two make sure that one began after the call."""
    for _ in range(count):
        before = file.exists() and file.read_bytes()
        wait_for(lambda: file.exists() and file.read_bytes() != before, "a save")


def test_a_timed_save_outlives_a_kill(machine):
    daemon = machine.start(settings=OFTEN)
    machine.spike(daemon)
    wait_for_saves(machine.file)
    daemon.stop(signal.SIGKILL)

    assert remembered(machine.start()) == EVERY_KIND


def test_a_kill_at_a_random_moment_of_constant_saving_leaves_a_file_that_loads(machine):
    machine.save_a_spike()
    moments = random.Random(1)
    for _ in range(40):
        daemon = machine.start(settings=OFTEN)
        assert (remembered(daemon), warnings(daemon)) == (EVERY_KIND, [])
        wait_for_saves(machine.file, 1)
        # Not a wait: this picks the moment.
        time.sleep(moments.uniform(0, 0.02))
        assert daemon.stop(signal.SIGKILL) == -signal.SIGKILL


def trace_last_save(machine, *options):
    """Return a daemon's exit status, and the calls with which it saved."""
    # The leak checker cannot work under a tracer.
    daemon = machine.start(env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert (remembered(daemon), warnings(daemon)) == (EVERY_KIND, [])
    command = ["strace", "-p", str(daemon.pid), "-P", machine.state_dir, "-P", f"{machine.file}.new"]
    with subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True) as tracer:
        greeting = tracer.stderr.readline()
        status = daemon.stop()
        assert "attached" in greeting
        return status, re.findall(r"^(\w+)\(", tracer.stderr.read(), re.MULTILINE)


@pytest.mark.root
def test_a_kill_at_each_system_call_of_a_save_leaves_a_file_that_loads(machine, require):
    require("strace")
    machine.save_a_spike()
    status, calls = trace_last_save(machine)
    assert status == 0
    # The order that a power cut needs, too.
    assert re.search(r"write .*f(data)?sync .*rename\w* .*fsync", " ".join(calls))

    seen = collections.Counter()
    for call in calls:
        seen[call] += 1
        status, _ = trace_last_save(machine, f"--inject={call}:signal=KILL:when={seen[call]}")
        assert status == -signal.SIGKILL, call
    assert remembered(machine.start()) == EVERY_KIND


def flip_a_bit(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1:]


@pytest.mark.parametrize("spoil, name, cause", [
    pytest.param(lambda data: b"", "state.damaged", "not a state file", id="empty"),
    pytest.param(lambda data: b"interval: 1s\n" * 9, "state.damaged", "not a state file", id="foreign"),
    pytest.param(lambda data: data[:12], "state.damaged", "checksum", id="cut after the version"),
    pytest.param(lambda data: data[:-1], "state.damaged", "checksum", id="a byte short"),
    pytest.param(lambda data: data + b"\0", "state.damaged", "checksum", id="a byte long"),
    pytest.param(flip_a_bit, "state.damaged", "checksum", id="garbled"),
    pytest.param(lambda data: data[:8] + b"\x63\0\0\0" + data[12:], "state.newer", "version 99", id="newer"),
])
def test_a_file_that_cannot_be_loaded_is_set_aside_with_one_warning(machine, spoil, name, cause):
    machine.save_a_spike()
    spoilt = spoil(machine.file.read_bytes())
    machine.file.write_bytes(spoilt)
    daemon = machine.start()

    [warning] = warnings(daemon)
    assert f"set aside as {name}" in warning and cause in warning
    assert remembered(daemon) == set()
    machine.spike(daemon)
    assert daemon.stop() == 0
    assert (machine.state_dir / name).read_bytes() == spoilt
    assert remembered(machine.start()) == EVERY_KIND


def test_a_damaged_file_does_not_replace_an_earlier_one_unannounced(machine):
    for number in range(1, 11):
        machine.file.write_text(str(number))
        daemon = machine.start()
        assert daemon.stop() == 0
        assert ("in place of an earlier one" in daemon.log) == (number == 10)

    kept = [file.read_text() for file in sorted(machine.state_dir.glob("state.damaged*"))]
    assert kept == [*"12345678", "10"]


@pytest.mark.root
def test_an_unreadable_file_is_left_alone_and_loaded_once_it_can_be_read(machine):
    machine.save_a_spike()
    saved = machine.file.read_bytes()
    for folder in (machine.state_dir, machine.state_dir / "incidents"):
        os.chown(folder, NOBODY, NOBODY)

    def start_and_fail_to_read():
        daemon = machine.start(settings=OFTEN, user=NOBODY)
        daemon.wait_for_polls(20)
        [warning] = warnings(daemon)
        assert "Permission denied" in warning and is_failing(daemon)
        return daemon
    assert start_and_fail_to_read().stop() == 1
    daemon = start_and_fail_to_read()
    assert sorted(os.listdir(machine.state_dir)) == ["history.db", "incidents", "state"]
    assert machine.file.read_bytes() == saved
    os.chown(machine.file, NOBODY, NOBODY)

    wait_for(lambda: remembered(daemon) == EVERY_KIND and not is_failing(daemon))


@pytest.mark.parametrize("below", ["", "memmond", "state/of/memmond"])
def test_a_read_only_folder_is_called_that_at_once(start_daemon, make_folder, namespace, below):
    disk = make_folder()
    mount_small_disk(namespace, disk, "64k,ro")
    daemon = start_daemon("--state-dir", disk / below, namespace=namespace)

    wait_for(lambda: is_failing(daemon))
    assert daemon.metric("memmond_save_failing", file="incidents") == 1
    assert daemon.stop() == 1
    assert all("Read-only file system" in warning for warning in warnings(daemon))


def test_a_fifo_in_place_of_the_file_does_not_hang_the_start(machine):
    os.mkfifo(machine.file)

    assert "set aside" in machine.start().log


@each_disk_fault
def test_a_bad_disk_costs_one_warning_and_loses_nothing(machine, namespace, fault, mend, cause):
    shell = mount_small_disk(namespace, machine.state_dir, "64k")
    file = namespace.procfs.parent / machine.file.relative_to("/")
    machine.save_a_spike(namespace=namespace)
    saved = file.read_bytes()
    shell(fault)

    def start_and_fail_to_save():
        daemon = machine.start(settings=OFTEN, namespace=namespace)
        wait_for(lambda: warnings(daemon))
        daemon.wait_for_polls(20)
        assert remembered(daemon) == EVERY_KIND and file.read_bytes() == saved
        return daemon
    daemon = start_and_fail_to_save()
    assert daemon.stop() == 1 and cause in daemon.log.splitlines()[-1]
    daemon = start_and_fail_to_save()
    assert is_failing(daemon)
    shell(mend)

    wait_for(lambda: "saved the state" in daemon.log and not is_failing(daemon))
    assert file.read_bytes() != saved
    [warning] = warnings(daemon)
    assert "cannot save" in warning and cause in warning


@pytest.mark.parametrize("moved", [False, True], ids=["removed", "moved"])
def test_a_folder_that_has_gone_is_made_again_without_waiting_for_a_save(machine, make_folder, moved):
    daemon = machine.start()
    machine.spike(daemon)
    with daemon.stopped():
        if moved:
            machine.state_dir.rename(make_folder() / "old")
        else:
            shutil.rmtree(machine.state_dir)

    wait_for(lambda: machine.file.exists() and (machine.state_dir / "incidents").exists(), "a save")
    daemon.stop(signal.SIGKILL)
    assert remembered(machine.start()) == EVERY_KIND


def test_a_folder_that_goes_just_before_the_exit_is_made_again(machine):
    daemon = machine.start()
    machine.spike(daemon)
    with daemon.stopped():
        shutil.rmtree(machine.state_dir)
        daemon.child.terminate()

    assert daemon.wait_for_exit() == 0
    assert remembered(machine.start()) == EVERY_KIND


def test_a_second_daemon_on_the_folder_refuses_to_start(machine):
    machine.save_a_spike()
    first = machine.start()
    second = machine.start(ready=False)

    assert second.wait_for_exit() == 1
    assert re.search(f"{machine.state_dir}: another memmond .*--state-dir", second.log)
    assert first.stop() == 0 and warnings(first) == []
    assert remembered(machine.start()) == EVERY_KIND


def test_a_daemon_whose_folder_is_taken_says_so_and_loads_it_before_saving_there(machine):
    first = machine.start()
    with first.stopped():
        shutil.rmtree(machine.state_dir)
        second = machine.start()
        machine.spike(second)
    wait_for(lambda: is_failing(first))
    assert "another memmond" in first.log
    assert second.stop() == 0

    wait_for(lambda: remembered(first) == EVERY_KIND and not is_failing(first))
