"""Real programs work under the agent as they do without it, and get profiles."""

import contextlib
import os
import shutil
import signal
import subprocess
from types import SimpleNamespace

import pytest

from support import MIB, PATIENCE_SECONDS, wait_for
from support.client import Client
from support.daemon import run
from support.host import AGENT, Host, Profile, children_of, under_agent
from support.nginx import configure_nginx
from support.postgres import PROGRAMS, Postgres
from support.workloads import WORKLOADS


@pytest.fixture
def start(cleanup, daemon, require):
    def start_under_agent(*command, **variables):
        require(command[0])
        host = Host(command, under_agent(daemon.runtime_dir, **variables))
        return cleanup.enter_context(contextlib.closing(host))
    return start_under_agent


@pytest.mark.parametrize("program", WORKLOADS)
def test_a_program_prints_the_same_with_the_agent_and_with_or_without_a_daemon(daemon, make_folder, require,
                                                                               program):
    def outcome(variables):
        result = run(*WORKLOADS[program], cwd=make_folder(), env=variables)
        return result.returncode, result.stderr, result.stdout

    require(program)
    plain = outcome({})
    assert plain[:2] == (0, "") and plain[2]

    assert outcome(under_agent(daemon.runtime_dir)) == plain
    assert outcome(under_agent(daemon.runtime_dir, MEMMON_SAMPLE_BYTES="512K")) == plain
    assert outcome(under_agent(make_folder(), MEMMON_SAMPLE_BYTES="4K")) == plain


@pytest.mark.parametrize("command", [
    ["/usr/bin/python3", "-uc", "kept = [bytes(1 << 20) for _ in range(64)]; print('done'); open(0).read()"],
    ["node", "--eval", "kept = Array.from({ length: 64 }, () => Buffer.alloc(1 << 20));"
                       "console.log('done'); process.stdin.resume()"],
], ids=["python3", "node"])
def test_an_interpreters_buffers_top_its_profile(daemon, start, command):
    host = start(*command, MEMMON_SAMPLE_BYTES="16K").expect("done")

    stacks = Profile(daemon, host.pid).heap["stacks"]
    assert sum(stack["bytes"] for stack in stacks[:3]) == pytest.approx(64 * MIB, rel=0.1)
    host.finish()


def test_redis_serves_and_saves_and_its_profile_follows_its_data(daemon, make_folder, start):
    folder = make_folder()
    server = start("redis-server", "--port", "0", "--unixsocket", folder / "redis.sock", "--dir", folder,
                   "--logfile", folder / "log", "--enable-debug-command", "yes", MEMMON_SAMPLE_BYTES="4K")

    def ask(*words):
        return run("redis-cli", "-s", folder / "redis.sock", *words).stdout.strip()

    wait_for(lambda: ask("ping") == "PONG", "Redis to be ready")
    empty = Profile(daemon, server.pid).heap["live_bytes"]
    assert ask("debug", "populate", "8192", "key", "4000") == "OK"
    assert Profile(daemon, server.pid).heap["live_bytes"] - empty == pytest.approx(32 * MIB, rel=0.1)

    digest = ask("debug", "digest")
    ask("bgsave")
    wait_for((folder / "dump.rdb").exists, "the forked child to save")
    assert ask("debug", "reload", "nosave") == "OK"
    assert ask("debug", "digest") == digest
    assert ask("eval", "return string.rep('ab', 2)", "0") == "abab"

    assert ask("flushall", "sync") == "OK"
    assert Profile(daemon, server.pid).heap["live_bytes"] < empty + MIB
    ask("shutdown", "nosave")
    server.finish()


def test_nginx_serves_and_each_worker_has_a_profile_also_after_a_reload(daemon, make_folder, start):
    folder = make_folder()
    master = start(*configure_nginx(folder, f"listen unix:{folder}/nginx.sock;",
                                    r'location ~ ^/echo/(\w+)$ { return 200 "$1"; }', workers=2))

    def check_workers(old):
        def new_workers():
            found = children_of(master.pid)
            return len(found) == 2 and not found & old and found

        workers = wait_for(new_workers, "two new workers")
        for number in range(20):
            assert Client(folder / "nginx.sock").request(f"/echo/n{number}").body == f"n{number}".encode()
        for worker in workers:
            wait_for(lambda: Profile(daemon, worker).bytes("ngx_spawn_process"), "a worker's own stacks")
        return workers

    first = check_workers(set())
    os.kill(master.pid, signal.SIGHUP)
    check_workers(first)

    os.kill(master.pid, signal.SIGQUIT)
    assert master.child.wait(PATIENCE_SECONDS) == 0
    assert "[alert]" not in master.errors


@pytest.mark.root
def test_postgresql_commits_and_each_backend_has_a_profile(cleanup, daemon, make_folder, require):
    require(PROGRAMS / "initdb")
    # A copy, since the build folder may be closed to the database's user.
    variables = under_agent(daemon.runtime_dir, agent=shutil.copy(AGENT, make_folder()))
    launcher = SimpleNamespace(
        popen=lambda command, env, **options: subprocess.Popen(command, env=env | variables, **options))
    database = cleanup.enter_context(contextlib.closing(Postgres(make_folder(), launcher)))

    database.keep_busy(clients=3)
    wait_for(lambda: database.transactions() >= 100, "transactions")

    assert database.number("select (select sum(delta) from pgbench_history) - sum(bbalance) "
                           "from pgbench_branches") == 0
    for index in range(3):
        backend = database.number("select pid from pg_stat_activity where application_name = 'pgbench' "
                                  f"order by pid offset {index} limit 1")
        assert Profile(daemon, backend).bytes("PostgresMain") > 0
