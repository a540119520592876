"""Grouping by process_names, beyond what test_process_exporter.py compares."""

import json
import pwd

import pytest
from pytest import approx

from support import MIB, NOBODY, PAGE, SUBJECT, wait_for
from support.daemon import at_least


def rules(*items, **settings):
    return json.dumps({"process_names": items} | settings)


@pytest.fixture
def start_with_units(start_daemon, procfs, make_folder):
    """start_with_units(*rules), on a made-up host of five processes."""
    cgroupfs = make_folder()
    (cgroupfs / "cgroup.controllers").write_text("memory\n")
    for pid, cgroup in enumerate([
        "/system.slice/nginx.service",
        "/system.slice/system-worker.slice/worker@1.service",
        "/system.slice/system-worker.slice/worker@2.service/payload",
        "/user.slice/user-1000.slice/session-3.scope",
        "/",
    ], start=11):
        procfs.set_process(pid, f"process-{pid}")
        procfs.set_identity(pid, "program", cgroup=cgroup)

    def start(*items):
        return start_daemon("--path.procfs", procfs.root, "--path.cgroupfs", cgroupfs, settings=rules(*items))
    return start


# Selectors and exclusions

def test_an_unmatched_process_is_listed_without_a_group(start_daemon, spawn):
    matched, unmatched = spawn(), spawn()
    daemon = start_daemon(settings=rules({"name": "chosen", "comm": [matched.name]},
                                         export={"top_processes": 1000}))
    daemon.wait_for_members({"chosen": 1})

    assert daemon.process(unmatched.pid)["group"] is None
    [(labels, _)] = daemon.metrics().series("memmond_process_anon_bytes", pid=unmatched.pid)
    assert "group" not in labels


@pytest.mark.root
@pytest.mark.parametrize("by_name", [True, False], ids=["name", "UID"])
def test_a_process_that_drops_root_moves_to_its_users_group(start_daemon, spawn, by_name):
    subject = spawn()
    user = pwd.getpwuid(NOBODY).pw_name if by_name else NOBODY
    daemon = start_daemon(settings=rules({"name": "dropped", "comm": [subject.name], "user": ["bin", user]},
                                         {"name": "{{.Username}}", "comm": [subject.name]}))
    daemon.wait_for_members({"root": 1})
    subject.become_user(NOBODY)

    daemon.wait_for_members({"dropped": 1})


@pytest.mark.parametrize("selectors, pids", [
    ({"unit": ["nginx.service"]}, {11}),
    ({"unit": ["worker@*.service"]}, {12, 13}),
    ({"unit": ["nginx", "*.scope"]}, {14}),
    ({"cgroup": ["/system.slice"]}, {11, 12, 13}),
    ({"cgroup": ["/system", "/user.slice/"]}, {14}),
    ({"cgroup": ["*/payload"]}, {13}),
    ({"cgroup": ["/system.slice"], "unit": ["worker@*"], "comm": ["process-11", "process-12"]}, {12}),
], ids=str)
def test_units_and_cgroups_are_chosen_by_shell_patterns(start_with_units, selectors, pids):
    daemon = start_with_units({"name": "chosen"} | selectors, {"name": "rest", "cmdline": ["."]})
    daemon.wait_for_members({"chosen": len(pids), "rest": 5 - len(pids)})

    assert {process["pid"] for process in daemon.processes(group="chosen")} == pids


def test_a_process_that_changes_its_unit_is_matched_again(start_with_units, procfs):
    daemon = start_with_units({"name": "web", "unit": ["nginx.service"]})
    daemon.wait_for_members({"web": 1})
    procfs.set_identity(15, "program", cgroup="/system.slice/nginx.service")
    procfs.set_identity(11, "program", cgroup="/system.slice/other.service")

    daemon.wait_for_process(15, group="web")
    daemon.wait_for_process(11, group=None)


def test_an_exclusion_holds_against_later_rules_only(start_with_units):
    daemon = start_with_units({"name": "first", "comm": ["process-12"]},
                              {"exclude": True, "cgroup": ["/system.slice"]},
                              {"name": "rest", "cmdline": ["."]})

    daemon.wait_for_members({"first": 1, "rest": 2})
    assert daemon.process(11)["group"] is None


def test_a_long_name_is_cut_between_characters(start_daemon, spawn):
    subject = spawn(arguments=["é" * 5000])
    daemon = start_daemon(settings=rules(
        {"name": "{{.Matches.all}}", "comm": [subject.name], "cmdline": ["(?P<all>é+)"]}))

    daemon.wait_for_members({"é" * 99: 1})


def test_a_command_line_shows_nowhere_unless_a_rule_captures_it(start_daemon, spawn):
    subject = spawn(arguments=["--password=hunter2"])
    daemon = start_daemon("--log.level=debug", settings=rules(
        {"name": "found", "comm": [subject.name], "cmdline": ["--password=(.*)"]}))
    daemon.wait_for_members({"found": 1})

    for path in ("/metrics", "/api/v1/processes", f"/api/v1/processes/{subject.pid}", "/api/v1/groups"):
        assert b"hunter2" not in daemon.unix.request(path).body
    assert "hunter2" not in daemon.log


def test_a_regex_that_runs_away_does_not_match_and_is_counted(start_daemon, spawn):
    endless = spawn(arguments=["a" * 100 + "!"])
    quick = spawn(endless.name, arguments=["aaaa"])
    daemon = start_daemon(settings=rules({"name": "letters", "comm": [quick.name], "cmdline": [" (a|aa)+$"]},
                                         {"name": "next", "comm": [quick.name]}))

    daemon.wait_for_process(quick.pid, group="letters")
    daemon.wait_for_process(endless.pid, group="next")
    assert daemon.metric("memmond_bound_hits_total", bound="regex") >= 1


# Children

def test_children_follow_their_parent_unless_they_match_or_are_excluded(start_daemon, spawn):
    parent = spawn()
    daemon = start_daemon(settings=rules({"name": "own", "comm": [f"{parent.name}-o"]},
                                         {"exclude": True, "comm": [f"{parent.name}-x"]},
                                         {"name": "family", "comm": [parent.name]}))
    follower, _, excluded = (parent.fork(f"{parent.name}-{letter}") for letter in "fox")

    daemon.wait_for_process(follower, group="family")
    daemon.wait_for_process(excluded, group=None)
    daemon.wait_for_members({"family": 2, "own": 1})


def test_children_can_be_switched_off_and_on_again(start_daemon, spawn):
    parent = spawn()
    parent.fork("child")
    rule = {"name": "family", "comm": [parent.name]}
    daemon = start_daemon(settings=rules(rule))
    daemon.wait_for_members({"family": 2})

    daemon.reload(rules(rule, children=False))
    daemon.wait_for_members({"family": 1})
    daemon.reload(rules(rule, children=True))
    daemon.wait_for_members({"family": 2})


def test_children_move_with_their_parent(start_daemon, spawn):
    parent = spawn()
    before, after = parent.name, f"{parent.name}-2"
    parent.fork("child")
    daemon = start_daemon(settings=rules({"name": "{{.Comm}}", "comm": [before, after]}))
    daemon.wait_for_members({before: 2})
    parent.rename(after)

    daemon.wait_for_members({after: 2})


def test_a_child_with_a_lower_pid_than_its_parent_follows_it(namespace, start_daemon, spawn):
    namespace.set_next_pid(500)
    parent = spawn("parent", namespace=namespace)
    assert parent.fork("child") < parent.pid

    daemon = start_daemon(namespace=namespace, settings=rules({"name": "family", "comm": ["parent"]}))
    daemon.wait_for_members({"family": 2})


@pytest.mark.parametrize("reload", [False, True], ids=["left alone", "reloaded"])
def test_an_orphan_keeps_its_group(namespace, start_daemon, spawn, reload):
    parent = spawn("parent", namespace=namespace)
    orphan = parent.fork("child")
    daemon = start_daemon(namespace=namespace, settings=rules({"name": "family", "comm": ["parent"]}))
    daemon.wait_for_members({"family": 2})
    parent.child.kill()
    daemon.wait_for_process(orphan, ppid=1)
    if reload:
        daemon.reload()
    daemon.wait_for_polls(10)

    assert daemon.members() == {"family": 1}


# Over time

def test_a_fixed_name_reports_zero_before_its_first_member(start_daemon, spawn):
    name = spawn().name + "-z"
    daemon = start_daemon(settings=rules({"name": "awaited", "comm": [name]},
                                         {"name": "x{{.Comm}}", "comm": [name]},
                                         export={"process_exporter_names": True}))
    metrics = daemon.metrics()

    assert metrics.by("group", "memmond_group_processes") == {"awaited": 0}
    assert metrics.by("group", "memmond_group_consumption_bytes") == {"awaited": 0}
    assert metrics.by("groupname", "namedprocess_namegroup_num_procs") == {"awaited": 0}
    spawn(name)
    daemon.wait_for_members({"awaited": 1})


def test_counters_do_not_fall_when_members_exit_or_are_regrouped(start_daemon, spawn):
    exiting, moved = spawn(), spawn()
    daemon = start_daemon(settings=rules({"name": "pool", "comm": [exiting.name, moved.name]}))
    daemon.wait_for_members({"pool": 2})
    exiting.touch(2000 * PAGE)
    moved.touch(2000 * PAGE)
    faults = [daemon.wait_for_group("pool", minor_faults_total=at_least(4000))["minor_faults_total"]]

    exiting.exit()
    faults.append(daemon.wait_for_group("pool", processes=1)["minor_faults_total"])
    daemon.reload(rules({"name": "pool", "comm": [exiting.name]}))
    faults.append(daemon.wait_for_group("pool", processes=0)["minor_faults_total"])
    daemon.reload(rules({"name": "pool", "comm": [moved.name]}))
    faults.append(daemon.wait_for_group("pool", processes=1)["minor_faults_total"])

    assert faults == sorted(faults)
    assert faults[-1] == approx(faults[0], abs=500)


def test_a_reload_regroups_and_keeps_the_averages(start_daemon, spawn):
    subject = spawn(touch=32 * MIB)
    slow = {"weight": 1}
    daemon = start_daemon(settings=rules({"name": "old", "comm": [subject.name]}, averages=slow))
    daemon.wait_for_process(subject.pid, group="old", observed_seconds=at_least(1))
    subject.free(32 * MIB)
    before = daemon.wait_for_process(subject.pid, consumption_bytes=approx(0, abs=MIB))

    daemon.reload(rules({"name": "new", "comm": [subject.name]}, averages=slow))
    after = daemon.wait_for_process(subject.pid, group="new")
    # An average that had started afresh would be the consumption.
    assert after["average_bytes"] > 4 * after["consumption_bytes"]
    assert after["observed_seconds"] >= before["observed_seconds"]
    assert after["peak_bytes"] == before["peak_bytes"]
    assert daemon.members() == {"new": 1}


def test_a_reload_can_bring_in_the_first_rules_and_take_away_the_last(daemon, spawn):
    subject = spawn()
    daemon.wait_for_process(subject.pid, group=subject.name)

    daemon.reload(rules({"name": "only", "comm": [subject.name]}))
    daemon.wait_for_members({"only": 1})
    daemon.reload("")
    daemon.wait_for_process(subject.pid, group=subject.name)


def test_a_bad_rule_in_a_reload_leaves_the_groups_alone(start_daemon, spawn):
    daemon = start_daemon(settings=rules({"name": "kept", "comm": [spawn().name]}))
    daemon.wait_for_members({"kept": 1})

    assert "keeping the old settings" in daemon.reload(rules({"cmdline": ["."]}, {"cmdline": ["("]}))
    daemon.wait_for_polls()
    assert daemon.members() == {"kept": 1}


@pytest.mark.parametrize("first", ["--stage=wrapper", "--unmatched"])
def test_a_young_process_that_execs_under_the_same_name_is_matched_again(start_daemon, spawn, first):
    subject = spawn(arguments=[first])
    daemon = start_daemon(settings=rules(
        {"name": "{{.Matches.stage}}", "comm": [subject.name], "cmdline": [r"--stage=(?P<stage>\w+)"]}))
    daemon.wait_for_process(subject.pid, observed_seconds=at_least(0.2),
                            group="wrapper" if "wrapper" in first else None)
    subject.exec(SUBJECT, subject.name, "--stage=server")

    daemon.wait_for_members({"server": 1})


def test_a_process_whose_main_thread_has_ended_is_matched_by_its_command_line(start_daemon, spawn):
    subject = spawn(arguments=["--headless"])
    subject.end_main_thread()
    daemon = start_daemon(settings=rules(
        {"name": "found", "comm": [subject.name], "cmdline": ["--headless"]}))

    wait_for(lambda: daemon.metric("memmond_group_processes", group="found") == 1)
