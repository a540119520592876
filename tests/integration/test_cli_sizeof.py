"""memmon sizeof."""

import json
import os
import re
import subprocess

import pytest

from support import MEMMON, MIB, PAGE, wait_for
from support.cli import csv_rows, memmon
from support.daemon import run
from support.jvm import needs_agent, needs_jdk


def tell(target, *lines):
    """A command that gives lines to a Subject or a Jvm, and waits for each answer."""
    pipes = f"/proc/{target.child.pid}/fd"
    return ["sh", "-ec", "\n".join(f'echo "{line}" >{pipes}/0; read -r _ <{pipes}/1' for line in lines)]


def sizeof(daemon, pid, count, command, *options):
    return memmon(daemon, "sizeof", "--pid", pid, "--count", count, *options, "--", *command)


def measure(*arguments):
    result = sizeof(*arguments, "--output", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout) | {"stderr": result.stderr}


def failure(*arguments):
    result = sizeof(*arguments)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


def assert_size(report, size):
    assert report["rounded_bytes"] == size
    assert abs(report["bytes_per_object"] - size) <= report["error_bytes"] < size / 8


@needs_agent
@pytest.mark.parametrize("collector, kind, size", [("G1", "nodes", 32), ("Serial", "objects", 16)])
def test_java_objects_have_their_size_whatever_garbage_comes_with_them(daemon, start_jvm, collector, kind,
                                                                       size):
    jvm = start_jvm(collector=collector, daemon=daemon, agent="")
    jvm.command("slots", 300_000)
    daemon.wait_for_process(jvm.pid, agent="jvm")

    report = measure(daemon, jvm.pid, 300_000, tell(jvm, f"{kind} {{}}", f"churn {50 * MIB}"))
    assert (report["method"], report["attempts"]) == ("collection", 1)
    assert_size(report, size)


def test_malloc_of_24_costs_32_though_the_daemon_never_looks_again(start_daemon, spawn):
    subject = spawn()
    daemon = start_daemon(interval="1h", max_interval="1h")

    report = measure(daemon, subject.pid, 1_000_000, tell(subject, "malloc {} 24"))
    assert_size(report, 32)
    assert (report["method"], report["count"], report["attempts"]) == ("consumption", 1_000_000, 1)
    assert report["stderr"] == ""


def test_a_redis_key_costs_what_redis_says(daemon, make_folder, cleanup, require):
    require("redis-server")
    folder = make_folder()
    client = ["redis-cli", "-s", folder / "redis.sock"]
    server = cleanup.enter_context(subprocess.Popen(
        ["redis-server", "--port", "0", "--unixsocket", folder / "redis.sock", "--dir", folder, "--save", "",
         "--logfile", folder / "log", "--enable-debug-command", "yes"]))
    cleanup.callback(server.kill)

    def used_memory():
        return int(re.search(r"used_memory:(\d+)", run(*client, "info", "memory").stdout)[1])

    wait_for(lambda: "PONG" in run(*client, "ping").stdout, "Redis to be ready")
    before = used_memory()
    report = measure(daemon, server.pid, 400_000, [*client, "debug", "populate", "{}"])
    assert report["bytes_per_object"] == pytest.approx((used_memory() - before) / 400_000, rel=0.1)


def test_it_needs_no_daemon_and_keeps_the_commands_output_out_of_its_own(make_folder, spawn):
    subject = spawn()
    subject.end_main_thread()
    [thread] = set(os.listdir(f"/proc/{subject.pid}/task")) - {str(subject.pid)}
    pipes = f"/proc/{thread}/fd"
    script = f'echo "$1"; echo "anon $(({{}} * {PAGE}))" >{pipes}/0; read -r _ <{pipes}/1'

    result = run(MEMMON, "sizeof", f"--pid={subject.pid}", "--count=8000", "--alignment=1024",
                 "sh", "-c", script, "sh", "%s{}-{{}}{}", env={"MEMMON_RUNTIME_DIR": make_folder()})
    assert (result.returncode, result.stderr) == (0, "%s8000-{8000}8000\n")
    assert re.match(rf"per object +[\d.]+ bytes, give or take [\d.]+\nrounded +{PAGE} bytes", result.stdout)


def test_a_process_that_only_the_daemon_sees_is_read_after_its_back_off(namespace, start_daemon, spawn):
    subject = spawn(namespace=namespace)
    daemon = start_daemon(namespace=namespace)
    daemon.wait_for_process(subject.pid, poll_interval_seconds=0.2)

    result = sizeof(daemon, subject.pid, 1_000_000, tell(subject, "malloc {} 24"), "--url", daemon.url,
                    "--output", "csv")
    [row] = csv_rows(result.stdout)
    assert (row["rounded_bytes"], row["method"]) == ("32", "consumption")


def test_after_a_fall_it_tries_three_quarters_of_the_count(daemon, spawn):
    subject = spawn(touch=64 * MIB)
    command = tell(subject, f"free $(({{}} == 1000000 ? {64 * MIB} : 0))", "malloc {} 24")

    report = measure(daemon, subject.pid, 1_000_000, command)
    assert (report["count"], report["attempts"]) == (750_000, 2)
    assert re.search("memory fell by .*; trying again with a count of 750000", report["stderr"])
    assert_size(report, 32)


def test_it_gives_up_on_memory_that_keeps_falling_and_keeps_a_count_that_it_cannot_pass_on(daemon, spawn):
    subject = spawn(touch=64 * MIB)
    message = failure(daemon, subject.pid, 1000, tell(subject, f"free {8 * MIB}"))
    assert message.count("trying again with the same count") == 3
    assert "giving up after 4 attempts" in message


@needs_jdk
def test_a_collection_spoils_the_reading_of_a_jvm_without_the_agent(daemon, start_jvm):
    jvm = start_jvm("-Xms128m", "-Xmn100m")
    daemon.wait_for_pool(jvm.pid, "jvm-heap")
    command = tell(jvm, "nodes {}", "$([ {} = 800000 ] && echo gc || echo used)")

    message = sizeof(daemon, jvm.pid, 800_000, command).stderr
    assert "JVMTI.agent_load" in message
    assert "a garbage collection spoiled the reading; trying again with a count of 600000" in message


def test_a_difference_lost_in_the_noise_asks_for_a_larger_count(daemon, spawn):
    subject = spawn()
    message = failure(daemon, subject.pid, 100, tell(subject, "malloc {} 24"))
    assert "lost in noise" in message and "such as --count 5000" in message


@pytest.mark.parametrize("command, cause", [
    (["sh", "-c", "exit 7"], '"sh" exited with status 7'),
    (["sh", "-c", "kill $$"], '"sh" died of signal 15'),
    (["/no/such/program"], 'cannot run "/no/such/program": No such file'),
])
def test_a_failure_of_the_command_is_reported(daemon, spawn, command, cause):
    assert cause in failure(daemon, spawn().pid, 10, command)


def test_the_exit_of_the_target_is_reported(daemon, spawn):
    pid = spawn().pid
    assert f"process {pid} has exited" in failure(daemon, pid, 10, ["sh", "-c", f"kill {pid}"])


def test_a_named_daemon_that_does_not_answer_is_not_replaced_by_this_host(daemon, spawn, make_folder):
    socket = make_folder() / "api.sock"
    assert str(socket) in failure(daemon, spawn().pid, 10, ["true"], "--url", f"unix:{socket}")


@pytest.mark.parametrize("arguments, cause", [
    ("--pid 1 --count 5", "needs -- COMMAND"),
    ("--count 5 -- true", "needs --pid"),
    ("--pid 1 -- true", "needs --count"),
    ("--pid 1 --count 0 -- true", "from 1 to 2147483647"),
    ("--pid 1 --count 5 --alignment 24 -- true", "a power of two"),
])
def test_wrong_usage_is_explained(make_folder, arguments, cause):
    result = run(MEMMON, "sizeof", *arguments.split(), env={"MEMMON_RUNTIME_DIR": make_folder()})
    assert result.returncode == 2 and cause in result.stderr
