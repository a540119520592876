"""CPython under the native agent. The program is tests/runtimes/keeper.py."""

import json
import sysconfig

import pytest

from support import KIB, MEMMON, MIB
from support.attach import attach, can_attach, detach
from support.cli import folded, output
from support.daemon import run
from support.host import AGENT, own_unwinder, under_agent
from support.runtimes import (ODD_PYTHONS, PROGRAMS, PYTHONS, bytes_at, each, heap_when, marked_line, site_of,
                              stacks_at, start_obedient)

pytestmark = [pytest.mark.heavy, own_unwinder]

KEEPER = PROGRAMS / "keeper.py"
SYSTEM = "/usr/bin/python3"
SMALL_BYTES = 234  # a bytes object of 201
# Its table of arenas, its free lists, and the map of arenas: that gains 128 KiB when they reach into another
# 16 GiB of addresses, which depends on where the kernel puts them.
KEPT_BY_INTERPRETER = (100 + 128) * KIB
every_python = each("python", PYTHONS)


@pytest.fixture
def start(daemon, cleanup):
    def start_keeper(python, *flags, preloaded=True, **variables):
        env = under_agent(daemon.runtime_dir, MEMMON_SAMPLE_BYTES="16K") if preloaded else {}
        return start_obedient(cleanup, [python, "-B", *flags, KEEPER], env | {"PYTHONUTF8": 1} | variables)
    return start_keeper


def holds(daemon, pid, function, size):
    daemon.wait_for_process(pid, agent="native")
    return heap_when(daemon, pid, lambda heap: bytes_at(heap, function) == pytest.approx(size, rel=0.25))


def names(stack):
    return [frame["function"].split(".")[-1] for frame in stack["frames"] if frame["language"] == "python"]


@every_python
def test_small_and_large_objects_count_once_at_their_lines_until_they_are_freed(daemon, start, python):
    keeper = start(python)
    keeper.tell("small 100000")
    keeper.tell("large 200")
    keeper.tell("größe_𠮷 10000")

    heap = holds(daemon, keeper.pid, "small", 100000 * SMALL_BYTES)
    assert bytes_at(heap, "large") == pytest.approx(200 * 100249, rel=0.06)  # and the list
    assert bytes_at(heap, "größe_𠮷") == pytest.approx(10000 * 1057, rel=0.25)
    for function in "small", "large":
        stack = stacks_at(heap, function)[0]
        assert [(frame["function"], frame["file"], frame["language"]) for frame in stack["frames"]] == [
            (function, str(KEEPER), "python"), ("<module>", str(KEEPER), "python")]
        assert (site_of(stack)["line"], stack["cut"]) == (marked_line(KEEPER, function), False)
    assert heap["problem"] is None
    assert sum(stack["bytes"] for stack in heap["stacks"] if stack["source"] != "heap") < MIB  # no arenas

    daemon.wait_for_process(keeper.pid, runtime="python", program="keeper.py")
    daemon.wait_for_pool(keeper.pid, "python-heap", used_bytes=pytest.approx(58e6, rel=0.15))
    assert daemon.pool(keeper.pid, "native-heap")["used_bytes"] < 4 * MIB
    keeper.tell("drop")
    heap_when(daemon, keeper.pid,
              lambda heap: bytes_at(heap, "small") + bytes_at(heap, "large") < KEPT_BY_INTERPRETER)


@every_python
def test_threads_tasks_libraries_and_c_lead_to_the_users_line(daemon, start, python):
    keeper = start(python)
    for command in ("in_thread 50000", "in_task 50000", "through_library 5000000", "through_c 100",
                    "deep 50"):
        keeper.tell(command)
    heap = holds(daemon, keeper.pid, "small", 100000 * SMALL_BYTES)

    assert {names(stack)[1] for stack in stacks_at(heap, "small")} == {"run", "handler"}
    parsed = stacks_at(heap, "through_library")[0]
    assert parsed["bytes"] == pytest.approx(5e6, rel=0.01) and "loads" in names(parsed)[:parsed["site"]]
    assert site_of(parsed)["line"] == marked_line(KEEPER, "library")

    # ctypes calls malloc without the GIL, from Python that C has called.
    called = stacks_at(heap, "compare")[0]
    assert called["bytes"] == pytest.approx(1e7, rel=0.02)
    assert site_of(called)["line"] == marked_line(KEEPER, "malloc")
    assert names(called) == ["compare", "through_c", "<module>"]
    between = called["frames"][called["site"] + 1:-2]
    assert "libc.so.6" in [frame["module"] for frame in between] and all(each["library"] for each in between)

    deep = stacks_at(heap, "large")[0]
    assert deep["cut"] and names(deep) == ["large"] + ["deep"] * 127


def test_a_numpy_array_leads_to_its_line(daemon, start):
    keeper = start(SYSTEM)
    keeper.tell("arrays 20")
    heap = heap_when(daemon, keeper.pid, lambda heap: bytes_at(heap, "arrays") > 16e6)
    stacks = [stack for stack in stacks_at(heap, "arrays") if site_of(stack)["line"] ==
              marked_line(KEEPER, "numpy")]
    stack = stacks[0]

    assert sum(each["bytes"] for each in stacks) == pytest.approx(20 * 800000, rel=0.01)
    assert stack["frames"][0]["language"] == "native" and "_multiarray_umath" in stack["frames"][0]["module"]
    assert any(path.startswith("<module>;arrays;") for path in folded(daemon, keeper.pid))


@every_python
def test_a_forked_worker_keeps_the_names_of_what_it_inherited(daemon, start, python):
    keeper = start(python)
    keeper.tell("small 50000")
    child = int(keeper.tell("in_child 100"))

    heap = holds(daemon, child, "large", 100 * 100149)
    assert bytes_at(heap, "small") == pytest.approx(50000 * SMALL_BYTES, rel=0.2)
    assert site_of(stacks_at(heap, "small")[0])["line"] == marked_line(KEEPER, "small")
    daemon.wait_for_pool(child, "python-heap", used_bytes=lambda used: used > 20e6)


@every_python
@pytest.mark.parametrize("flags, variables", [(["-X", "dev"], {}), ([], {"PYTHONMALLOC": "malloc"})],
                         ids=["debug hooks", "malloc"])
def test_objects_count_once_over_other_allocators(daemon, start, python, flags, variables):
    keeper = start(python, *flags, **variables)
    keeper.tell("small 100000")

    holds(daemon, keeper.pid, "small", 100000 * SMALL_BYTES)


@every_python
def test_it_agrees_with_tracemalloc_and_outlasts_it(daemon, start, python):
    keeper = start(python, "-X", "tracemalloc")
    before = int(keeper.tell("traced"))
    keeper.tell("small 100000")
    holds(daemon, keeper.pid, "small", int(keeper.tell("traced")) - before)

    keeper.tell("stop_tracing")
    keeper.tell("drop")
    keeper.tell("in_thread 30000")
    holds(daemon, keeper.pid, "small", 30000 * SMALL_BYTES)


@can_attach
@every_python
def test_a_running_interpreter_is_attached_to_again_and_again(daemon, start, python):
    keeper = start(python, preloaded=False)
    keeper.tell("large 100")
    daemon.wait_for_process(keeper.pid, runtime="python", agent=None)

    for _ in range(3):
        attach(daemon, keeper.pid, "--sample-bytes=16K")
        keeper.tell("small 50000")
        assert bytes_at(holds(daemon, keeper.pid, "small", 50000 * SMALL_BYTES), "large") == 0
        assert f"keeper.py:{marked_line(KEEPER, 'small')}" in output(daemon, "heap", "--agent=python",
                                                                     keeper.pid)
        detach(daemon, keeper.pid)
    keeper.tell("drop")
    keeper.finish()


def test_an_interpreter_that_a_host_loads_later_is_found(daemon, cleanup, require, tmp_path):
    require("gcc")
    library = sysconfig.get_config_var("INSTSONAME")
    (tmp_path / "host.c").write_text(f"""#include <dlfcn.h>
        int main(int count, char **words) {{
            int (*run)(int, char **) = dlsym(dlopen("{library}", RTLD_NOW | RTLD_GLOBAL), "Py_BytesMain");
            return run(count, words);
        }}""")
    assert run("gcc", "-o", tmp_path / "host", tmp_path / "host.c").returncode == 0
    keeper = start_obedient(cleanup, [tmp_path / "host", "-B", KEEPER],
                            under_agent(daemon.runtime_dir, MEMMON_SAMPLE_BYTES="16K", PYTHONHOME="/usr"))
    keeper.tell("small 100000")

    holds(daemon, keeper.pid, "small", 100000 * SMALL_BYTES)
    daemon.wait_for_process(keeper.pid, runtime="python")


@each("python", ODD_PYTHONS)
def test_an_unknown_build_gets_native_frames_and_a_sentence(daemon, start, python):
    keeper = start(python)
    keeper.tell("through_c 100")
    daemon.wait_for_process(keeper.pid, agent="native")
    heap = heap_when(daemon, keeper.pid, lambda heap: "only native frames" in (heap["problem"] or ""))

    assert ("free-threaded" in heap["problem"]) == ("freethreading" in python)
    assert {frame["language"] for stack in heap["stacks"] for frame in stack["frames"]} == {"native"}
    assert heap["live_bytes"] > 1e7 and daemon.pool(keeper.pid, "python-heap") is None
    keeper.finish()


@every_python
def test_a_program_that_ends_while_its_daemon_threads_allocate_exits_in_order(python, tmp_path):
    program = """
import ctypes, threading, time
libc = ctypes.CDLL(None)
def work():
    while True:
        libc.getpwuid(0), [str(number) for number in range(100)]
for _ in range(4):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.02)
"""
    for _ in range(5):
        result = run(python, "-c", program,
                     env={"LD_PRELOAD": AGENT, "MEMMON_SAMPLE_BYTES": 256, "MEMMON_RUNTIME_DIR": tmp_path})
        assert (result.returncode, result.stderr) == (0, "")


def test_memmon_run_names_the_line_at_the_peak():
    program = ("import time\ndef fill():\n    return [str(n) * 20 for n in range(400000)]\n"
               "kept = fill()\ntime.sleep(0.5)")
    result = run(MEMMON, "run", "--output=json", "--", SYSTEM, "-c", program)
    stack = json.loads(result.stderr)["heap_at_peak"]["stacks"][0]

    assert site_of(stack)["line"] == 3 and stack["bytes"] > 40000 * KIB
