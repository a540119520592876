# shellcheck shell=bash
# What must not take the unit down: many stored tables, a shortage of memory, and the loss of its folders.

stores() {
    [[ $(property NFileDescriptorStore) == "$1" ]]
}

test_memory_is_protected() {
    systemctl start memmond
    memory_is_protected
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
