"""A daemon that root starts gives up root, and the helper and the keeper do what is left."""

import os
import shutil
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from support import BUILD, HELPER, MEMMOND, MIB, NOBODY, PATIENCE_SECONDS, wait_for
from support.access import WebSettings
from support.certificates import Certificate
from support.daemon import Daemon, run
from support.node import Node, found
from support.users import ALICE, BOB, acting_as

pytestmark = pytest.mark.root

PSS = "pss: {enabled: true, budget: 200ms, max_resident: 32M}"
# CAP_DAC_READ_SEARCH, CAP_SYS_PTRACE, CAP_SYSLOG and CAP_CHECKPOINT_RESTORE
HELPERS_CAPABILITIES = sum(1 << bit for bit in (2, 19, 34, 40))


def status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.split() for key, _, value in (line.partition(":") for line in lines)}


def capabilities(pid):
    """All that any thread has, or could get."""
    threads = [status(f"{pid}/task/{thread}") for thread in os.listdir(f"/proc/{pid}/task")]
    assert all(thread["NoNewPrivs"] == ["1"] for thread in threads)
    return max(int(thread[key][0], 16) for thread in threads for key in ("CapPrm", "CapInh", "CapAmb"))


def first_child(pid):
    return int(wait_for(Path(f"/proc/{pid}/task/{pid}/children").read_text, "a child").split()[0])


def has_ended(pid):
    try:
        return status(pid)["State"][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_root_is_given_up_and_a_killed_helper_loses_only_a_moment(start_daemon, spawn):
    daemon = start_daemon("--follow", str(os.getpid()), settings=PSS)
    daemon.wait_for_process(spawn(touch=MIB).pid, pss_status="ok")
    keeper = first_child(daemon.pid)
    helper = first_child(keeper)

    own = status(daemon.pid)
    assert len(set(own["Uid"])) == 1 and not {"0", str(NOBODY)} & {*own["Uid"], *own["Gid"], *own["Groups"]}
    assert capabilities(daemon.pid) == 0
    assert capabilities(helper) & ~HELPERS_CAPABILITIES == 0

    os.kill(helper, signal.SIGKILL)
    daemon.wait_for_process(spawn(touch=MIB).pid, pss_status="ok")
    assert daemon.metric("memmond_denied_reads_total", file="smaps_rollup") == 0
    assert daemon.unix.json("/api/v1/daemon")["helper"]

    helper = first_child(keeper)
    daemon.stop(signal.SIGKILL)
    wait_for(lambda: has_ended(keeper) and has_ended(helper))


def test_a_killed_keeper_is_reported_and_the_figures_go_on(daemon):
    os.kill(first_child(daemon.pid), signal.SIGKILL)

    wait_for(lambda: daemon.unix.json("/api/v1/daemon")["missing_without_helper"])
    daemon.wait_for_polls()


@pytest.mark.parametrize("flags, wrapper, uid", [
    (("--user", str(ALICE)), (), ALICE),
    (("--user", "root"), (), 0),
    ((), ("unshare", "--map-root-user"), 0),
    ((), ("setpriv", "--bounding-set=-setuid"), 0),
])
def test_whichever_user_it_ends_as_it_has_no_capability(start_daemon, flags, wrapper, uid):
    daemon = start_daemon(*flags, wrapper=wrapper)

    assert status(daemon.pid)["Uid"] == [str(uid)] * 4
    assert capabilities(daemon.pid) == 0


def test_an_unknown_user_stops_the_start(start_daemon):
    daemon = start_daemon("--user", "no-such-user", ready=False)

    assert daemon.wait_for_exit() == 1 and 'there is no user "no-such-user"' in daemon.log


@pytest.mark.parametrize("options, flags", [("hidepid=ptraceable", ()),
                                            ("hidepid=2,gid=61020", ("--path.procfs", "/proc/"))])
def test_hidepid_hides_nothing_from_a_daemon_that_root_started(make_namespace, start_daemon, options, flags):
    daemon = start_daemon(*flags, namespace=make_namespace(options))

    daemon.wait_for_process(1, comm="init")


def test_all_works_in_a_folder_that_only_root_can_enter(cleanup, make_folder, spawn):
    folder = make_folder()
    folder.chmod(0o700)
    for name in ("memmond", "memmond-helper"):
        shutil.copy(BUILD / name, folder)
    (folder / "proc").symlink_to("/proc")
    daemon = Daemon(folder, "--path.procfs", folder / "proc", program=folder / "memmond")
    cleanup.callback(daemon.close)
    daemon.wait_until_ready()

    assert "reloaded the settings" in daemon.reload(PSS)
    daemon.wait_for_process(spawn(touch=MIB).pid, pss_status="ok")
    shutil.rmtree(daemon.runtime_dir)
    shutil.rmtree(daemon.state_dir)
    wait_for(lambda: daemon.log.count("was made again") == 2 and (daemon.state_dir / "state").exists())
    daemon.wait_for_polls()

    keeper = first_child(daemon.pid)
    assert daemon.stop() == 0
    assert not daemon.socket_path.exists() and not daemon.agent_socket.exists()
    assert not Path(f"/proc/{keeper}").exists()


def test_a_closed_key_is_read_only_if_root_named_it(start_daemon, make_folder, require):
    require("openssl")
    folder = make_folder()
    folder.chmod(0o700)
    authority = Certificate(folder, "ca")
    web = WebSettings(folder).write(authority.issue("first"))
    daemon = start_daemon("--user", str(ALICE), *web.flags)

    web.write(authority.issue("second"))
    daemon.reload()
    wait_for(lambda: f"reloaded {web.path}" in daemon.log)

    os.chown(web.path, ALICE, ALICE)
    daemon.reload()
    wait_for(lambda: "second.crt: Permission denied" in daemon.log)


def test_a_state_folder_with_other_files_keeps_its_owner(start_daemon, make_folder):
    folder = make_folder()
    assert start_daemon("--user", "root", "--state-dir", folder).stop() == 0
    (folder / "notes").touch()
    (folder / "kills").touch()

    assert start_daemon("--user", str(ALICE), "--state-dir", folder).stop() == 0

    owners = {str(path.relative_to(folder)): path.stat().st_uid for path in [folder, *folder.rglob("*")]}
    assert owners == {".": 0, "notes": 0, "memmond-state": ALICE, "memmond-state/state": ALICE,
                      "memmond-state/incidents": ALICE, "memmond-state/kills": ALICE,
                      "memmond-state/history.db": ALICE}


def test_links_of_the_daemons_user_are_not_followed(start_daemon, make_folder):
    own, other = make_folder(), make_folder()
    os.chown(own, ALICE, ALICE)
    other.chmod(0o700)
    with acting_as(ALICE):
        (own / "link").symlink_to(other)

    refused = start_daemon("--user", str(ALICE), "--runtime-dir", own / "link", ready=False)
    assert refused.wait_for_exit() == 1 and "leads through a link" in refused.log
    assert start_daemon("--user", str(ALICE), "--state-dir", own / "link").stop() == 1
    assert other.stat().st_uid == 0 and not list(other.iterdir())


def test_tables_are_found_among_many_processes(cleanup, namespace, make_folder):
    node = Node(cleanup, namespace, make_folder())
    program = node.start_native()
    node.start_script("""
        for _ in range(150):
            if os.fork() == 0:
                wait()
                os._exit(0)
        say(None)
    """).hear()

    daemon = node.start_daemon()

    assert found(daemon) == 1
    daemon.wait_for_process(program.pid, agent="native")


def ask(path, uid):
    """Return the reply to a request about no process, which is empty if the helper refuses."""
    request = struct.pack("=II16siiQ", 1, 8, b"table-screening", 0, 0, 0) + bytes(16 * 64)
    with acting_as(uid), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with ours:
            with theirs:
                sender.connect(str(path))
                sender.sendmsg([request], [
                    (socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", theirs.fileno())),
                    (socket.SOL_SOCKET, socket.SCM_CREDENTIALS, struct.pack("3i", os.getpid(), uid, uid))])
            ours.settimeout(PATIENCE_SECONDS)
            return ours.recv(4096)


def test_the_helper_answers_one_user_and_takes_over_only_a_dead_socket(cleanup, make_folder):
    path = make_folder() / "helper.sock"
    command = [HELPER, "--listen", path, "--user", str(ALICE)]
    for _ in range(2):
        helper = cleanup.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        cleanup.callback(helper.kill)
        assert "listening on" in helper.stderr.readline()
        assert "in use" in run(*command).stderr

        with pytest.raises(PermissionError):
            ask(path, BOB)
        path.chmod(0o666)
        assert [len(ask(path, uid)) for uid in (BOB, 0, ALICE)] == [0, 0, 16]
        helper.kill()
        helper.wait()


def test_the_helpers_flags():
    assert run(HELPER, "--version").stdout == run(MEMMOND, "--version").stdout
    assert "--listen PATH" in run(HELPER, "--help").stdout
    assert run(HELPER, "--nonsense").returncode == 2
    assert "no socket was passed in" in run(HELPER, "--user", "0").stderr
