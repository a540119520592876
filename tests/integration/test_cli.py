"""memmon list, show and watch."""

import contextlib
import http.server
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import threading

import pytest

from support import MEMMON, MIB, NOBODY, PATIENCE_SECONDS, wait_for
from support.cli import at, csv_rows, memmon, output, table_cells
from support.daemon import at_least, environment, run


@pytest.fixture
def subject(daemon, spawn):
    subject = spawn(touch=64 * MIB)
    daemon.wait_for_whole(subject, group=subject.name)
    return subject


@pytest.fixture
def alone(make_folder):
    """Runs memmon where there is no daemon."""
    return lambda *arguments: run(MEMMON, *arguments, env={"MEMMON_RUNTIME_DIR": make_folder()})


@pytest.fixture
def start_watch(cleanup):
    """start_watch(URL, PID) returns once the first line has come, which shows that lines are flushed."""
    def start(url, pid):
        command = [MEMMON, "watch", "--output=json", f"--url={url}", str(pid)]
        watch = cleanup.enter_context(subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment()))
        cleanup.callback(watch.kill)
        assert json.loads(watch.stdout.readline())["pid"] == pid
        return watch
    return start


@pytest.fixture
def serve(cleanup):
    """serve(status, *bodies) gives the URL of a server that sends the bodies in turn.

    It stands in where the real daemon would never answer so. A body is bytes, or a list of them.
    """
    def start(status, *bodies):
        waiting = iter(bodies)

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                body = next(waiting)
                self.send_response(status)
                self.end_headers()
                with contextlib.suppress(ConnectionError):
                    self.wfile.writelines(body if isinstance(body, list) else [body])

        server = cleanup.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        cleanup.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"
    return start


# Usage

def test_every_command_has_help_with_an_example(alone):
    overview = alone("--help")
    commands = re.findall(r"^  (\w+) ", overview.stdout.split("Options:")[0], re.MULTILINE)
    assert overview.returncode == 0 and {"list", "show", "watch"} <= set(commands)
    for command in commands:
        result = alone(command, "--help")
        assert result.returncode == 0
        assert result.stdout.startswith(f"Usage: memmon {command}")
        assert f"Example:\n  memmon {command}" in result.stdout


def test_the_version_is_the_daemons(daemon):
    program, version = output(daemon, "--version").split()
    assert program == "memmon"
    assert daemon.metric("memmond_build_info", version=version) == 1


@pytest.mark.parametrize("arguments, cause", [
    ("", "name a command"),
    ("lst", 'did you mean "list"'),
    ("--output json list", "expected a command"),
    ("list --limt 1", 'did you mean "--limit"'),
    ("list -x", 'unknown option "-x"'),
    ("list --limit", "--limit needs a value"),
    ("list --limit 0", "from 1 to"),
    ("list --groups=yes", "takes no value"),
    ("list --group=", "is empty"),
    pytest.param("list --group " + "x" * 1025, "longer than 1024 bytes", id="long group"),
    ("list --sort peak", 'did you mean "peak_bytes"'),
    ("list --sort processes", "processes have no field"),
    ("list --groups --cgroups", "only one"),
    ("list --groups --unit a.service", "--unit does not apply to groups"),
    ("list --cgroups --group a", "--group does not apply to cgroups"),
    ("list --container=", "is empty"),
    ("list --output xml", "table, json or csv"),
    ("list --url nowhere", "unix:PATH"),
    ("list 1", 'unexpected argument "1"'),
    ("show", "needs PID"),
    ("show nginx", "not a PID"),
    ("show 4294967297", "not a PID"),
    ("watch --count -1 1", "from 1 to"),
])
def test_wrong_usage_exits_2_and_names_the_cause(alone, arguments, cause):
    result = alone(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr and "--help" in result.stderr


# list and show

def test_list_shows_a_process_in_units_for_people(daemon, subject):
    heading, row = table_cells(output(daemon, "list", "--group", subject.name))
    cells = dict(zip(heading, row, strict=True))
    assert (cells["PID"], cells["COMMAND"]) == (str(subject.pid), subject.name)
    assert re.fullmatch(r"6[45]\.\d MiB", cells["CONSUMPTION"])
    assert re.fullmatch(r"[\d.]+ [MGT]iB", cells["HEADROOM"])


def test_list_is_largest_first(daemon, subject):
    processes = json.loads(output(daemon, "list", "--output", "json"))["processes"]
    sizes = [process["consumption_bytes"] or 0 for process in processes]
    assert subject.pid in [process["pid"] for process in processes]
    assert sizes == sorted(sizes, reverse=True)


def test_list_sorts_by_any_field_and_shows_it(daemon, subject, spawn):
    sparse = spawn(subject.name)
    sparse.reserve(512 * MIB)
    daemon.wait_for_process(sparse.pid, virtual_bytes=at_least(512 * MIB), group=subject.name)
    heading, row = table_cells(
        output(daemon, "list", "--group", subject.name, "--sort", "virtual_bytes", "--limit", 1))
    assert (heading[-1], row[0]) == ("VIRTUAL", str(sparse.pid))


def test_list_groups_counts_the_members(daemon, subject, spawn):
    spawn(subject.name)
    daemon.wait_for_group(subject.name, processes=2)
    heading, row = table_cells(output(daemon, "list", "--groups", "--group", subject.name))
    assert (heading[:2], row[:2]) == (["GROUP", "PROCESSES"], [subject.name, "2"])


CONTAINER = "3f" + "0123456789abcdef" * 3 + "e" * 14
POD = "0b6d3a52-1c7e-4f0a-9d11-5e2f8a7c4b90"
IN_POD = f"/kubepods/burstable/pod{POD}"


@pytest.mark.parametrize("flags, pids", [
    (["--unit", "nginx.service"], [11]),
    (["--unit", "nginx"], []),
    (["--container", CONTAINER], [12]),
    (["--container", CONTAINER[:12]], [12]),
    (["--container", CONTAINER[2:14]], []),
    (["--pod", POD], [13, 12]),
    (["--pod", POD, "--group", "process-13"], [13]),
], ids=lambda value: str(value)[:40])
def test_list_filters_by_unit_container_and_pod(start_daemon, procfs, make_folder, flags, pids):
    cgroupfs = make_folder()
    (cgroupfs / "cgroup.controllers").write_text("memory\n")
    for pid, cgroup in enumerate(["/system.slice/nginx.service", f"{IN_POD}/{CONTAINER}",
                                  f"{IN_POD}/{'a' * 64}", "/"], start=11):
        procfs.set_process(pid, f"process-{pid}", anon=pid * MIB)
        procfs.set_identity(pid, cgroup=cgroup)
    daemon = start_daemon("--path.procfs", procfs.root, "--path.cgroupfs", cgroupfs)

    assert [int(row["pid"]) for row in csv_rows(output(daemon, "list", *flags, "--output=csv"))] == pids


def test_a_filter_that_matches_nothing_gives_only_the_heading(daemon):
    assert len(output(daemon, "list", "--group", "no group has this name").splitlines()) == 1


@pytest.mark.parametrize("plural, flags", [("processes", []), ("groups", ["--groups"])])
def test_csv_has_a_column_for_every_key_of_the_api(daemon, subject, plural, flags):
    [row] = csv_rows(output(daemon, "list", *flags, "--group", subject.name, "--output", "csv"))
    [expected] = daemon.unix.json(f"/api/v1/{plural}", group=subject.name)[plural]
    assert row.keys() == expected.keys()
    assert int(row["consumption_bytes"]) == expected["consumption_bytes"]


def test_show_gives_one_process_in_every_format(daemon, subject):
    expected = daemon.process(subject.pid)
    shown = json.loads(output(daemon, "show", subject.pid, "--output", "json"))
    [row] = csv_rows(output(daemon, "show", subject.pid, "--output", "csv"))
    table = dict(table_cells(output(daemon, "show", subject.pid)))

    assert shown.keys() == expected.keys()
    assert shown["anon_bytes"] == int(row["anon_bytes"]) == expected["anon_bytes"]
    assert len(table) == len(row)
    assert (table["command"], table["parent PID"]) == (subject.name, str(os.getpid()))


@pytest.mark.parametrize("command", ["show", "watch"])
def test_an_unknown_pid_fails_with_the_daemons_sentence(daemon, command):
    sentence = daemon.unix.request("/api/v1/processes/2147483647").json()["error"]
    result = memmon(daemon, command, 2147483647)
    assert (result.returncode, result.stdout, result.stderr) == (1, "", f"memmon: {sentence}\n")


@pytest.mark.parametrize("name, in_table, in_csv", [
    ("\x1b[2J\n\u009b", r"\x1b[2J\n\u009b", r"\x1b[2J\n\u009b"),
    ('=A("b",c)', '=A("b",c)', '\'=A("b",c)'),
    ("a&b=c+ %41#é", "a&b=c+ %41#é", "a&b=c+ %41#é"),
])
def test_an_odd_name_can_be_asked_for_and_stays_text(daemon, spawn, name, in_table, in_csv):
    pid = spawn(name).pid
    daemon.wait_for_process(pid, group=name)

    def listing(form):
        return output(daemon, "list", "--group", name, "--output", form)

    assert table_cells(listing("table"))[1][2] == in_table
    assert csv_rows(listing("csv"))[0]["comm"] == in_csv
    assert json.loads(listing("json"))["processes"][0]["comm"] == name
    assert listing("json").isascii()


def test_wide_names_are_aligned_in_any_locale(daemon, spawn):
    daemon.wait_for_process(spawn("日本語日本").pid, group="日本語日本")
    heading, row = output(daemon, "list", "--group", "日本語日本", LC_ALL="C").splitlines()[:2]
    assert heading.index("CONSUMPTION") + len("CONSUMPTION") == row.index("iB") + len("iB") + 5


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
@pytest.mark.parametrize("arguments", ["--help", "list", "watch $PPID"])
def test_a_failed_write_is_an_error(daemon, arguments, redirection):
    result = run("sh", "-c", f'exec "$0" {arguments} {redirection}', MEMMON, env=at(daemon))
    assert result.returncode == 1
    assert "standard output" in result.stderr


# watch

def test_watch_prints_one_heading_and_then_aligned_lines(daemon, subject):
    lines = output(daemon, "watch", "--count", 2, subject.pid).splitlines()
    assert [line.split()[0] == "TIME" for line in lines] == [True, False, False]
    assert len({len(line) for line in lines}) == 1


def test_watch_prints_fresh_figures_on_each_line(daemon, subject):
    first, second = csv_rows(output(daemon, "watch", "--count", 2, "--output", "csv", subject.pid))
    assert first["pid"] == second["pid"] == str(subject.pid)
    assert float(second["time"]) > float(first["time"])


def test_watch_follows_a_process_until_it_exits(daemon, subject, start_watch):
    watch = start_watch(daemon.url, subject.pid)
    subject.touch(32 * MIB)
    wait_for(lambda: json.loads(watch.stdout.readline())["consumption_bytes"] >= 96 * MIB)
    subject.exit()
    assert watch.communicate(timeout=PATIENCE_SECONDS)[1] == f"memmon: process {subject.pid} has exited\n"
    assert watch.returncode == 0


def test_watch_ends_when_the_pid_is_reused(namespace, start_daemon, spawn, start_watch):
    daemon = start_daemon(namespace=namespace)
    first = spawn(namespace=namespace)
    daemon.wait_for_process(first.pid, observed_seconds=at_least(0.05))
    watch = start_watch(daemon.url, first.pid)

    watch.send_signal(signal.SIGSTOP)
    first.exit()
    namespace.set_next_pid(first.pid)
    second = spawn(namespace=namespace)
    daemon.wait_for_process(first.pid, comm=second.name)
    watch.send_signal(signal.SIGCONT)

    lines, message = watch.communicate(timeout=PATIENCE_SECONDS)
    assert watch.returncode == 0
    assert "PID was reused" in message and second.name not in lines


def test_watch_goes_on_when_the_daemons_clock_is_set(alone, serve):
    replies = [{"pid": 7, "time": 5000, "start_time_seconds": 1000},
               {"pid": 7, "time": 8601, "start_time_seconds": 4600}]
    url = serve(200, *(json.dumps(reply).encode() for reply in replies))
    result = alone("watch", "--count=2", "--output=json", "--url", url, "7")
    assert [json.loads(line) for line in result.stdout.splitlines()] == replies


def test_watch_fails_when_the_daemon_stops(daemon, subject, start_watch):
    watch = start_watch(f"unix:{daemon.socket_path}", subject.pid)
    assert daemon.stop() == 0
    assert str(daemon.socket_path) in watch.communicate(timeout=PATIENCE_SECONDS)[1]
    assert watch.returncode == 1


# Finding the daemon

@pytest.mark.parametrize("arguments", ["list", "show 1", "watch 1"])
def test_with_no_daemon_a_command_says_how_to_start_one(alone, arguments):
    result = alone(*arguments.split())
    assert (result.returncode, result.stdout) == (1, "")
    assert "api.sock" in result.stderr and "systemctl start memmond" in result.stderr


def test_a_refused_connection_is_reported_without_the_password(alone):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = "127.0.0.1:%d" % deaf.getsockname()[1]
        result = alone("list", "--url", f"http://user:hunter2@{address}")
    assert result.returncode == 1
    assert address in result.stderr and "hunter2" not in result.stderr


def test_a_url_wins_over_the_environment_and_a_local_one_takes_no_proxy(daemon, serve, make_folder):
    proxy = serve(502, b"", b"")
    variables = {"MEMMON_RUNTIME_DIR": make_folder(), "http_proxy": proxy, "no_proxy": "", "NO_PROXY": ""}
    for url in (daemon.url + "/", f"unix:{daemon.socket_path}"):
        assert json.loads(output(daemon, "list", "--output=json", "--url", url, **variables))["processes"]


def test_a_user_gets_their_own_daemon_and_else_the_systems(namespace, start_daemon, make_folder):
    system = start_daemon(runtime_dir="memmond", namespace=namespace)
    own = start_daemon(runtime_dir="session/memmond", namespace=namespace, user=NOBODY)
    system.wait_for_process(1)
    own.wait_for_process(1)
    assert namespace.popen(["mount", "--bind", system.folder, "/run"]).wait(PATIENCE_SECONDS) == 0
    program = shutil.copy(MEMMON, make_folder())

    def ask(user):
        """Return the exit status and the messages."""
        child = namespace.popen(
            ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", program, "show", "1"],
            env=environment({"XDG_RUNTIME_DIR": own.runtime_dir.parent, "MEMMON_RUNTIME_DIR": ""}),
            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        messages = child.communicate(timeout=PATIENCE_SECONDS)[1]
        return child.returncode, messages

    with system.stopped():
        assert ask(NOBODY) == (0, "")
    with own.stopped():
        assert ask(0) == (0, "")
        assert ask(NOBODY - 1) == (0, f"memmon: warning: {own.runtime_dir} belongs to another user\n")

    own.stop(signal.SIGKILL)
    assert own.socket_path.exists()
    assert ask(NOBODY) == (0, "")

    assert system.stop() == 0
    status, messages = ask(NOBODY)
    assert status == 1 and f"{own.socket_path} or /run/memmond/api.sock" in messages


@pytest.mark.root
def test_a_closed_socket_is_not_mistaken_for_a_missing_daemon(daemon, make_folder):
    daemon.runtime_dir.chmod(0o700)
    program = shutil.copy(MEMMON, make_folder())
    result = run(program, "list", env=at(daemon), user=NOBODY, group=NOBODY, extra_groups=[])
    assert result.returncode == 1
    assert "Permission denied" in result.stderr and "systemctl" not in result.stderr


@pytest.mark.parametrize("arguments, status, body, cause", [
    ("list", 200, b"<html>", "not a JSON object"),
    ("list", 200, b"", "not a JSON object"),
    ("list", 200, b'{"processes": []} junk', "not a JSON object"),
    ("list", 200, b'{"processes": 1}', "no list of processes"),
    ("show 1", 200, b"{}", "not about process 1"),
    ("list", 404, b"<html>", "HTTP status 404"),
    ("list", 400, b'{"error": "no\\u001b[2J"}', r"no\x1b[2J"),
    ("list", 200, [b" " * MIB] * 129, "larger than 128 MiB"),
])
def test_a_reply_that_makes_no_sense_is_a_failure(alone, serve, arguments, status, body, cause):
    result = alone(*arguments.split(), "--url", serve(status, body))
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
