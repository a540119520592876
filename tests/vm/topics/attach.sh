# shellcheck shell=bash
# memmon attach, on services that systemd confines.

leads_to_the_line() {
    echo "keep $((64 << 10)) 256" >"/run/$1.input"
    expect "/api/v1/processes/$(main_pid "$1")/heap" '.stacks[0] | .frames[.site].function == "keep_objects"'
}

test_a_hardened_service_is_attached_to_and_its_kill_has_the_stacks() {
    systemctl start memmond
    start_victim hardened --property={MemoryMax=64M,SystemCallFilter=@system-service,ProtectSystem=strict} \
        --property={NoNewPrivileges,MemoryDenyWriteExecute,PrivateTmp,PrivateNetwork}=yes \
        --property=InaccessiblePaths=/run/memmond
    memmon attach "$(seen hardened)"
    leads_to_the_line hardened

    systemctl restart memmond
    leads_to_the_line hardened
    overflow hardened
    expect_kills '.[0].comm == "hardened"'
    expect "/api/v1/incidents/$(jq --raw-output '.incidents[0].id' /tmp/answer)" \
        '.heap.stacks[0].frames[0].function == "keep_objects"'
}

test_a_filter_that_would_kill_is_refused_and_the_service_lives_on() {
    systemctl start memmond
    start_victim strict --property=SystemCallFilter=~memfd_create
    [[ $(memmon attach "$(seen strict)" 2>&1) == *"might kill it for memfd_create"* ]]
    systemctl is-active --quiet strict
}

test_the_owner_may_attach_as_far_as_yama_allows() {
    local scope=/proc/sys/kernel/yama/ptrace_scope as_owner=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
    systemctl start memmond
    start_victim owned
    echo 1 >"$scope"
    [[ $("${as_owner[@]}" memmon attach "$(seen owned)" 2>&1) == *"ptrace_scope is 1, so this takes root"* ]]
    echo 0 >"$scope"
    "${as_owner[@]}" memmon attach "$(seen owned)"
    leads_to_the_line owned
}
