"""The description at /api/v1/openapi.json, held against real replies and against memmond(8)."""

import contextlib
import gzip
import json
import os
import re
import shutil
import signal
import subprocess
from urllib.parse import quote, urlencode, urljoin

import pytest
from jsonschema import Draft202012Validator, ValidationError, validators

from support import MEMMOND, MIB, SOURCE, field_names, wait_for
from support.daemon import run
from support.heap import AGENT, HEAP_PROGRAM, Profiled
from support.incidents import KillScene, wait_for_incident
from support.jvm import OutOfMemory, collect, needs_agent
from support.past import PastHost
from support.procfs import FakeProcfs
from support.scene import CRITICAL_BY_SECONDS, LEAKER, SERVICE, Scene

API = "/api/v1"
DESCRIPTION = f"{API}/openapi.json"
HISTORY = f"{API}/history"
WHY = f"{API}/why"
COLLECT = f"{API}/processes/{{pid}}/collect"
SAMPLING = f"{API}/processes/{{pid}}/sampling"
COMPARE = f"{API}/compare"
NOTIFY = f"{API}/notify/test"
LISTS = {"cgroups": "cgroup", "groups": "group", "processes": "process", "pools": "pool"}


def nodes(tree):
    """Every object in it."""
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from nodes(child)


def inlined(tree, document):
    """Without references. Each array gets a mark, which all its copies share."""
    if isinstance(tree, list):
        return [inlined(child, document) for child in tree]
    if not isinstance(tree, dict):
        return tree
    result = {key: inlined(child, document) for key, child in tree.items()}
    if "$ref" in result:
        _, _, section, name = result.pop("$ref").split("/")
        return inlined(document["components"][section][name], document) | result
    return result | {"mark": id(tree)} if "items" in tree else result


def close(tree):
    """Merge the parts of each allOf, so that keys which none of them describes can be forbidden."""
    for schema in reversed(list(nodes(tree))):
        for part in schema.pop("allOf", ()):
            assert part.keys() <= {"type", "description", "properties", "required", "additionalProperties"}
            properties = schema.get("properties", {})
            assert not properties.keys() & part["properties"].keys(), "a key is described twice"
            schema.update(type="object", properties=properties | part["properties"],
                          required=schema.get("required", []) + part["required"])
        if "properties" in schema:
            schema.setdefault("additionalProperties", False)
    return tree


class Description:
    """Checks each reply, and keeps count of what no reply has shown yet."""

    def __init__(self, daemon):
        self.document = daemon.tcp.json(DESCRIPTION)
        paths = close(inlined(self.document["paths"], self.document))
        self.operations = {path: operation | {"method": method.upper()}
                           for path, item in paths.items() for method, operation in item.items()}
        assert len(self.operations) == sum(map(len, paths.values())), "a path has two methods"
        self.unseen_arrays = {node["mark"]: node for node in nodes(paths) if "mark" in node}
        self.unseen_replies = {(path, int(status), media) for path, operation in self.operations.items()
                               for status, response in operation["responses"].items()
                               for media in response["content"]}
        self.unseen_parameters = {(path, name) for path in paths for name in self.parameters(path)}
        self._validator = validators.extend(Draft202012Validator, {"mark": self._see_array})

    def _see_array(self, _validator, mark, instance, _schema):
        if instance:
            self.unseen_arrays.pop(mark, None)

    def parameters(self, path):
        return {each["name"]: each for each in self.operations[path].get("parameters", ())}

    def validate(self, path, body, status=200):
        content = self.operations[path]["responses"][str(status)]["content"]
        self._validator(content["application/json"]["schema"]).validate(body)

    def call(self, client, path, statuses=(200,), headers=None, **values):
        """`values` fill the path, and the rest of them the query."""
        operation = self.operations[path]
        query = {name: json.dumps(value) if isinstance(value, bool) else value
                 for name, value in values.items() if f"{{{name}}}" not in path}
        url = path.format_map({name: quote(str(value), safe="") for name, value in values.items()})
        response = client.request(f"{url}?{urlencode(query)}", operation["method"], headers)
        media = response.headers.get_content_type()

        assert response.status in statuses, (url, query, response.body)
        assert media in operation["responses"][str(response.status)]["content"]
        self.unseen_replies.discard((path, response.status, media))
        if response.status == 200:
            assert values.keys() <= self.parameters(path).keys()
            self.unseen_parameters -= {(path, name) for name in values}
        if media != "application/json":
            assert gzip.decompress(response.body) if media == "application/octet-stream" else response.body
            return None
        self.validate(path, response.json(), response.status)
        return response.json()

    def call_with_each_parameter(self, client, path, **needed):
        self.call(client, path, **needed)
        for name, parameter in self.parameters(path).items():
            for value in samples(parameter["schema"]) if parameter["in"] == "query" else ():
                # A process here has only one of the agents, and the daemon has no --follow.
                statuses = {"agent": (200, 404), "exited": (200 if value == "false" else 400,)}
                self.call(client, path, statuses.get(name, (200,)), **needed | {name: value})


def samples(schema):
    """Each value that it names, or else one of its type."""
    named = [schema[key] for key in ("minimum", "maximum", "default") if key in schema]
    return (schema.get("enum", []) + schema.get("examples", []) + named
            or {"string": ["text"], "integer": [1], "number": [], "boolean": [False, True]}[schema["type"]])


def check_lists(api, daemon):
    """And the history of their first items, asked for with all their labels."""
    for plural, kind in LISTS.items():
        path = f"{API}/{plural}"
        labels = set(api.parameters(path)["sort"]["schema"]["enum"]) - set(field_names())
        assert labels and labels <= api.parameters(path).keys()
        for item in api.call(daemon.tcp, path, sparkline=8, limit=20)[plural][:3]:
            api.call(daemon.tcp, HISTORY, (200, 404), subject=kind,
                     **{name: item[name] or "" for name in labels})
            if kind != "group" and item["trend"] != "growing":
                api.call(daemon.tcp, WHY, (200, 404), subject=kind,
                         **{name: item[name] or "" for name in labels & api.parameters(WHY).keys()})
    api.call(daemon.tcp, HISTORY, subject="host")
    api.call(daemon.tcp, HISTORY, [404], subject="group", group="no such group")


def check_a_leak_under_a_limit(api, scene):
    """Every route that names no subject in its path, and an incident that has no heap."""
    daemon = scene.start()
    scene.play(CRITICAL_BY_SECONDS)
    incident = wait_for_incident(daemon, kind="critical-alert", has_heap=False)

    for path in api.operations:
        if "{" not in path and path not in (HISTORY, WHY, COMPARE, NOTIFY, f"{API}/advice", f"{API}/parts"):
            api.call_with_each_parameter(daemon.tcp, path)
        elif "{id}" in path:
            api.call(daemon.tcp, path, [404 if path.endswith("/heap") else 200], id=incident["id"])
    api.call(daemon.tcp, WHY)
    api.call(daemon.tcp, WHY, [404], subject="cgroup", unit="no such unit")
    api.call(daemon.tcp, "/metrics", headers={"Accept": "application/openmetrics-text"})
    check_lists(api, daemon)
    check_the_past(api, daemon)


def check_the_past(api, daemon):
    now = daemon.host()["time"]
    for path in "host", *LISTS:
        api.call(daemon.tcp, f"{API}/{path}", at=now)
        api.call(daemon.tcp, f"{API}/{path}", [404], at=1)
    api.call(daemon.tcp, HISTORY, subject="host", since=0, until=now, points=5)
    api.call(daemon.tcp, f"{API}/lives", since=0, until=now)
    for subject, key in (("host", {}), ("group", {"group": "leaker"}), ("process", {"pid": LEAKER}),
                         ("cgroup", {"cgroup": SERVICE}), ("cgroup", {"unit": "web"})):
        api.call(daemon.tcp, f"{API}/parts", subject=subject, since=0, until=now, points=5, **key)
    api.call(daemon.tcp, f"{API}/parts", [404], subject="pool", pid=LEAKER, pool="no such pool")
    for path, more in (COMPARE, {"age": "1m"}), (f"{API}/advice", {}):
        api.call(daemon.tcp, path, group="leaker", **more)
        api.call(daemon.tcp, path, unit="web")
        api.call(daemon.tcp, path, [404], group="no such group")
    daemon.reload("notify: [{command: [/bin/true]}]")
    api.call(daemon.unix, NOTIFY)
    api.call(daemon.tcp, NOTIFY, [403])
    daemon.reload("history: {keep: 0}")
    api.call(daemon.tcp, f"{API}/lives", [404])


def check_a_restart_and_a_rise(api, host):
    daemon = host.start()
    host.step(job_20=50)
    host.procfs.start_ticks = 100 * (host.clock.seconds + 10)
    host.step(10, job_20=None, job_21=50)
    for size in range(60, 120, 10):
        host.step(job_21=size)
    api.call(daemon.tcp, f"{API}/alerts")
    api.call(daemon.tcp, f"{API}/parts", subject="host")


def check_agents(api, daemon, native, jvm):
    """Every route that names a process, a group or an incident, but those that act."""
    native.command(f"cache {8 * MIB}")
    daemon.wait_for_pool(native.pid, "native-heap")
    daemon.wait_for_pool(jvm.pid, "jvm-heap", oom_errors_total=0)
    for program in native, jvm:
        daemon.wait_for_process(program.pid, group=program.name)
    with pytest.raises(OutOfMemory):
        jvm.command("leak", 1 << 50)
    incident = wait_for_incident(daemon, kind="jvm-oom", pid=jvm.pid, has_heap=True)
    known = {"pid": [native.pid, jvm.pid], "name": [native.name, jvm.name], "id": [incident["id"]]}

    for path, operation in api.operations.items():
        for name in re.findall(r"{(\w+)}", path) if operation["method"] == "GET" else ():
            for value in known[name]:
                api.call_with_each_parameter(daemon.tcp, path, **{name: value})
    api.call(daemon.tcp, f"{API}/profile-targets")
    api.call(daemon.tcp, f"{API}/incidents")
    check_lists(api, daemon)
    return incident


def check_actions(api, daemon, native, jvm, jvm_that_never_collects):
    api.call_with_each_parameter(daemon.unix, SAMPLING, pid=native.pid, enabled=True)
    api.call_with_each_parameter(daemon.unix, COLLECT, pid=jvm.pid)
    for path in (SAMPLING, COLLECT):
        api.call(daemon.tcp, path, [403], pid=jvm.pid)
    daemon.wait_for_process(jvm_that_never_collects.pid, agent="jvm")
    api.call(daemon.unix, COLLECT, [409], pid=jvm_that_never_collects.pid)

    with contextlib.ExitStack() as stack:
        jvm.child.send_signal(signal.SIGSTOP)
        stack.callback(jvm.child.send_signal, signal.SIGCONT)
        os.waitid(os.P_PID, jvm.pid, os.WSTOPPED | os.WNOWAIT)
        api.call(daemon.unix, COLLECT, [504], pid=jvm.pid, timeout="10ms")
        for _ in range(16):
            connection = stack.enter_context(contextlib.closing(daemon.unix.connection()))
            connection.request("POST", COLLECT.format(pid=jvm.pid) + "?timeout=60s")
        wait_for(lambda: collect(daemon, jvm.pid, "?timeout=10ms").status == 503, "a full queue")
        api.call(daemon.unix, COLLECT, [503], pid=jvm.pid)


def check_errors(api, daemon, pid, incident):
    """Even the routes that ignore stray parameters refuse a NUL, and no PID reaches 2^22."""
    for path, operation in api.operations.items():
        names = re.findall(r"{(\w+)}", path)
        if "400" in operation["responses"]:
            api.call(daemon.unix, path, [400], **dict.fromkeys(names, pid), stray="\0")
        if names:
            api.call(daemon.unix, path, [404], **dict.fromkeys(names, 1 << 22))

    file = daemon.state_dir / f"incidents/{incident['id']}.json"

    def damage_and_ask(path):
        """The daemon may not have written the file for the last time."""
        assert file.exists()
        file.write_text("damaged")
        return api.call(daemon.tcp, path, [503], id=incident["id"])

    for path in api.operations:
        if "{id}" in path:
            wait_for(lambda: damage_and_ask(path))


@needs_agent
def test_all_that_is_described_is_seen_in_a_reply_and_nothing_else_is(daemon, start_daemon, start_jvm, procfs,
                                                                      make_folder, cleanup):
    api = Description(daemon)
    check_a_leak_under_a_limit(api, Scene(start_daemon, procfs, make_folder))
    check_a_restart_and_a_rise(api, PastHost(start_daemon, FakeProcfs(make_folder()), make_folder))

    folder = make_folder()
    subprocess.run(["strip", "-o", folder / "heap", HEAP_PROGRAM], check=True)
    native = Profiled(daemon, folder / "heap", {"LD_PRELOAD": shutil.copy(AGENT, folder)})
    cleanup.callback(native.exit)
    jvm = start_jvm(heap="32m", agent="", daemon=daemon)
    incident = check_agents(api, daemon, native, jvm)
    api.call(daemon.tcp, f"{API}/parts", subject="pool", pid=jvm.pid, pool="jvm-heap", container_id="")
    check_actions(api, daemon, native, jvm, start_jvm(collector="Epsilon", agent="", daemon=daemon))
    check_errors(api, daemon, native.pid, incident)

    # The other routes give 503 only before the first poll or when the kernel fails the daemon.
    assert {reply for reply in api.unseen_replies if reply[1] != 503} == set()
    assert api.unseen_parameters == set()
    assert list(api.unseen_arrays.values()) == []


def test_kills_of_known_and_unknown_victims_and_stored_incidents_fit(start_daemon, procfs, make_folder):
    scene = KillScene(start_daemon, procfs, make_folder)
    scene.store("from-the-first-release")
    daemon = scene.start()
    api = Description(daemon)
    with daemon.stopped():
        scene.count_kills(1)
    assert wait_for_incident(daemon, victim="unknown")["process"] is None
    wait_for_incident(daemon, pid=scene.kill("victim"))

    incidents = api.call(daemon.tcp, f"{API}/incidents")["incidents"]
    assert len(incidents) > 1
    for incident in incidents:
        api.call(daemon.tcp, f"{API}/incidents/{{id}}", id=incident["id"])


def test_a_missing_or_mistyped_field_is_refused_and_a_new_key_only_by_these_tests(daemon):
    api = Description(daemon)
    path, host = f"{API}/host", daemon.host()
    reply = api.document["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]
    published = Draft202012Validator(reply["schema"] | {"components": api.document["components"]})

    assert published.is_valid(host | {"new": 1})
    assert not any(node.get(key) is False for node in nodes(api.document)
                   for key in ("additionalProperties", "unevaluatedProperties"))
    with pytest.raises(ValidationError):
        api.validate(path, host | {"new": 1})
    for wrong in (host | {"trend": "up"}, host | {"peak_bytes": "1"},
                  {key: value for key, value in host.items() if key != "peak_bytes"}):
        assert not published.is_valid(wrong)


def test_it_has_the_version_and_every_field_and_works_under_a_sub_path(daemon):
    document = daemon.tcp.json(DESCRIPTION)
    schemas = document["components"]["schemas"]

    assert document["info"]["version"] in run(MEMMOND, "--version").stdout.split()
    assert all(schemas[name]["description"] for name in field_names())
    assert not any("x-fields-of" in node for node in nodes(document))
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    [server] = document["servers"]
    assert urljoin(f"http://proxy/memory{DESCRIPTION}", server["url"]) == "http://proxy/memory/"


def routes_in_the_manual():
    """From the tags of the section HTTP, where a word in italics stands for a parameter."""
    section = (SOURCE / "man/memmond.8.in").read_text().split("\n.SH HTTP\n")[1].split("\n.SH ")[0]
    for macro, tag in re.findall(r"^\.TP\n\.(\w+) (.*)", section, re.MULTILINE):
        words = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', tag)]
        text = "".join(f"{{{word}}}" if macro == "BI" and i % 2 else word for i, word in enumerate(words))
        text = re.sub(r"\\f.|\\", "", re.sub(r"\\fI(\w+)\\fP", r"{\1}", text))
        for method, path in re.findall(r"(POST )?(/[^\s,?]*)", text):
            yield method.strip() or "GET", path
            if path.endswith("/pprof/heap") and "{id}" not in path:
                yield "GET", path.removesuffix("heap") + "allocs"


def test_the_manual_has_the_same_routes(daemon):
    described = {(operation["method"], path) for path, operation in Description(daemon).operations.items()}

    assert described == {(method, path) for method, path in routes_in_the_manual()
                         if path != "/" and not path.startswith("/assets/")}
