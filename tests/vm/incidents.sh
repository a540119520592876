# shellcheck shell=bash
# The part of the library that stages OOM kills and reads their incidents.

# shellcheck disable=SC2034 # for the topics
with_agent=--setenv=LD_PRELOAD=/usr/local/lib/libmemmon.so

# start_victim NAME [SYSTEMD-RUN-OPTION...]: a process and service of this name, which holds 16 MiB
start_victim() {
    mkfifo --mode=666 "/run/$1.input"
    # shellcheck disable=SC2016 # for the service's shell
    start_service "$1" --uid=nobody "${@:2}" sh -c 'exec "$$@" <>"$$0"' "/run/$1.input" \
        heap "$1" "keep $((64 << 10)) 256"
}

# seen COMM: wait until the daemon has read such a victim, and print its PID
seen() {
    expect "/api/v1/processes?comm=$1" '.processes[0].consumption_bytes > 15 * MiB' &&
        jq '.processes[0].pid' /tmp/answer
}

# overflow NAME: have that victim leak in keep_objects() until it is killed
overflow() {
    echo "keep $((256 << 10)) $((1 << 20))" >"/run/$1.input"
}

# shrink_host MIB: leave this much available until the test ends. Huge pages are set aside without being
# touched, which spares the emulator most of a minute.
shrink_host() {
    trap 'echo 0 >/proc/sys/vm/nr_hugepages' EXIT
    awk -v left="$1" '/^MemAvailable:/ { print int(($2 / 1024 - left) / 2) }' /proc/meminfo >/proc/sys/vm/nr_hugepages
}

oom_kills_reach() {
    (($(kernel_oom_kills) >= $1))
}

# expect_kills CONDITION, on the array of their incidents, newest first
expect_kills() {
    expect '/api/v1/incidents?kind=oom-kill' ".incidents | $1"
}

# expect_only_kill CONDITION, on the whole incident, whose path is then in $incident
expect_only_kill() {
    expect_kills 'length == 1 and .[0].count == 1'
    incident=/api/v1/incidents/$(jq --raw-output '.incidents[0].id' /tmp/answer)
    expect "$incident" "$1"
}

# bound_by CGROUP MIB: the condition that this was the limit
bound_by() {
    echo ".limit_kind == \"cgroup\" and .limit_cgroup == \"$1\" and .limit_bytes == $2 * MiB"
}

# blames FUNCTION: the condition that this held the most memory
blames() {
    echo ".has_heap and (.heap.symbols_pending | not) and .heap.stacks[0].frames[0].function == \"$1\""
}

# counted_kills [GROUP]: by the metric, in this group or in all
counted_kills() {
    get /metrics | awk -v series="memmond_incidents_total{kind=\"oom-kill\"${1:+,group=\"$1\"}" \
        'index($1, series) == 1 { sum += $2 } END { print sum }'
}

# let_polls_pass COUNT
let_polls_pass() {
    eventually polls_reach $(($(metric memmond_polls_total) + $1))
}

polls_reach() {
    (($(metric memmond_polls_total) >= $1))
}
