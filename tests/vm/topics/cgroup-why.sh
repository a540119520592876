# shellcheck shell=bash
# shellcheck disable=SC2154 # the library sets cgroup_version, incident and the like
# What kind of memory fills a service or the host, in "memmon why" and in the incident of a kill.

# expect_why UNIT CAUSE TEXT
expect_why() {
    expect "/api/v1/why?subject=cgroup&unit=$1" \
        ".cause == \"$2\" and (.summary | test(\"$3\")) and (.parts | map(.bytes) | add) == .bytes"
    jq --raw-output .summary /tmp/answer
}

test_each_kind_of_memory_in_a_service_is_named() {
    local mode
    systemctl start memmond
    for mode in mmap threads spool copies processes unix tcp; do
        start_service "$mode" --uid=nobody grow "$mode" 500 40
    done
    expect_why mmap mappings 'Anonymous mappings in grow'
    expect_why threads thread-stacks 'threads, up from'
    expect_why copies copy-on-write 'shared since a fork'
    expect_why processes processes 'are new'
    expect_why spool shared-memory "grow .PID $(main_pid spool). has most of it"
    # cgroup v1 cannot tell these from the caches that the kernel would drop.
    ((cgroup_version == 2)) || return 0
    expect_why unix kernel "grow .PID $(main_pid unix). has [0-9]+ descriptors"
    expect_why tcp sockets "grow .PID $(main_pid tcp). has"
    expect_cgroup /test.slice/tcp.service '.socket_bytes > MiB and (.anon_bytes | near(16 * MiB; 2 * MiB))'
    expect_cgroup /test.slice/unix.service '.kernel_bytes > MiB and .shmem_bytes == 0'
    memmon why --unit unix | grep -x 'Next: ss -xmp'
}

test_writer_to_tmpfs_that_is_killed_at_its_limit_is_not_told_to_preload() {
    systemctl start memmond
    trap 'rm -f /dev/shm/spool' EXIT
    start_service spooler --uid=nobody --property=MemoryMax=64M grow tmpfs 20 400 /dev/shm/spool
    expect_only_kill '.why.cause == "tmpfs"'
    memmon incidents "${incident##*/}" >/tmp/report
    grep 'Files in tmpfs' /tmp/report
    fails grep LD_PRELOAD /tmp/report
}
