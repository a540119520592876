"""The dashboards in etc/grafana. Their queries are put to a real Prometheus as Grafana would put them."""

import itertools
import json
import math
import os
import re
import signal
import time
from urllib.parse import urlsplit

import pytest

from support import MIB, SOURCE, wait_for
from support.agent import pools_line, tell
from support.boot import FakeClock
from support.cgroupfs import keyed
from support.daemon import at_least
from support.jvm import needs_jdk
from support.procfs import FakeProcfs
from support.prometheus import Prometheus
from support.scene import (BATCH, CRITICAL_BY_SECONDS, LEAKER, LIMITED, RATE, SERVICE, STEP_SECONDS,
                           Throttled, Troubles)

TEXTS = {path.stem: path.read_text() for path in sorted((SOURCE / "etc/grafana").glob("*.json"))}
DASHBOARDS = {uid: json.loads(text) for uid, text in TEXTS.items()}
FLEET, HOST = DASHBOARDS["memmond-fleet"], DASHBOARDS["memmond-host"]
each_dashboard = pytest.mark.parametrize("dashboard", DASHBOARDS.values(), ids=DASHBOARDS.keys())

GRID_COLUMNS = 24
PLAIN_NAME = re.compile(r'[^"\n]*')
SELECTOR = re.compile(r"\w+\{[^}]*\}")
# What Grafana takes the scrape interval to be, unless a query has a minimum step.
ASSUMED_SCRAPE_INTERVAL = "15s"


def seconds_of(duration):
    return int(duration[:-1]) * {"s": 1, "m": 60, "h": 3600}[duration[-1]]


SHIPPED_SCRAPE_SECONDS = max(seconds_of(interval) for path in (SOURCE / "etc/prometheus").glob("scrape-*.yml")
                             for interval in re.findall(r"scrape_interval: (\w+)", path.read_text()))


def scrapes_in_rate_interval(query):
    """How many of the shipped scrape intervals Grafana's $__rate_interval spans, when zoomed in."""
    return 4 * seconds_of(query.get("interval", ASSUMED_SCRAPE_INTERVAL)) // SHIPPED_SCRAPE_SECONDS


def panels(dashboard):
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def variables(dashboard):
    return {variable["name"]: variable for variable in dashboard["templating"]["list"]}


def annotations(dashboard):
    return dashboard.get("annotations", {}).get("list", [])


def organized(table):
    [options] = [step["options"] for step in table["transformations"] if step["id"] == "organize"]
    return options


class View:
    """A dashboard that shows the time from `start` to now. Variables not `chosen` have their defaults."""

    def __init__(self, dashboard, prometheus, start, **chosen):
        self.dashboard = dashboard
        self.client = prometheus.client
        self.start, self.end = start, math.floor(time.time())
        seconds = self.end - start
        self.values = {"__range": f"{seconds}s", "__range_s": str(seconds), "__interval": "1s"}
        self.options = {}
        for name, variable in variables(dashboard).items():
            if variable["type"] == "query":
                self._choose(name, variable, chosen.get(name))

    def _choose(self, name, variable, choice):
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        options = self._get(f"label/{label}/values", **{"match[]": self.fill(selector)})
        self.options[name] = options
        # Other tests give odd names to processes of the real host.
        choice = choice or variable.get("allValue") or min(filter(PLAIN_NAME.fullmatch, options), default="")
        self.values[name] = choice.replace("\\", "\\\\")

    def _get(self, path, **query):
        return self.client.json(f"/api/v1/{path}", start=self.start, end=self.end, **query)["data"]

    def fill(self, text):
        return re.sub(r"\$([a-z_]+)", lambda match: self.values[match[1]], text)

    def ask(self, expression, instant=False):
        if instant:
            return self._get("query", query=self.fill(expression), time=self.end)["result"]
        return self._get("query_range", query=self.fill(expression), step=1)["result"]

    def rows(self, title, *labels):
        """The first figure in each row of a table, or that of a stat, by these labels."""
        panel = next(each for each in panels(self.dashboard) if each["title"] == title)
        return {tuple(series["metric"].get(label) for label in labels): float(series["value"][1])
                for series in self.ask(panel["targets"][0]["expr"], instant=True)}

    def gaps(self):
        """What has no data. Each selector is tried alone too, since an "or" would hide a mistake in it."""
        found = {f"variable {name}" for name, options in self.options.items() if not options}
        for each in panels(self.dashboard) + annotations(self.dashboard):
            title = each.get("title") or each["name"]
            columns = organized(each)["renameByName"] if each.get("type") == "table" else ()
            unfilled = {name for name in columns if not name.startswith("Value")}
            for query in each.get("targets", [each]):
                # One of this server's scrapes, a second apart, stands for one at the shipped interval.
                expression = query["expr"].replace("$__rate_interval", f"{scrapes_in_rate_interval(query)}s")
                labels = [series["metric"] for series in self.ask(expression, query.get("instant"))]
                unfilled = unfilled.difference(*labels)
                missing = set(re.findall(r"\{\{(\w+)\}\}", json.dumps(query))).difference(*labels)
                missing |= set() if labels else {"any data"}
                missing |= {selector for selector in SELECTOR.findall(expression) if not self.ask(selector)}
                found |= {f"{title}: {what} in {expression}" for what in missing}
            found |= {f"{title}: the column {name}" for name in unfilled}
        return found


def fill_a_pool(daemon, clock):
    for size in range(MIB, 64 * MIB, MIB):
        clock.set(clock.seconds + STEP_SECONDS)
        line = pools_line({"name": "cache", "used_bytes": size, "limit_bytes": 64 * MIB})
        assert tell(daemon.agent_socket, line) == []
        daemon.wait_for_polls()
        if daemon.pool(os.getpid(), "cache")["alert"] == "critical":
            return


def instance(daemon):
    return urlsplit(daemon.url).netloc


@pytest.fixture
def scrape(cleanup, make_folder, require):
    """scrape(*daemons) starts one Prometheus for them all, with no rules."""
    require("prometheus")

    def start(*daemons):
        folder = make_folder()
        prometheus = Prometheus(folder, daemons[0].url)
        cleanup.callback(prometheus.close)
        prometheus.wait_until_ready()
        settings = json.loads((folder / "prometheus.yml").read_text())
        settings["scrape_configs"][0]["static_configs"] = [{"targets": list(map(instance, daemons))}]
        (folder / "prometheus.yml").write_text(json.dumps(settings))
        prometheus.child.send_signal(signal.SIGHUP)
        return prometheus
    return start


@needs_jdk
def test_every_query_has_data_and_the_tables_name_the_culprits(start_daemon, procfs, make_folder, start_jvm,
                                                               scrape):
    scene = Troubles(start_daemon, procfs, make_folder)
    made_up = scene.start()
    throttled = Throttled(start_daemon, FakeProcfs(make_folder()), make_folder)
    throttled.tree.write(SERVICE, "memory.stat", keyed(
        anon=97 * MIB, shmem=MIB, kernel=MIB, sock=MIB, file=MIB, inactive_file=0, active_file=0,
        slab_reclaimable=0))
    throttled.start()
    # Pools need real processes, which must not seem to start in the future.
    clock = FakeClock(make_folder(), int(time.clock_gettime(time.CLOCK_BOOTTIME)) + 60)
    jvm = start_jvm()
    jvm.command("gc")
    real = start_daemon(settings="export: {top_processes: 1000}", interval="20ms", max_interval="20ms",
                        env=clock.env)
    prometheus = scrape(made_up, real, throttled.daemon)
    throttled.stall(45, 0.95)
    fill_a_pool(real, clock)
    real.wait_for_pool(jvm.pid, "jvm-heap", collections_total=at_least(1))
    real.reload("interval: soon")
    scene.play(CRITICAL_BY_SECONDS)
    scene.kill("earlier")

    wait_for(lambda: prometheus.query('memmond_incidents_total{group="earlier"} == 1'), "the first kill")
    start = math.ceil(time.time())
    wait_for(lambda: prometheus.query(f"count(timestamp(up) > {start + 1}) == 3"), "scrapes in the range")
    scene.kill("batch")
    one, other, stalled = instance(made_up), instance(real), instance(throttled.daemon)

    def view_fleet():
        view = View(FLEET, prometheus, start)
        assert view.rows("Incidents", "instance", "kind", "group").get((one, "oom-kill", "batch")) == 1
        return view
    fleet = wait_for(view_fleet)
    host = View(HOST, prometheus, start, instance=one, cgroup=BATCH, group="leaker")

    assert not fleet.gaps()
    assert not (host.gaps() & View(HOST, prometheus, start, instance=other).gaps() &
                View(HOST, prometheus, start, instance=stalled, cgroup=SERVICE).gaps())

    assert fleet.rows("Hosts reporting") == {(): 3}
    assert fleet.rows("Limits in danger", "instance", "limit_cgroup", "pool", "reason").items() >= {
        (one, LIMITED, None, "growth"): 2, (other, None, "cache", "growth"): 2,
        (stalled, SERVICE, None, "stall"): 2}.items()
    growth = fleet.rows("Fastest growing processes", "instance", "pid")
    assert growth[one, str(LEAKER)] == pytest.approx(RATE * 3600, rel=0.1)
    assert (other, "Refused its settings") in fleet.rows("Daemons with a problem", "instance", "problem")
    assert host.rows("Incidents", "kind", "group") == {("oom-kill", "batch"): 1}
    assert host.rows("Alert") == {(): 2}


@each_dashboard
def test_every_window_spans_four_scrapes_at_the_shipped_interval(dashboard):
    queries = [target for panel in panels(dashboard) for target in panel["targets"]] + annotations(dashboard)
    for query in queries:
        for window in set(re.findall(r"\[([^]]*)\]", query["expr"])) - {"$__range"}:
            scrapes = (scrapes_in_rate_interval(query) if window == "$__rate_interval" else
                       seconds_of(window) // SHIPPED_SCRAPE_SECONDS)
            assert scrapes >= 4, query["expr"]


@pytest.mark.parametrize("uid", DASHBOARDS)
def test_whatever_can_raise_a_shipped_alert_is_shown(uid):
    rules = (SOURCE / "etc/prometheus/alerts.yml").read_text()
    # The table of growing processes stands in for the growers.
    used = set(re.findall(r"(?<!:)\bmemmond_\w+", rules)) - {"memmond_limit_grower_bytes_per_second"}

    assert used and used <= set(re.findall(r"\bmemmond_\w+", TEXTS[uid]))


@each_dashboard
def test_panels_fill_the_grid_and_do_not_overlap(dashboard):
    places = [panel["gridPos"] for panel in dashboard["panels"]]
    cells = [cell for at in places for cell in itertools.product(range(at["y"], at["y"] + at["h"]),
                                                                 range(at["x"], at["x"] + at["w"]))]

    assert sorted(cells) == list(itertools.product(range(max(cells)[0] + 1), range(GRID_COLUMNS)))
    assert len({panel["id"] for panel in dashboard["panels"]}) == len(places)


@each_dashboard
def test_every_query_follows_the_chosen_data_source_job_and_host(dashboard):
    lookups = [variable for variable in variables(dashboard).values() if variable["type"] == "query"]
    for each in panels(dashboard) + annotations(dashboard) + lookups:
        assert each["datasource"]["uid"] == "${datasource}"
        for query in each.get("targets", [each] if "expr" in each else []):
            assert "memmond_" not in SELECTOR.sub("", query["expr"])
            for selector in SELECTOR.findall(query["expr"]):
                assert re.search(r'\{job="\$job",instance=~?"\$instance"', selector)


@each_dashboard
def test_styles_and_orders_name_columns_and_lines_that_exist(dashboard):
    for panel in panels(dashboard):
        targets = panel["targets"]
        names = {target.get("legendFormat") for target in targets}
        if panel["type"] == "table":
            options = organized(panel)
            values = {f"Value #{target['refId']}" for target in targets} if len(targets) > 1 else {"Value"}
            columns = options["renameByName"].keys() | options["excludeByName"].keys()
            assert {column for column in columns if column.startswith("Value")} == values
            assert options["indexByName"].keys() == options["renameByName"].keys()
            names = set(options["renameByName"].values())

        overrides = panel.get("fieldConfig", {}).get("overrides", [])
        assert {override["matcher"]["options"] for override in overrides} <= names
        assert {order["displayName"] for order in panel["options"].get("sortBy", [])} <= names
        assert len({target["refId"] for target in targets}) == len(targets)


@pytest.mark.parametrize("uid", DASHBOARDS)
def test_links_lead_to_a_dashboard_and_set_only_its_variables(uid):
    links = re.findall(r'"/d/([\w-]+)\?([^"]*)"', TEXTS[uid])

    assert links and DASHBOARDS[uid]["uid"] == uid
    for destination, query in links:
        passed = set(re.findall(r"\$\{(\w+):queryparam\}", query))
        assert {"datasource", "job"} <= passed <= variables(DASHBOARDS[uid]).keys()
        assert passed | set(re.findall(r"var-(\w+)=", query)) <= variables(DASHBOARDS[destination]).keys()
