# shellcheck shell=bash
# memmond in a container: in cgroup, PID and mount namespaces of its own, with the host's files under /host.

# What a runtime does inside the new namespaces, before it runs the command.
enter_container() {
    mkdir -p /host/proc /host/cgroup
    mount --bind -o ro /proc /host/proc
    mount --rbind -o ro /sys/fs/cgroup /host/cgroup
    mount -t proc proc /proc
    umount --recursive /sys/fs/cgroup
    if [[ -d /host/cgroup/memory ]]; then
        mount -t tmpfs tmpfs /sys/fs/cgroup
        mount --mkdir -t cgroup -o memory cgroup /sys/fs/cgroup/memory
    else
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
    fi
    exec "$@"
}

# start_in_container FLAG...: beside a service whose limit is on its slice
start_in_container() {
    limit_memory test-outside.slice 96M
    start_service outside --slice=test-outside.slice leak 16M

    printf '%s\n' "$(declare -f enter_container)" 'enter_container "$@"' >/tmp/enter-container
    start_service monitor --slice=test-inside.slice --property=MemoryMax=128M \
        unshare --cgroup --pid --mount --fork bash -e /tmp/enter-container \
        setpriv --reuid=memmond --regid=memmond --clear-groups \
        /usr/local/sbin/memmond --runtime-dir /tmp/monitor --state-dir /tmp/monitor "$@"
    eventually get /-/ready &>/dev/null
}

test_container_with_the_files_of_the_host_sees_its_paths_and_limits() {
    local slice=/test.slice/test-outside.slice
    start_in_container --path.procfs /host/proc --path.cgroupfs /host/cgroup

    expect_service outside ".cgroup == \"$slice/outside.service\" and .unit == \"outside.service\" and
        .limit_cgroup == \"$slice\" and (.headroom_bytes | near(80 * MiB; 2 * MiB))"
    expect_cgroup $slice '.own_limit_bytes == 96 * MiB'
    expect /api/v1/processes/1 '.cgroup == "/init.scope" and .limit_kind == "host"'
    expect '/api/v1/processes?comm=memmond' '.processes[0] | .namespace_pid == 1 and .limit_bytes == 128 * MiB and
        .cgroup == "/test.slice/test-inside.slice/monitor.service"'
}

test_container_finds_the_cgroups_of_the_host_without_being_told() {
    start_in_container --path.procfs /host/proc
    expect_service outside '.limit_cgroup == "/test.slice/test-outside.slice"'
}

test_container_that_sees_only_its_own_cgroup_claims_no_room_for_outsiders() {
    start_in_container --path.procfs /host/proc --path.cgroupfs /sys/fs/cgroup
    expect_service outside '.consumption_bytes > 15 * MiB and .headroom_bytes == null and .limit_bytes == null'
    expect '/api/v1/processes?comm=memmond' '.processes[0] | .limit_bytes == 128 * MiB and .limit_cgroup == "/"'
}
