"""With no systemd, a privileged daemon finds the tables of agents that are older than itself."""

import os
import re
import shutil
import signal
from types import SimpleNamespace

import pytest

from support import BUILD, MIB, NOBODY, SOURCE, wait_for
from support.agent import Table
from support.daemon import Daemon, run
from support.heap import Profiled
from support.incidents import bytes_in, listed, wait_for_incident, whole
from support.jvm import OutOfMemory, collect, needs_agent, site, site_of
from support.kills import StagedKills
from support.node import FINISHED, NEEDED, Node, cached_bytes, found
from support.starve import Starver


@pytest.fixture
def node(cleanup, namespace, make_folder):
    return Node(cleanup, namespace, make_folder())


def with_agents(daemon):
    return {process["pid"] for process in daemon.processes() if process["agent"]}


def start_for(node, runtime_dir, mount="true"):
    """A program that looks for its daemon in that folder, in a mount namespace of its own."""
    wrapper = ["unshare", "--mount", "sh", "-c", f'{mount} && exec "$@"', "sh",
               "env", f"LD_PRELOAD={node.agent}"]
    program = Profiled(SimpleNamespace(runtime_dir=runtime_dir), node.program, {"PATH": os.environ["PATH"]},
                       node.namespace, wrapper)
    node.cleanup.callback(program.exit)
    return program


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["SIGTERM", "SIGKILL"])
def test_native_profiles_and_their_control_outlast_the_daemon_and_a_later_kill_has_its_heap(node, ending):
    kills = StagedKills(node.namespace, node.folder)
    daemon = node.start_daemon()
    early = node.start_native(MEMMON_SAMPLE_BYTES=0)
    early_bytes = early.command(f"cache {MIB}")
    daemon.wait_for_process(early.pid, agent="native")
    daemon.stop(ending)
    between = node.start_native(MEMMON_SAMPLE_BYTES=0)
    between_bytes = between.command(f"cache {2 * MIB}")
    kills.enrol(early.pid)

    daemon = node.start_daemon(*kills.flags)
    assert found(daemon) == 2
    assert cached_bytes(daemon.heap(early.pid)) == early_bytes
    assert cached_bytes(daemon.heap(between.pid)) == between_bytes
    daemon.wait_for_pool(early.pid, "native-heap", used_bytes=pytest.approx(early_bytes, rel=0.05))

    switch_off = f"/api/v1/processes/{between.pid}/sampling?enabled=false"
    assert daemon.unix.request(switch_off, "POST").status == 200
    between.command(f"cache {MIB}")
    assert cached_bytes(daemon.heap(between.pid)) == between_bytes

    kills.kill(daemon, early)
    incident = wait_for_incident(daemon, kind="oom-kill", pid=early.pid)
    wait_for(lambda: cached_bytes(whole(daemon, incident)["heap"]) == early_bytes)


def test_an_agent_whose_offer_has_failed_is_found_later(node):
    daemon = node.start_daemon()
    found(daemon)
    mode = daemon.agent_socket.stat().st_mode
    daemon.agent_socket.chmod(0)
    program = node.start_native(MEMMON_SAMPLE_BYTES=0)
    cache_bytes = program.command(f"cache {MIB}")
    daemon.agent_socket.chmod(mode)

    daemon.wait_for_process(program.pid, agent="native")
    assert cached_bytes(daemon.heap(program.pid)) == cache_bytes


def test_a_programs_own_pools_come_back(node):
    library = shutil.copy(BUILD / "libmemmon.so.0", node.folder)
    result = run("cc", "-I", SOURCE / "src/agent/native", "-o", node.folder / "linked",
                 SOURCE / "tests/helpers/linked.c", library)
    assert result.returncode == 0, result.stderr
    program = node.start_native(node.folder / "linked")
    assert program.command(f"pool cache {MIB} {4 * MIB}") == 0

    node.start_daemon().wait_for_pool(program.pid, "cache", used_bytes=MIB, limit_bytes=4 * MIB)


def test_a_shortage_of_memory_in_the_first_poll_only_delays_the_search(node, make_folder):
    node.start_native().command(f"cache {MIB}")
    starver = Starver(make_folder(), lasting=False)

    def attempt(number):
        starver.arm(number)
        daemon = node.start_daemon(env=starver.env)
        assert found(daemon) == 1
        starver.disarm()
        assert daemon.stop() == 0
        shutil.rmtree(daemon.state_dir)
    starver.sweep(attempt, samples=20)


@needs_agent
def test_a_jvms_profile_pools_and_incidents_outlast_the_daemon(node, start_jvm):
    daemon = node.start_daemon()
    jvm = start_jvm(heap="32m", agent="sample_bytes=65536", daemon=daemon, namespace=node.namespace,
                    user=NOBODY)
    pid = jvm.namespace_pid
    jvm.command("keep", 4 * MIB)
    daemon.wait_for_pool(pid, "jvm-heap", oom_errors_total=0)
    with pytest.raises(OutOfMemory):
        jvm.command("leak", 1 << 50)
    incident = wait_for_incident(daemon, kind="jvm-oom")
    wait_for((daemon.state_dir / f"incidents/{incident['id']}.json").exists)
    daemon.stop(signal.SIGKILL)

    # Or else its agent would greet the new daemon by itself.
    jvm.child.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, jvm.pid, os.WSTOPPED)
        daemon = node.start_daemon()
        assert found(daemon) == 1
        assert site("keep") in map(site_of, daemon.heap(pid)["stacks"])
        daemon.wait_for_pool(pid, "jvm-heap", oom_errors_total=1)
    finally:
        jvm.child.send_signal(signal.SIGCONT)
    assert [whole(daemon, each) for each in listed(daemon)] == [incident]
    assert collect(daemon, pid).status == 200

    with pytest.raises(OutOfMemory):
        jvm.command("leak", 1 << 50)
    assert bytes_in(wait_for_incident(daemon, id=incident["id"], count=2)["heap"], "Subject.leak") > 0
    assert daemon.metric("memmond_agents") == 1


def test_only_a_sound_table_that_is_the_process_s_own_is_taken(node):
    script = node.start_script(f"""
        import threading

        def case(make):
            done, doing = os.pipe()
            pid = os.fork()
            if pid == 0:
                kept = make(lambda: os.write(doing, b"."))
                os.write(doing, b".")
                wait()
                os._exit(0)
            os.read(done, 1)
            return pid

        def table(**options):
            return Table(name="memmon", meant_for="{node.runtime_dir}", **options)

        def as_user(make, maker, runner):
            os.seteuid(maker)
            kept = make()
            os.seteuid(0)
            os.setuid(runner)
            return kept

        def read_only():
            kept = table()
            kept.memory = mmap.mmap(kept.fd, Table.SIZE, prot=mmap.PROT_READ)
            return kept

        def plain_file():
            model = table()
            os.chroot({str(node.folder)!r})
            with open("/memfd:memmon", "w+b") as file:
                file.write(model.memory)
                kept = mmap.mmap(file.fileno(), Table.SIZE)
            os.unlink("/memfd:memmon")
            model.close()
            return kept

        def with_child():
            kept = table()
            if os.fork() == 0:
                wait()
                os._exit(0)
            return kept

        def without_main_thread(ready):
            kept = table()
            def stay():
                while ") Z " not in open("/proc/self/stat").read():
                    pass
                ready()
                wait()
                os._exit(0)
            threading.Thread(target=stay).start()
            ctypes.CDLL(None).syscall({60 if os.uname().machine == "x86_64" else 93}, 0)

        say([case(lambda _: table()),
             case(lambda _: as_user(table, 0, {NOBODY})),
             case(lambda _: with_child()),
             case(without_main_thread)])
        say([case(lambda _: table(seals=0)),
             case(lambda _: table(version=2)),
             case(lambda _: table(size={Table.SIZE + 1})),
             case(lambda _: Table()),
             case(lambda _: as_user(table, {NOBODY}, 0)),
             case(lambda _: as_user(table, {NOBODY}, {NOBODY - 1})),
             case(lambda _: read_only()),
             case(lambda _: plain_file())])
    """)
    sound, unsound = script.hear(), script.hear()
    daemon = node.start_daemon()

    assert found(daemon) == len(sound)
    assert with_agents(daemon) == set(sound) and daemon.pids() >= set(unsound)


def test_a_table_that_was_found_is_let_go_at_exec(node):
    program = node.start_native()
    daemon = node.start_daemon()
    assert found(daemon) == 1
    program.command("exec LD_PRELOAD")

    daemon.wait_for_process(program.pid, agent=None, pools=[])


def test_the_search_goes_on_over_several_polls_and_keeps_to_a_users_limit(node):
    script = node.start_script(f"""
        os.setuid({NOBODY})
        for _ in range(520):
            table = Table(name="memmon", meant_for="{node.runtime_dir}")
            if os.fork() == 0:
                wait()
                os._exit(0)
            table.close()
        say(None)
    """)
    script.hear()
    daemon = node.start_daemon()

    assert found(daemon) == 512
    assert daemon.metric("memmond_bound_hits_total", bound="agents") == 8


def test_a_process_whose_mappings_never_come_delays_neither_the_rest_nor_the_exit(node, spawn):
    program = node.start_native()
    jammed = spawn(namespace=node.namespace)
    jammed.touch_shared(16 * MIB)  # which puts it first
    os.mkfifo(node.folder / "silent")
    node.namespace.cover(f"/proc/{jammed.pid}/maps", node.folder / "silent")
    daemon = node.start_daemon()

    daemon.wait_for_process(program.pid, agent="native")
    assert not re.search(FINISHED, daemon.log)
    assert daemon.stop() == 0


@pytest.mark.parametrize("lacking", NEEDED)
def test_without_one_of_the_capabilities_it_finds_nothing_and_complains_of_nothing(node, lacking):
    before = node.start_native()
    daemon = node.start_daemon(capabilities=[name for name in NEEDED if name != lacking])
    after = node.start_native()
    daemon.wait_for_process(after.pid, agent="native")

    assert found(daemon) == 0
    assert daemon.process(before.pid)["agent"] is None
    assert "map" not in daemon.log


def test_each_daemon_takes_only_the_tables_that_are_meant_for_it(node):
    other_folder = node.folder / "other"
    (other_folder / "agent").mkdir(parents=True)
    ours, theirs = node.start_native(), start_for(node, other_folder)

    daemon = node.start_daemon(runtime_dir="other")
    assert (found(daemon), with_agents(daemon)) == (1, {theirs.pid})
    daemon.stop()
    daemon = node.start_daemon()
    assert (found(daemon), with_agents(daemon)) == (1, {ours.pid})


def test_the_default_daemon_leaves_the_agents_of_a_private_one_alone(node, make_folder):
    node.namespace.cover("/run", make_folder())
    node.start_native()
    daemon = Daemon(node.folder, runtime_dir=None, namespace=node.namespace)
    node.cleanup.callback(daemon.close)

    assert found(daemon) == 0


@needs_agent
def test_a_jvms_table_is_left_to_its_own_daemon(node, start_jvm):
    start_jvm(heap="32m", agent=f"runtime_dir={node.folder}/other", namespace=node.namespace)

    assert found(node.start_daemon()) == 0


def test_a_runtime_folder_may_be_removed_and_made_again(node):
    node.start_native()
    shutil.rmtree(node.runtime_dir)

    assert found(node.start_daemon()) == 1


def test_a_container_is_meant_only_if_it_mounts_the_socket_under_whatever_path(node):
    inside, link = node.folder / "inside", node.folder / "link"
    (inside / "agent").mkdir(parents=True)
    link.symlink_to(inside)
    mounted = start_for(node, link, f"mount --bind {node.runtime_dir}/agent {inside}/agent")
    start_for(node, node.runtime_dir, f"mount -t tmpfs none {node.runtime_dir}")
    daemon = node.start_daemon()

    assert (found(daemon), with_agents(daemon)) == (1, {mounted.pid})


def test_a_table_goes_back_to_the_daemon_that_had_it_though_the_socket_is_out_of_reach(node):
    daemon = node.start_daemon()
    script = node.start_script(f"""
        os.environ["MEMMON_RUNTIME_DIR"] = {str(node.runtime_dir)!r}
        ctypes.CDLL({str(node.agent)!r})
        os.chroot({str(daemon.state_dir)!r})
        say(None)
    """)
    script.hear()
    daemon.wait_for_process(script.pid, agent="native")
    daemon.stop()

    assert found(node.start_daemon()) == 1


def test_a_table_that_names_no_socket_goes_back_to_the_daemon_that_it_was_offered_to(node):
    (node.folder / "other/agent").mkdir(parents=True)
    daemon = node.start_daemon()
    script = node.start_script(f"table = Table(name='memmon'); say(table.hand_over('{daemon.agent_socket}'))")
    assert script.hear() == []

    for folder, tables in ("other", 0), ("run", 1):
        daemon.stop()
        daemon = node.start_daemon(runtime_dir=folder)
        assert found(daemon) == tables


def test_the_hosts_first_daemon_finds_those_that_started_before_it(node):
    node.namespace.cover("/run", node.runtime_dir)
    start_for(node, "")
    daemon = Daemon(node.folder, runtime_dir=None, namespace=node.namespace)
    node.cleanup.callback(daemon.close)

    assert found(daemon) == 1
