"""Messages to receivers: a made-up chat server, commands, and a real Alertmanager."""

import json
import shutil
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support import MEMMOND, wait_for
from support.cli import memmon, output
from support.client import Client
from support.daemon import run
from support.incidents import KillScene
from support.scene import CRITICAL_BY_SECONDS, LEAKER, Scene, Troubles

SECRET = "T0/B0/hush-hush"


class Chat(HTTPServer):
    """It has its port from the start, and refuses connections until open()."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://127.0.0.1:{self.server_port}/{SECRET}"
        self.messages, self.status = [], 200

    def open(self, cleanup):
        self.server_activate()
        threading.Thread(target=self.serve_forever, args=(0.02,)).start()
        cleanup.callback(self.shutdown)
        return self

    def texts(self):
        return [message["text"] for message in self.messages]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.messages.append(body)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def chat(cleanup):
    return cleanup.enter_context(Chat())


def end_leak(scene):
    with scene.daemon.stopped():
        shutil.rmtree(scene.procfs.root / str(LEAKER))
        scene.set_size(0)
    scene.play(10, rate=0)


def test_a_drill_reaches_receivers_that_were_down_at_first_also_over_a_restart(
        start_daemon, procfs, make_folder, chat, cleanup, require):
    require("prometheus-alertmanager")
    folder = make_folder()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    (folder / "chat.url").write_text(f"\ufeff{chat.url}\r\n")
    (folder / "am.yml").write_text("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
    settings = (f"notify:\n- {{url: 'http://{address}/', format: alertmanager}}\n"
                f"- {{url_file: {folder}/chat.url, format: slack}}\n")
    scene = Troubles(start_daemon, procfs, make_folder)
    daemon = scene.start(settings)
    scene.play(CRITICAL_BY_SECONDS)
    scene.kill("<!channel>@here")
    wait_for(lambda: daemon.metric("memmond_notifications_waiting") == 4 and
             daemon.log.count("cannot notify") == 2)
    assert "notify --test" in memmon(daemon, "doctor", "--url", f"unix:{daemon.socket_path}").stdout
    assert daemon.stop() == 0 and SECRET not in daemon.log + (scene._state_dir / "notifications").read_text()

    manager = cleanup.enter_context(subprocess.Popen(
        ["prometheus-alertmanager", f"--config.file={folder}/am.yml", f"--storage.path={folder}",
         f"--web.listen-address={address}", "--cluster.listen-address="], stderr=subprocess.DEVNULL))
    cleanup.callback(manager.kill)
    chat.open(cleanup)
    daemon = scene.start(settings)

    def firing():
        try:
            return sorted((alert["labels"]["alertname"], alert["labels"]["severity"])
                          for alert in Client(f"http://{address}").json("/api/v2/alerts"))
        except OSError:
            return None
    wait_for(lambda: firing() == [("MemmondIncident", "critical"), ("MemmondLimit", "critical")])
    end_leak(scene)
    wait_for(lambda: firing() == [("MemmondIncident", "critical")] and len(chat.messages) == 3)

    started, killed, ended = chat.texts()
    assert [line.split()[0] for line in started.splitlines()] == ["Critical", "When:", "Why:", "Next:"]
    assert "will reach its limit of 320.0 MiB in about" in started and "leaker" in started
    assert "&lt;!channel&gt;@\u200bhere" in killed and "Next: memmon incidents 2" in killed
    assert ended.startswith("Ended on ")


def test_a_warning_worsens_and_ends_and_a_level_keeps_it_from_others(start_daemon, procfs, make_folder, chat,
                                                                     cleanup):
    scene = Scene(start_daemon, procfs, make_folder)
    daemon = scene.start(f"notify: [{{url: '{chat.open(cleanup).url}'}}, "
                         f"{{url: '{chat.url}', format: slack, level: critical}}]")
    assert output(daemon, "alerts") == "No limit is in danger.\n"
    for _ in range(60):
        with daemon.stopped():
            scene.set_size(scene.size + (4 << 20))
            scene.clock.set(scene.clock.seconds + 60)
        daemon.wait_for_polls()
    result = memmon(daemon, "alerts")
    assert result.returncode == 1 and "critical  growth  leaker" in result.stdout
    assert "Next: " in result.stdout
    end_leak(scene)

    wait_for(lambda: len(chat.messages) == 5)
    assert [(each["event"], each["level"], each["program"]) for each in chat.messages if "event" in each] == [
        ("started", "warning", "leaker"), ("worsened", "critical", "leaker"), ("ended", "critical", "leaker")]


def test_a_crash_loop_is_two_messages(start_daemon, procfs, make_folder, chat, cleanup):
    scene = Troubles(start_daemon, procfs, make_folder)
    daemon = scene.start(f"notify: [{{url: '{chat.open(cleanup).url}'}}]")
    for count in range(1, 7):
        scene.kill("looper")
        wait_for(lambda: sum(value for _, value in daemon.metrics().series("memmond_incidents_total")) ==
                 count)
    scene.clock.set(scene.clock.seconds + 15 * 60)

    wait_for(lambda: len(chat.messages) == 2)
    assert [message["count"] for message in chat.messages] == [1, 5]
    assert "5 more since the last message" in chat.texts()[1]


def test_a_test_reports_each_receiver_and_no_url(start_daemon, make_folder, chat, cleanup):
    folder = make_folder()
    folder.chmod(0o777)
    chat.open(cleanup).status = 404
    daemon = start_daemon(settings=json.dumps({"notify": [
        {"command": ["/usr/bin/tee", f"{folder}/$(id) got"]}, {"url": chat.url},
        {"command": ["/bin/sh", "-c", "echo no pager >&2; exit 3"]}, {"command": ["/no/such"]}]}))
    result = memmon(daemon, "notify", "--test", "--output=json")

    assert result.returncode == 1 and SECRET not in result.stdout + daemon.log
    assert [each["problem"] for each in json.loads(result.stdout)["receivers"]] == [
        None, "HTTP status 404", "it ended with status 3: no pager",
        "the command cannot be started: No such file or directory"]
    assert json.loads((folder / "$(id) got").read_text())["event"] == "test"
    assert daemon.tcp.request("/api/v1/notify/test", "POST").status == 403


def test_a_message_that_is_refused_does_not_hold_up_the_next(start_daemon, procfs, make_folder, chat,
                                                             cleanup):
    scene = KillScene(start_daemon, procfs, make_folder)
    folder = make_folder()
    (folder / "url").write_text("http://127.0.0.1:1/")
    (folder / "url").chmod(0o600)
    daemon = scene.start(settings=f"notify: [{{url_file: {folder}/url}}]")
    (folder / "url").write_text(chat.open(cleanup).url)
    assert "reloaded" in daemon.reload()
    chat.status = 400
    scene.kill("first")
    wait_for(lambda: "has refused a message" in daemon.log)
    chat.status = 200
    scene.kill("second")
    wait_for(lambda: [message["program"] for message in chat.messages] == ["second"])


@pytest.mark.parametrize("settings, cause", [
    (f"notify: [{{url: 'hooks.example/{SECRET}'}}]", "does not start with http"),
    (f"notify: [{{url: 'http://a/{SECRET} '}}]", "has a space"),
    (f"notify: [{{url_file: 'http://a/{SECRET}'}}]", "must be a path"),
    (f"notify: ['http://a/{SECRET}']", "expected \"key: value\""),
    ("notify: [{url_file: /no/such}]", "/no/such: No such file"),
    ("notify: [{format: slack}]", "exactly one of"),
    ("notify: [{command: /bin/echo hello}]", "no shell reads this"),
    ("history: {keep: 1m}", "m means minutes"),
])
def test_bad_settings_name_the_cause_and_no_url(tmp_path, settings, cause):
    (tmp_path / "settings").write_text(settings)
    result = run(MEMMOND, "--check-config", "--config.file", tmp_path / "settings")
    assert result.returncode == 1 and cause in result.stderr and SECRET not in result.stderr
