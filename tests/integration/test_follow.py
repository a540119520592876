"""memmond --follow: one tree of processes, and the tables of those that have exited."""

import os
import subprocess

from support import BUILD, MIB, wait_for

LEAK = "import ctypes, sys; ctypes.CDLL(None).malloc(64 << 20); print(flush=True); sys.stdin.read()"


def test_only_descendants_are_tracked_and_their_tables_outlast_them(start_daemon):
    daemon = start_daemon("--follow", str(os.getpid()))
    environment = os.environ | {"LD_PRELOAD": str(BUILD / "libmemmon.so"),
                                "MEMMON_RUNTIME_DIR": str(daemon.runtime_dir)}
    route = "/api/v1/groups/followed/heap"

    with subprocess.Popen(["/usr/bin/python3", "-c", LEAK], env=environment, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        wait_for(lambda: daemon.unix.request(route).status == 200, "the agent")
        groups = {process["pid"]: process["group"] for process in daemon.processes()}
        assert groups[child.pid] == "followed"
        assert not {1, os.getpid(), daemon.pid} & groups.keys()
        assert daemon.unix.request(f"{route}?exited=true").status == 404

    assert daemon.unix.request(route).status == 404
    wait_for(lambda: daemon.unix.request(f"{route}?exited=true").status == 200, "the next poll")
    assert daemon.unix.request(f"{route}?exited=true").json()["stacks"][0]["bytes"] == 64 * MIB


def test_without_the_flag_no_table_is_kept(daemon):
    reply = daemon.unix.request(f"/api/v1/processes/{daemon.pid}/heap?exited=true")

    assert reply.status == 400
    assert "--follow" in reply.json()["error"]
