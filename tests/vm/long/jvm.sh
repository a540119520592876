# shellcheck shell=bash
# A real JVM under the shipped unit, and the optional drop-in that lets the daemon read its counters.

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

test_counters_of_another_user_need_their_own_drop_in() {
    systemctl start memmond
    start_jvm plain
    expect_service plain '.jvm_status == "denied" and (.jvm_problem | contains("jvm-counters.conf"))'
    equals "$(metric memmond_unreadable_jvms)" 1

    grant_privilege jvm-counters.conf
    systemctl restart memmond
    expect_service plain '.jvm_status == "counters" and .beyond_heap_bytes > 0'
    expect_heap plain
    # Bit 2 is CAP_DAC_READ_SEARCH, and bit 19 is CAP_SYS_PTRACE.
    equals "$(awk '/^Cap(Eff|Bnd):/ { print $2 }' "/proc/$(property MainPID)/status" | xargs)" \
        "0000000000080004 0000000000080004"
}

test_agent_needs_no_drop_in() {
    systemctl start memmond
    start_jvm profiled -agentpath:/usr/local/lib/libmemmon-jvm.so
    expect_heap profiled
    expect "/api/v1/processes/$(main_pid profiled)/heap" '.stacks[0].frames[0].function == "Subject.keep"'
}

test_drop_in_names_no_function_from_a_file_that_is_closed_to_the_user() {
    local heap closed frame='(.symbols_pending | not) and .stacks[0].frames[0]'
    install -D /usr/local/bin/heap /srv/closing/heap
    trap 'rm -r /srv/closing' EXIT
    grant_privilege jvm-counters.conf
    systemctl start memmond
    start_service held --uid=nobody --setenv=LD_PRELOAD=/usr/local/lib/libmemmon.so \
        /srv/closing/heap held "cache $((16 << 20))" pause
    expect_service held '.agent == "native" and .consumption_bytes > 8 * MiB'
    heap=/api/v1/processes/$(main_pid held)/heap

    for closed in /srv/closing/heap /srv/closing; do
        chmod 700 "$closed"
        expect "$heap" "$frame.module == \"heap\""
        satisfies "$heap" "$frame.function == null"
        chmod 755 "$closed"
        # So that it forgets the outcome.
        systemctl restart memmond
    done
    expect "$heap" "$frame.function == \"fill_cache\""
}
