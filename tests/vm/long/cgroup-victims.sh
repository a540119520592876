# shellcheck shell=bash
# shellcheck disable=SC2154 # the library sets test_started
# Every victim of many kills, against the kernel's own log.

counted_kills_reach() {
    (($(counted_kills) >= $1))
}

# The shell forks as soon as its child is dead. That fails, or costs another life, if the daemon holds on to the
# victim's memory by reading about it. One kill in a hundred shows that.
test_the_daemon_keeps_no_victim_from_freeing_its_memory() {
    local kills i
    kills=$(kernel_oom_kills)
    systemctl start memmond
    for i in 1 2 3; do
        start_service "loop$i" --property={MemoryMax=12M,OOMPolicy=continue,OOMScoreAdjust=-1000,Restart=always} \
            sh -c 'while :; do choom -n 0 leak 64M; done'
    done
    patience_seconds=600 eventually oom_kills_reach $((kills + 400))
    journalctl --sync
    equals "$(journalctl --quiet --dmesg --since="@$test_started" | sed -n '/no killable processes/p')" ''
}

test_200_kills_have_the_right_victims_and_50_ordinary_kills_make_no_incident() {
    local kills i
    kills=$(kernel_oom_kills)
    systemctl start memmond
    start_service plain sh -c "$(printf 'leak 1M & %.0s' {1..50}) wait"
    expect '/api/v1/processes?unit=plain.service&comm=leak' '.processes | length == 50'
    jq '.processes[].pid' /tmp/answer >/tmp/plain

    # Three crash loops at once: one service that restarts, and two shells that outlive their children.
    cp "$(command -v leak)" '/var/tmp/a) total-vm:1kB'
    start_service looping --property={MemoryMax=4M,Restart=always,RestartSec=0} \
        --property={StartLimitBurst=20,StartLimitIntervalSec=1h} leak 64M
    for i in leak '/var/tmp/a) total-vm:1kB'; do
        # shellcheck disable=SC2016 # for the service's shell
        start_service "batch${#i}" --property={MemoryMax=12M,OOMPolicy=continue,OOMScoreAdjust=-1000} \
            sh -c 'for i in $$(seq 90); do choom -n 0 "$$0" 64M; done; exec sleep infinity' "$i"
    done
    patience_seconds=300 eventually oom_kills_reach $((kills + 50))
    xargs kill -KILL </tmp/plain
    patience_seconds=600 eventually oom_kills_reach $((kills + 200))
    eventually counted_kills_reach 200
    let_polls_pass 5

    echo "$(kernel_victims | wc -l) victims in the kernel's log, $(counted_kills) counted; by unit:"
    announced_kills '"\(.MEMMOND_VICTIM) \(.MEMMOND_COMM) \(.MEMMOND_UNIT) \(.MEMMOND_LIMIT_BYTES)"' | uniq -c
    diff <(kernel_victims) <(announced_kills '"\(.MEMMOND_PID) \(.MEMMOND_COMM)"')
    equals "$(counted_kills)" $(($(kernel_oom_kills) - kills))
}
