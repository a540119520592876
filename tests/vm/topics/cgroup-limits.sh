# shellcheck shell=bash
# shellcheck disable=SC2154 # the library sets cgroup_version, memory_root and the like
# Which limit binds, and what counts as room.

test_daemon_uses_the_hierarchy_that_has_the_memory_controller() {
    start_service free leak 16M
    systemctl start memmond
    equals "$(metric memmond_cgroup_version)" "$cgroup_version"
    expect_cgroup /test.slice/free.service \
        '(.consumption_bytes | near(16 * MiB; MiB)) and .own_limit_bytes == null and .limit_kind == "host"'
    satisfies /api/v1/cgroups 'all(.cgroups[]; .cgroup != "/")'
    equals "$(journal --priority=warning)" ""
}

test_limit_on_the_parent_slice_is_shown_and_shared_with_a_sibling() {
    local slice=/test.slice/test-shared.slice
    local bound=".limit_bytes == 96 * MiB and .limit_kind == \"cgroup\" and .limit_cgroup == \"$slice\""
    limit_memory test-shared.slice 96M
    start_service first --slice=test-shared.slice leak 16M
    systemctl start memmond

    expect_cgroup $slice/first.service "$bound and .own_limit_bytes == null"
    expect_service first "$bound and (.headroom_bytes | near(80 * MiB; 2 * MiB))"
    local labels="cgroup=\"$slice/first.service\",kind=\"service\",unit=\"first.service\""
    equals "$(metric "memmond_cgroup_limit_bytes{$labels}")" $((96 << 20))
    memmon show "$(main_pid first)" >/tmp/shown
    grep -Eq '^limit +96(\.0+)? ?M' /tmp/shown
    grep -Eq "^limit.* $slice\$" /tmp/shown

    start_service second --slice=test-shared.slice leak 48M
    expect_service first "$bound and (.headroom_bytes | near(32 * MiB; 2 * MiB))"
    systemctl stop second
    expect_service first "$bound and (.headroom_bytes | near(80 * MiB; 2 * MiB))"
}

test_limit_with_the_least_room_binds_and_a_change_is_noticed() {
    limit_memory test-nested.slice 96M
    start_service inner --slice=test-nested.slice --property=MemoryMax=64M leak 8M
    systemctl start memmond
    expect_service inner '.limit_bytes == 64 * MiB and (.limit_cgroup | endswith("/inner.service"))'

    start_service neighbour --slice=test-nested.slice leak 64M
    expect_service inner '.limit_bytes == 96 * MiB and (.headroom_bytes | near(24 * MiB; 2 * MiB))'

    limit_memory inner.service 16M
    expect_service inner '.limit_bytes == 16 * MiB and (.headroom_bytes | near(8 * MiB; 2 * MiB))'
}

test_limit_filled_with_file_cache_still_shows_room() {
    truncate --size=96M /var/tmp/cold
    truncate --size=32M /var/tmp/hot
    # Reading a file again makes its cache active, which the working set counts as used.
    start_service reader --property=MemoryMax=64M --working-directory=/var/tmp \
        sh -c 'cat cold hot hot hot >/dev/null && exec sleep infinity'
    systemctl start memmond

    expect_service reader '.comm == "sleep" and .limit_bytes == 64 * MiB and .headroom_bytes > 56 * MiB'
    expect_cgroup /test.slice/reader.service \
        '.usage_bytes > 60 * MiB and .working_set_bytes > 24 * MiB and .headroom_bytes > 56 * MiB'
    jq --raw-output '.cgroups[0] | "usage \(.usage_bytes / 1024) KiB, headroom \(.headroom_bytes / 1024) KiB"' \
        /tmp/answer
}

test_files_in_tmpfs_are_not_room() {
    trap 'rm -f /dev/shm/held' EXIT
    start_service writer --property=MemoryMax=64M sh -c 'fallocate --length=40M /dev/shm/held && exec sleep infinity'
    systemctl start memmond
    expect_service writer '.headroom_bytes | near(24 * MiB; 2 * MiB)'
}

test_pressure_is_reported_for_the_host_and_for_cgroups_of_v2() {
    # Without swap, a process above memory.high can only stall. v1 has no such setting.
    start_service stalled --property=MemoryHigh=8M leak 16M
    systemctl start memmond
    if ((cgroup_version == 1)); then
        expect_cgroup /test.slice/stalled.service '.pressure_some_seconds_total == null and .high_bytes == null'
        expect /api/v1/host '.pressure_some_seconds_total != null'
        return
    fi

    expect_cgroup /test.slice/stalled.service \
        '.high_bytes == 8 * MiB and .pressure_some_seconds_total > 1 and .pressure_full_seconds_total > 1'
    local microseconds
    microseconds=$(sed -n 's/^some.*total=//p' "$memory_root/test.slice/stalled.service/memory.pressure")
    expect_cgroup /test.slice/stalled.service ".pressure_some_seconds_total * 1e6 | . >= $microseconds and . < 1e8"
    expect /api/v1/host '.pressure_some_seconds_total > 0'
}
