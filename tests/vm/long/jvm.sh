# shellcheck shell=bash
# A real JVM under the shipped unit, and the helper that reads its counters.

# start_jvm NAME [FLAG...]: as another user and with a /tmp of its own; it keeps 8 MiB and collects
start_jvm() {
    local input=/run/$1.input
    mkfifo --mode=666 "$input"
    # shellcheck disable=SC2016 # for the service's shell
    start_service "$1" --uid=nobody --property=PrivateTmp=yes sh -c 'exec "$$@" <>"$$0"' "$input" \
        /job/java/bin/java -Xint -Xmx64m -XX:+UseSerialGC "${@:2}" -cp /job/java/classes Subject
    printf '%s\n' "keep $((8 << 20))" gc >"$input"
}

expect_heap() {
    expect "/api/v1/pools?pool=jvm-heap&pid=$(main_pid "$1")" \
        '.pools[0] | (.consumption_bytes | near(9 * MiB; 2 * MiB)) and .full_collections_total > 0'
}

test_counters_of_another_user_need_the_helper() {
    mask_helper
    systemctl start memmond
    start_jvm plain
    expect_service plain '.jvm_status == "denied" and (.jvm_problem | contains("helper"))'
    equals "$(metric memmond_unreadable_jvms)" 1

    systemctl unmask --quiet --runtime memmond-helper.socket
    systemctl start memmond-helper.socket
    expect_service plain '.jvm_status == "counters" and .beyond_heap_bytes > 0'
    expect_heap plain
}

test_agent_needs_no_helper() {
    mask_helper
    systemctl start memmond
    start_jvm profiled -agentpath:/usr/local/lib/libmemmon-jvm.so
    expect_heap profiled
    expect "/api/v1/processes/$(main_pid profiled)/heap" '.stacks[0].frames[0].function == "Subject.keep"'
}
