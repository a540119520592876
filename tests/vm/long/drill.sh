# shellcheck shell=bash
# shellcheck disable=SC2154 # the library sets incident
# The drill of docs/killed.md, with its commands and in real time.

listed_as() {
    memmon list --unit drill.service >/tmp/listed && grep -qw "$1" /tmp/listed
}

test_drill_shows_the_alert_and_then_the_incident() {
    local cgroup=/system.slice/drill.service kills began
    trap 'systemctl stop drill 2>/dev/null || true' EXIT
    ldconfig
    systemctl start memmond
    kills=$(kernel_oom_kills)

    systemd-run --unit=drill -p MemoryMax=256M -p MemorySwapMax=0 -E LD_PRELOAD=libmemmon.so \
        memmon eat --max 1G --rate 1M --shape list
    began=$SECONDS
    patience_seconds=240 eventually listed_as growing
    echo "growing after $((SECONDS - began)) s"
    eventually listed_as critical
    echo "critical after $((SECONDS - began)) s"
    cat /tmp/listed
    equals "$(metric "memmond_limit_alert_level{limit_kind=\"cgroup\",limit_cgroup=\"$cgroup\",reason=\"growth\"}")" 2
    patience_seconds=240 eventually oom_kills_reach $((kills + 1))
    echo "killed after $((SECONDS - began)) s"

    expect_only_kill "$(bound_by $cgroup 256) and $(blames eat_list_node) and .forecast.alert == \"critical\""
    equals "$(counted_kills)" 1
    satisfies /api/v1/incidents '[.incidents[].kind] == ["oom-kill", "critical-alert"]'
    memmon incidents
    memmon incidents "${incident##*/}" | tee /tmp/shown
    grep -q eat_list_node /tmp/shown
    journalctl --quiet --unit=drill --output=cat
    systemctl reset-failed drill
}
