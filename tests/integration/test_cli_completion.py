"""The help of every command, and the completion that is made from it, by pressing Tab in a real bash."""

import os
import pty
import re
import select
import subprocess

import pytest

from support import BUILD, MEMMON, PATIENCE_SECONDS, SOURCE
from support.daemon import environment, run

# Tab inserts every match, and Ctrl-T prints the line in place of running it.
SET_UP = r"""
source "$COMPLETION"
bind 'TAB: insert-completions'
bind -x '"\C-t": printf "\n<%s>\n" "$READLINE_LINE"; READLINE_LINE='
echo "<ready>"
"""


def commands():
    section = run(MEMMON, "--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return re.findall(r"^  (\w+)", section, re.MULTILINE)


def help_of(command):
    return run(MEMMON, command, "--help").stdout


@pytest.fixture
def complete(cleanup, tmp_path):
    """complete(line) gives the matches for its last word. A daemon would be looked for in tmp_path/run."""
    (tmp_path / "rc").write_text(SET_UP)
    (tmp_path / "a series.csv").touch()
    terminal, other_end = pty.openpty()
    cleanup.callback(os.close, terminal)
    bash = subprocess.Popen(
        ["bash", "--noprofile", "--rcfile", "rc", "-i"], stdin=other_end, stdout=other_end, stderr=other_end,
        cwd=tmp_path, start_new_session=True,
        env=environment({"PATH": f"{BUILD}:{os.environ['PATH']}", "TERM": "dumb", "INPUTRC": "/dev/null",
                         "HOME": tmp_path, "MEMMON_RUNTIME_DIR": tmp_path / "run",
                         "COMPLETION": SOURCE / "etc/completion/memmon"}))
    cleanup.callback(bash.wait)
    cleanup.callback(bash.kill)
    os.close(other_end)

    def read_line():
        text = ""
        while not (match := re.search(r"^<(.*)>\r\n", text, re.MULTILINE)):
            assert select.select([terminal], [], [], PATIENCE_SECONDS)[0], text
            text += os.read(terminal, 1 << 16).decode()
        assert "bash: " not in text.split("memmon", 1)[-1] or match[1] == "ready", text
        return match[1]

    def press_tab(line):
        os.write(terminal, f"{line}\t\x14".encode())
        result = read_line()
        start = len(re.match(r".*[ =]", line)[0])
        return set() if result == line else set(re.findall(r"(?:\\.|\S)+", result[start:]))

    assert read_line() == "ready"
    return press_tab


def test_the_help_of_every_command_has_an_example():
    assert {"list", "doctor"} <= set(commands())
    for command in commands():
        assert re.search(rf"\nExamples?:\n(  .*\n)*  .*\bmemmon {command}\b", help_of(command)), command


def test_every_command_and_option_is_completed(complete):
    assert complete("memmon ") == set(commands())
    assert complete("memmon --") == {"--help", "--version"}
    for command in commands():
        options = re.findall(r"^  (--[\w-]+)", help_of(command), re.MULTILINE)
        assert complete(f"memmon {command} --") == set(options)


def test_the_values_of_options_are_completed(complete):
    views = "live growth recent-garbage frequent-garbage"
    for line, words in {
        "list --output ": "table json csv",
        "list --output=": "table json csv",
        "list --url=unix:/a --output=j": "json",
        "heap --output ": "table json csv pprof folded svg",
        "incidents --output ": "table json csv pprof folded svg",
        "heap --view ": views,
        "incidents --view ": views,
        "incidents --kind ": "oom-kill oom-exit jvm-oom critical-alert stall",
        "heap --agent ": "native jvm node go",
        "sampling --agent ": "native jvm",
        "sampling --garbage 5 1 ": "on off",
        "eat --shape ": "array string list tree garbage",
        "list --limit ": "",
        "list --url ": "",
        "list --sort ": "",
        "nonsense ": "",
    }.items():
        assert complete(f"memmon {line}") == set(words.split()), line


def test_pids_and_files_are_completed(complete):
    pid = str(os.getpid())

    for line in ("show", "heap --view live", "watch --collect", "sizeof --pid"):
        assert pid in complete(f"memmon {line} {pid[:-1]}"), line
    assert complete("memmon replay --si a") == {r"a\ series.csv"}


def test_the_fields_to_sort_by_come_from_the_daemon(complete, daemon, tmp_path):
    (tmp_path / "run").symlink_to(daemon.runtime_dir)

    fields = complete("memmon list --sort ")

    assert {"padded_bytes", "peak_resident_bytes"} <= fields
    for field in fields:
        assert daemon.processes(sort=field, limit=1)


def test_a_command_to_run_is_completed_and_then_its_arguments(complete):
    for line in ("run --", "run", "run --max-peak 1G --", "sizeof --pid 1 --count 5 --"):
        assert "memmond" in complete(f"memmon {line} memmo"), line
    assert complete("memmon run -- cat a") == {r"a\ series.csv"}
    assert complete("memmon run cat --he") == set()
