"""memmon doctor, with each fault staged. Most run in a PID namespace, out of sight of other tests' agents."""

import csv
import http.server
import json
import os
import re
import shutil
import subprocess
import threading

import pytest

from support import BUILD, MEMMON, MIB, NOBODY, PATIENCE_SECONDS, wait_for
from support.access import WebSettings
from support.certificates import Certificate, bcrypt
from support.daemon import SANITIZER_REPORT, at_least, environment
from support.host import AGENT, under_agent
from support.jvm import needs_agent, needs_jdk

CHECKS = ["daemon", "polls", "settings", "files", "helper", "kills", "processes", "cgroups", "pss", "jvms",
          "agents", "symbols"]
HEAP = BUILD / "tests/helpers/heap"
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


def doctor(where, *arguments, namespace=None, program=(MEMMON,), env=None):
    """`where` is a Daemon or a URL. Returns the exit status and the output."""
    url = where if isinstance(where, str) else f"unix:{where.socket_path}"
    child = (namespace.popen if namespace else subprocess.Popen)(
        [*program, "doctor", "--url", url, *arguments], env=environment() | (env or {}), text=True,
        stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    output, errors = child.communicate(timeout=PATIENCE_SECONDS)
    assert not SANITIZER_REPORT.search(errors) and errors == "", errors
    return child.returncode, output


def findings(where, check, status, **options):
    code, output = doctor(where, "--output", "json", **options)
    report = json.loads(output)
    print(output)
    assert list(dict.fromkeys(row["check"] for row in report["findings"])) == CHECKS
    assert report["problems"] == sum(row["status"] == "problem" for row in report["findings"])
    assert code == (1 if report["problems"] else 0)
    return [row for row in report["findings"] if (row["check"], row["status"]) == (check, status)]


def only(where, check, status="problem", **options):
    [row] = findings(where, check, status, **options)
    return row


def installed(variable):
    """A folder of the installation, as the build was configured."""
    return subprocess.run(["make", "-sC", BUILD, "--no-print-directory", "-o", "Makefile", "--eval",
                           f"show: ; @echo $({variable})", "show"],
                          capture_output=True, text=True, check=True).stdout.strip()


@pytest.fixture
def inside(namespace, start_daemon):
    return start_daemon(namespace=namespace)


@pytest.fixture
def nobody(make_folder):
    return [*AS_NOBODY, shutil.copy(MEMMON, make_folder())]


@pytest.fixture
def start_heap(cleanup, namespace):
    """start_heap(runtime_dir, *commands) runs a program under the agent, and returns its PID."""
    def start(runtime_dir, *commands, name="heap", program=HEAP, wrapper=()):
        variables = (f"{key}={value}" for key, value in under_agent(runtime_dir).items())
        child = cleanup.enter_context(namespace.popen([*wrapper, "env", *variables, program, name, *commands],
                                                      stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        answers = [int(child.stdout.readline().split()[1]) for _ in range(1 + len(commands))]
        return answers[0]
    return start


@pytest.fixture
def serve(cleanup):
    """serve(metrics, *processes) gives the URL of a server that has only those."""
    def start(metrics, *processes, interval=1):
        routes = {"/metrics": metrics, "/api/v1/daemon": json.dumps({"interval_seconds": interval})}
        if processes:
            routes["/api/v1/processes"] = json.dumps({"processes": processes})

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200 if self.path in routes else 404)
                self.end_headers()
                self.wfile.write(routes.get(self.path, "").encode())

        server = cleanup.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        cleanup.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"
    return start


def test_a_healthy_daemon_gets_a_short_line_for_each_check(namespace, start_daemon, make_folder, start_heap):
    cgroups = make_folder()
    (cgroups / "cgroup.controllers").write_text("memory\n")
    daemon = start_daemon("--path.cgroupfs", cgroups, namespace=namespace, interval="1s", max_interval="1s")
    daemon.wait_for_process(start_heap(daemon.runtime_dir, "keep 4096 10"), agent="native")

    status, output = doctor(daemon, namespace=namespace)

    *lines, blank, summary = output.splitlines()
    assert [line.split()[:2] for line in lines] == [["ok", check] for check in CHECKS], output
    assert max(map(len, lines)) < 80
    assert (status, blank, summary) == (0, "", "No problem found.")


def test_with_no_daemon_nothing_else_passes(make_folder):
    url = f"unix:{make_folder()}/api.sock"

    status, output = doctor(url, "--output", "csv")

    first, *rest = csv.DictReader(output.splitlines())
    assert (status, first["status"], {row["status"] for row in rest}) == (1, "problem", {"unknown"})
    assert url.removeprefix("unix:") in first["finding"]
    assert first["command"].endswith(("enable --now memmond", f"{installed('sbindir')}/memmond &"))


@pytest.mark.root
def test_a_closed_socket_is_told_from_an_absent_one(daemon, nobody):
    daemon.runtime_dir.chmod(0o700)

    row = only(daemon, "daemon", program=nobody)

    assert "may not connect" in row["finding"]
    assert row["command"] == f"namei -l {daemon.socket_path}"


def test_a_stopped_daemon_is_given_up_on_and_its_missed_polls_show_later(daemon):
    with daemon.stopped():
        row = only(daemon, "daemon")
    daemon.wait_for_polls()

    assert "no answer" in row["finding"] and "stopped (T) or stuck (D)" in row["remedy"]
    assert "too late" in only(daemon, "polls")["finding"]


def test_a_failure_of_tls_names_the_variables_for_certificates(start_daemon, tmp_path, require):
    require("openssl")
    authority = Certificate(tmp_path, "authority")
    client = authority.issue_to_client("reader")
    web = WebSettings(tmp_path).write(authority.issue("server"), client_ca_file=authority.path,
                                      client_auth_type="RequireAndVerifyClientCert")
    daemon = start_daemon(*web.flags)
    trusting = {"MEMMON_CA_FILE": authority.path}

    for env in ({}, {"MEMMON_CA_FILE": tmp_path / "absent"}, trusting):
        row = only(daemon.url, "daemon", env=env)
        assert "MEMMON_CA_FILE" in row["remedy"] and "MEMMON_CERT_FILE" in row["remedy"]
        assert "stuck" not in row["remedy"] and not row["command"]

    assert only(daemon.url, "daemon", "ok",
                env=trusting | {"MEMMON_CERT_FILE": client.path, "MEMMON_KEY_FILE": client.key})


def test_a_missing_or_wrong_password_is_told_where_to_go(start_daemon, tmp_path, require):
    require("htpasswd")
    daemon = start_daemon(*WebSettings(tmp_path).write(users={"reader": bcrypt("right")}).flags)

    for account in ("", "reader:mistaken@"):
        row = only(daemon.url.replace("//", f"//{account}"), "daemon")
        assert "password" in row["finding"] and "USER:PASSWORD@" in row["remedy"]
        assert "mistaken" not in str(row)

    assert only(daemon.url.replace("//", "//reader:right@"), "daemon", "ok")


def test_a_port_that_serves_only_metrics_is_no_problem_and_points_to_the_socket(start_daemon):
    daemon = start_daemon(settings="web: {metrics_only: true}")

    assert only(daemon.url, "daemon", "ok")
    finding = only(daemon.url, "jvms", "unknown")["finding"]
    assert "web.metrics_only" in finding and "api.sock" in finding


def test_another_server_is_not_taken_for_the_daemon(serve):
    assert "is not memmond" in only(serve("up 1\n"), "daemon")["finding"]


@pytest.mark.parametrize("interval, status", [(1, "problem"), (600, "ok")])
def test_figures_are_stale_only_if_old_for_their_interval(serve, interval, status):
    url = serve('#\nmemmond_build_info{version="1"} 1\nmemmond_snapshot_age_seconds 300\n'
                "memmond_polls_total 6\nmemmond_missed_polls_total 0\n", interval=interval)

    assert "5m" in only(url, "polls", status)["finding"]
    assert "does not report" in only(url, "cgroups", "unknown")["finding"]
    assert "list of processes" in only(url, "jvms", "unknown")["finding"]


def test_a_failed_reload_comes_with_the_daemons_pid(inside):
    inside.reload("interval: never")
    [pid] = (process["pid"] for process in inside.processes(comm="memmond"))

    command = only(inside, "settings")["command"]

    assert command == f"{installed('sbindir')}/memmond --check-config && kill -HUP {pid}"


@pytest.mark.parametrize("unit", ["memmond.service", None])
def test_a_failed_reload_may_be_of_the_web_settings(serve, unit):
    url = serve('#\nmemmond_build_info{version="1"} 1\nprocess_start_time_seconds 1000.3\n'
                "memmond_config_last_reload_successful 0\n",
                {"pid": os.getpid(), "comm": "memmond", "start_time_seconds": 1000, "unit": unit})

    row = only(url, "settings")

    assert "--web.config.file" in row["remedy"]
    assert ("systemctl reload" in row["command"]) == bool(unit)


def test_a_daemon_that_cannot_save_is_found(start_daemon, make_folder):
    file = make_folder() / "file"
    file.touch()
    daemon = start_daemon("--state-dir", file / "below")

    assert "cannot save its state or incidents" in only(daemon, "files")["finding"]
    assert daemon.stop() == 1


def test_refused_reads_of_cgroups_are_said_to_count_until_a_restart(serve):
    url = serve('#\nmemmond_build_info{version="1"} 1\nmemmond_cgroup_version 2\n'
                'memmond_denied_reads_total{file="cgroupfs"} 3\n')

    row = only(url, "cgroups")

    assert "3 reads were refused" in row["finding"] and "until it is restarted" in row["remedy"]


def test_hidepid_is_found(make_namespace, start_daemon):
    daemon = start_daemon(namespace=make_namespace("hidepid=2"), user=NOBODY)

    assert "hidepid" in only(daemon, "processes")["finding"]


@pytest.mark.root
def test_a_daemon_with_no_cgroups_mounted_is_found(start_daemon):
    script = 'umount --all --lazy --types cgroup,cgroup2 && exec "$@"'
    daemon = start_daemon(wrapper=["unshare", "--mount", "--propagation=private", "sh", "-c", script, "sh"])

    assert "--path.cgroupfs" in only(daemon, "cgroups")["command"]


def test_agents_are_not_looked_for_in_another_hosts_pids(procfs, start_daemon):
    procfs.set_process(os.getpid(), "elsewhere")
    daemon = start_daemon("--path.procfs", procfs.root)

    assert "not in sight" in only(daemon, "agents", "unknown")["finding"]


def test_pss_that_is_denied_names_the_helper(namespace, start_daemon):
    daemon = start_daemon(namespace=namespace, user=NOBODY, settings="pss: {enabled: true}")
    daemon.wait_for_process(1, pss_status="denied")

    row = only(daemon, "pss")

    assert "init (1)" in row["finding"]
    assert "helper" in row["remedy"]
    assert "PSS" in only(daemon, "helper", "unknown")["finding"]


@pytest.mark.parametrize("unit, uid, start", [("memmond.service", 999, "sudo systemctl unmask "),
                                              (None, 999, "sudo /")])
def test_the_remedy_for_privilege_fits_how_the_daemon_runs(serve, unit, uid, start):
    url = serve('#\nmemmond_build_info{version="1"} 1\nprocess_start_time_seconds 1000.3\n',
                {"pid": os.getpid(), "comm": "memmond", "start_time_seconds": 1000, "unit": unit, "uid": uid,
                 "pss_status": "denied"})

    command = only(url, "pss")["command"]

    assert command.startswith(start)


@needs_jdk
def test_jvms_without_figures_are_listed_by_cause(namespace, start_daemon, start_jvm):
    daemon = start_daemon(namespace=namespace, user=NOBODY)
    closed, silent = (start_jvm("-XX:-UsePerfData", namespace=namespace, user=user) for user in (0, NOBODY))
    daemon.wait_for_process(closed.namespace_pid, comm=closed.name, jvm_status="denied")
    daemon.wait_for_process(silent.namespace_pid, comm=silent.name,
                            jvm_status=lambda status: status in ("missing", "stale"))

    denied, missing = findings(daemon, "jvms", "problem")

    assert closed.name in denied["finding"] and "helper" in denied["remedy"]
    assert silent.name in missing["finding"]
    assert missing["command"] == f"memmon attach {silent.namespace_pid}"


def test_only_the_agent_that_did_not_connect_is_named(inside, namespace, start_heap, make_folder):
    good = start_heap(inside.runtime_dir, name="good")
    astray = start_heap(make_folder(), name="astray")
    inside.wait_for_process(good, agent="native")
    inside.wait_for_process(astray, comm="astray")

    row = only(inside, "agents", namespace=namespace)

    assert row["finding"].endswith(f" from astray ({astray})")
    assert f"={inside.runtime_dir} LD_PRELOAD={AGENT} " in row["remedy"]
    assert row["command"] == f"memmon attach {astray}"


def test_an_agent_that_could_make_no_table_is_told_apart(inside, namespace, start_heap):
    pid = start_heap(inside.runtime_dir, name="limited", wrapper=["prlimit", f"--fsize={MIB}"])
    inside.wait_for_process(pid, comm="limited")

    assert f"no table in limited ({pid})" in only(inside, "agents", namespace=namespace)["finding"]


def test_a_forked_child_that_has_not_allocated_is_no_problem(inside, namespace, cleanup):
    script = "import os; os.fork() or os.write(1, b'%d\\n' % os.getpid()); os.read(0, 1)"
    child = cleanup.enter_context(namespace.popen(
        ["env", f"LD_PRELOAD={AGENT}", f"MEMMON_RUNTIME_DIR={inside.runtime_dir}", "MEMMON_FORK=0",
         "/usr/bin/python3", "-Sc", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    inside.wait_for_process(int(child.stdout.readline()), agent=None)

    assert findings(inside, "agents", "ok", namespace=namespace)


@needs_agent
def test_a_jvm_agent_that_looks_elsewhere_is_found(inside, namespace, start_jvm):
    jvm = start_jvm("-XX:-UsePerfData", agent="", namespace=namespace)
    inside.wait_for_process(jvm.namespace_pid, comm=jvm.name)

    row = only(inside, "agents", namespace=namespace)

    assert jvm.name in row["finding"]
    assert f"=runtime_dir={inside.runtime_dir} " in row["remedy"]


def test_an_ordinary_user_is_told_that_root_would_see_more(inside, namespace, nobody):
    row = only(inside, "agents", "unknown", namespace=namespace, program=nobody)

    assert row["command"] == f"sudo {installed('bindir')}/memmon doctor --url unix:{inside.socket_path}"


def test_a_stuck_process_is_left_behind(inside, namespace, spawn, make_folder, start_heap):
    """Whether a jammed process blocks readers of its mappings depends on the kernel. A FIFO always does."""
    astray = start_heap(make_folder(), name="astray")
    jammed = spawn("jammed", touch=8 * MIB, namespace=namespace)
    inside.wait_for_process(astray, comm="astray")
    inside.wait_for_process(jammed.pid, comm="jammed")
    fifo = make_folder() / "fifo"
    os.mkfifo(fifo)
    assert namespace.popen(["mount", "--bind", fifo, f"/proc/{jammed.pid}/maps"]).wait(PATIENCE_SECONDS) == 0

    _, output = doctor(inside, "--output", "csv", namespace=namespace)

    assert f"gave up waiting for the mappings of jammed ({jammed.pid})" in output
    assert f"from astray ({astray})" in output


def test_a_stripped_program_is_named_with_the_place_for_its_debug_file(inside, start_heap, make_folder):
    program = make_folder() / "bare"
    subprocess.run(["strip", "-o", program, HEAP], check=True)
    pid = start_heap(inside.runtime_dir, "keep 4096 10", name="user", program=program)
    inside.wait_for_process(pid, agent="native", comm="user")
    notes = subprocess.run(["readelf", "-n", program], capture_output=True, text=True, check=True).stdout
    build_id = re.search(r"Build ID: (\w+)", notes)[1]

    [row] = wait_for(lambda: findings(inside, "symbols", "problem"))

    assert row["finding"] == f"bare has frames without names, in user ({pid})"
    assert row["command"].endswith(f" /usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")


@pytest.mark.parametrize("output", ["table", "csv", "json"])
def test_names_stay_text_and_only_a_few_are_listed(namespace, start_daemon, spawn, output):
    daemon = start_daemon(namespace=namespace, user=NOBODY, settings="pss: {enabled: true}")
    for _ in range(5):
        subject = spawn("\x1b[2J\n$(id)", touch=8 * MIB, namespace=namespace)
        daemon.wait_for_process(subject.pid, pss_status="denied", consumption_bytes=at_least(8 * MIB))

    _, text = doctor(daemon, "--output", output)

    assert "\x1b" not in text and "\n$(id)" not in text
    assert 1 <= text.count("$(id)") <= 3
    assert "and 3 more" in " ".join(text.split())
