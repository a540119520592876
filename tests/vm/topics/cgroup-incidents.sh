# shellcheck shell=bash
# shellcheck disable=SC2154 # the library sets cgroup_version, incident and the like
# Real OOM kills under the shipped unit. The slower and rarer cases are in ../long.

# Agents' tables that the daemon has open or mapped, and that systemd stores for it
tables_held() {
    local pid
    pid=$(property MainPID)
    equals "$({ ls -l "/proc/$pid/fd" && cat "/proc/$pid/maps"; } | grep -c -m1 memfd:)" "$1" &&
        equals "$(property NFileDescriptorStore)" "$1"
} 2>/dev/null

test_leaking_service_is_recorded_with_its_limit_and_function_and_outlasts_a_restart() {
    local cgroup=/test.slice/leaky.service pid story
    systemctl start memmond
    start_victim leaky --property=MemoryMax=48M "$with_agent"
    pid=$(seen leaky)
    eventually tables_held 1
    equals "$(counted_kills leaky)" 0

    overflow leaky
    story=".pid == $pid and .comm == \"leaky\" and .unit == \"leaky.service\" and .victim != \"unknown\"
        and $(bound_by $cgroup 48) and $(blames keep_objects) and (.heap.live_bytes | near(46 * MiB; 20 * MiB))
        and (.history | length > 0) and (.limit_history | length > 0)"
    expect_only_kill "$story"
    eventually tables_held 0
    expect "/api/v1/cgroups?cgroup=$cgroup" '.cgroups == []'
    equals "$(counted_kills leaky)" 1

    journalctl --sync
    journalctl MESSAGE_ID=6f1c0d7be2a54c0e9b3d85a41f27c9e3 MEMMOND_KIND=oom-kill --since="@$test_started" \
        --output=json >/tmp/entry
    equals "$(jq --raw-output '[.PRIORITY, .["MEMMOND_" + ("INCIDENT", "COUNT", "PID", "COMM", "GROUP", "UNIT",
        "CGROUP", "LIMIT_BYTES")], (.MEMMOND_VICTIM | test("^(confirmed|inferred)$"))] | join(" ")' /tmp/entry)" \
        "3 ${incident##*/} 1 $pid leaky leaky leaky.service $cgroup $((48 << 20)) true"

    systemctl restart memmond
    expect_only_kill "$story"
    get "${incident#/api/v1}/debug/pprof/heap" | zgrep -q keep_objects
}

test_global_kill_is_recorded_while_the_daemon_keeps_polling_and_answering() {
    local daemon pid kills answer answers=0 deadline=$((SECONDS + 2 * patience_seconds)) story
    systemctl start memmond
    daemon=$(property MainPID)
    equals "$(<"/proc/$daemon/oom_score_adj")" -900
    awk '/^Pss:/ { all = $2 } /^Locked:/ { locked = $2 } END { exit locked < 0.9 * all }' "/proc/$daemon/smaps_rollup"
    start_victim greedy "$with_agent"
    pid=$(seen greedy) kills=$(kernel_oom_kills)

    shrink_host 160
    overflow greedy
    until oom_kills_reach $((kills + 1)); do
        ((SECONDS < deadline))
        answer=$(get_quickly /api/v1/host)
        [[ $answer == HTTP/1.?\ 200* ]]
        answers=$((answers + 1))
        sleep 0.2
    done
    story=".pid == $pid and .victim != \"unknown\" and .limit_kind == \"host\" and .limit_cgroup == null
        and (.limit_bytes | near(1024 * MiB; 128 * MiB)) and $(blames keep_objects) and (.neighbours | length > 0)
        and (.history | length > 2) and .consumption_bytes > 15 * MiB"
    expect_only_kill "$story"
    equals "$(property MainPID)" "$daemon"
    echo "$answers answers until the kill; missed polls: $(metric memmond_missed_polls_total)"
}

test_twenty_kills_of_a_restarting_service_are_all_counted_and_folded() {
    local kills
    kills=$(kernel_oom_kills)
    systemctl start memmond
    start_service looping --property={MemoryMax=8M,Restart=always,RestartSec=0} \
        --property={StartLimitBurst=20,StartLimitIntervalSec=1h} leak 64M
    patience_seconds=300 eventually oom_kills_reach $((kills + 20))

    # Those whose victim went unseen fold apart from the others.
    expect_kills '(map(.count) | add) == 20 and length <= 4 and all(.comm == "leak" or .victim == "unknown")'
    jq --raw-output '.incidents[] | "\(.count) \(.victim) in \(.cgroup), limit \(.limit_bytes)"' /tmp/answer
    equals "$(counted_kills)" 20
    equals "$(kernel_oom_kills)" $((kills + 20))
}
