# shellcheck shell=bash
# shellcheck disable=SC2154 # the library sets cgroup_version, memory_root and the like
# The helper, which has the capabilities so that the daemon needs none.

helper_pid() {
    systemctl show --value --property=MainPID memmond-helper.service
}

# status_of PID
status_of() {
    awk '/^(CapPrm|CapAmb|NoNewPrivs|Seccomp):/ { print $2 }' "/proc/$1/status" | xargs
}

test_helper_reads_other_users_pss_and_is_back_after_a_kill() {
    local helper daemon
    write_settings 'pss: {enabled: true}'
    systemctl start memmond
    expect /api/v1/processes/1 '.pss_status == "ok" and .pss_bytes > 0'
    satisfies /api/v1/daemon '.helper and .missing_without_helper == []'
    helper=$(helper_pid) daemon=$(property MainPID)
    equals "$(ps -o user:20= -p "$helper")" memmond-helper
    # Bits 2, 19, 34 and 40: CAP_DAC_READ_SEARCH, CAP_SYS_PTRACE, CAP_SYSLOG and CAP_CHECKPOINT_RESTORE.
    equals "$(status_of "$helper")" "0000010400080004 0000010400080004 1 2"

    kill -KILL "$helper"
    start_service held --uid=nobody leak 16M
    expect_service held '.pss_status == "ok" and (.pss_bytes | near(16 * MiB; MiB))'
    [[ $(helper_pid) != "$helper" ]]
    equals "$(property MainPID)" "$daemon"
    equals "$(metric 'memmond_denied_reads_total{file="smaps_rollup"}')" 0
    equals "$(journal --priority=warning)" ""
}

test_helper_is_closed_to_others_and_its_sandbox_leaves_it_what_it_reads() {
    local folder=/run/systemd/system/memmond-helper.service.d
    mkdir -p "$folder"
    trap 'rm -r /run/systemd/system/memmond-helper.service.d; systemctl daemon-reload' EXIT
    # These run with the helper's user, capabilities and sandbox, and a failure fails the start.
    printf '%s\n' '[Service]' \
        'ExecStartPre=/bin/sh -ec "true </dev/kmsg; true </proc/1/pagemap; true </proc/1/root/etc/shadow"' \
        'ExecStartPre=/bin/sh -ec "ls -L /proc/1/map_files/ /proc/1/fd/ /proc/1/root/dev/shm >/dev/null"' \
        'ExecStartPre=/bin/sh -ec "journalctl --quiet --lines=1 _PID=1 | grep -q ."' >"$folder/test.conf"
    systemctl daemon-reload
    systemctl start memmond-helper.service
    equals "$(stat --format='%U %a' /run/memmond/helper.sock)" "memmond 600"
    equals "$(systemctl show --value --property=SystemCallFilter memmond-helper.service |
        grep -owE 'openat2|ptrace|process_vm_(read|write)v|pidfd_getfd|open_by_handle_at')" openat2
    systemd-analyze security --threshold=30 memmond-helper.service | grep -o 'Overall exposure.*[0-9]'
}

test_masked_helper_is_missing_and_an_old_drop_in_makes_up_for_nothing() {
    mask_helper
    override_service {CapabilityBoundingSet,AmbientCapabilities}=CAP_SYS_PTRACE SystemCallFilter=capset
    write_settings 'pss: {enabled: true}'
    systemctl start memmond
    equals "$(status_of "$(property MainPID)")" "0000000000000000 0000000000000000 1 2"
    expect /api/v1/processes/1 '.pss_status == "denied" and .pss_bytes == null and .consumption_bytes > 0'
    expect_service memmond '.pss_status == "ok" and .pss_bytes > 0'
    satisfies /api/v1/daemon '(.helper | not) and (.missing_without_helper | length > 0)'
    [[ $(memmon doctor || true) == *"systemctl unmask memmond-helper.socket"* ]]
}

test_profile_outlasts_a_stop_which_takes_the_helper_along() {
    start_service held --uid=nobody --setenv=LD_PRELOAD=/usr/local/lib/libmemmon.so \
        heap held "cache $((16 << 20))" pause
    systemctl start memmond
    expect_service held '.agent == "native"'
    systemctl stop memmond
    eventually fails systemctl is-active memmond-helper.service
    systemctl start memmond
    expect_service held '.agent == "native"'
}
