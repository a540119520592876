"""Starting and stopping, and what a service manager relies on."""

import os
import re
import shutil
import signal
import socket
import stat

import pytest

from support import NOBODY, PATIENCE_SECONDS, wait_for
from support.agent import connect, hang_up, pools_line, tell
from support.client import Client
from support.daemon import at_least
from support.systemd import AS_JOURNAL, fill_socket


class Manager:
    """The receiving end of NOTIFY_SOCKET."""

    def __init__(self, receiver):
        self.receiver = receiver
        self.env = {"NOTIFY_SOCKET": receiver.getsockname()}

    def next_of(self, *states):
        while True:
            for line in self.receiver.recv(4096).decode().splitlines():
                if line in states:
                    return line

    def next_state(self):
        return self.next_of("READY=1", "RELOADING=1", "STOPPING=1")


@pytest.fixture
def manager(cleanup, make_folder):
    receiver = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    receiver.bind(str(make_folder() / "notify"))
    receiver.settimeout(PATIENCE_SECONDS)
    return Manager(receiver)


@pytest.fixture
def activate(require, start_daemon):
    """activate(*addresses, **options) waits for the sockets. The daemon starts at the first connection."""
    require("systemd-socket-activate")

    def start(*addresses, **options):
        wrapper = ["systemd-socket-activate", *(f"--listen={address}" for address in addresses)]
        daemon = start_daemon(wrapper=wrapper, ready=False, **options)
        wait_for(lambda: daemon.log.count("Listening on") == len(addresses))
        return daemon
    return start


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def test_the_manager_hears_of_start_reload_and_stop(manager, start_daemon):
    daemon = start_daemon(env=manager.env, ready=False)
    assert manager.next_state() == "READY=1"
    assert daemon.tcp.ready() and daemon.pid in daemon.pids()

    for settings in ("interval: 2s", "interval: never"):
        daemon.reload(settings)
        assert (manager.next_state(), manager.next_state()) == ("RELOADING=1", "READY=1")
    assert daemon.stop() == 0
    assert manager.next_state() == "STOPPING=1"


def test_the_watchdog_is_pinged_even_between_distant_polls(manager, start_daemon):
    daemon = start_daemon(env=manager.env | {"WATCHDOG_USEC": 200000}, interval="1h", max_interval="1h")
    for _ in range(4):
        manager.next_of("WATCHDOG=1")

    assert daemon.metric("memmond_polls_total") == 1
    manager.receiver.close()


def test_a_stalled_manager_holds_nothing_up_and_hears_all_later(manager, start_daemon, cleanup, make_table):
    fill_socket(cleanup, manager.receiver)
    daemon = start_daemon(env=manager.env | {"WATCHDOG_USEC": 200000})
    assert make_table().hand_over(daemon.agent_socket) == []
    daemon.wait_for_pool(os.getpid(), "native-heap", observed_seconds=at_least(2.5))
    daemon.reload()

    heard = [manager.next_of("READY=1", "FDSTORE=1", "RELOADING=1") for _ in range(4)]
    assert heard == ["READY=1", "FDSTORE=1", "RELOADING=1", "READY=1"]
    manager.receiver.close()


def test_lines_for_the_journal_carry_their_priority(start_daemon):
    daemon = start_daemon(wrapper=AS_JOURNAL)
    daemon.reload("intervall: 1s")

    assert re.search("^<6>listening on", daemon.log, re.MULTILINE)
    assert re.search("^<[34]>.*intervall", daemon.log, re.MULTILINE)


def test_passed_sockets_replace_the_daemons_own(activate, make_folder):
    addresses, path = [free_address(), free_address()], make_folder() / "passed.sock"
    daemon = activate(*addresses, path, listen=None)

    for client in [*(Client(f"http://{address}") for address in addresses), Client(path)]:
        wait_for(client.ready)
        assert client.json(f"/api/v1/processes/{daemon.pid}")["comm"] == "memmond"
    assert sorted(daemon.urls) == sorted(f"http://{address}" for address in addresses)
    assert not daemon.socket_path.exists()
    assert daemon.stop() == 0
    assert path.is_socket(), "a passed socket is the manager's to remove"


def test_with_only_tcp_passed_it_makes_its_own_api_socket(activate):
    address = free_address()
    daemon = activate(address, listen=None)

    wait_for(Client(f"http://{address}").ready)
    wait_for(daemon.unix.ready)
    assert daemon.urls == [f"http://{address}"]


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_it_stops_cleanly_with_clients_connected(daemon, signal_number):
    with daemon.tcp.connect() as tcp, daemon.unix.connect():
        tcp.sendall(b"GET /metrics HTTP/1.1\r\n")
        daemon.wait_for_polls()

        assert daemon.stop(signal_number) == 0
    assert not daemon.socket_path.exists()


def test_it_starts_again_on_the_port_and_socket_left_by_a_crash(start_daemon):
    crashed = start_daemon()
    with crashed.tcp.connect():
        assert crashed.tcp.ready()
        crashed.stop(signal.SIGKILL)
    assert crashed.socket_path.is_socket()

    daemon = start_daemon(runtime_dir=crashed.runtime_dir, listen=crashed.url.removeprefix("http://"))
    assert daemon.pid in daemon.pids() and crashed.tcp.ready()


def test_a_second_daemon_on_the_same_folder_fails_and_leaves_the_first_alone(daemon, start_daemon):
    second = start_daemon(runtime_dir=daemon.runtime_dir, ready=False)

    assert second.wait_for_exit() == 1
    assert str(daemon.runtime_dir) in second.log
    assert daemon.unix.ready()


def test_a_second_daemon_on_the_same_port_fails_and_names_it(daemon, start_daemon):
    address = daemon.url.removeprefix("http://")
    second = start_daemon(listen=address, ready=False)

    assert second.wait_for_exit() == 1
    assert address in second.log and "in use" in second.log
    assert not second.socket_path.exists()


@pytest.mark.parametrize("removed", [".", "agent", "api.sock", "agent/agent.sock"])
def test_removed_sockets_are_made_again_and_peers_are_kept(daemon, removed):
    path = daemon.runtime_dir / removed
    peer = connect(daemon.agent_socket)
    peer.sendall(pools_line({"name": "before", "used_bytes": 1}))
    daemon.wait_for_pool(os.getpid(), "before")
    with daemon.stopped():
        (shutil.rmtree if path.is_dir() else os.unlink)(path)

    wait_for(lambda: daemon.unix.ready() and daemon.agent_socket.exists())
    peer.sendall(pools_line({"name": "kept", "used_bytes": 1}))
    assert hang_up(peer) == tell(daemon.agent_socket, pools_line({"name": "new", "used_bytes": 1})) == []
    assert {pool["pool"] for pool in daemon.pools(pid=os.getpid())} == {"before", "kept", "new"}
    assert stat.S_IMODE(daemon.agent_socket.stat().st_mode) == 0o666
    assert daemon.stop() == 0
    assert not daemon.socket_path.exists() and not daemon.agent_socket.exists()


def test_sockets_that_another_daemon_has_made_meanwhile_are_left_to_it(daemon, start_daemon):
    with daemon.stopped():
        shutil.rmtree(daemon.runtime_dir)
        second = start_daemon(runtime_dir=daemon.runtime_dir)

    wait_for(lambda: daemon.tcp.metrics().value("memmond_missing_sockets") == 2)
    assert daemon.stop() == 0 and daemon.log.count("is in use") == 2
    assert second.unix.ready() and second.agent_socket.exists()


def test_a_removed_socket_that_was_passed_in_is_reported(activate, make_folder):
    path = make_folder() / "passed.sock"
    daemon = activate(path)
    wait_for(Client(path).ready)
    path.unlink()

    wait_for(lambda: daemon.tcp.metrics().value("memmond_missing_sockets") == 1)
    assert "systemctl restart" in daemon.log and not path.exists()


def test_a_file_in_the_sockets_place_is_not_deleted(start_daemon, make_folder):
    folder = make_folder()
    (folder / "api.sock").write_text("precious")
    daemon = start_daemon(runtime_dir=folder, ready=False)

    assert daemon.wait_for_exit() == 1
    assert "api.sock" in daemon.log
    assert (folder / "api.sock").read_text() == "precious"


@pytest.mark.parametrize("flag, path", [
    ("--runtime-dir", "file/below"),
    pytest.param("--runtime-dir", "long" * 30, id="too-long-for-a-socket"),
    ("--path.procfs", "missing"),
])
def test_an_unusable_folder_is_named(start_daemon, make_folder, flag, path):
    folder = make_folder()
    (folder / "file").touch()
    daemon = start_daemon(flag, folder / path, ready=False)

    assert daemon.wait_for_exit() == 1
    assert str(folder) in daemon.log


def test_every_listen_address_is_served(start_daemon):
    daemon = start_daemon("--web.listen-address", "127.0.0.1:0", "--web.listen-address=localhost:0")

    assert len(set(daemon.urls)) == 2
    assert all(Client(url).ready() for url in daemon.urls)


def test_any_user_may_connect_to_the_api_socket(start_daemon):
    daemon = start_daemon(wrapper=["sh", "-c", 'umask 077 && exec "$@"', "sh"])

    assert stat.S_IMODE(daemon.socket_path.stat().st_mode) == 0o666


def test_an_ordinary_users_socket_is_under_xdg_runtime_dir(start_daemon, make_folder):
    folder = make_folder()
    folder.chmod(0o777)
    start_daemon(runtime_dir=None, ready=False, env={"XDG_RUNTIME_DIR": folder},
                 user=NOBODY if os.geteuid() == 0 else None)

    wait_for(Client(folder / "memmond/api.sock").ready)


def test_the_log_level_silences_lesser_lines(start_daemon):
    assert start_daemon("--log.level", "error").log == ""
