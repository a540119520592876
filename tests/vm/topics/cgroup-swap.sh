# shellcheck shell=bash
# shellcheck disable=SC2154 # the library sets cgroup_version, memory_root and the like
# Swap is room, as far as it may be used.

# 256 MiB
add_swap() {
    mkswap --quiet /dev/vdc
    swapon /dev/vdc
}

# limit_swap SERVICE MIB. v1 limits the sum of memory and swap, for which systemd has no setting.
limit_swap() {
    local folder=$memory_root/test.slice/$1.service
    if ((cgroup_version == 2)); then
        systemctl set-property --runtime "$1" MemorySwapMax="$2M"
    else
        echo $(($(<"$folder/memory.limit_in_bytes") + ($2 << 20))) >"$folder/memory.memsw.limit_in_bytes"
    fi
}

test_swap_counts_as_room_up_to_its_own_limit() {
    start_service roomy --property=MemoryMax=48M leak 8M
    systemctl start memmond
    expect_service roomy '.swap_headroom_bytes == 0 and (.headroom_bytes | near(40 * MiB; 2 * MiB))'

    add_swap
    expect_service roomy \
        '(.swap_headroom_bytes | near(256 * MiB; MiB)) and (.headroom_bytes | near(296 * MiB; 2 * MiB))'
    limit_swap roomy 16
    expect_service roomy '.swap_headroom_bytes == 16 * MiB and (.headroom_bytes | near(56 * MiB; 2 * MiB))'
    limit_swap roomy 0
    expect_service roomy '.swap_headroom_bytes == 0 and (.headroom_bytes | near(40 * MiB; 2 * MiB))'
}

test_swap_is_no_room_under_a_limit_at_swappiness_zero() {
    add_swap
    # v2 has only the host's setting. In v1 a cgroup has its own.
    local file=/proc/sys/vm/swappiness
    ((cgroup_version == 2)) || file=$memory_root/test.slice/unswapped.service/memory.swappiness
    start_service unswapped --property=MemoryMax=48M leak 8M
    # shellcheck disable=SC2064 # the value to restore is the present one
    trap "echo $(<"$file") >$file" EXIT
    echo 0 >"$file"
    systemctl start memmond
    expect_service unswapped '.swap_headroom_bytes == 0 and (.headroom_bytes | near(40 * MiB; 2 * MiB))'
    expect /api/v1/host '.swap_headroom_bytes | near(256 * MiB; MiB)'
}

test_swapped_memory_counts_once_in_consumption() {
    add_swap
    start_service swapped --property=MemoryMax=32M leak 64M
    systemctl start memmond
    expect_cgroup /test.slice/swapped.service \
        '.usage_bytes <= 32 * MiB and .swap_bytes > 30 * MiB and (.consumption_bytes | near(64 * MiB; 2 * MiB))'
}

test_headroom_is_near_zero_just_before_a_leak_through_swap_is_killed() {
    add_swap
    systemctl start memmond
    start_service spilling --property=MemoryMax=32M leak 256M 1M
    limit_swap spilling 32
    expect_service spilling '.swap_headroom_bytes == 32 * MiB'
    expect_room_to_run_out "/api/v1/processes/$(main_pid spilling)" 64 64
}
