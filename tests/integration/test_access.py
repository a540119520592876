"""A local user learns nothing from the daemon that /proc would deny them."""

import contextlib
import gzip
import json
import os
import re

import pytest

from support import MIB, PATIENCE_SECONDS, wait_for
from support.access import WebSettings, basic
from support.certificates import Certificate, bcrypt
from support.client import assert_error
from support.incidents import GOLDEN, KillScene, wait_for_incident
from support.scene import CRITICAL_BY_SECONDS, Scene
from support.stall import Stall
from support.users import ADMIN_GROUP, ALICE, BOB, UserClient, Users, as_user

pytestmark = pytest.mark.root

SECRET = b"keep_objects"
REMEDY = "sudo usermod -aG memmond bob"
INCIDENT = json.loads(GOLDEN.read_text())
PROC_GROUP = 61020

each_way_in = pytest.mark.parametrize("way", ["socket_path", "url"], ids=["api.sock", "TCP"])


@pytest.fixture
def users(namespace, make_folder, cleanup):
    return Users(namespace, make_folder(), cleanup)


@pytest.fixture
def state_dir(make_folder):
    """With one incident of Alice's, as a release that wrote no owner_uid left it."""
    folder = make_folder()
    (folder / "incidents").mkdir()
    incident = INCIDENT | {"process": INCIDENT["process"] | {"uid": ALICE}}
    (folder / f"incidents/{INCIDENT['id']}.json").write_text(json.dumps(incident))
    return folder


@pytest.fixture
def daemon(start_daemon, namespace, users, state_dir):
    return start_daemon("--state-dir", state_dir, namespace=namespace)


def stack_routes(program):
    return [f"{prefix}/{owner}/{suffix}" for owner in (f"processes/{program.pid}", f"groups/{program.name}")
            for prefix, suffix in (("/api/v1", "heap"), ("", "debug/pprof/heap"), ("", "debug/pprof/allocs"))]


def text_of(response):
    assert response.status == 200, response.body
    return gzip.decompress(response.body) if response.body.startswith(b"\x1f\x8b") else response.body


def sees_stacks(client, program):
    response = client.request(stack_routes(program)[0])
    return response.status != 403 and SECRET in text_of(response)


def remount_proc(namespace, options):
    assert namespace.popen(["mount", "-o", f"remount,{options}", "/proc"]).wait(PATIENCE_SECONDS) == 0


# Stacks

@each_way_in
def test_stacks_are_for_the_owner_and_root(daemon, users, way):
    program = users.start_profiled(daemon, ALICE)
    root, alice, bob = (UserClient(getattr(daemon, way), uid) for uid in (0, ALICE, BOB))

    for route in stack_routes(program):
        assert SECRET in text_of(root.request(route)) and SECRET in text_of(alice.request(route))
        assert_error(bob.request(route), 403, REMEDY)
    assert bob.json(f"/api/v1/processes/{program.pid}")["uid"] == ALICE
    wait_for(lambda: bob.metrics().value("memmond_agents") == 1, "the next poll")


@pytest.mark.parametrize("address", ["[::1]:0", "127.0.0.2:0"])
def test_the_user_is_known_on_any_loopback_address(start_daemon, namespace, users, address):
    daemon = start_daemon(namespace=namespace, listen=address)
    program = users.start_profiled(daemon, ALICE)

    assert [sees_stacks(UserClient(daemon.url, uid), program) for uid in (ALICE, BOB)] == [True, False]


@each_way_in
def test_joining_and_leaving_the_group_need_no_new_login(daemon, users, way):
    program = users.start_profiled(daemon, ALICE)
    bob = UserClient(getattr(daemon, way), BOB)
    assert not sees_stacks(bob, program)

    users.set_admins(BOB)
    wait_for(lambda: sees_stacks(bob, program), "Bob to be let in")
    users.set_admins()
    wait_for(lambda: not sees_stacks(bob, program), "Bob to be shut out")


def test_a_service_that_is_given_the_group_is_let_in_on_the_unix_socket(daemon, users):
    program = users.start_profiled(daemon, ALICE)

    assert sees_stacks(UserClient(daemon.socket_path, BOB, groups=[ADMIN_GROUP]), program)


def test_the_refusal_says_how_to_make_the_group_where_there_is_none(daemon, users):
    program = users.start_profiled(daemon, ALICE)
    (users.folder / "group").write_text("root:x:0:\n")

    assert_error(UserClient(daemon.url, BOB).request(stack_routes(program)[0]), 403,
                 f"sudo groupadd -r memmond && {REMEDY}")


def test_a_process_that_the_kernel_closes_to_its_user_is_closed_at_once(daemon, users):
    program = users.start_profiled(daemon, ALICE)
    alice = UserClient(daemon.url, ALICE)
    assert sees_stacks(alice, program)

    program.command("seal")

    maps = users.namespace.popen([*as_user(ALICE), "head", "-c0", f"/proc/{program.pid}/maps"])
    assert maps.wait(PATIENCE_SECONDS) != 0
    assert not sees_stacks(alice, program) and sees_stacks(daemon.tcp, program)


def test_a_group_gives_each_user_their_own_part_and_says_so(daemon, users):
    program = users.start_profiled(daemon, ALICE)
    users.start_profiled(daemon, BOB, name=program.name)
    bob, route = UserClient(daemon.url, BOB), f"/api/v1/groups/{program.name}/heap"

    whole, part = daemon.tcp.json(route), bob.json(route)

    assert (whole["processes"], part["processes"]) == (2, 1)
    assert whole["live_bytes"] == 2 * part["live_bytes"]
    assert REMEDY in part["withheld"] and "withheld" not in whole
    assert REMEDY.encode() in text_of(bob.request(f"/groups/{program.name}/debug/pprof/heap"))


def test_a_client_that_has_closed_its_socket_is_not_taken_for_root(daemon, users):
    """The kernel reports such a socket as root's. Nobody can read the reply, so a wait shows what it was."""
    program = users.start_profiled(daemon, ALICE)

    with daemon.stopped(), UserClient(daemon.url, BOB).connect() as connection:
        connection.sendall(f"GET {stack_routes(program)[1]}?seconds=60 HTTP/1.0\r\n\r\n".encode())
    daemon.wait_for_polls(3)

    assert daemon.metric("memmond_reply_bytes") == 0


def test_a_user_database_that_hangs_holds_up_nobody_else(daemon, users, cleanup):
    program = users.start_profiled(daemon, ALICE)
    assert sees_stacks(daemon.tcp, program)
    cleanup.enter_context(contextlib.closing(Stall())).cover(users.namespace, "/etc/group")

    assert_error(UserClient(daemon.url, BOB).request(stack_routes(program)[0]), 403, "does not answer")
    assert sees_stacks(UserClient(daemon.url, ALICE), program)
    daemon.wait_for_polls()


# Ports on which the operator decides

def test_a_port_beyond_loopback_serves_everyone(start_daemon, namespace, users):
    daemon = start_daemon(namespace=namespace, listen="0.0.0.0:0")
    program = users.start_profiled(daemon, ALICE)
    bob = UserClient(daemon.url.replace("0.0.0.0", "127.0.0.1"), BOB)

    assert sees_stacks(bob, program)
    assert bob.request("/metrics", headers={"Host": "web1.fleet.example"}).status == 200


def test_a_password_lets_its_holder_see_everything(start_daemon, namespace, users, tmp_path, require):
    require("htpasswd")
    daemon = start_daemon(*WebSettings(tmp_path).write(users={"a": bcrypt("b")}).flags, namespace=namespace)
    program = users.start_profiled(daemon, ALICE)

    reply = UserClient(daemon.url, BOB).request(stack_routes(program)[0], "GET", basic("a", "b"))
    assert SECRET in text_of(reply)
    assert not sees_stacks(UserClient(daemon.socket_path, BOB), program)


@pytest.mark.parametrize("kind, trusted",
                         [("RequireAndVerifyClientCert", True), ("RequireAnyClientCert", False)])
def test_only_a_verified_certificate_does_so(start_daemon, namespace, users, tmp_path, require, kind,
                                             trusted):
    require("openssl")
    authority = Certificate(tmp_path, "authority")
    tls = {"client_auth_type": kind} | ({"client_ca_file": authority.path} if trusted else {})
    settings = WebSettings(tmp_path).write(authority.issue("server"), **tls)
    daemon = start_daemon(*settings.flags, namespace=namespace)
    program = users.start_profiled(daemon, ALICE)
    context = authority.context(authority.issue_to_client("client"))

    assert sees_stacks(UserClient(daemon.url, ALICE, tls=context), program)
    assert sees_stacks(UserClient(daemon.url, BOB, tls=context), program) == trusted


# Incidents

@each_way_in
def test_an_incidents_stacks_are_for_the_victims_owner(daemon, way):
    alice, bob = (UserClient(getattr(daemon, way), uid) for uid in (ALICE, BOB))
    route = f"/api/v1/incidents/{INCIDENT['id']}"
    whole = daemon.unix.json(route)

    assert whole["heap"]["stacks"] and alice.json(route) == whole
    part = bob.json(route)
    assert REMEDY in part.pop("withheld")
    assert part == whole | {"heap": None, "heap_views": None}
    for path in (f"{route}/heap", f"/incidents/{INCIDENT['id']}/debug/pprof/heap"):
        assert alice.request(path).status == 200
        assert_error(bob.request(path), 403, REMEDY)


@pytest.mark.parametrize("owner", [ALICE, 0], ids=["open", "closed to its user"])
def test_an_incident_remembers_the_owner_across_a_restart(start_daemon, procfs, make_folder, owner):
    scene = KillScene(start_daemon, procfs, make_folder)
    daemon = scene.start()
    pid = scene.add("victim")
    with daemon.stopped():
        procfs.set_process(pid, "victim", anon=49 * MIB, uid=ALICE)
        os.chown(procfs.root / f"{pid}/status", owner, owner)
    daemon.wait_for_process(pid, uid=ALICE)
    scene.end(pid, kills=1)
    route = f"/api/v1/incidents/{wait_for_incident(daemon, owner_uid=owner)['id']}/heap"

    status = UserClient(scene.restart().url, ALICE).request(route).status

    assert status == (404 if owner == ALICE else 403)


def test_memmon_says_what_is_kept_back_and_how_to_be_let_in(daemon, users):
    program = users.start_profiled(daemon, ALICE)

    for arguments in (["heap", program.pid], ["incidents", INCIDENT["id"], "--output=folded"]):
        refused = users.memmon(daemon, BOB, *arguments)
        assert (refused.returncode, refused.stdout) == (1, "") and REMEDY in refused.stderr
        assert users.memmon(daemon, ALICE, *arguments).stdout
    story = users.memmon(daemon, BOB, "incidents", INCIDENT["id"])
    assert story.returncode == 0 and "not yours to see" in story.stdout and REMEDY in story.stderr
    assert "may not see the stacks" in users.memmon(daemon, BOB, "doctor").stdout


# hidepid

# A poll may see a program under these names, before it has its own.
LAUNCHERS = {"setpriv", "env", "heap"}


@each_way_in
def test_under_hidepid_no_route_tells_of_another_users_process(daemon, users, way):
    hers, his = (users.start_profiled(daemon, uid) for uid in (ALICE, BOB))
    daemon.wait_for_pool(hers.pid, "native-heap")
    daemon.wait_for_pool(his.pid, "native-heap")
    bob = UserClient(getattr(daemon, way), BOB)
    assert bob.request(f"/api/v1/processes/{hers.pid}").status == 200

    remount_proc(users.namespace, "hidepid=2")

    for plural in ("processes", "groups", "pools"):
        listing = bob.json(f"/api/v1/{plural}")
        assert [item["group"] for item in listing[plural] if item["group"] not in LAUNCHERS] == [his.name]
        assert listing["total"] == len(listing[plural]) and REMEDY in listing["withheld"]
        past = bob.json(f"/api/v1/{plural}", at=listing["time"])
        assert {item["group"] for item in past[plural]} - LAUNCHERS == {his.name}
        assert REMEDY in past["withheld"]
    for route in "lives", "advice", "history?subject=host&since=0":
        assert hers.name.encode() not in text_of(bob.request(f"/api/v1/{route}"))
    assert bob.request("/api/v1/notify/test", "POST").status == 403
    assert [target["labels"]["comm"] for target in bob.json("/api/v1/profile-targets")] == [his.name]
    assert bob.json("/api/v1/incidents")["incidents"] == []
    assert_error(bob.request("/metrics"), 403, REMEDY)
    assert sees_stacks(bob, his) and bob.ready()

    def refusal(route, **values):
        response = bob.request(route.format(**values))
        assert_error(response, 404, REMEDY)
        return re.sub("|".join(map(str, values.values())), "", response.body.decode())

    for route in ("/api/v1/processes/{pid}", "/api/v1/processes/{pid}/heap",
                  "/groups/{name}/debug/pprof/heap",
                  "/api/v1/history?subject=process&pid={pid}", "/api/v1/history?subject=group&group={name}",
                  "/api/v1/history?subject=pool&pid={pid}&pool=native-heap", "/api/v1/incidents/{id}",
                  "/api/v1/history?subject=process&pid={pid}&since=0", "/api/v1/compare?group={name}",
                  "/api/v1/advice?group={name}"):
        assert (refusal(route, pid=hers.pid, name=hers.name, id=INCIDENT["id"])
                == refusal(route, pid=99999, name="nonesuch", id="20200101-000000-1"))


def test_under_hidepid_an_own_incident_names_no_neighbours(daemon, users):
    remount_proc(users.namespace, "hidepid=2")

    incident = UserClient(daemon.url, ALICE).json(f"/api/v1/incidents/{INCIDENT['id']}")

    assert INCIDENT["neighbours"] and incident["neighbours"] == []
    assert incident["heap"] == INCIDENT["heap"] and "hidepid" in incident["withheld"]


def test_under_hidepid_a_leak_endangers_a_limit_without_a_name(start_daemon, procfs, make_folder):
    scene = Scene(start_daemon, procfs, make_folder)
    daemon = scene.start()
    scene.play(CRITICAL_BY_SECONDS)
    wait_for(lambda: daemon.unix.json("/api/v1/alerts")["alerts"][0]["growers"])
    (procfs.root / "1").mkdir(exist_ok=True)
    procfs.write("1/mountinfo", "22 1 0:21 / /proc rw - proc proc rw,hidepid=invisible\n")
    scene.clock.set(scene.clock.seconds + 61)
    bob = UserClient(daemon.url, BOB)

    assert bob.json("/api/v1/alerts")["alerts"][0]["limit_cgroup"]
    for route in ("alerts", "host", "cgroups", "incidents"):
        assert scene.leaker_name.encode() in daemon.tcp.request(f"/api/v1/{route}").body
        assert scene.leaker_name.encode() not in text_of(bob.request(f"/api/v1/{route}"))


@each_way_in
def test_the_group_that_hidepid_exempts_sees_processes_but_no_stacks(daemon, users, way):
    program = users.start_profiled(daemon, ALICE)
    users.set_admins(more_groups=f"proc:x:{PROC_GROUP}:bob\n")
    remount_proc(users.namespace, f"hidepid=2,gid={PROC_GROUP}")
    bob = UserClient(getattr(daemon, way), BOB)

    wait_for(lambda: bob.metrics().value("memmond_agents") == 1, "the next poll")
    assert not sees_stacks(bob, program)


def test_memmon_warns_that_a_list_is_only_a_part(daemon, users):
    hers = users.start_profiled(daemon, ALICE)
    remount_proc(users.namespace, "hidepid=2")

    result = users.memmon(daemon, BOB, "list")

    assert result.returncode == 0 and hers.name not in result.stdout and REMEDY in result.stderr


def test_prometheus_scrapes_as_its_own_user_and_under_hidepid_from_within_the_group(daemon, users,
                                                                                    start_prometheus):
    def wait_for_up(value):
        wait_for(lambda: [up for _, up in prometheus.query("up")] == [value], f"up to be {value}")

    prometheus = start_prometheus(daemon, user=BOB)
    wait_for_up(1)
    remount_proc(users.namespace, "hidepid=2")
    wait_for_up(0)
    users.set_admins(BOB)
    wait_for_up(1)
