# shellcheck shell=bash
# shellcheck disable=SC2154 # the library sets cgroup_version and with_agent
# The symbolizer shares the daemon's cgroup, and must never be the end of the daemon.

# start_bulky: sets $heap to the path of its profile
start_bulky() {
    start_service bulky --uid=nobody "$with_agent" bulky-heap bulky "cache $((64 << 20))" pause
    heap=/api/v1/processes/$(main_pid bulky)/heap
    expect "${heap%/heap}" '.agent == "native"'
}

# catch_symbolizer: stops one that has confined itself, and sets $symbolizer to its PID. Starting a program
# here would take longer than the symbolizer lives.
catch_symbolizer() {
    local daemon deadline=$((SECONDS + patience_seconds))
    daemon=$(property MainPID)
    get "$heap" >/dev/null 2>&1 &
    until read -r symbolizer _ <"/proc/$daemon/task/$daemon/children"
        [[ $symbolizer && $(<"/proc/$symbolizer/limits") =~ Max\ cpu\ time\ +20\  ]]; do
        ((SECONDS < deadline))
    done
    kill -STOP "$symbolizer"
}

test_symbolizer_stays_within_the_limit_of_the_cgroup() {
    local kills
    kills=$(kernel_oom_kills)
    override_service MemoryMax=64M
    systemctl start memmond
    start_bulky
    expect "$heap" '.stacks[0].frames[0].function != null and (.symbols_pending | not)'
    equals "$(kernel_oom_kills) $(property NRestarts)" "$kills 0"
}

# Under OOMPolicy=kill, systemd sets memory.oom.group, as Kubernetes does.
test_daemon_outlives_an_oom_kill_that_the_symbolizer_asks_for() {
    local daemon kills
    if ((cgroup_version == 2)); then
        override_service OOMPolicy=kill
        systemctl start memmond
        start_bulky
        catch_symbolizer
        equals "$(<"/proc/$symbolizer/oom_score_adj")" -900
        kill -KILL "$symbolizer"
        override_service
        systemctl restart memmond
    else
        systemctl start memmond
        start_bulky
    fi

    daemon=$(property MainPID) kills=$(kernel_oom_kills)
    catch_symbolizer
    echo f >/proc/sysrq-trigger
    eventually oom_kills_reach $((kills + 1))
    eventually test ! -e "/proc/$symbolizer"
    let_polls_pass 2
    equals "$(property MainPID) $(property ActiveState)" "$daemon active"
}
