# shellcheck shell=bash
# Heap profiles under the shipped units: symbols, and the descriptor store.

# start_profiled NAME [SYSTEMD-RUN-OPTION...] PROGRAM: it holds a cache of 64 MiB
start_profiled() {
    start_service "$1" --uid=nobody --setenv=LD_PRELOAD=/usr/local/lib/libmemmon.so "${@:2}" \
        "$1" "cache $((64 << 20))" pause
}

heap_of() {
    echo "/api/v1/processes/$(main_pid "$1")/heap"
}

has_cache='.stacks[0].bytes | near(64 * MiB; 32 * MiB)'
has_names='.stacks[0].frames[0] | .function == "fill_cache" and (.file | endswith("heap.c")) and .line > 0'
has_no_names='(.symbols_pending | not) and (.stacks[0].frames[0] | .function == null and .module == "heap")'

stores() {
    [[ $(property NFileDescriptorStore) == "$1" ]]
}

# Only the service sees the program at this path, as in a container.
start_hidden() {
    start_profiled hidden --property=TemporaryFileSystem=/mnt \
        --property=BindReadOnlyPaths=/usr/local/bin/heap:/mnt/heap /usr/bin/env /mnt/heap
}

test_preloaded_service_has_a_profile_with_symbols_without_privilege() {
    systemctl start memmond
    start_profiled held heap
    expect "$(heap_of held)" "($has_cache) and ($has_names)"
    equals "$(journal --priority=warning)" ""
}

test_program_in_an_open_home_folder_has_symbols() {
    install -D /usr/local/bin/heap /home/someone/heap
    trap 'rm -r /home/someone' EXIT
    systemctl start memmond
    start_profiled held /home/someone/heap
    expect "$(heap_of held)" "$has_names"
}

test_agent_starts_the_daemon_through_its_socket() {
    systemctl start memmond-agent.socket
    equals "$(stat --format=%a /run/memmond/agent /run/memmond/agent/agent.sock | xargs)" "755 666"
    start_profiled held heap
    expect "$(heap_of held)" "$has_cache"
}

test_profile_survives_a_restart_and_a_kill() {
    systemctl start memmond
    start_profiled held heap
    expect "$(heap_of held)" "$has_cache"

    systemctl restart memmond
    expect "$(heap_of held)" "($has_cache) and ($has_names)"

    kill -KILL "$(property MainPID)"
    eventually logged "Scheduled restart"
    expect "$(heap_of held)" "$has_cache"
    stores 1
}

test_profile_survives_a_kill_that_is_the_first_exit() {
    systemctl start memmond
    start_profiled held heap
    eventually stores 1
    kill -KILL "$(property MainPID)"
    eventually logged "Scheduled restart"
    expect "$(heap_of held)" "$has_cache"
}

test_store_is_emptied_when_the_process_exits() {
    systemctl start memmond
    start_profiled first heap
    start_profiled second heap
    eventually stores 2
    systemctl stop first
    eventually stores 1

    # This one exits while no daemon watches.
    kill -STOP "$(property MainPID)"
    systemctl stop second
    kill -KILL "$(property MainPID)"
    eventually stores 0
}

test_program_in_a_private_mount_namespace_has_no_symbols_without_the_helper() {
    mask_helper
    systemctl start memmond
    start_hidden
    expect "$(heap_of hidden)" "($has_cache) and $has_no_names"
}

test_program_in_a_private_mount_namespace_has_symbols_with_the_helper() {
    systemctl start memmond
    start_hidden
    expect "$(heap_of hidden)" "$has_names"
}
