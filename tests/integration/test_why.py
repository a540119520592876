"""memmon why, on processes that leak each kind of memory. Cgroups and the host are in tests/vm."""

import json
import os
import pwd
import re
import secrets
import shutil
from pathlib import Path

import pytest

from support import MIB, wait_for
from support.agent import pools_line, tell
from support.cli import csv_rows, memmon, output
from support.grow import GROW, start_growing
from support.heap import HEAP_PROGRAM, start_under_agent
from support.past import PastHost
from support.users import ALICE, BOB, UserClient, as_user


def why(client, pid):
    answer = client.json("/api/v1/why", subject="process", pid=pid)
    assert sum(part["bytes"] for part in answer["parts"]) == answer["bytes"]
    return answer


def wait_for_cause(client, pid, cause):
    def ask():
        answer = why(client, pid)
        assert answer["cause"] == cause, answer
        return answer
    return wait_for(ask)


def part(answer, kind):
    return next(part for part in answer["parts"] if part["kind"] == kind)


@pytest.mark.parametrize("mode, agent, cause, words", [
    ("heap", False, "heap", "The heap grows by"),
    ("arena", False, "heap", "The heap grows by"),
    ("large", True, "heap", "The heap grows by"),
    ("fragments", True, "allocator-free", "too fragmented"),
    ("mmap", False, "mappings", "from mmap"),
    ("reserved", False, "mappings", "from mmap"),
    ("threads", False, "thread-stacks", r"\d+ threads, up from \d+"),
    ("memfd", False, "shared-memory", "Shared memory grows by"),
    ("spool", False, "shared-memory", "Shared memory grows by"),
    ("copies", False, "copy-on-write", "shared since a fork"),
])
def test_each_kind_of_leak_is_named(daemon, cleanup, mode, agent, cause, words):
    pid = start_growing(cleanup, daemon, mode, 50, 256, agent=agent)
    answer = wait_for_cause(daemon.unix, pid, cause)
    assert re.search(words, answer["summary"]), answer
    assert str(pid) in answer["next"]
    # It takes 5 MiB a second, and less on a busy machine.
    assert 0.2 * MIB < part(answer, cause)["growth_bytes_per_second"] < 10 * MIB


def test_a_file_in_tmpfs_is_named_with_its_mount_and_owner(daemon, cleanup):
    path = Path("/dev/shm") / f"memmond-{secrets.token_hex(4)}"
    cleanup.callback(path.unlink)
    pid = start_growing(cleanup, daemon, "tmpfs", 50, 48, path)
    summary = wait_for_cause(daemon.unix, pid, "tmpfs")["summary"]
    user = pwd.getpwuid(os.geteuid()).pw_name
    assert re.search(rf"/\S* has .* belongs to the user {user}", summary), summary
    assert path.name not in summary


@pytest.mark.parametrize("agent", [False, True])
def test_a_busy_cache_that_does_not_leak_is_not_blamed(daemon, cleanup, agent):
    pid = start_growing(cleanup, daemon, "none", 5, 10000, agent=agent)
    for _ in range(5):
        daemon.wait_for_polls(5)
        answer = why(daemon.unix, pid)
        assert (answer["cause"], answer["next"]) == (None, None), answer
    heap = sum(part["bytes"] for part in answer["parts"] if part["kind"] in ("heap", "allocator-free"))
    assert heap == pytest.approx(16 * MIB, rel=0.1)


def test_a_parent_points_to_its_worker_that_grows(daemon, cleanup):
    master = start_under_agent(cleanup, daemon, HEAP_PROGRAM, [], "512K")
    worker = master.command(f"worker {2 * MIB}")

    wait_for(lambda: daemon.unix.json("/api/v1/why", subject="process", pid=master.pid)["next"] ==
             f"memmon why {worker}")


@pytest.mark.parametrize("fork_mib, is_blamed", [(1, False), (900, True)])
def test_copies_are_blamed_only_if_the_forks_could_hold_them(start_daemon, procfs, make_folder, fork_mib,
                                                             is_blamed):
    past = PastHost(start_daemon, procfs, make_folder)
    procfs.set_process(20, "worker", anon=fork_mib * MIB)
    procfs.write("20/stat", (procfs.root / "20/stat").read_text().replace("4194304", str(4194304 | 0x40), 1))
    daemon = past.start()
    for step in range(30):
        past.sizes["unlisted"] = (fork_mib + 20 * step) * MIB
        past.step(10)

    answer = daemon.unix.json("/api/v1/why", subject="host")
    assert answer["cause"] == ("copy-on-write" if is_blamed else "processes")


def test_the_largest_process_has_its_own_growth_on_a_steady_host(start_daemon, procfs, make_folder):
    past = PastHost(start_daemon, procfs, make_folder)
    daemon = past.start()
    for step in range(30):
        past.step(10, rising_20=500 + 10 * step, waning_21=400 - 10 * step)

    answer = daemon.unix.json("/api/v1/why", subject="host")
    growth = {part["kind"]: part["growth_bytes_per_second"] / MIB for part in answer["parts"]}
    assert answer["cause"] is None
    assert (growth["unknown"], growth["processes"]) == pytest.approx((1, -1), rel=0.1), growth


def test_a_pool_that_fills_up_is_the_cause(daemon):
    assert tell(daemon.agent_socket,
                pools_line({"name": "cache", "used_bytes": 19 * MIB, "limit_bytes": 20 * MIB})) == []
    answer = wait_for_cause(daemon.unix, os.getpid(), "cache")
    assert "19.0 MiB is in use, under a limit of 20.0 MiB" in answer["summary"]


@pytest.mark.root
def test_only_its_owner_learns_the_parts_of_a_process(daemon, cleanup, make_folder):
    pid = start_growing(cleanup, daemon, "threads", 50, wrapper=as_user(ALICE),
                        program=shutil.copy(GROW, make_folder()))
    wait_for_cause(UserClient(daemon.socket_path, ALICE), pid, "thread-stacks")
    answer = wait_for_cause(UserClient(daemon.socket_path, BOB), pid, "unknown")
    assert "only the process's owner" in answer["summary"]
    assert [part["kind"] for part in answer["parts"]] == ["unknown"]


@pytest.mark.root
def test_without_a_helper_it_says_what_it_cannot_see(start_daemon, cleanup):
    daemon = start_daemon(user=ALICE)
    pid = start_growing(cleanup, daemon, "heap", 50)
    assert "without memmond-helper" in wait_for_cause(daemon.unix, pid, "unknown")["summary"]


def test_the_command_prints_the_sentence_the_parts_and_the_next_step(daemon, cleanup):
    pid = start_growing(cleanup, daemon, "heap", 50)
    wait_for_cause(daemon.unix, pid, "heap")
    assert re.fullmatch(rf"The heap grows by .* a minute and holds .* in process grow \(PID {pid}\)\.\n\n"
                        r"KIND +SIZE +GROWTH\nheap +[\d.]+ MiB +[\d.]+ \wiB/s\n(.+\n)*\n"
                        rf"Next: memmon .*{pid}\n",
                        output(daemon, "why", pid))
    assert csv_rows(output(daemon, "why", "--output=csv", pid))[0]["kind"] == "heap"
    host = json.loads(output(daemon, "why", "--output=json"))
    assert "kernel" in (part["kind"] for part in host["parts"])


@pytest.mark.parametrize("arguments, status, words", [
    (["1", "--unit=a"], 2, "only one of"),
    (["abc"], 2, "abc"),
    (["--unit=no-such"], 1, "No running unit no-such"),
    (["--container=ab"], 1, "at least 4 characters"),
    (["--cgroup=/no/such"], 1, "There is no cgroup /no/such"),
])
def test_a_bad_subject_is_refused_with_the_cause(daemon, arguments, status, words):
    result = memmon(daemon, "why", *arguments)
    assert (result.returncode, result.stdout) == (status, "")
    assert words in result.stderr
