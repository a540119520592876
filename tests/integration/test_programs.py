"""What a process is called: in the API, in its group, and in incidents."""

import os
import re
import subprocess
import sys

import pytest

from support import MIB, SOURCE, wait_for
from support.cli import output
from support.incidents import SERVICE, KillScene, listed, wait_for_incident

WAIT = """import os, sys
if 'fork' in sys.argv and (child := os.fork()): print(child, flush=True)
sys.stdin.read()
"""


@pytest.fixture
def python(cleanup, make_folder):
    folder = make_folder()
    (folder / "billing.py").write_text(WAIT)
    (folder / "mailer.py").write_text(WAIT)

    def start(*arguments):
        return cleanup.enter_context(subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    return start


def test_python_services_are_named_and_grouped_apart_and_no_other_argument_shows(daemon, python):
    script, module = python("-W", "ignore", "billing.py", "fork", "hunter2"), python("-um", "mailer")
    inline, comm = python("-c", WAIT + "# hunter2"), os.path.basename(sys.executable)

    for pid, program in [(script.pid, "billing.py"), (int(script.stdout.readline()), "billing.py"),
                         (module.pid, "mailer"), (inline.pid, comm)]:
        daemon.wait_for_process(pid, comm=comm, program=program, group=program)
    assert module.pid in [each["pid"] for each in daemon.processes(search="mailer", sort="program")]
    assert "billing.py" in output(daemon, "list", "--group", "billing.py")
    assert "hunter2" not in str(daemon.processes())


def test_the_changelogs_rule_groups_by_comm_again(start_daemon, python):
    [rule] = re.findall(r"`(process_names: .*?)`", (SOURCE / "CHANGELOG.md").read_text())
    start_daemon(settings=rule).wait_for_process(python("billing.py").pid, program="billing.py",
                                                 group=os.path.basename(sys.executable))


def test_a_rule_can_name_a_group_by_the_program(start_daemon, python):
    daemon = start_daemon(settings="process_names: [{name: 'app:{{.Program}}', cmdline: [billing]}]")
    daemon.wait_for_process(python("billing.py").pid, group="app:billing.py")


def test_two_java_programs_are_two_incidents_and_a_loop_keeps_its_first_evidence(start_daemon, procfs,
                                                                                 make_folder):
    scene = KillScene(start_daemon, procfs, make_folder)
    daemon = scene.start()

    def kill(pid, jar):
        with daemon.stopped():
            scene.tree.add_process(pid, SERVICE)
            procfs.set_process(pid, "java", anon=48 * MIB + pid * 4096)
            procfs.set_identity(pid, "java", "-jar", f"/opt/{jar}", cgroup=SERVICE)
        daemon.wait_for_process(pid, group=jar)
        scene.end(pid, kills=1)

    def evidence_moves_on(pids):
        pid = next(pids)
        kill(pid, "shop.jar")
        return wait_for_incident(daemon, program="shop.jar")["pid"] == pid

    kill(200, "shop.jar")
    kill(201, "search.jar")
    pids = iter(range(202, 10000))
    for _ in range(2):
        wait_for(lambda: evidence_moves_on(pids))
    assert [each["program"] for each in listed(daemon)] == ["shop.jar", "search.jar"]
    assert daemon.group("java") is None

    daemon = scene.restart()
    loop = wait_for_incident(daemon, program="shop.jar", has_first=True)
    first = daemon.unix.json(f"/api/v1/incidents/{loop['id']}", evidence="first")
    assert (first["pid"], first["time"], first["count"]) == (200, loop["first_time"], 1)
    assert first["history"][-1]["consumption_bytes"] == 48 * MIB + 200 * 4096
    assert "shop.jar (PID 200)" in output(daemon, "incidents", loop["id"], "--evidence", "first")
    assert daemon.unix.request(f"/api/v1/incidents/{loop['id']}?evidence=second").status == 400
