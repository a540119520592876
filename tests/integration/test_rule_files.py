"""A file of rules as people write and save it is read as they meant it, or refused with the cause."""

import re

import pytest
from pytest import approx

from support import MIB, wait_for

CLEAN = r"""# Règles de l'équipe
max_interval: 100ms
children: false
export:
  top_processes: 2
  process_exporter_names: true
pss:
  enabled: true
  max_resident: 8M
process_names:
  - name: "données-{{.Matches.city}}"
    cmdline:
      - '--ville=(?P<city>\S+)$'
  - name: café
    comm:
      - crème
  - name: numbered
    comm:
      - 007
    user:
      - 0
"""


def quote_values(text):
    return re.sub(r"(?<=[:-] )(\d\w*|true|false)$", r'"\1"', text, flags=re.MULTILINE)


SAVED = {
    "clean": CLEAN.encode(),
    "BOM": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "no final newline": CLEAN.rstrip().encode(),
    "trailing blanks": CLEAN.replace("\n", " \t \n").encode(),
    "wide spacing": CLEAN.replace(": ", " :   ").replace("\n", "\n  \n").encode(),
    "quoted numbers": quote_values(CLEAN).encode(),
    "capitals": CLEAN.replace("true", "True").replace("false", "NO").encode(),
    "no dashes": re.sub(r":\n {6}- ", ": ", CLEAN).encode(),
    "all at once": quote_values(CLEAN).replace("\n", "  \r\n").encode("utf-8-sig"),
}


@pytest.mark.parametrize("settings", SAVED.values(), ids=SAVED.keys())
def test_however_it_is_saved_a_file_means_the_same(start_daemon, procfs, settings):
    for pid, name, size, *arguments in [(1, "crème", 1), (2, "child", 2), (3, "007", 3), (4, "7", 4),
                                        (5, "météo", 16, "--ville=Orléans")]:
        procfs.set_process(pid, name, anon=size * MIB)
        procfs.set_identity(pid, name, *arguments)
    daemon = start_daemon("--path.procfs", procfs.root, settings=settings, max_interval=None)

    daemon.wait_for_members({"données-Orléans": 1, "café": 1, "numbered": 1})
    daemon.wait_for_process(5, pss_status="too-large", poll_interval_seconds=approx(0.1))
    daemon.wait_for_process(3, pss_status="pending")
    assert daemon.metrics().by("pid", "memmond_process_anon_bytes").keys() == {"4", "5"}
    assert daemon.metric("namedprocess_namegroup_num_procs", groupname="café") == 1


def assert_refused(result, line, cause):
    assert result.returncode == 1
    assert re.search(rf"/memmond\.yml:{line}: (?=.).*{cause}", result.stderr), result.stderr


def test_a_file_in_latin_1_is_refused_as_such(check):
    assert_refused(check(CLEAN.encode("latin-1")), 1, "UTF-8")


@pytest.mark.parametrize("name, construct", [
    ("{{if .Comm}}x{{end}}", '"if"'),
    ("{{range .Cgroups}}{{.}}{{end}}", '"range"'),
    ("{{with .Comm}}{{.}}{{end}}", '"with"'),
    ('{{printf "%s" .Comm}}', '"printf"'),
    ("{{.Comm | html}}", "html"),
    ("{{slice .Comm 0 3}}", '"slice"'),
    ("{{$x := .Comm}}", r'"\$x"'),
    ("{{/* note */}}", r"/\*"),
    ("{{.StartTime.Unix}}", r'"\.Unix"'),
    ("{{.comm}}", r'"\.comm".*\.Comm'),
    ("{{Comm}}", '"Comm"'),
    ("{{.Matches.typo}}", "typo"),
    ("{{.Comm", "never closed"),
    ("x" * 2000, "longer than"),
], ids=lambda value: value[:30])
def test_a_template_that_is_not_supported_is_refused_by_name(check, name, construct):
    result = check(f"process_names:\n  - name: '{name}'\n    cmdline: ['(?P<known>.+)']\n")

    assert_refused(result, 2, construct)


BAD_RULES = [
    ("- cmdline:\n  - ok\n  - 'java(.*'", 4, r"java\(\.\*.*parenthesis"),
    ("- comm: [a]\r\n\r\n- cmdline: ['*.jar']\r\n", 4, r"\*\.jar"),
    ('- cmdline: ["\\d+"]', 2, "escape"),
    ('- cmdline: ["\\bjava\\b"]', 2, "single quotes"),
    ("- name: {{.Comm}}\n  comm: [a]", 2, "quote"),
    ("- name: lonely", 2, "no selector"),
    ("- name: web\n- comm: [nginx]", 2, "no selector"),
    ("- name: web\n  comm:", 2, "no selector"),
    ("- nginx", 2, "process_names"),
    ("- com: [a]", 2, 'did you mean "comm"'),
    ("- comm: [a]\n  comm: [b]", 3, "duplicate"),
    ("- comm: [a]\n  exclude: true\n  name: x", 2, "exclude"),
    ("- comm: [a]\n  exclude: [b]", 3, "exclude"),
    ("- cgroup: [system.slice]", 2, "system.slice"),
    ("- comm:\n  -\n  - b", 3, "missing"),
    ("- comm: [a]\n\u00a0\u00a0name: x", 3, ""),
    ("- comm: [a]\n\tname: x", 3, ""),
]


@pytest.mark.parametrize("rules, line, cause", BAD_RULES, ids=lambda value: str(value)[:30])
def test_a_bad_rule_gives_its_line_and_cause(check, rules, line, cause):
    assert_refused(check(f"process_names:\n{rules}\n"), line, cause)


def test_a_comm_too_long_to_match_is_accepted_with_a_warning(start_daemon):
    daemon = start_daemon(settings="process_names: [{comm: [prometheus-node-exporter]}]")

    wait_for(lambda: re.search('warning: .*"prometheus-node-exporter".*"prometheus-node"', daemon.log))


@pytest.mark.parametrize("selector", [
    "comm: [“nginx”]",
    "cmdline: [‘nginx’]",
    "comm: [nginx\u00a0]",
    "comm: [\u200bnginx]",
    "comm: ['nginx ']",
    "user: ['root ']",
    "cmdline: |\n    nginx",
], ids=ascii)
def test_a_slip_from_copying_and_pasting_is_forgiven_or_pointed_out(check, start_daemon, procfs, selector):
    settings = f"process_names:\n- name: web\n  {selector}\n"
    if re.search(r"warning: |memmond\.yml:3: ", check(settings).stderr):
        return
    procfs.set_process(10, "nginx")
    procfs.set_identity(10, "nginx")
    daemon = start_daemon("--path.procfs", procfs.root, settings=settings)
    daemon.wait_for_polls(10)

    daemon.wait_for_members({"web": 1})
