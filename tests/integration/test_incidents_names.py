"""An incident never goes on promising names that will not come."""

import contextlib
import json
import os
import shutil
import signal

import pytest

from support import MEMMOND, MIB, wait_for
from support.heap import VIEWS
from support.incidents import listed, wait_for_incident, whole
from support.kills import StagedKills
from support.script import Script

MAX_NAMINGS = 8


def pending(incident):
    views = {"live": incident["heap"], **incident["heap_views"]}
    [state] = {views[view]["symbols_pending"] for view in VIEWS}
    return state


class Scene:
    """Processes with a table are killed, and counted as the OOM killer's, while the symbolizer hangs."""

    def __init__(self, start_daemon, namespace, folder):
        self.namespace = namespace
        self.kills = StagedKills(namespace, folder)
        os.mkfifo(folder / "gate")
        symbolizer = folder / "memmond-symbolize"
        symbolizer.write_text(f"#!/bin/sh\nexec setpriv --pdeathsig KILL cat {folder}/gate\n")
        symbolizer.chmod(0o755)
        program = shutil.copy(MEMMOND, folder)
        self.daemon = start_daemon(*self.kills.flags, program=program, namespace=namespace)

    def kill(self):
        name = f"victim-{self.kills.count}"
        with self.daemon.stopped():
            script = Script(f"""
                open("/proc/self/comm", "w").write("{name}")
                table = Table()
                table.fill(b"/program", [0, 0], [(1, {MIB})])
                say(None)
                say(table.hand_over({str(self.daemon.agent_socket)!r}))
            """, self.namespace)
            self.kills.enrol(script.pid)
            script.hear()
        with contextlib.closing(script):
            assert script.hear() == []
            self.kills.kill(self.daemon, script)
        return wait_for_incident(self.daemon, comm=name)


@pytest.fixture
def scene(start_daemon, namespace, make_folder):
    return Scene(start_daemon, namespace, make_folder())


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["SIGTERM", "SIGKILL"])
def test_names_are_no_longer_pending_once_the_daemon_has_stopped(scene, start_daemon, ending):
    incident = scene.kill()
    file = scene.daemon.state_dir / f"incidents/{incident['id']}.json"
    wait_for(file.exists)
    assert pending(incident)
    scene.daemon.stop(ending)
    assert pending(json.loads(file.read_text())) == (ending == signal.SIGKILL)

    daemon = start_daemon("--state-dir", scene.daemon.state_dir)
    settled = json.loads(json.dumps(incident).replace('"symbols_pending": true', '"symbols_pending": false'))
    assert [whole(daemon, each) for each in listed(daemon)] == [settled]
    wait_for(lambda: json.loads(file.read_text()) == settled)


def test_an_incident_that_gets_no_place_in_the_queue_for_names_does_not_wait_for_them(scene):
    assert [pending(scene.kill()) for _ in range(MAX_NAMINGS + 1)] == [True] * MAX_NAMINGS + [False]
