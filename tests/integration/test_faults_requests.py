"""Each allocation of a request fails in turn. The reply is whole and right, or plainly a failure."""

import contextlib
import gzip
import http.client
import json
import re
import shutil
import struct

import pytest

from support import MIB, SOURCE
from support.access import WebSettings, basic
from support.agent import JvmTable
from support.certificates import Certificate, bcrypt
from support.client import Client
from support.heap import start_keeping
from support.incidents import GOLDEN
from support.stand_in import StandIn
from support.starve import Starver

ROUTES = json.loads((SOURCE / "src/web/openapi.json").read_text())["paths"]
QUERIES = {"history": "?subject=pool&pid={pid}&pool=native-heap", "sampling": "?enabled=true",
           "compare": "?group={name}", "parts": "?subject=host&since=0",
           **dict.fromkeys(["cgroups", "groups", "pools", "processes"], "?limit=20&sparkline=8")}
INCIDENT = json.loads(GOLDEN.read_text())["id"]
SETTINGS = "export: {max_cgroups: 3, process_exporter_names: true}\n"
PPROF_TIME_FIELD = 9
SAMPLES = 60

LASTING = pytest.mark.parametrize("lasting", [False, True], ids=["once", "from then on"])


class Scene:
    """A daemon with both kinds of agent and an incident. It has stopped polling, so its answers hold."""

    def __init__(self, start_daemon, make_folder, cleanup, namespace, lasting, *flags):
        self.starver = Starver(make_folder(), lasting)
        state_dir = make_folder()
        (state_dir / "incidents").mkdir()
        shutil.copy(GOLDEN, state_dir / f"incidents/{INCIDENT}.json")
        self.daemon = daemon = start_daemon("--state-dir", state_dir, *flags, env=self.starver.env,
                                            interval=None, max_interval=None, namespace=namespace,
                                            settings=SETTINGS + "interval: 50ms")

        self.native = start_keeping(daemon, namespace, cleanup)
        jvm = cleanup.enter_context(contextlib.closing(JvmTable()))
        jvm.fill_stack([0], 1, 0)
        jvm.write_figures(2, MIB)
        jvm.write(jvm.ANSWER, struct.pack("=5Q", 1 << 60, 1, 2 * MIB, MIB, 1000))
        self.jvm = cleanup.enter_context(contextlib.closing(StandIn(namespace)))
        self.jvm.tell(daemon, jvm.GREETING, jvm.fd)
        daemon.wait_for_process(self.native.pid, agent="native", group=self.native.name)
        daemon.wait_for_pool(self.jvm.pid, "jvm-heap")
        daemon.reload(SETTINGS + "interval: 1h\nmax_interval: 1h")

    def sweep(self, request, samples=SAMPLES, seconds=0):
        """The clock moves by `seconds` before each request, so that a cache runs out."""
        def attempt(number):
            self.starver.clock.set(self.starver.clock.seconds + seconds)
            self.starver.arm(number, requests=True)
            try:
                response = request()
            except (OSError, http.client.RemoteDisconnected):
                response = None
            self.starver.disarm()
            if response and response.status == 200:
                assert essence(response) == expected
            else:
                assert self.starver.fired and (not response or response.status == 503), response
                assert essence(request()) == expected

        expected = essence(request())
        return self.starver.sweep(attempt, samples)


@pytest.fixture
def make_scene(start_daemon, make_folder, cleanup, namespace):
    return lambda *arguments: Scene(start_daemon, make_folder, cleanup, namespace, *arguments)


def read_varint(data, position):
    value = shift = 0
    while data[position] & 0x80:
        value, shift, position = value | (data[position] & 0x7f) << shift, shift + 7, position + 1
    return value | data[position] << shift, position + 1


def essence(response):
    """The whole body, less what tells the time."""
    assert response.status == 200, response.body
    body = gzip.decompress(response.body) if response.body.startswith(b"\x1f\x8b") else response.body
    if response.headers["Content-Type"] != "application/octet-stream":
        return re.sub(rb'("time":|\nmemmond_snapshot_age_seconds |\{bound="memory"\} )[\d.]+', rb"\1", body)
    fields, end = [], 0
    while end < len(body):
        start = end
        tag, end = read_varint(body, end)
        value, end = read_varint(body, end)
        end += value if tag & 7 == 2 else 0
        fields += [body[start:end]] if tag >> 3 != PPROF_TIME_FIELD else []
    return fields


@LASTING
def test_every_route(make_scene, lasting):
    scene = make_scene(lasting)

    for route, [method] in [*ROUTES.items(), ("/", ["get"])]:
        last = route.split("/")[-1]
        pid = scene.jvm.pid if last == "collect" else scene.native.pid
        path = (route + QUERIES.get(last, "")).format(pid=pid, name=scene.native.name, id=INCIDENT)
        print(route)
        scene.sweep(lambda: scene.daemon.unix.request(path, method.upper()), seconds=3 * (last == "metrics"))


@LASTING
def test_a_compressed_scrape_and_a_jvms_profile(make_scene, lasting):
    scene = make_scene(lasting)

    scene.sweep(lambda: scene.daemon.tcp.request("/metrics", headers={"Accept-Encoding": "gzip"}), seconds=3)
    scene.sweep(lambda: scene.daemon.tcp.request(f"/api/v1/processes/{scene.jvm.pid}/heap"))


def test_a_profile_whose_names_must_be_looked_up(make_scene):
    scene = make_scene(False)
    path = f"/processes/{scene.native.pid}/debug/pprof/heap"

    assert b"keep_objects" in gzip.decompress(scene.daemon.unix.request(path).body)
    scene.sweep(lambda: scene.daemon.unix.request(path), samples=24, seconds=3600)


@LASTING
@pytest.mark.parametrize("tls", [False, True], ids=["plain", "TLS"])
def test_a_password_that_must_be_checked(make_scene, tmp_path, require, lasting, tls):
    require("htpasswd")
    authority = Certificate(tmp_path, "authority")
    web = WebSettings(tmp_path).write(tls and authority.issue("server"), users={"a": bcrypt("right")})
    scene = make_scene(lasting, *web.flags)
    # A right password is remembered for one address.
    sources = (f"127.0.{high}.{low}" for high in range(256) for low in range(1, 255))

    def request():
        client = Client(scene.daemon.url, tls and authority.context(), next(sources))
        try:
            return client.request("/api/v1/host", headers=basic("a", "right"))
        except http.client.IncompleteRead as error:
            # GnuTLS allocates for each record, so the head may have gone. Its length gives the break away.
            assert tls
            raise ConnectionError from error
    scene.sweep(request)
    assert scene.daemon.metric("memmond_wrong_passwords_total") == 0
