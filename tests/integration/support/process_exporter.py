"""A real process-exporter, to compare with."""

import re
import subprocess
from pathlib import Path

from . import wait_for
from .client import Client

PROGRAM = "prometheus-process-exporter"
PACKAGED_RULES = Path("/usr/share/doc", PROGRAM, "examples/all.yaml")


class ProcessExporter:
    def __init__(self, folder, rules, procfs, *flags):
        rules_file = folder / "rules.yml"
        rules_file.write_text(rules)
        self._log_file = folder / "log"
        with self._log_file.open("wb") as log:
            self.child = subprocess.Popen(
                [PROGRAM, f"-config.path={rules_file}", f"-procfs={procfs}", *flags,
                 "-web.listen-address=127.0.0.1:0"], stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    @property
    def log(self):
        return self._log_file.read_text()

    def metrics(self):
        address = wait_for(lambda: re.search(r'"Listening on" address=(\S+)\s', self.log), PROGRAM)[1]
        return Client(f"http://{address}").metrics()

    def close(self):
        self.child.kill()
        self.child.wait()
        print(self.log, end="")
