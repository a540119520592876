"""The Prometheus rules in etc/prometheus."""

import pytest

from support import SOURCE
from support.daemon import run

FOLDER = SOURCE / "etc/prometheus"
RULE_FILES = [FOLDER / "alerts.yml", FOLDER / "recording.yml"]


@pytest.mark.parametrize("arguments", [["check", "rules", "--lint-fatal", *RULE_FILES],
                                       ["test", "rules", FOLDER / "tests.yml"]], ids=["check", "test"])
def test_promtool_passes_the_rules(require, arguments):
    require("promtool")
    result = run("promtool", *arguments)

    assert result.returncode == 0, result.stdout + result.stderr
