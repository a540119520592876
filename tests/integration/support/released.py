"""A made-up host on which a release has left its files, and the questions that show what they hold.

Each folder in ../released has a state folder, both agents' tables, and that release's answers.
"""

import contextlib
import gzip
import json
import shutil

from . import SOURCE, wait_for
from .agent import GREETING, JvmTable, Table, pools_line
from .heap import VIEWS
from .incidents import listed
from .scene import LEAKER, LIMITED, NEIGHBOUR, QUIET, Troubles
from .stand_in import StandIn

RELEASES = SOURCE / "tests/integration/released"
REPORTER = 20
HISTORIES = [{"subject": "host"}, {"subject": "process", "pid": LEAKER},
             {"subject": "process", "pid": NEIGHBOUR}, {"subject": "group", "group": "leaker"},
             {"subject": "cgroup", "cgroup": LIMITED}, {"subject": "pool", "pid": REPORTER, "pool": "cache"}]


def read_packed(path):
    return gzip.decompress(path.read_bytes())


class ReleaseScene(Troubles):
    """Agents are heard only with a real /proc, so the made-up files are mounted over a namespace's."""

    def __init__(self, start_daemon, procfs, make_folder, namespace, cleanup):
        super().__init__(start_daemon, procfs, make_folder)
        self.namespace = namespace
        self.cleanup = cleanup
        self.state_dir = self._state_dir
        namespace.skip_pids(1000)
        for path in ("meminfo", "vmstat", "sys/kernel/random/boot_id"):
            namespace.cover(f"/proc/{path}", procfs.root / path)
        self.add_stand_in(NEIGHBOUR)
        self.procfs.set_process(REPORTER, "reporter")
        self.procfs.set_identity(REPORTER, "reporter", cgroup=QUIET)
        self.reporter = self.add_stand_in(REPORTER)

    def add_stand_in(self, pid):
        self.namespace.set_next_pid(pid)
        stand_in = self.cleanup.enter_context(contextlib.closing(StandIn(self.namespace)))
        self.disguise(pid)
        return stand_in

    def disguise(self, pid):
        self.namespace.cover(f"/proc/{pid}", self.procfs.root / str(pid))

    def start(self, interval="10ms"):
        self.daemon = self._start_daemon(
            "--path.cgroupfs", self.tree.root, "--state-dir", self.state_dir, interval=interval,
            max_interval=interval, env=self.clock.env, namespace=self.namespace,
            wrapper=["unshare", "--cgroup"])
        return self.daemon

    def report_pool(self):
        used = self.size // 8
        pool = {"name": "cache", "used_bytes": used, "limit_bytes": 1 << 30}
        self.reporter.tell(self.daemon, pools_line(pool))
        self.daemon.wait_for_pool(REPORTER, "cache", used_bytes=used)

    def open(self, release):
        """Start a daemon on that release's files, ten seconds after they were written.

        Each sample moves the averages, so it polls only when told to, and has no limit that would hurry it.
        """
        self.limits = {}
        moment = json.loads((release / "moment.json").read_text())
        shutil.copytree(release / "state", self.state_dir, dirs_exist_ok=True)
        self.set_size(moment["leaked_bytes"])
        self.clock.set(moment["seconds_since_boot"] + 10)
        self.add_stand_in(LEAKER)
        self.start(interval="2m")
        self.report_pool()
        self.poll()

    def poll(self):
        polls = self.daemon.metric("memmond_polls_total")
        self.daemon.reload()
        wait_for(lambda: self.daemon.metric("memmond_polls_total") > polls)

    def ask_about_state(self):
        api = self.daemon.unix
        answers = {name: api.json(f"/api/v1/{name}") for name in ("host", "cgroups", "pools")}
        for pid in (LEAKER, NEIGHBOUR, REPORTER):
            process = answers[f"process {pid}"] = self.daemon.process(pid)
            answers[f"group {process['group']}"] = self.daemon.group(process["group"])
        # The host's is the real one.
        answers["host"] = {key: value for key, value in answers["host"].items() if "pressure" not in key}
        answers["host"]["processes"] -= len(self.daemon.child_pids())
        for labels in HISTORIES:
            name = " ".join(map(str, labels.values()))
            history = answers[f"history of {name}"] = self.daemon.history(**labels)
            for point in history["points"]:
                point["seconds_before_the_last"] = round(history["points"][-1]["time"] - point["time"])
        return without(answers, "time", "start_time_seconds", "user")

    def ask_about_incidents(self):
        answers = {"list": listed(self.daemon)}
        for incident in answers["list"]:
            path = f"/api/v1/incidents/{incident['id']}"
            answers[path] = self.daemon.unix.json(path)
            for view in VIEWS:
                answers[f"{path}/heap?view={view}"] = self.daemon.unix.json(f"{path}/heap", view=view)
        return answers

    def ask_about_table(self, release, agent):
        table = self.cleanup.enter_context(contextlib.closing(JvmTable() if agent == "jvm" else Table()))
        table.write(0, read_packed(release / f"{agent}-table.gz"))
        self.reporter.tell(self.daemon, JvmTable.GREETING if agent == "jvm" else GREETING, table.fd)
        self.daemon.wait_for_process(REPORTER, agent=lambda agents: agent in agents)
        self.poll()

        def ask(view):
            heap = self.daemon.heap(REPORTER, agent=agent, view=view)
            return not heap["symbols_pending"] and heap
        answers = {view: wait_for(lambda: ask(view)) for view in VIEWS}
        sizes = ("used_bytes", "committed_bytes", "limit_bytes")
        answers["pools"] = {pool["pool"]: {key: pool[key] for key in sizes}
                            for pool in self.daemon.pools() if pool["pool"].startswith(agent)}
        if agent == "jvm":
            return without(answers, "time")
        # Native names are not in the table, but in whichever of its files this host has.
        for stack in (stack for view in VIEWS for stack in answers[view]["stacks"]):
            stack["frames"] = [frame for frame in stack["frames"] if not frame["inlined"]]
        return without(answers, "time", "function", "file", "line")

    def ask(self, release):
        self.open(release)
        return {"state": self.ask_about_state(), "incidents": self.ask_about_incidents(),
                **{f"{agent} table": self.ask_about_table(release, agent) for agent in ("native", "jvm")}}


def without(value, *keys):
    if isinstance(value, dict):
        return {key: without(item, *keys) for key, item in value.items() if key not in keys}
    return [without(item, *keys) for item in value] if isinstance(value, list) else value
