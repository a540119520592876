# shellcheck shell=bash
# shellcheck disable=SC2154 # the library sets cgroup_version, memory_root and the like
# Units, containers and pods, in cgroups named as their runtimes name them; and cgroups that go.

id=3f4e8a1b9c2d7e6f5a0b1c2d3e4f5a6b7c8d9e0f1a2b3c4d5e6f7a8b9c0d1e2f
pod=0d5c1f7e-8a3b-4c6d-9e2f-1a7b3c5d9e0f
pod_slice=kubepods-burstable-pod${pod//-/_}.slice

# in_background COMMAND...: until the test ends. Sets pid.
in_background() {
    "$@" &
    pid=$!
    trap 'jobs -p | xargs kill' EXIT
}

# expect_labels PATH KIND UNIT CONTAINER-ID POD-UID, on the cgroup and on process $pid. "" is no label.
expect_labels() {
    local labels="[.cgroup, .unit, .container_id, .pod_uid] ==
        ([\"$1\", \"$3\", \"$4\", \"$5\"] | map(if . == \"\" then null else . end))"
    expect "/api/v1/processes/$pid" "$labels"
    expect_cgroup "$1" ".kind == \"$2\" and $labels"
}

# in_scope SLICE SCOPE: as a runtime's systemd driver does it. Sets pid.
in_scope() {
    in_background systemd-run --quiet --scope --slice="$1" --unit="$2" sleep infinity
}

# in_plain_cgroup PATH: as a runtime's cgroupfs driver does it. Sets pid.
in_plain_cgroup() {
    make_cgroup "$1"
    in_background sleep infinity
    move_to_cgroup "$1" "$pid"
}

# series_of TEXT: how many series have it in a label
series_of() {
    get /metrics | awk -v text="$1" 'index($0, text) { count++ } END { print count + 0 }'
}

has_no_series() {
    [[ $(series_of "$1") == 0 ]]
}

test_service_and_slice_carry_their_unit() {
    start_service named@one sleep infinity
    systemctl start memmond
    pid=$(main_pid named@one)
    expect_labels /test.slice/named@one.service service named@one.service "" ""
    expect_cgroup /test.slice '.kind == "slice" and .unit == "test.slice"'
    memmon list --unit named@one.service | grep -w "$pid" >/dev/null
}

test_containers_of_the_systemd_drivers_carry_their_id() {
    systemctl start memmond
    in_scope system.slice "docker-$id.scope"
    expect_labels "/system.slice/docker-$id.scope" container "docker-$id.scope" "$id" ""
    memmon list --container "${id:0:12}" | grep -w "$pid" >/dev/null

    in_scope machine.slice "libpod-$id.scope"
    expect_labels "/machine.slice/libpod-$id.scope" container "libpod-$id.scope" "$id" ""
    in_scope machine.slice "libpod-conmon-$id.scope"
    expect_labels "/machine.slice/libpod-conmon-$id.scope" other "libpod-conmon-$id.scope" "" ""
}

test_pods_of_the_systemd_driver_carry_their_uid() {
    local path=/kubepods.slice/kubepods-burstable.slice/$pod_slice runtime
    systemctl start memmond
    for runtime in cri-containerd crio; do
        in_scope "$pod_slice" "$runtime-$id.scope"
        expect_labels "$path/$runtime-$id.scope" container "$runtime-$id.scope" "$id" "$pod"
    done
    expect_cgroup "$path" ".kind == \"pod\" and .pod_uid == \"$pod\" and .container_id == null"
    memmon list --pod "$pod" | grep -w "$pid" >/dev/null
}

test_containers_and_pods_of_the_cgroupfs_drivers_carry_their_ids() {
    systemctl start memmond
    in_plain_cgroup "/docker/$id"
    expect_labels "/docker/$id" container "" "$id" ""
    in_plain_cgroup "/kubepods/besteffort/pod$pod/$id"
    expect_labels "/kubepods/besteffort/pod$pod/$id" container "" "$id" "$pod"
    expect_cgroup "/kubepods/besteffort/pod$pod" ".kind == \"pod\" and .pod_uid == \"$pod\""
}

test_series_of_a_stopped_service_expire() {
    systemctl start memmond
    start_service passing leak 32M
    expect_cgroup /test.slice/passing.service '.consumption_bytes > 30 * MiB'
    (($(series_of passing.service) > 0))
    systemctl stop passing
    eventually has_no_series passing.service
    satisfies '/api/v1/cgroups?unit=passing.service' '.cgroups == []'
}

test_empty_cgroup_is_found_and_forgotten() {
    systemctl start memmond
    make_cgroup /vacant
    expect_cgroup /vacant '.kind == "other" and .consumption_bytes == 0'
    rmdir "$memory_root/vacant"
    eventually has_no_series /vacant
}
