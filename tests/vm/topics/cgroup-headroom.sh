# shellcheck shell=bash
# Whether the kernel kills when the headroom says that it will. It waits out a real leak.

test_headroom_is_near_zero_just_before_a_minute_long_leak_is_killed() {
    local kills
    kills=$(kernel_oom_kills)
    systemctl start memmond
    limit_memory test-leaking.slice 60M
    # The shell outlives the kill, and so does the cgroup with its counter.
    start_service leaking --slice=test-leaking.slice --property=OOMPolicy=continue \
        sh -c 'leak 256M 1M; exec sleep infinity'
    expect_cgroup /test.slice/test-leaking.slice/leaking.service '.oom_kills_total == 0'

    expect_room_to_run_out '/api/v1/processes?comm=leak' 60 60
    expect_cgroup /test.slice/test-leaking.slice/leaking.service \
        '.oom_kills_total == 1 and .headroom_bytes > 56 * MiB and .peak_bytes > 56 * MiB'
    equals "$(metric memmond_host_oom_kills_total)" $((kills + 1))
}
