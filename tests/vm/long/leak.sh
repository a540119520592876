# shellcheck shell=bash
# shellcheck disable=SC2154 # the library sets patience_seconds
# A forecast in real time, against a real limit and the kernel's own verdict.

# The series to page on, a line each.
paging_series() {
    get /metrics | sed -n '/^memmond_limit_alert_level/p'
}

test_ten_minute_leak_is_critical_90_seconds_before_the_kill_despite_a_restart() {
    local cgroup=/test.slice/test-deep.slice/leaking.service seconds=600
    local critical="memmond_limit_alert_level{limit_kind=\"cgroup\",limit_cgroup=\"$cgroup\",reason=\"growth\"} 2"
    local kills began pid series restarted="" critical_since="" forecast=""

    kills=$(kernel_oom_kills)
    systemctl start memmond
    start_service neighbour --slice=test-deep.slice leak 8M
    start_service leaking --slice=test-deep.slice --property=MemoryMax=300M leak 1G 512K
    began=$SECONDS pid=$(main_pid leaking)

    # An answer counts only if it came before the kill.
    while series=$(paging_series) && [[ $(kernel_oom_kills) == "$kills" ]]; do
        ((SECONDS - began < seconds + patience_seconds))
        (($(wc -l <<<"$series") == 1))
        if [[ $series != "$critical" ]]; then
            critical_since=""
        elif [[ -z $critical_since ]]; then
            critical_since=$SECONDS
            forecast=$(get "/api/v1/processes/$pid" | jq '.time_to_limit_seconds | round')
        fi
        if [[ -z $restarted ]] && ((SECONDS - began >= seconds / 2)); then
            systemctl restart memmond
            restarted=$SECONDS
            expect "/api/v1/processes/$pid" ".observed_seconds > $((seconds / 2 - 10))"
        fi
        sleep 1
    done

    echo "daemon restarted after $((restarted - began)) s; service killed after $((SECONDS - began)) s"
    [[ -n $critical_since ]]
    echo "lead time: critical for the last $((SECONDS - critical_since)) s; the forecast then was $forecast s"
    ((SECONDS - critical_since >= 90))
    logged "alert: critical: process leak (PID $pid)"
    eventually logged "alert ended: process leak (PID $pid)"
    fails logged "(PID $(main_pid neighbour))"
    equals "$(paging_series)" ""
    journal --grep='^(memmond: )?alert'
}
