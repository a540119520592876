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
