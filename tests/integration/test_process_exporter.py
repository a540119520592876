"""The same rules give the same groups as process-exporter, and its memory metrics can be had by name."""

import contextlib
import os
import re

import pytest
from pytest import approx

from support import MIB, NOBODY, PAGE, wait_for
from support.daemon import run
from support.process_exporter import PACKAGED_RULES, PROGRAM, ProcessExporter

MEMORY = "namedprocess_namegroup_memory_bytes"
COUNT = "namedprocess_namegroup_num_procs"
MEMTYPES = {"resident": "resident_bytes", "virtual": "virtual_bytes", "swapped": "swap_bytes",
            "proportionalResident": "pss_bytes", "proportionalSwapped": "swap_pss_bytes"}
NAMES = "export: {process_exporter_names: true}\n"
PSS = "pss: {enabled: true, interval: 100ms, budget: 100ms}\n"

# process-exporter takes the resident size from stat, where each of three counters may lag by a batch of
# pages on every CPU.
STAT_LAG_BYTES = 3 * os.cpu_count() * max(32, 2 * os.cpu_count()) * PAGE
# A process's share of the C library moves whenever a program starts anywhere on the host.
SHARE_DRIFT_BYTES = MIB // 4
SLACK_BYTES = {"resident": STAT_LAG_BYTES, "proportionalResident": SHARE_DRIFT_BYTES}

UID_WITHOUT_NAME = 54321

RULES = {
    "selectors": r"""
process_names:
  - comm: [nginx, redis-server, a-very-long-nam]
  - exe: [/usr/lib/jvm/17/bin/java, python3]
  - name: both must match
    comm: [postgres]
    exe: [/nowhere/postgres]
  - name: every regex must match
    cmdline: ['-D /srv/\w+', 'postgres']
  - name: never
    cmdline: ['--role', 'no such word']
""",
    "captures": r"""
process_names:
  - name: "{{.Matches.jar}}/{{ .Matches.heap }}"
    exe: [java]
    cmdline: ['-jar\s+(?:\S*/)?(?P<jar>[^/ ]+)\.jar', '-Xmx(?P<heap>\d+[mg])']
  - name: 'py: {{- index .Matches "script" -}} :{{.Matches.role}}'
    cmdline: ['(?i)PYTHON3 \S+ (?P<script>\pL+)\.py(?: --role=(?P<role>[[:alpha:]]+))?$']
  - name: "{{.Matches}}"
    cmdline: ['(?P<z>redis)-(server)\b.*:(?P<port>\d{4})']
  - name: "later wins {{.Matches.x}}"
    cmdline: ['(?P<x>postgres)', '-D (?P<x>\S+)']
""",
    "first match": r"""
process_names:
  - name: orders
    cmdline: ['orders\.jar']
  - name: java
    comm: [java]
  - name: orders
    cmdline: ['--role=mail']
  - name: "rest of {{.Username}}"
    cmdline: ['.+']
  - name: shadowed
    comm: [nginx]
""",
    "programs and users": """
process_names:
  - name: "{{.Comm}}|{{.ExeBase}}|{{.ExeFull}}|{{.Username}}"
    cmdline: ['.+']
""",
    "identity": """
process_names:
  - name: "{{.PID}} since {{.StartTime}}"
    cmdline: ['.+']
""",
    "cgroups": """
process_names:
  - name: "{{index .Cgroups 0}}"
    comm: [java]
  - name: "{{.Cgroups}}"
    comm: [nginx]
""",
    "families": """
process_names:
  - name: supervised
    comm: [timeout]
  - name: web
    comm: [nginx]
  - name: cache
    comm: [cache-loader]
""",
}


@pytest.fixture
def workload(namespace, spawn):
    """A namespace of idle processes that pass for a small server's."""
    def start(name, argv0, *arguments, **options):
        return spawn(name, touch=4 * MIB, namespace=namespace, argv0=argv0, arguments=arguments, **options)

    nginx = start("nginx", "/usr/sbin/nginx", "-g", "daemon off;")
    for name in ("nginx", "worker", "worker", "cache-loader"):
        nginx.fork(name)
    start("java", "/usr/lib/jvm/17/bin/java", "-Xmx512m", "-jar", "/opt/orders.jar").touch(16 * MIB)
    start("java", "/usr/lib/jvm/21/bin/java", "-Xmx2g", "-jar", "search.jar").reserve(256 * MIB)
    start("java", "java", "-version")
    start("python3", "/usr/bin/python3", "tâches.py", "--role=mail").become_user(NOBODY)
    start("celery", "python3", "tâches.py").become_user(UID_WITHOUT_NAME)
    start("redis-server", "redis-server *:6379", "", 'say "hi"\\')
    start("a-very-long-name-indeed", "./tools/a-very-long-name-indeed")
    spawn("effective", namespace=namespace, wrapper=["setpriv", f"--euid={NOBODY}"])
    database = start("postgres", "/usr/lib/postgresql/bin/postgres", "-D", "/srv/main",
                     wrapper=["timeout", "--foreground", "1h"])
    database.touch_shared(8 * MIB)
    database.fork("walwriter")
    return namespace


@pytest.fixture
def compare(cleanup, require, start_daemon, make_folder, workload):
    """compare(rules, children=True). Both watch from outside, so neither sees itself or the other."""
    require(PROGRAM)

    def both(rules, children=True):
        peer = ProcessExporter(make_folder(), rules, workload.procfs, f"-children={children}")
        cleanup.enter_context(contextlib.closing(peer))
        daemon = start_daemon("--path.procfs", workload.procfs,
                              settings=f"{rules}\n{NAMES}{PSS}children: {children}\n")
        wait_for(lambda: agree(daemon.metrics(), peer.metrics()))
    return both


def agree(ours, theirs):
    counts = theirs.by("groupname", COUNT)

    assert len(counts) >= 2
    assert {name: count for name, count in ours.by("groupname", COUNT).items() if count} == counts
    assert len(theirs.series(MEMORY)) == len(MEMTYPES) * len(counts)
    for labels, size in theirs.series(MEMORY):
        slack = SLACK_BYTES.get(labels["memtype"], 0) * counts[labels["groupname"]]
        assert ours.value(MEMORY, **labels) == approx(size, abs=slack), labels
    return True


def test_debians_rules_give_the_same_groups(compare):
    if not PACKAGED_RULES.exists():
        pytest.skip(f"needs {PACKAGED_RULES}")
    compare(PACKAGED_RULES.read_text())


@pytest.mark.parametrize("rules", RULES.values(), ids=RULES.keys())
def test_the_same_rules_give_the_same_groups(compare, rules):
    compare(rules)


def test_the_groups_are_the_same_without_children(compare):
    compare(RULES["families"], children=False)


# The metrics under process-exporter's names

def test_its_names_are_absent_by_default(daemon):
    assert not [name for name in daemon.metrics().names if name.startswith("namedprocess")]
    assert "proportional" not in daemon.log


def test_each_memtype_is_the_groups_own_figure(start_daemon, procfs):
    for pid in (10, 11):
        procfs.set_process(pid, "database", anon=8 * MIB, file=2 * MIB, swap=5 * MIB)
        procfs.write(f"{pid}/smaps_rollup", "Pss: 7168 kB\nPrivate_Clean: 0 kB\nPrivate_Dirty: 1024 kB\n"
                                            "LazyFree: 0 kB\nSwap: 5120 kB\nSwapPss: 3072 kB\n")
    daemon = start_daemon("--path.procfs", procfs.root, settings=NAMES + PSS)
    group = daemon.wait_for_group("database", resident_bytes=20 * MIB, swap_bytes=10 * MIB,
                                  pss_bytes=14 * MIB, swap_pss_bytes=6 * MIB)
    metrics = daemon.metrics()

    assert metrics.by("memtype", MEMORY) == {memtype: group[field] for memtype, field in MEMTYPES.items()}
    assert metrics.series(COUNT) == [({"groupname": "database"}, 2)]
    assert metrics.comments["TYPE"][MEMORY] == metrics.comments["TYPE"][COUNT] == "gauge"
    assert "warning" not in daemon.log


def test_without_pss_a_warning_names_the_two_missing_memtypes(start_daemon, procfs):
    procfs.set_process(10, "database")
    daemon = start_daemon("--path.procfs", procfs.root, settings=NAMES)
    warning = "warning: .*proportionalResident.*proportionalSwapped.*pss.enabled"

    assert daemon.metrics().by("memtype", MEMORY).keys() == {"resident", "virtual", "swapped"}
    assert len(re.findall(warning, daemon.log)) == 1
    daemon.reload(NAMES + PSS)
    daemon.reload(NAMES)
    wait_for(lambda: len(re.findall(warning, daemon.log)) == 2)


def test_the_cap_on_groups_holds_under_both_names(start_daemon, procfs):
    for size in (1, 2, 3):
        procfs.set_process(size, f"size-{size}", anon=size * MIB)
    daemon = start_daemon("--path.procfs", procfs.root,
                          settings="export: {process_exporter_names: true, max_groups: 1}")

    assert daemon.metrics().by("groupname", COUNT) == {"size-3": 1, "__other__": 2}


def test_promtool_has_no_complaint_whatever_a_capture_holds(require, start_daemon, spawn):
    require("promtool")
    subject = spawn(arguments=[b'--tag="} 1\nx{a="\\\xff\x1b'])
    rules = f"process_names: [{{name: '{{{{.Matches.tag}}}}', comm: [{subject.name}], " \
        "cmdline: ['(?s)--tag=(?P<tag>.*)']}]\n"
    daemon = start_daemon(settings=rules + NAMES + PSS)
    wait_for(lambda: len(daemon.metrics().series(MEMORY, groupname='"} 1\nx{a="\\\ufffd\x1b')) == 5)
    result = run("promtool", "check", "metrics", input=daemon.tcp.request("/metrics").body.decode())

    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
