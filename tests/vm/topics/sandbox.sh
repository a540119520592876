# shellcheck shell=bash
# The hardened unit: it has no privilege, and still sees everything.

test_daemon_runs_as_its_own_user_without_capabilities() {
    systemctl start memmond
    local pid
    pid=$(property MainPID)
    equals "$(ps -o user= -p "$pid")" memmond
    equals "$(awk '/^(CapEff|CapBnd|NoNewPrivs|Seccomp):/ { print $2 }' "/proc/$pid/status" | xargs)" \
        "0000000000000000 0000000000000000 1 2"
    equals "$(stat --format='%U %a' /var/lib/memmond)" "memmond 700"
}

test_daemon_sees_the_processes_of_other_users() {
    systemctl start dbus memmond
    get /api/v1/processes/1 | jq --exit-status '.user == "root" and .consumption_bytes > 0' >/dev/null
    get '/api/v1/processes?comm=dbus-daemon' |
        jq --exit-status '.processes[0] | .user == "messagebus" and .consumption_bytes > 0' >/dev/null
    equals "$(get /metrics | awk '/^memmond_denied_reads_total/ { sum += $2 } END { print sum }')" 0
}

test_daemon_sees_through_hidepid_on_the_host() {
    mount -o remount,hidepid=invisible /proc
    trap 'mount -o remount,hidepid=off /proc' EXIT
    fails runuser -u memmond -- cat /proc/1/statm
    systemctl start memmond
    get /api/v1/processes/1 | jq --exit-status '.consumption_bytes > 0' >/dev/null
    equals "$(metric memmond_processes_hidden)" 0
}

test_sandbox_causes_no_warning() {
    systemctl start memmond
    get /api/v1/processes >/dev/null
    eventually logged "listening on"
    equals "$(journal --priority=warning)" ""
}

test_systemd_finds_no_fault_in_the_units() {
    # It exits 0 on a line that it ignores, so any output counts. The guest has no man program.
    equals "$(systemd-analyze verify --man=no memmond.{service,slice,socket} memmond-helper.service \
        memmond-{agent,api,helper}.socket 2>&1)" ""
}

test_exposure_score_is_at_most_one_and_a_half() {
    systemd-analyze security --threshold=15 memmond.service | grep -o 'Overall exposure.*[0-9]'
}
