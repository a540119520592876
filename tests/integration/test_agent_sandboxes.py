"""No system call of the agent meets a seccomp filter that its host installs. See tests/hosts/sandbox.c."""

import signal

import pytest

from support.host import AGENT, BLOCK, Profile, children_of, has_table, own_unwinder, under_filter

pytestmark = own_unwinder

SEEN_WAYS = ["prctl", "seccomp", "libseccomp"]
WAYS = [*SEEN_WAYS, "no-new-privileges", "unseen"]
KEPT_BYTES = 20000 * 100


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_host_under_a_tight_filter_is_profiled_and_outlives_the_daemon(daemon, start_host, ending):
    host = start_host(daemon.runtime_dir, "enter-sandbox", "prctl").expect("sandboxed")
    assert Profile(daemon, host.pid).bytes("keep_many") == KEPT_BYTES

    daemon.stop(ending)
    host.go_on().expect("done").finish()


@pytest.mark.parametrize("way", ["prctl", "seccomp", "unseen"])
def test_a_child_that_confines_itself_is_profiled(daemon, start_host, way):
    host = start_host(daemon.runtime_dir, "sandbox-child", way, MEMMON_SAMPLE_BYTES="4K").expect("sandboxed")
    (child,) = children_of(host.pid)

    assert Profile(daemon, child).bytes("keep_many") == pytest.approx(KEPT_BYTES, rel=0.3)
    host.go_on().expect("done").finish()


@pytest.mark.parametrize("scenario, variables",
                         [("sandbox-clone", {}), ("sandbox-child", {"MEMMON_FORK": 0})],
                         ids=["bare clone", "forks not followed"])
def test_a_child_that_has_no_table_makes_none_later(daemon, start_host, scenario, variables):
    host = start_host(daemon.runtime_dir, scenario, "unseen", MEMMON_SAMPLE_BYTES="512K", **variables)
    (child,) = children_of(host.expect("sandboxed").pid)

    assert not has_table(child)
    host.go_on().expect("done").finish()


@pytest.mark.parametrize("way", WAYS)
def test_a_host_may_fork_under_its_filter(profile_of, way):
    assert profile_of("sandbox-parent", way).bytes("keep_block") == BLOCK


@pytest.mark.parametrize("way", [*SEEN_WAYS, "no-new-privileges"])
def test_under_a_filter_a_fibers_stack_is_cut_and_not_probed(profile_of, way):
    assert profile_of("sandbox-fiber", way).calls("keep_block") == ["keep_block", "cross_pages"]


@pytest.mark.parametrize("way", SEEN_WAYS)
def test_a_host_may_execute_a_program_under_its_filter(daemon, start_host, way):
    host = start_host(daemon.runtime_dir, "sandbox-exec", way).expect("done")

    assert not has_table(host.pid)
    host.finish()


@pytest.mark.parametrize("way", WAYS)
def test_a_confined_host_does_not_look_for_a_new_daemon(daemon, start_host, way):
    host = start_host(daemon.runtime_dir, "outlast-a-second", way, MEMMON_RECONNECT=1).expect("sandboxed")
    daemon.agent_socket.touch()

    assert Profile(daemon, host.go_on().expect("done").pid).bytes("keep_block") == BLOCK
    host.finish()


def test_under_a_filter_from_the_start_only_a_further_one_costs_a_child_its_profile(daemon, start_host):
    wrapper = under_filter("acct", LD_PRELOAD=AGENT)
    host = start_host(daemon.runtime_dir, "fork-later", wrapper=wrapper, LD_PRELOAD="").expect("started")
    (child,) = children_of(host.go_on().expect("child").pid)

    assert Profile(daemon, child).bytes("fork_later") == 1
    host.go_on().expect("done").finish()
    start_host(daemon.runtime_dir, "sandbox-parent", "unseen", wrapper=wrapper, LD_PRELOAD="").finish()
