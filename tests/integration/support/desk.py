"""Where a developer tries memmon run, as an ordinary user with no daemon."""

import json
import os
import shutil
import subprocess

from support import BUILD, NOBODY, PATIENCE_SECONDS
from support.heap import HEAP_PROGRAM


class Desk:
    """A user's folder, with copies of the products, since the build folder may be closed to that user."""

    def __init__(self, folder):
        self.folder, self.scratch = folder, folder / "tmp"
        self.scratch.mkdir()
        for name in "memmon", "memmond", "memmond-symbolize", "libmemmon.so", "libmemmon-jvm.so", "memmon.js":
            if (BUILD / name).exists():
                shutil.copy(BUILD / name, folder)
        for library in BUILD.glob("libmemmon-preload/*/libmemmon.so"):
            copy = folder / library.relative_to(BUILD)
            copy.parent.mkdir(parents=True)
            shutil.copy(library, copy)
        shutil.copy(HEAP_PROGRAM, folder)
        self.options = {"cwd": folder, "env": {"PATH": os.environ["PATH"], "TMPDIR": str(self.scratch)},
                        "text": True}
        if os.geteuid() == 0:
            self.options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            for path in folder, self.scratch:
                os.chown(path, NOBODY, NOBODY)

    def run(self, *arguments, stdin="", wrapper=()):
        result = subprocess.run([*wrapper, self.folder / "memmon", "run", *arguments], input=stdin,
                                capture_output=True, timeout=2 * PATIENCE_SECONDS, **self.options)
        assert not list(self.scratch.iterdir())
        return result

    def report(self, *arguments):
        result = self.run("--output=json", *arguments)
        return json.loads(result.stderr.splitlines()[-1])

    def outcome(self, *command, wrapper=()):
        """The status, what the program wrote to standard error, and why there are no stacks."""
        result = self.run("--output=json", "--", *command, wrapper=wrapper)
        *errors, report = result.stderr.splitlines()
        return result.returncode, errors, json.loads(report)["problem"]

    def start(self, *arguments, **options):
        return subprocess.Popen([self.folder / "memmon", "run", *arguments], stdin=subprocess.PIPE,
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE, **self.options, **options)

    def compile(self, *flags, compiler="gcc", source="int main(void) { return 0; }"):
        subprocess.run([compiler, "-o", self.folder / "program", "-xc", "-", "-xnone", *flags], text=True,
                       check=True, input=source)
