# shellcheck shell=bash
# shellcheck disable=SC2154 # the library sets with_agent, incident and the like
# Services that are throttled at MemoryHigh=.

test_kill_by_systemd_oomd_names_the_largest_process_with_its_stacks() {
    local pid
    mkdir -p /run/systemd/oomd.conf.d
    printf '%s\n' '[OOM]' DefaultMemoryPressureDurationSec=1s >/run/systemd/oomd.conf.d/test.conf
    trap 'systemctl stop systemd-oomd.{socket,service}' EXIT
    # It kills only where the kernel finds pages to reclaim.
    mkswap --quiet /dev/vdc
    swapon /dev/vdc
    systemctl start systemd-oomd memmond
    start_victim stalled "$with_agent" --property={MemoryHigh=40M,ManagedOOMMemoryPressure=kill} \
        --property=ManagedOOMMemoryPressureLimit=5%
    pid=$(seen stalled)

    overflow stalled
    expect_only_kill ".killer == \"systemd-oomd\" and .pid == $pid and .unit == \"stalled.service\"
        and $(blames keep_objects) and (.history | length > 2)"
    equals "$(counted_kills stalled)" 1
    memmon incidents | grep systemd-oomd
    satisfies "$incident" '.why.cause == "heap"'
    [[ $(memmon doctor || true) == *'killer: systemd-oomd'* ]]
}

test_service_that_is_throttled_has_one_alert_until_it_is_stopped() {
    local cgroup=/test.slice/throttled.service
    systemctl start memmond
    start_service throttled --uid=nobody --property=MemoryHigh=48M grow heap 20 200
    start_service full --uid=nobody --property=MemoryMax=24M grow none 100 100000
    expect_cgroup $cgroup ".limit_bytes == 48 * MiB and .limit_cgroup == \"$cgroup\" and .headroom_bytes == 0"
    patience_seconds=120 expect /api/v1/alerts ".alerts | length == 1 and (.[0] | .reason == \"stall\"
        and .alert == \"critical\" and .limit_cgroup == \"$cgroup\" and .why.cause == \"heap\")"
    jq --compact-output '.alerts[0] | {stall_ratio, why: .why.summary}' /tmp/answer
    fails logged "alert ended: cgroup $cgroup"
    expect '/api/v1/incidents?kind=stall' '.incidents[0].unit == "throttled.service"'
    systemctl stop throttled
    expect /api/v1/alerts '.alerts == []'
}
