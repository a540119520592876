# shellcheck shell=bash
# shellcheck disable=SC2154 # the library sets with_agent, incident and the like
# Kills that only the killers' logs tell of.

test_kill_while_the_daemon_was_stopped_is_recorded_once_at_its_true_time() {
    local before after
    before=$(date +%s.%N)
    start_service missed --wait --property=MemoryMax=8M leak 64M || true
    after=$(date +%s.%N)
    # Neither a process's record in the kernel's log nor an entry under a killer's name is a kill.
    echo '<3>Out of memory: Killed process 1 (forged) total-vm:9kB, anon-rss:8kB, file-rss:0kB' >/dev/kmsg
    echo 'sending SIGTERM to process 1 uid 0 "forged": badness 900, VmRSS 9 MiB' | systemd-cat --identifier=earlyoom
    systemctl start memmond
    expect_only_kill ".killer == \"kernel\" and .comm == \"leak\" and .victim == \"confirmed\" and .neighbours == []
        and .unit == \"missed.service\" and $(bound_by /test.slice/missed.service 8)
        and (.consumption_bytes | near(7 * MiB; 2 * MiB)) and .time > $before and .time < $after + 1"

    systemctl stop memmond
    rm /var/lib/memmond/incidents/*
    start_service later --wait --property=MemoryMax=8M leak 64M || true
    systemctl start memmond
    expect_only_kill '.unit == "later.service"'
    equals "$(counted_kills)" 1
}

test_earlyoom_sets_the_limit_of_the_host_and_its_kill_has_stacks() {
    local pid total kept
    systemctl start memmond
    start_victim early "$with_agent"
    pid=$(seen early)
    total=$(awk '/^MemTotal:/ { print $2 }' /proc/meminfo)
    kept=$(awk '/^MemAvailable:/ { print $2 - 100 * 1024 }' /proc/meminfo)
    start_earlyoom -M "$kept,1024" --prefer early\$
    expect /api/v1/host ".limit_bytes == ($total - $kept) * 1024 and .headroom_bytes < 150 * MiB"

    overflow early
    expect_only_kill ".killer == \"earlyoom\" and .pid == $pid and .unit == \"early.service\" and .limit_kind == \"host\"
        and .limit_bytes == ($total - $kept) * 1024 and $(blames keep_objects) and (.history | length > 0)"
    equals "$(counted_kills early)" 1
    equals "$(announced_kills .MEMMOND_KILLER)" earlyoom
    memmon incidents "${incident##*/}" | grep 'killed for lack of memory by earlyoom'
    systemctl stop earlyoom
    expect /api/v1/host ".limit_bytes == $total * 1024"
}
