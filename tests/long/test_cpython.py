"""CPython's own tests give the same results under the agent, in each version that has the package `test`."""

import subprocess
from xml.etree import ElementTree

import pytest

from support.daemon import environment
from support.host import AGENT
from support.runtimes import PYTHONS, each

SUITES = ["test_threading", "test_gc", "test_fork1", "test_ctypes", "test_asyncio"]


def results_of(python, suite, folder, variables):
    report = folder / f"{len(variables)}.xml"
    subprocess.run([python, "-m", "test", "--timeout=1800", "--junit-xml", report, suite], cwd=folder,
                   env=environment(variables), stdin=subprocess.DEVNULL, check=False)
    return {case.get("name"): [child.tag for child in case if not child.tag.startswith("system-")]
            for case in ElementTree.parse(report).iter("testcase")}


@each("python", {name: python for name, python in PYTHONS.items()
                 if subprocess.run([python, "-c", "import test.test_gc"], capture_output=True).returncode ==
                 0})
@pytest.mark.parametrize("suite", SUITES)
def test_the_results_are_the_same(python, suite, tmp_path):
    plain = results_of(python, suite, tmp_path, {})
    variables = {"LD_PRELOAD": AGENT, "MEMMON_SAMPLE_BYTES": 256, "MEMMON_RUNTIME_DIR": tmp_path}

    assert plain and results_of(python, suite, tmp_path, variables) == plain
