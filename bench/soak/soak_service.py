"""The installed service in the soak's guest, asked over TLS."""

import json
import ssl
import subprocess
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from servers import PATIENCE_SECONDS, BenchError

JOB = Path("/job")
STATE_FILE = Path("/var/lib/memmond/state")


def main_pid(unit: str) -> int:
    return int(subprocess.check_output(["systemctl", "show", "--value", "--property=MainPID", unit]))


class Service:
    def __init__(self) -> None:
        self.pid = main_pid("memmond")
        self.helper_pid = 0
        self.tls = ssl.create_default_context(cafile=JOB / "host.crt")

    def get(self, path: str, headers: dict[str, str] | None = None) -> bytes:
        request = urllib.request.Request(f"https://127.0.0.1:10466{path}", headers=headers or {})
        try:
            with urllib.request.urlopen(request, timeout=PATIENCE_SECONDS, context=self.tls) as response:
                return bytes(response.read())
        except urllib.error.HTTPError as error:
            raise BenchError(f"{path}: {error}: {error.read().decode()}") from error

    def api(self, path: str) -> Any:
        return json.loads(self.get(f"/api/v1/{path}"))

    def helper(self) -> int:
        """It starts at the first request."""
        self.helper_pid = self.helper_pid or main_pid("memmond-helper")
        return self.helper_pid
