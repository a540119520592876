# shellcheck shell=bash
# Starting, stopping, restarting, and recovery from a crash or a hang.

was_restarted() {
    [[ $(property NRestarts) == 1 && $(property SubState) == running ]]
}

has_polled() {
    (($(metric memmond_polls_total) >= $1))
}

test_start_returns_once_figures_are_served() {
    systemctl start memmond
    get /-/ready >/dev/null
    get /api/v1/host | jq --exit-status '.consumption_bytes > 0' >/dev/null
    get /metrics | grep '^memmond_group_consumption_bytes{group="systemd"} [1-9]' >/dev/null
}

test_restart_gives_a_new_daemon_on_both_sockets() {
    systemctl start memmond
    local before
    before=$(property MainPID)
    systemctl restart memmond
    [[ $(property MainPID) != "$before" ]]
    get /-/ready >/dev/null
    get_local /-/ready >/dev/null
}

test_stop_is_clean() {
    systemctl start memmond
    systemctl stop memmond 2>/dev/null
    equals "$(property Result) $(property ExecMainStatus)" "success 0"
    fails get /-/healthy
}

test_killed_daemon_is_restarted() {
    systemctl start memmond
    kill -KILL "$(property MainPID)"
    eventually was_restarted
    get /-/ready >/dev/null
}

test_watchdog_spares_a_working_daemon_and_restarts_a_hung_one() {
    override_service WatchdogSec=4s
    systemctl start memmond
    eventually has_polled 7
    equals "$(property NRestarts)" 0

    kill -STOP "$(property MainPID)"
    eventually was_restarted
    logged "Watchdog timeout"
    get /-/ready >/dev/null
}
