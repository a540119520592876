"""A real terminal: one pane of a tmux server that has a socket of its own."""

import contextlib
import os
import re
import shlex
import signal

from . import wait_for
from .daemon import SANITIZER_REPORT, run

# The shell outlives the program, to tell its status and whether it left the terminal's modes as they were.
SCRIPT = """trap : INT; before=$(stty -g); sh -c 'echo $$ >pid; exec "$@"' - {command} 2>errors; status=$?
[ "$before" = "$(stty -g)" ] && echo "restored, status $status."; read -r _"""


class Terminal:
    def __init__(self, folder, *command, columns=80, lines=24, env=None):
        self.folder = folder
        variables = {"TERM": "screen", "LC_ALL": "C.UTF-8", "NO_COLOR": ""} | (env or {})
        words = ["env", *(f"{name}={value}" for name, value in variables.items()), *map(str, command)]
        self.tmux("new-session", "-d", "-x", columns, "-y", lines, "-c", folder,
                  "sh", "-c", SCRIPT.format(command=shlex.join(words)))

    def tmux(self, *words):
        result = run("tmux", "-u", "-f", os.devnull, "-S", self.folder / "tmux", *map(str, words),
                     env={"LC_ALL": "C.UTF-8"})
        assert result.returncode == 0, result.stderr
        return result.stdout

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def state(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def wait_for(self, pattern, *flags):
        """Return the first screen that has the pattern."""
        def look():
            screen = self.screen(*flags)
            assert re.search(pattern, screen, re.MULTILINE), f"no {pattern!r} in:\n{screen}"
            return screen
        return wait_for(look)

    def wait_for_exit(self):
        """Return the status, once the terminal is as it was before."""
        screen = self.wait_for(r"restored, status \d+\.")
        assert (self.state("alternate_on"), self.state("cursor_flag")) == ("0", "1")
        return int(re.search(r"status (\d+)", screen)[1])

    @property
    def pid(self):
        return int((self.folder / "pid").read_text())

    @property
    def errors(self):
        return (self.folder / "errors").read_text()

    def close(self):
        # A hang-up during LeakSanitizer's check at exit would leave the program spinning for ever.
        with contextlib.suppress(OSError, ValueError):
            if os.path.samefile(f"/proc/{self.pid}/cwd", self.folder):
                os.kill(self.pid, signal.SIGKILL)
        self.tmux("kill-server")
        assert not SANITIZER_REPORT.search(self.errors), self.errors
