"""The settings file, reloading it, and the flags."""

import os
import re

import pytest
from pytest import approx

from support import MEMMOND, SOURCE, wait_for
from support.daemon import at_least, run

BOM = b"\xef\xbb\xbf"


@pytest.fixture
def start_paced_by_file(start_daemon, procfs):
    """Starts a daemon with no flag for the intervals, on a host whose one process, 10, never changes."""
    procfs.set_process(10, "idle")

    def start(settings, *flags):
        return start_daemon("--path.procfs", procfs.root, *flags, settings=settings, interval=None,
                            max_interval=None)
    return start


def test_the_example_file_is_valid():
    result = run(MEMMOND, "--check-config", "--config.file", SOURCE / "etc/memmond.yml")

    assert result.returncode == 0, result.stderr
    assert "memmond.yml" in result.stdout + result.stderr


@pytest.mark.parametrize("settings", [b"", BOM, b"\r\n", b"# nothing\n", b"---\n", b"{}", b"export:\n",
                                      b"export:\n  # top_processes: 5\n", b'{"interval": "2s"}'])
def test_a_file_may_say_little_or_nothing(check, settings):
    result = check(settings)

    assert result.returncode == 0, result.stderr


def test_a_file_from_windows_takes_effect(start_paced_by_file):
    daemon = start_paced_by_file(BOM + b"interval: 20ms\r\nmax_interval: 80ms\r\n")

    daemon.wait_for_process(10, poll_interval_seconds=approx(0.08))


def test_no_file_is_needed(start_daemon):
    daemon = start_daemon(settings=None, interval=None, max_interval=None)

    assert daemon.process(daemon.pid)["poll_interval_seconds"] == 1


BAD_SETTINGS = [
    (b"\n\nintervall: 1s", 3, r'"intervall".*did you mean "interval"'),
    (b"export:\n  top_proceses: 5", 2, r"top_proceses.*did you mean.*top_processes"),
    (BOM + b"# note\r\n\r\nzebra: 1\r\n", 3, "zebra"),
    (b"interval: 1s\ninterval: 2s", 2, "interval"),
    (b"export:\n  max_groups: 1\n  max_groups: 2", 3, "max_groups"),
    (b"interval: soon", 1, "soon"),
    (b"interval: 5", 1, "interval"),
    (b"interval: 1ms", 1, "10ms"),
    (b"interval: 2h", 1, "1h"),
    (b"interval: [1s]", 1, "interval"),
    (b'interval: "1s\\0junk"', 1, ""),
    (b"averages:\n  weight: 0", 2, "weight"),
    (b"averages:\n  weight: 101", 2, "weight"),
    (b"averages:\n  padding: -1", 2, "padding"),
    (b"averages:\n  padding: nan", 2, "padding"),
    (b"averages: 3", 1, "averages"),
    (b"export:\n  top_processes: " + b"9" * 30, 2, "top_processes"),
    (b"export:\n  exclude_fields:\n    - peak_bytes\n    - anon_byte", 4, "anon_byte"),
    (b"web:\n  listen_addresses: ['127.0.0.1:99999']", 2, "99999"),
    (b"export:\n  max_cgroups: 1,000", 2, "1,000"),
    (b"export:\n  exclude_cgroups: [user.slice]", 2, "user.slice.*starts with /"),
    (b"pss: true", 1, "enabled"),
    (b"pss:\n  enabled: maybe", 2, "maybe"),
    (b"pss:\n  budget: 10", 2, "budget.*duration"),
    (b"pss:\n  max_resident: 1,5G", 2, "1,5G"),
    (b"pss:\n  max_resident: 4", 2, "max_resident.*between"),
    (b"children: 2", 1, "children"),
    (b"- interval", 1, ""),
    (b"? [a]\n: b", 1, ""),
    (b"export:\n\tmax_groups: 1", 2, ""),
    (b"interval: 1s\n---\ninterval: 2s", "[23]", ""),
    (b"\n\ninterval: \xff", 3, "UTF-8"),
    (b'"\\e[2J": 1', 1, r"\\x1b"),
    (b"export: &a {exclude_fields: *a}", 1, ""),
    (b"export: " + b"[" * 5000, 1, ""),
]


@pytest.mark.parametrize("settings, line, cause", BAD_SETTINGS, ids=lambda value: str(value)[:40])
def test_a_bad_file_gives_its_name_line_and_cause(check, settings, line, cause):
    result = check(settings)

    assert result.returncode == 1
    assert re.search(rf"/memmond\.yml:{line}: (?=.).*{cause}", result.stderr), result.stderr


def rule(selector):
    return f"process_names:\n  - {selector}\n"


@pytest.mark.parametrize("settings", [
    *map(rule, ["comm: nginx, redis", "comm: nginx,redis", "comm: nginx|redis", "comm: nginx redis-server",
                "exe: nginx; redis", "exe: /bin/a /bin/b", "user: root, daemon", "user: root daemon",
                "user: 0 33", "unit: a.service b.service", "cgroup: /a.slice, /b.slice",
                "cgroup: /a.slice /b.slice"]),
    "export:\n  exclude_cgroups: /a.slice /b.slice"])
def test_a_list_that_is_written_as_one_value_gets_a_warning(check, settings):
    result = check(settings)

    assert result.returncode == 0
    assert re.search(r"warning: .*several as \[a, b\]", result.stderr), result.stderr


@pytest.mark.parametrize("selector", ["comm: [nginx, redis]", "comm: Web Content", "exe: /opt/My App/run",
                                      "user: [root, 61999]", "cmdline: a{1,2} b|c"])
def test_a_value_that_may_well_be_meant_gets_none(check, selector):
    result = check(rule(selector))

    assert (result.returncode, result.stderr) == (0, "")


def test_an_unknown_user_gets_a_warning_in_a_check_at_the_start_and_on_a_reload(check, start_daemon):
    result = check(rule("user: [root, nemo]"))
    assert result.returncode == 0 and re.findall(r'user "(.*)" is not known', result.stderr) == ["nemo"]

    daemon = start_daemon(settings=rule("user: nemo"))
    wait_for(lambda: 'user "nemo" is not known' in daemon.log)
    daemon.reload(rule("user: outis"))
    wait_for(lambda: 'user "outis" is not known' in daemon.log)


def test_a_hung_look_up_of_users_holds_up_neither_start_nor_reload(start_daemon, namespace, make_folder):
    fifo = make_folder() / "passwd"
    os.mkfifo(fifo)
    namespace.cover("/etc/passwd", fifo)
    daemon = start_daemon(settings=rule("user: nemo"), namespace=namespace)

    assert "reloaded" in daemon.reload()
    daemon.wait_for_polls()


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    huge = tmp_path / "huge.yml"
    huge.write_text("# padding\n" * 500000)

    for path in (tmp_path / "missing.yml", tmp_path, huge):
        result = run(MEMMOND, "--check-config", "--config.file", path)
        assert result.returncode == 1
        assert str(path) in result.stderr


def test_a_bad_file_stops_the_start(start_daemon):
    daemon = start_daemon(settings="\nintervall: 1s", ready=False)

    assert daemon.wait_for_exit() == 1
    assert f"{daemon.settings_file}:2: " in daemon.log
    assert "listening" not in daemon.log


def test_flags_win_over_the_file_also_after_a_reload(start_paced_by_file):
    settings = "{interval: 10m, max_interval: 20m, web: {listen_addresses: ['127.0.0.2:0']}}"
    daemon = start_paced_by_file(settings, "--interval=20ms", "--max-interval=40ms")
    assert [url.rpartition(":")[0] for url in daemon.urls] == ["http://127.0.0.1"]

    assert "reloaded the settings" in daemon.reload()
    daemon.wait_for_polls(5)
    daemon.wait_for_process(10, poll_interval_seconds=approx(0.04))


def test_a_reload_takes_effect_at_once_and_keeps_what_was_learnt(start_paced_by_file):
    daemon = start_paced_by_file("{interval: 1h, max_interval: 1h}")
    [first] = daemon.history("process", pid=10)["points"]

    assert "reloaded the settings" in daemon.reload("{interval: 20ms, max_interval: 40ms}")
    daemon.wait_for_process(10, poll_interval_seconds=approx(0.04), observed_seconds=at_least(0.1))
    assert daemon.history("process", pid=10)["points"][0]["time"] == approx(first["time"], abs=0.02)


@pytest.mark.parametrize("deleted", [False, True], ids=["malformed", "deleted"])
def test_a_bad_reload_keeps_the_old_settings_until_a_good_one(start_daemon, deleted):
    daemon = start_daemon(settings="export: {top_processes: 1}")
    daemon.write_settings("export: {top_processes: 2}\nintervall: 1s")
    if deleted:
        daemon.settings_file.unlink()
    log = daemon.reload()
    daemon.wait_for_polls()

    assert "keeping the old settings" in log
    assert f"{daemon.settings_file}{'' if deleted else ':2: '}" in log
    assert daemon.metric("memmond_config_last_reload_successful") == 0
    assert len(daemon.metrics().series("memmond_process_anon_bytes")) == 1

    daemon.reload("export: {top_processes: 2}")
    wait_for(lambda: len(daemon.metrics().series("memmond_process_anon_bytes")) == 2)
    assert daemon.metric("memmond_config_last_reload_successful") == 1


def test_a_new_listen_address_waits_for_a_restart(start_daemon):
    daemon = start_daemon(settings="web: {listen_addresses: ['127.0.0.1:0']}", listen=None)
    assert "warning" not in daemon.reload()
    daemon.reload("web: {listen_addresses: ['127.0.0.2:0']}")

    wait_for(lambda: re.search("warning: .*restart", daemon.log))
    assert len(daemon.urls) == 1 and daemon.tcp.ready()


@pytest.mark.parametrize("flags, cause", [
    ("--bogus", "--bogus"),
    ("stray", "stray"),
    ("--interval", "--interval"),
    ("--interval=", "--interval"),
    ("--interval soon", "soon"),
    ("--interval 9ms", "10ms"),
    ("--interval 61m", "1h"),
    ("--max-interval -1s", "--max-interval"),
    ("--log.level loud", "loud"),
    ("--web.listen-address 127.0.0.1", "127.0.0.1"),
    ("--web.listen-address 127.0.0.1:65536", "65536"),
    ("--runtime-dir=", "--runtime-dir"),
])
def test_a_bad_flag_is_named_and_exits_2(flags, cause):
    # --check-config keeps a daemon from starting should the flag be accepted.
    result = run(MEMMOND, "--check-config", *flags.split())

    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.parametrize("flag, expected", [
    ("--help", "--web.listen-address"),
    ("--version", r"memmond \d+\.\d+"),
])
def test_help_and_version_go_to_standard_output(flag, expected):
    result = run(MEMMOND, flag)

    assert (result.returncode, result.stderr) == (0, "")
    assert re.search(expected, result.stdout)
