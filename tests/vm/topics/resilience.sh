# shellcheck shell=bash
# What must not take the unit down: many stored tables, a shortage of memory, and the loss of its folders.

stores() {
    [[ $(property NFileDescriptorStore) == "$1" ]]
}

test_memory_is_protected() {
    systemctl start memmond
    memory_is_protected
}

watches_at_least() {
    (($(metric memmond_host_processes) >= $1))
}

# own_kib LINE: of the daemon's smaps_rollup
own_kib() {
    awk -v line="$1:" '$1 == line { print $2 }' "/proc/$(property MainPID)/smaps_rollup"
}

holds_under_kib() {
    (($(own_kib Anonymous) < $1))
}

test_memory_is_returned_although_it_is_locked() {
    local peak
    write_settings 'interval: 100ms' 'history: {keep: 0}'
    systemctl start memmond
    # shellcheck disable=SC2016
    systemd-run --quiet --slice=test --unit=crowd sh -c 'for i in $(seq 500); do sleep infinity & done; wait'
    eventually watches_at_least 500
    # These come later, so the crowd's memory is not at the top of the daemon's heap.
    # shellcheck disable=SC2016
    systemd-run --quiet --slice=test sh -c 'for i in $(seq 100); do sleep infinity & done; wait'
    eventually watches_at_least 600
    peak=$(own_kib Anonymous)

    systemctl stop crowd
    eventually holds_under_kib $((peak - 400))
    (($(own_kib Locked) >= $(own_kib Anonymous) * 9 / 10))
}

test_daemon_reloads_and_restarts_with_a_full_descriptor_store() {
    # Only the first start fills it.
    override_service NotifyAccess=all \
        "ExecStartPost=sh -c 'mkdir /var/lib/memmond/filled || exit 0; exec fill-store 1024'"
    systemctl start memmond
    stores 1024
    systemctl reload memmond
    systemctl restart memmond
    eventually stores 0
}

test_removed_state_folder_comes_back_and_removed_sockets_are_reported() {
    local cure
    systemctl start memmond
    rm -r /var/lib/memmond /run/memmond
    eventually test -d /var/lib/memmond/incidents
    eventually logged "agent.sock has been removed"

    cure=$(memmon doctor --output json | jq --raw-output '.findings[0].command' || true)
    ${cure#sudo }
    get_local /-/ready >/dev/null
    [[ -S /run/memmond/agent/agent.sock ]]
}
