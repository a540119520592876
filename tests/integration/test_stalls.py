"""Alerts on lasting memory pressure, on a made-up host. A real one is in tests/vm/long."""

import pytest

from support import MIB, wait_for
from support.incidents import wait_for_incident
from support.scene import PAGE_LEVEL, SERVICE, Throttled


@pytest.fixture
def scene(start_daemon, procfs, make_folder):
    scene = Throttled(start_daemon, procfs, make_folder)
    scene.start()
    return scene


def test_memory_high_is_a_limit_that_binds(scene):
    service = scene.cgroup(SERVICE)
    assert (service["limit_cgroup"], service["limit_bytes"], service["headroom_bytes"]) == (SERVICE,
                                                                                            100 * MIB, 0)


def test_a_lasting_stall_is_one_alert_on_its_limit_until_it_ends(scene):
    daemon = scene.daemon
    scene.stall(20, 0.95)
    assert scene.pages() == []
    scene.stall(25, 0.95)
    assert daemon.metrics().series(PAGE_LEVEL) == [
        ({"limit_kind": "cgroup", "limit_cgroup": SERVICE, "reason": "stall"}, 2)]
    [alert] = daemon.unix.json("/api/v1/alerts")["alerts"]
    assert (alert["reason"], alert["stall_ratio"]) == ("stall", pytest.approx(0.95, abs=0.03))
    assert alert["why"]["cause"]
    assert f"alert: critical: cgroup {SERVICE} loses 9" in daemon.log
    [(info, _)] = daemon.metrics().series("memmond_limit_info")
    assert (info["program"], info["unit"], info["cause"]) == ("leaker", "web.service", alert["why"]["cause"])
    incident = wait_for_incident(daemon, kind="stall", program="leaker", limit_cgroup=SERVICE, victim=None,
                                 count=1)
    assert incident["forecast"]["alert"] != "none" and incident["stall_ratio"] > 0.5
    scene.stall(40, 0)
    assert scene.pages() == []
    wait_for(lambda: f"alert ended: cgroup {SERVICE} no longer waits for memory" in daemon.log)


def test_a_service_that_is_full_and_well_or_stalls_briefly_stays_quiet(scene):
    for seconds, share in (120, 0.04), (10, 1), (60, 0.04):
        scene.stall(seconds, share)
    assert "alert" not in scene.daemon.log
