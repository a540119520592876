# shellcheck shell=bash
# shellcheck disable=SC2154 # the library sets cgroup_version, memory_root and the like
# OOM kills that are slow to stage, or leave little to go by. The usual ones are in ../topics.

test_twenty_ordinary_kills_make_no_incident() {
    local i
    systemctl start memmond
    for i in {1..20}; do
        start_service "plain$i" --property=MemoryMax=8M leak 4M
    done
    expect '/api/v1/processes?comm=leak' '.processes | length == 20'
    jq '.processes[].pid' /tmp/answer | xargs kill -KILL
    expect '/api/v1/processes?comm=leak' '.processes == []'
    let_polls_pass 4
    satisfies /api/v1/incidents '.incidents == []'
    equals "$(counted_kills)" 0
}

test_only_the_worker_that_dies_is_named_with_the_limit_of_its_slice_and_no_stacks() {
    local pid
    limit_memory test-pool.slice 64M
    systemctl start memmond
    mkfifo /run/worker.input
    start_service pool --slice=test-pool.slice --property=OOMPolicy=continue \
        sh -c 'leak 8M & leak 8M & heap worker "keep 65536 256" <>/run/worker.input; wait'
    pid=$(seen worker)

    overflow worker
    expect_only_kill ".pid == $pid and .victim == \"confirmed\" and .unit == \"pool.service\"
        and $(bound_by /test.slice/test-pool.slice 64) and (.has_heap | not) and .heap == null
        and ([.neighbours[:2][].comm] == [\"leak\", \"leak\"])"
}

test_twenty_ordinary_kills_at_the_moment_of_a_real_one_add_nothing() {
    local pid bystanders kills
    systemctl start memmond
    # One is larger than the victim.
    start_service crowd sh -c "leak 64M & $(printf 'leak 1M & %.0s' {1..19}) wait"
    start_victim real --property=MemoryMax=32M
    pid=$(seen real) kills=$(kernel_oom_kills)
    expect '/api/v1/processes?comm=leak' '.processes | length == 20 and .[0].consumption_bytes > 60 * MiB'
    mapfile -t bystanders < <(jq '.processes[].pid' /tmp/answer)

    overflow real
    local deadline=$((SECONDS + patience_seconds)) line
    # Starts no process, so as to lose no time.
    until read -rd '' line </proc/vmstat; [[ $line != *"oom_kill $kills"$'\n'* ]]; do
        ((SECONDS < deadline))
    done
    kill -KILL "${bystanders[@]}"
    expect '/api/v1/processes?comm=leak' '.processes == []'
    expect_only_kill ".pid == $pid and $(bound_by /test.slice/real.service 32) and .heap == null"
    equals "$(counted_kills)" 1
}

test_twenty_kills_in_one_cgroup_are_all_counted_and_folded() {
    local kills
    kills=$(kernel_oom_kills)
    systemctl start memmond
    # The kernel may strike again before a victim's memory is free, and must spare the shell.
    start_service batch --property={MemoryMax=8M,OOMPolicy=continue,OOMScoreAdjust=-1000} \
        sh -c "$(printf 'choom -n 0 leak 64M; %.0s' {1..20}) exec sleep infinity"
    patience_seconds=300 eventually oom_kills_reach $((kills + 20))
    expect_kills "(map(.count) | add) == 20 and length <= 2 and all($(bound_by /test.slice/batch.service 8))"
    let_polls_pass 4
    equals "$(counted_kills)" 20
}

test_victim_that_no_poll_sees_is_counted_under_its_limit() {
    override_service 'Environment="MEMMOND_FLAGS=--interval 3s"'
    systemctl start memmond
    mkfifo /run/brief.input
    start_service brief --property={MemoryMax=8M,OOMPolicy=continue} \
        sh -c 'read -r go </run/brief.input; leak 64M; exec sleep infinity'
    expect_service brief '.limit_bytes == 8 * MiB'
    let_polls_pass 1
    echo >/run/brief.input
    expect_only_kill "(.comm == \"leak\" or .victim == \"unknown\") and .unit == \"brief.service\"
        and $(bound_by /test.slice/brief.service 8)"
    jq --raw-output '"the victim is \(.victim)"' /tmp/answer
}

test_kill_is_recorded_though_its_cgroup_goes_before_the_daemon_can_look() {
    local pid daemon
    systemctl start memmond
    start_victim transient --property=MemoryMax=32M "$with_agent"
    pid=$(seen transient) daemon=$(property MainPID)
    expect_service transient '.agent == "native" and .limit_bytes == 32 * MiB'

    kill -STOP "$daemon"
    overflow transient
    eventually test ! -d "$memory_root/test.slice/transient.service"
    kill -CONT "$daemon"
    expect_only_kill ".pid == $pid and .victim != \"unknown\" and $(bound_by /test.slice/transient.service 32)
        and $(blames keep_objects)"
}

test_kill_of_a_whole_group_is_counted_once_for_each_process() {
    if ((cgroup_version == 1)); then
        echo "skipped: cgroup v1 has no memory.oom.group"
        return
    fi
    local pid kills
    kills=$(kernel_oom_kills)
    mkfifo /run/culprit.input
    # OOMPolicy=kill sets the same flag, but then systemd races the kernel to the other processes.
    start_service together --property={MemoryMax=64M,OOMPolicy=continue,KillMode=process} \
        sh -c 'leak 6M & leak 6M & exec heap culprit "keep 65536 256" <>/run/culprit.input'
    echo 1 >"$memory_root/test.slice/together.service/memory.oom.group"
    systemctl start memmond
    pid=$(seen culprit)
    expect '/api/v1/processes?comm=leak' '.processes | length == 2'

    overflow culprit
    expect '/api/v1/processes?unit=together.service' '.processes == []'
    let_polls_pass 4
    echo "the kernel counted $(($(kernel_oom_kills) - kills))"
    expect_kills "(map([.comm, .count]) | sort) == [[\"culprit\", 1], [\"leak\", 2]] and any(.pid == $pid)
        and all($(bound_by /test.slice/together.service 64))"
    equals "$(counted_kills)" 3
}

test_eat_reports_the_kill_of_its_child() {
    local status=0
    systemctl start memmond
    start_service eater --wait --pipe --property={MemoryMax=32M,OOMPolicy=continue} \
        memmon eat --max 128M --rate 8M </dev/null >/tmp/report 2>&1 || status=$?
    equals "$status" 1
    grep 'killed by the kernel for lack of memory' /tmp/report
    # Under v1 nothing tells of the kill, and the cgroup may go before the next poll.
    expect_only_kill "(.victim == \"confirmed\" or ($cgroup_version == 1 and .victim == \"inferred\"))
        and .comm == \"memmon\" and $(bound_by /test.slice/eater.service 32)"
}

test_global_kill_without_an_agent_outlasts_a_restart() {
    local pid kills story
    systemctl start memmond
    start_victim bare
    pid=$(seen bare) kills=$(kernel_oom_kills)
    # All of the memory this time.
    overflow bare
    patience_seconds=300 eventually oom_kills_reach $((kills + 1))
    story=".pid == $pid and .limit_kind == \"host\" and .heap == null"
    expect_only_kill "$story"
    systemctl restart memmond
    expect_only_kill "$story"
}
