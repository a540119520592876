"""From an alert or an incident to its cause."""

import gzip
import re
from urllib.parse import quote

from support import MIB, wait_for
from support.cgroupfs import FakeCgroupfs
from support.daemon import run
from support.heap import HEAP_PROGRAM
from support.incidents import KillScene, wait_for_incident
from support.jvm import exhaust, line_of, needs_agent
from support.page import (ANSWER, ATTENTION, FLAME, HEAP, boxes, is_in_view, names, pressed, report_pool,
                          stacks, wait_for_chart, width)
from support.pods import Pod
from support.scene import CRITICAL_BY_SECONDS, LEAKER

MARKUP = "<img src=x>"


def test_clicks_lead_from_the_overview_to_a_leaking_process_and_its_leaking_function(page, leak):
    daemon, program = leak
    page.open(daemon.url)
    page.shows(f"{program.name} reaches its", "limit (ulimit -d) in about",
               "fastest-growing allocation is in keep_objects (heap.c:", within=ATTENTION)

    page.click(program.name, ATTENTION)
    page.shows("limit (ulimit -d) in about", "Projected", "Anonymous", "It is the RSS of ps")
    page.shows(f"in process {program.name} (PID {program.pid})", within=ANSWER)
    page.click("Copy", ANSWER)
    assert page.script("return String(getSelection())").strip() == f"memmon heap --view growth {program.pid}"
    assert not re.search("(?i)ceiling|padded|demand/s", page.text())
    wait_for_chart(page)
    page.expect(lambda: stacks(page)[:2], ["fill_cache", "keep_objects"])

    page.click("Growth", HEAP)
    page.expect(lambda: stacks(page), ["keep_objects"])
    assert boxes(page)[-3:] == ["main", "obey", "keep_objects"]

    page.driver.back()
    page.click("keep_objects", ATTENTION)
    page.expect(lambda: (pressed(page), stacks(page)), (["1 hour", "Growth"], ["keep_objects"]))
    page.wait(lambda: is_in_view(page, page.control("keep_objects", HEAP)), "the line to be in view")


def test_an_alert_is_a_sentence_that_names_the_limit_the_time_left_and_the_grower(page, scene):
    daemon = scene.start()
    page.open(daemon.url)
    page.shows("Still learning", within=ATTENTION)

    scene.play(CRITICAL_BY_SECONDS)
    said = page.shows("app-web.slice reaches its 320 MiB limit in about",
                      f"leaker (PID {LEAKER}) grows by 30 MiB/min.", "Add the agent", within=ATTENTION)
    assert re.search(r"(?i)^critical.* in about \d+ (s|min) ", said) and "neighbour" not in said

    page.click("app-web.slice", ATTENTION)
    page.shows("it reaches the 320 MiB limit of app-web.slice")
    page.expect(lambda: names(page), ["leaker", "neighbour"])


@needs_agent
def test_a_pool_has_its_own_stacks_and_a_jvms_is_said_to_be_after_collection(screen, daemon, start_jvm):
    jvm = start_jvm(agent="sample_bytes=32K", daemon=daemon)
    daemon.wait_for_process(jvm.pid, jvm_status="agent")
    jvm.command("keep", 8 * MIB)
    wait_for(lambda: jvm.command("keep-direct", MIB) is None or
             any(stack["source"] == "mmap" for stack in daemon.heap(jvm.pid)["stacks"]))

    for pool, function in ("jvm-heap", "Subject.keep"), ("jvm-direct", "Subject.obey"):
        daemon.wait_for_pool(jvm.pid, pool, used_bytes=bool)
        screen.open(daemon.url, f"pool?pid={jvm.pid}&pool={pool}")
        screen.expect(lambda: stacks(screen)[:1], [function])
        screen.shows("after collection")


@needs_agent
def test_an_out_of_memory_error_opens_with_its_chart_and_flame_graph(page, daemon, start_jvm):
    jvm = start_jvm(heap="32m", agent="sample_bytes=65536", daemon=daemon)
    daemon.wait_for_pool(jvm.pid, "jvm-heap", oom_errors_total=0)
    wait_for(lambda: len(daemon.history("pool", pid=jvm.pid, pool="jvm-heap")["points"]) > 1)
    daemon.wait_for_process(jvm.pid, comm=jvm.name)
    exhaust(jvm)
    wait_for_incident(daemon, kind="jvm-oom", pid=jvm.pid)
    jvm.exit()

    page.open(daemon.url)
    page.click("Incidents")
    page.click(f"{jvm.name} raised an OutOfMemoryError", "Newest first")
    page.shows("“heap”", f"Subject.java:{line_of('leak')}")
    wait_for_chart(page)
    assert stacks(page)[0] == "Subject.leak"
    assert width(page, "Subject.leak") > 0.5
    assert b"Subject.leak" in gzip.decompress(page.download("Download for pprof"))


def test_a_kill_is_on_the_overview_and_on_the_page_of_its_victim(page, start_daemon, procfs, make_folder):
    kills = KillScene(start_daemon, procfs, make_folder)
    daemon = kills.start()
    pid = kills.add("victim")
    for _ in range(3):
        kills.clock.set(kills.clock.seconds + 10)
        daemon.wait_for_polls()
    kills.end(pid, kills=1)
    incident = wait_for_incident(daemon, pid=pid)
    sentence = "victim was killed for lack of memory"

    page.open(daemon.url)
    page.click(sentence, ATTENTION)
    page.shows("64 MiB limit of web.service", "48 MiB", "This process had no agent", "member-10")
    wait_for_chart(page)

    page.open(daemon.url, f"process?pid={pid}")
    page.shows("This process was killed for lack of memory on")
    page.click(sentence)
    assert page.view == f"incident?id={incident['id']}"


def test_names_that_look_like_markup_stay_text(page, daemon, spawn, preload, tmp_path, require):
    require("objcopy")
    renamed = tmp_path / "heap"
    assert run("objcopy", "--strip-debug", "--remove-section=.note.gnu.build-id",
               f"--redefine-sym=keep_objects={MARKUP}", HEAP_PROGRAM, renamed).returncode == 0
    program = preload(daemon, f"keep {MIB} 8", program=renamed)
    subject = spawn(MARKUP)
    daemon.wait_for_process(subject.pid, group=MARKUP)
    report_pool(daemon, MARKUP)

    def assert_no_element():
        assert page.find_all("//main//img") == page.find_all('//*[@src = "x"]') == []

    for table in ("Processes", "Groups", "Pools"):
        page.open(daemon.url, f"?search={quote(MARKUP)}")
        page.wait(lambda: [name.startswith(MARKUP) for name in names(page, table)] == [True], table)
        assert_no_element()
        page.click(names(page, table)[0], table)
        page.wait(lambda: MARKUP in page.texts("//h1")[0] and MARKUP in page.driver.title, "the heading")
        page.shows("Memory over time")
        assert_no_element()

    page.open(daemon.url, f"process?pid={program.pid}")
    page.click(MARKUP, FLAME)
    page.shows(f"{MARKUP}: 8 MiB", within=HEAP)
    assert stacks(page)[0] == MARKUP
    assert_no_element()


def test_a_process_shows_its_pod_and_container_by_name_and_id(page, start_daemon, procfs, make_folder):
    links, tree = make_folder(), FakeCgroupfs(make_folder(), procfs, 2)
    pod = Pod(links, "shop", "web-0")
    pod.link("app")
    tree.set_cgroup(pod.cgroup_of("app"))
    tree.add_process(11, pod.cgroup_of("app"))
    daemon = start_daemon("--path.procfs", procfs.root, "--path.cgroupfs", tree.root,
                          "--path.container-logs", links)

    page.open(daemon.url, "process?pid=11")
    page.shows(f"app ({pod.id_of('app')[:12]})", f"shop/web-0 ({pod.uid})")
