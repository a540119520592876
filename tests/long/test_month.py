"""A month of a host with 1,000 processes, in simulated time."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from support import BUILD, MIB
from support.daemon import Daemon

DAY = 86400


@pytest.mark.parametrize("days, cap, first_kept_day", [(32, 256, 2), (10, 32, 9)])
def test_it_stays_within_the_cap_and_keeps_each_days_spike(days, cap, first_kept_day):
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        (folder / "state").mkdir()
        most, first = map(float, subprocess.check_output(
            [BUILD / "bench/history/month", folder / "state", str(days), "1000", str(cap)]).split())
        assert most <= cap * MIB

        daemon = Daemon(folder, settings=f"history: {{max_bytes: {cap}M}}")
        try:
            daemon.wait_until_ready()
            for day in range(first_kept_day, days):
                [spike] = daemon.processes(at=first + day * DAY + 1, program="spike")
                assert spike["consumption_bytes"] == 800 * MIB
                [spike] = daemon.processes(at=first + day * DAY + 3600, program="spike")
                assert spike["consumption_bytes"] == MIB
            assert len(daemon.processes(at=first + first_kept_day * DAY + 30)) >= 1001
            assert days < 32 or daemon.unix.request(f"/api/v1/host?at={first}").status == 404
        finally:
            daemon.close()
