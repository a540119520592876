"""The man pages name everything that the daemon offers."""

import re

from support import MEMMOND, SOURCE, field_names
from support.daemon import run


def words_in(page):
    """Without roff's font changes and break points, and with its hyphens made plain."""
    text = (SOURCE / "man" / page).read_text().replace("\\-", "-")
    return {word.rstrip(".") for word in re.findall(r"[\w.-]+", re.sub(r"\\(f[BIRP]|[%&:])", "", text))}


def test_every_field_is_in_the_metrics_page():
    assert "consumption_bytes" in field_names()
    assert set(field_names()) - words_in("memmond-metrics.7.in") == set()


def test_every_metric_is_in_the_metrics_page(daemon):
    daemon.wait_for_polls()
    metrics = daemon.metrics()
    served = metrics.names | metrics.comments["TYPE"].keys()
    names = {re.sub("^memmond_(host|cgroup|group|process|pool)_", "", name) for name in served}

    assert {"padded_bytes", "memmond_polls_total"} <= names
    assert names - words_in("memmond-metrics.7.in") == set()


def test_every_flag_is_in_the_daemons_page():
    flags = set(re.findall(r"--[a-z][\w.-]*\w", run(MEMMOND, "--help").stdout))

    assert "--config.file" in flags
    assert flags - words_in("memmond.8.in") == set()
