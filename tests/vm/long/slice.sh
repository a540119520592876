# shellcheck shell=bash
# An upgrade from a release whose unit was in system.slice.

test_restart_moves_the_daemon_to_its_slice_and_keeps_the_profiles() {
    override_service Slice=system.slice
    systemctl start memmond
    # shellcheck disable=SC2154 # the library sets it
    start_victim held "$with_agent"
    expect "/api/v1/processes/$(seen held)" '.agent == "native"'
    override_service
    systemctl restart memmond
    memory_is_protected
    expect "/api/v1/processes/$(main_pid held)" '.agent == "native"'
}
