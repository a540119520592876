"""A real Prometheus server."""

import json
import os
import re
import subprocess
from urllib.parse import urlsplit

from . import wait_for
from .client import Client


class Server:
    def __init__(self, folder, settings, user=None):
        """`settings` is a whole configuration, whose paths are relative to `folder`."""
        path = folder / "prometheus.yml"
        path.write_text(json.dumps(settings))
        self._log_file = folder / "log"
        if user is not None:
            os.chown(folder, user, user)
        with self._log_file.open("wb") as log:
            self.child = subprocess.Popen(
                ["prometheus", f"--config.file={path}", f"--storage.tsdb.path={folder}/data",
                 "--web.listen-address=127.0.0.1:0"], stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                user=user, group=user)

    @property
    def log(self):
        return self._log_file.read_text()

    def wait_until_ready(self):
        address = wait_for(lambda: re.search(r'"Listening on" address=(\S+)\s', self.log), "Prometheus")[1]
        self.client = Client(f"http://{address}")
        wait_for(self.client.ready, "Prometheus to be ready")

    def query(self, expression):
        """The (labels, value) of each series in the result."""
        result = self.client.json("/api/v1/query", query=expression)["data"]["result"]
        return [(series["metric"], float(series["value"][1])) for series in result]

    def wait_for_scrape(self):
        """Return the target's state after its first scrape, good or bad."""
        wait_for(lambda: self.query("up"), "a scrape")
        return self.client.json("/api/v1/targets")["data"]["activeTargets"][0]

    def close(self):
        self.child.kill()
        self.child.wait()
        print(self.log, end="")


class Prometheus(Server):
    """Scrapes one target, or those that it discovers at a path of that target."""

    def __init__(self, folder, target_url, discovery_path=None, job=None, user=None):
        """`job` has further keys of the scrape configuration."""
        targets = ({"http_sd_configs": [{"url": target_url + discovery_path}]} if discovery_path else
                   {"static_configs": [{"targets": [urlsplit(target_url).netloc]}]})
        super().__init__(folder, {"global": {"scrape_interval": "1s"},
                                  "scrape_configs": [{"job_name": "memmond", **targets, **(job or {})}]},
                         user)
