"""The Prometheus rules in etc/prometheus."""

import csv
import json
import re

import pytest

from support import MEMMON, MIB, SOURCE
from support.daemon import run

FOLDER = SOURCE / "etc/prometheus"
RULE_FILES = [FOLDER / "alerts.yml", FOLDER / "recording.yml"]


@pytest.mark.parametrize("arguments", [["check", "rules", "--lint-fatal", *RULE_FILES],
                                       ["test", "rules", FOLDER / "tests.yml"]], ids=["check", "test"])
def test_promtool_passes_the_rules(require, arguments):
    require("promtool")
    result = run("promtool", *arguments)

    assert result.returncode == 0, result.stdout + result.stderr


# MiB by the second, and the limit to advise. No scrape falls in a spike.
SHAPES = {
    "flat": (lambda second: 100, 120),
    "spiky": (lambda second: 300 if 1810 <= second % 3600 < 1820 else 100, 360),
    "sawtooth": (lambda second: 100 + second % 505 // 5, 240),
    "step": (lambda second: 100 if second < 3600 else 200, 240),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_manuals_query_advises_a_fifth_above_the_peak_from_the_start(require, tmp_path, shape):
    require("promtool")
    size_at, advice = SHAPES[shape]
    page = (SOURCE / "docs/choose-a-limit.md").read_text()
    [query] = re.findall(r"^ +(.*needed_bytes.*)$", page, re.MULTILINE)
    points = "".join(f"{second},{size_at(second) * MIB}\n" for second in range(0, 3 * 3600, 5))
    (tmp_path / "series.csv").write_text("seconds,bytes\n" + points)
    replay = run(MEMMON, "replay", "--output", "csv", tmp_path / "series.csv")
    scrapes = list(csv.DictReader(replay.stdout.splitlines()))[::12]
    series = [{"series": f'memmond_cgroup_{name}{{kind="container",cgroup="/web.slice/a"}}',
               "values": " ".join(row[name] for row in scrapes)}
              for name in ("consumption_bytes", "recent_peak_bytes", "ceiling_bytes")]
    check = {"eval_time": "3h", "expr": f"round({query} / {MIB})", "exp_samples": [{"value": advice}]}
    (tmp_path / "test.yml").write_text(json.dumps({
        "rule_files": [str(FOLDER / "recording.yml")],
        "tests": [{"interval": "1m", "input_series": series, "promql_expr_test": [check]}]}))
    result = run("promtool", "test", "rules", tmp_path / "test.yml")

    assert result.returncode == 0, result.stdout + result.stderr
