"""The agents ask for nothing that glibc 2.17 lacks. tests/long/test_old_glibc.py runs them on it."""

import re

import pytest

from support.daemon import run
from support.host import AGENT
from support.jvm import JVM_AGENT

OLDEST_GLIBC = (2, 17)


@pytest.mark.parametrize("agent", [AGENT, JVM_AGENT], ids=lambda path: path.name)
def test_no_symbol_is_newer_than_the_oldest_glibc(agent):
    if agent == JVM_AGENT and not agent.exists():
        pytest.skip("needs a JDK when configure runs")
    listing = run("readelf", "--wide", "--dyn-syms", "--version-info", agent).stdout
    # A version with no number, such as GLIBC_PRIVATE or GLIBC_ABI_DT_RELR, is never acceptable.
    needs = {need: tuple(map(int, re.findall(r"\d+", version)))
             for need, version in re.findall(r"(\S*GLIBC_(\S+))", listing)}

    assert needs
    assert [need for need, version in needs.items() if not version or version > OLDEST_GLIBC] == []
