"""The history on disk, and the commands that read it."""

import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from support import BUILD, KIB, MEMMON, MIB, wait_for
from support.cli import csv_rows, memmon, output
from support.incidents import KillScene
from support.past import EPOCH, PastHost
from support.scene import CRITICAL_BY_SECONDS, LEAKER, SERVICE, WORKER, Scene

DAY = 86400


@pytest.fixture
def host(start_daemon, procfs, make_folder):
    return PastHost(start_daemon, procfs, make_folder)


def is_failing(daemon):
    return daemon.metric("memmond_save_failing", file="history") == 1


def test_a_real_spike_is_found_after_its_process_has_gone_and_the_daemon_was_restarted(
        start_daemon, make_folder, cleanup):
    state_dir, program = make_folder(), shutil.copy(MEMMON, make_folder() / "spiky")
    daemon = start_daemon("--state-dir", state_dir)
    child = cleanup.enter_context(subprocess.Popen([program, "eat", "--max=80M", "--hold=1h"],
                                                   stdout=subprocess.DEVNULL, start_new_session=True))
    try:
        daemon.wait_for_group("spiky", consumption_bytes=lambda size: size > 75 * MIB)
        pid = daemon.processes(group="spiky")[0]["pid"]
        daemon.wait_for_polls()
        moment = time.time()
        daemon.wait_for_polls()
    finally:
        os.killpg(child.pid, signal.SIGKILL)
    daemon.wait_for_group("spiky", processes=0)
    assert daemon.stop() == 0

    daemon = start_daemon("--state-dir", state_dir)
    [row, *_] = csv_rows(output(daemon, "list", "--at", moment, "--group=spiky", "--output=csv"))
    assert (int(row["pid"]), row["ending"]) == (pid, "exited") and int(row["consumption_bytes"]) > 70 * MIB
    plot = output(daemon, "history", pid)
    assert "#" in plot.splitlines()[2]
    assert f"spiky (PID {pid}) exited; its peak was" in plot
    assert "ROSE-BY" in output(daemon, "history", "--since=-1h")
    assert {file.stat().st_mode & 0o777 for file in state_dir.glob("history.db*")} == {0o600}


def test_each_moment_has_its_own_figures_and_a_stop_is_a_gap(host):
    daemon = host.start()
    before, during = host.step(job_20=5), host.step(job_20=800)
    after, gone = host.step(job_20=5), host.step(job_20=None)
    resumed = host.step(180)
    host.step(5)

    assert [host.sizes_at(moment + 0.5) for moment in (before, during, after, resumed)] == [
        {"steady": 20, "job": 5}, {"steady": 20, "job": 800}, {"steady": 20, "job": 5}, {"steady": 20}]
    result = memmon(daemon, "list", "--at", gone + 90)
    assert result.returncode == 1 and "gap" in result.stderr
    points = daemon.history("process", pid=10, since=0)["points"]
    assert [point["consumption_bytes"] for point in points].count(None) == 1
    assert re.search(r"\|#+ {40,}#+\n", output(daemon, "history", 10))
    [riser] = daemon.history("host", since=0)["risers"]
    assert (riser["group"], riser["rise_bytes"]) == ("job", 795 * MIB)
    assert riser["peak_time"] == pytest.approx(during, abs=0.02)


def test_a_short_spike_keeps_its_groups_series_on_a_crowded_host(host):
    daemon = host.start("export: {max_groups: 1}")
    host.step(job_20=800)
    host.step(7, job_20=None)
    host.step(60)
    assert daemon.metric("memmond_group_recent_peak_bytes", group="job") == 800 * MIB
    host.step(90)
    assert daemon.metric("memmond_group_consumption_bytes", group="steady") == 20 * MIB


def test_a_kill_9_loses_under_30_seconds_and_a_life_goes_on(host):
    daemon = host.start()
    first = host.step(10, job_20=50)
    host.step(10), host.step(10)

    def is_saved():
        with closing(sqlite3.connect(f"file:{host.state_dir}/history.db?mode=ro", uri=True)) as database:
            return database.execute("SELECT count(*) FROM journal").fetchone()[0] > 0
    wait_for(lambda: (host.state_dir / "history.db-wal").exists() and
             (host.state_dir / "history.db-wal").stat().st_size > 64 * KIB and is_saved())
    assert daemon.stop(signal.SIGKILL) == -signal.SIGKILL
    shutil.rmtree(host.procfs.root / "20")

    daemon = host.start()
    assert host.sizes_at(first + 15) == {"steady": 20, "job": 50}
    lives = daemon.unix.json("/api/v1/lives")["lives"]
    assert sorted((life["pid"], life["ending"]) for life in lives) == [(10, None), (20, "unseen")]


def test_lives_come_with_the_latest_start_first_whichever_was_seen_first(host):
    daemon = host.start()
    for pid, started in (20, 700), (21, 900), (22, 600), (23, 800):
        host.procfs.start_ticks = 100 * started
        host.step(**{f"job_{pid}": 20})

    for limit, pids in (10, [21, 23, 20, 22, 10]), (2, [21, 23]):
        reply = daemon.unix.json("/api/v1/lives", limit=limit)
        assert ([life["pid"] for life in reply["lives"]], reply["truncated"]) == (pids, limit == 2)


def test_the_points_of_a_state_file_are_carried_over(host):
    daemon = host.start("history: {keep: 0}")
    moments = [host.step(10, job_20=size) for size in (30, 30, 90, 90)]
    host.step(10, job_20=None)
    assert "keeps no history" in memmon(daemon, "history", 10).stderr
    assert daemon.stop() == 0 and not list(host.state_dir.glob("history*"))
    host.clock.set(host.clock.seconds + 100)
    host.clock.set_wall_clock(host.clock.seconds - 1000, frozen_at=EPOCH)

    daemon = host.start()
    assert host.sizes_at(moments[0] + 1) == {"steady": 20}
    assert max(point["consumption_bytes"] or 0
               for point in daemon.history("group", group="job", since=0)["points"]) == 90 * MIB


@pytest.mark.parametrize("error", [-DAY, 3650 * DAY])
def test_a_clock_that_is_set_is_reported_and_deletes_nothing(host, error):
    daemon = host.start()
    first = host.step(job_20=50)
    host.step()
    host.clock_error = error
    wrong = host.step(job_20=70)
    host.step(10), host.step(10), host.step(10)
    assert host.sizes_at(wrong + 1)["job"] == 70 and "the clock was set" in daemon.log
    host.clock_error = 0
    host.step()
    assert host.sizes_at(first + 0.5)["job"] == 50


@pytest.mark.parametrize("damage, suffix",
                         [("garbage", "damaged"), ("blocks", "damaged"), ("version", "newer")])
def test_a_file_that_cannot_be_used_is_set_aside(host, damage, suffix):
    daemon = host.start()
    first = host.step()
    assert daemon.stop() == 0
    file = host.state_dir / "history.db"
    if damage == "garbage":
        file.write_bytes(b"not a database" * 1000)
    else:
        with closing(sqlite3.connect(file, isolation_level=None)) as database:
            database.execute("PRAGMA user_version = 2" if damage == "version"
                             else "UPDATE journal SET data = x'ff'")

    daemon = host.start()
    wait_for(lambda: daemon.unix.request(f"/api/v1/processes?at={first}") and "was set aside" in daemon.log)
    assert (host.state_dir / f"history.db.{suffix}").exists()
    host.step()
    wait_for(lambda: daemon.unix.request(f"/api/v1/processes?at={host.step()}").status == 200)
    assert not is_failing(daemon)


def test_a_removed_file_is_made_again(host):
    daemon = host.start()
    host.sizes_at(host.step())
    for file in host.state_dir.glob("history.db*"):
        file.unlink()
    wait_for(lambda: daemon.unix.request(f"/api/v1/processes?at={host.step()}").status == 200)
    assert "has been removed" in daemon.log


def test_a_full_disk_is_reported_and_what_waited_is_saved_later(host):
    daemon = host.start()
    host.sizes_at(host.step())
    limit = ["prlimit", f"--pid={daemon.pid}"]
    owner = (host.state_dir / "history.db").stat()
    as_daemon = {"user": owner.st_uid, "group": owner.st_gid} if os.geteuid() == 0 else {}
    subprocess.run([*limit, "--fsize=8192:"], check=True, **as_daemon)
    moment = host.step(job_20=50)

    wait_for(lambda: host.step(10) and is_failing(daemon))
    assert "cannot save the history" in daemon.log
    assert "cannot be saved" in memmon(daemon, "history", 10).stderr
    subprocess.run([*limit, "--fsize=unlimited:"], check=True, **as_daemon)
    wait_for(lambda: host.step(10) and not is_failing(daemon))
    assert host.sizes_at(moment + 1)["job"] == 50


def test_a_file_that_someone_keeps_locked_stops_no_poll(host):
    daemon = host.start()
    host.sizes_at(host.step())
    with closing(sqlite3.connect(host.state_dir / "history.db", isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        moment = host.step(job_20=50)
        wait_for(lambda: host.step(10) and is_failing(daemon))
    wait_for(lambda: host.step(10) and not is_failing(daemon))
    assert host.sizes_at(moment + 1)["job"] == 50


def test_releases_are_compared_at_the_same_age_by_their_build_ids(daemon, tmp_path):
    source = tmp_path / "release.c"
    source.write_text("#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n"
                      "int main(void) { memset(malloc(SIZE << 20), 1, SIZE << 20); pause(); }\n")
    for size in 100, 160, 60:
        subprocess.run(["gcc", "-O0", "-fno-builtin", f"-DSIZE={size}", "-Wl,--build-id", "-o",
                        tmp_path / "released",
                        source], check=True)
        with subprocess.Popen([tmp_path / "released"]) as child:
            try:
                wait_for(lambda: any(life["version"] for life in
                                     daemon.unix.json("/api/v1/lives", pid=child.pid)["lives"]))
            finally:
                child.kill()
        daemon.wait_for_group("released", processes=0)

    comparison = json.loads(output(daemon, "compare", "--group=released", "--age=2s", "--output=json"))
    assert comparison["by"] == "version" and len({each["version"] for each in comparison["versions"]}) == 3
    for key in "level_bytes", "peak_bytes":
        assert [each[key] / MIB for each in comparison["versions"]] == pytest.approx([100, 160, 60], abs=2)
    assert re.search(r"holds \S+ MiB less than the one before \(-6\d%\)",
                     output(daemon, "compare", "--group=released"))


def test_a_killed_process_says_so_and_gets_no_advice(start_daemon, procfs, make_folder):
    scene = KillScene(start_daemon, procfs, make_folder)
    daemon = scene.start()
    pid = scene.kill("victim")
    wait_for(lambda: daemon.unix.json("/api/v1/lives", pid=pid)["lives"][0]["ending"] == "oom-kill")
    assert "oom-kill; see memmon incidents" in output(daemon, "history", pid)
    assert output(daemon, "advise", "--group=victim").startswith("No advice for victim: It ran out of memory")


@pytest.mark.parametrize("days", [3, 9])
def test_advice_takes_a_week(start_daemon, make_folder, days):
    state_dir = make_folder()
    subprocess.run([BUILD / "bench/history/month", state_dir, str(days), "1", "256"], check=True,
                   stdout=subprocess.DEVNULL)
    advice = output(start_daemon("--state-dir", state_dir), "advise", "--group=spike")

    if days < 7:
        assert advice.startswith("No advice for spike: The history has 3 of the 7 days")
    else:
        assert "In 9 days its peak was 800.0 MiB" in advice
        assert "MemoryMax=920M\n  MemoryLow=1M" in advice and "limits: {memory: 920Mi}" in advice


def test_a_job_that_climbs_as_it_did_twice_before_is_quiet_until_it_passes_that(start_daemon, procfs,
                                                                                make_folder):
    scene = Scene(start_daemon, procfs, make_folder)
    daemon = scene.start()

    for run in range(3):
        with daemon.stopped():
            procfs.start_ticks = 100 * scene.clock.seconds if run else procfs.start_ticks
            scene.set_size(16 * MIB)
            procfs.set_identity(LEAKER, "leaker", cgroup=WORKER)
        scene.play(CRITICAL_BY_SECONDS)
        assert bool(scene.pages()) == (run < 2)
        assert memmon(daemon, "alerts").returncode == (run < 2)
        if run < 2:
            with daemon.stopped():
                shutil.rmtree(procfs.root / str(LEAKER))
                scene.set_size(0)
            scene.play(10, rate=0)
    assert daemon.process(LEAKER)["trend"] == "growing"
    assert scene.cgroup(SERVICE)["alert"] == "none"
    scene.play(50)
    assert scene.pages() and "growing now" in output(daemon, "advise", "--unit=web")


def test_bad_questions_are_refused_with_the_cause(daemon):
    for arguments, status, cause in [
            (["list", "--at=0312"], 2, "--at takes a time"), (["list", "--at=+2h"], 1, "in the future"),
            (["list", "--at=-2h"], 1, "history begins"),
            (["list", "--at=now", "--sort=swap_bytes"], 1, "sorted by"),
            (["history", "--since=-1h", "--until=-2h"], 2, "before --until"),
            (["compare"], 2, "needs --group"),
            (["history", "--group=none such"], 1, "no group none such"),
            (["history", "1", "--unit=a"], 2, "only one")]:
        result = memmon(daemon, *arguments)
        assert result.returncode == status and cause in result.stderr, arguments
