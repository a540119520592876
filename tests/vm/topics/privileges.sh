# shellcheck shell=bash
# shellcheck disable=SC2154 # the library sets cgroup_version, memory_root and the like
# The optional drop-in that lets the daemon read other users' PSS.

test_pss_of_other_users_is_denied_without_the_drop_in() {
    write_settings 'pss: {enabled: true}'
    systemctl start memmond
    expect /api/v1/processes/1 '.pss_status == "denied" and .pss_bytes == null and .consumption_bytes > 0'
    expect_service memmond '.pss_status == "ok" and .pss_bytes > 0'
    (($(metric 'memmond_denied_reads_total{file="smaps_rollup"}') > 0))
    eventually logged "not allowed to read the PSS" --priority=warning
}

test_pss_of_other_users_is_read_with_the_drop_in() {
    start_service held --uid=nobody leak 16M
    write_settings 'pss: {enabled: true}'
    grant_privilege
    systemctl start memmond
    expect_service held '.pss_status == "ok" and (.pss_bytes | near(16 * MiB; MiB))'
    expect /api/v1/processes/1 '.pss_status == "ok" and .pss_bytes > 0'
    equals "$(metric 'memmond_denied_reads_total{file="smaps_rollup"}')" 0
    equals "$(journal --priority=warning)" ""
}

test_drop_in_does_not_turn_pss_on() {
    grant_privilege
    systemctl start memmond
    expect /api/v1/processes/1 '.observed_seconds > 2'
    satisfies /api/v1/processes 'all(.processes[]; .pss_status == null and .pss_bytes == null)'
}

test_drop_in_grants_one_capability_and_leaves_memory_closed() {
    grant_privilege
    # These run with the daemon's user, capabilities and sandbox, and a failure fails the start.
    override_service 'ExecStartPre=/bin/sh -c "true </proc/1/smaps_rollup"' \
        'ExecStartPre=/bin/sh -c "! (true </proc/1/mem) && ! (true </proc/1/environ)"'
    systemctl start memmond
    local pid
    pid=$(property MainPID)
    equals "$(ps -o user= -p "$pid")" memmond
    # Bit 19 is CAP_SYS_PTRACE.
    equals "$(awk '/^(CapEff|CapBnd|NoNewPrivs|Seccomp):/ { print $2 }' "/proc/$pid/status" | xargs)" \
        "0000000000080000 0000000000080000 1 2"
    equals "$(property SystemCallFilter | grep -owE 'openat|ptrace|process_vm_(read|write)v|pidfd_getfd')" openat
}
