# shellcheck shell=bash
# shellcheck disable=SC2154 # library.sh sets test_started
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
        'index($1, series) == 1 { sum += $NF } END { print sum }'
}

# let_polls_pass COUNT
let_polls_pass() {
    eventually polls_reach $(($(metric memmond_polls_total) + $1))
}

polls_reach() {
    (($(metric memmond_polls_total) >= $1))
}

# start_earlyoom ARGUMENT...: the packaged unit, until the test ends
start_earlyoom() {
    trap 'systemctl stop earlyoom' EXIT
    echo "EARLYOOM_ARGS=\"-r 0 $*\"" >/etc/default/earlyoom
    systemctl restart earlyoom
}

# The PID and name of each of the kernel's victims since this test began, by its own log
kernel_victims() {
    journalctl --sync
    journalctl --quiet --dmesg --since="@$test_started" --output=cat |
        sed -n 's/.*: Killed process \([0-9]*\) (\(.*\)) total-vm.*/\1 \2/p' | sort -u
}

# announced_kills JQ-FILTER: on each of the daemon's entries about a kill since this test began
announced_kills() {
    journalctl --sync
    journalctl --quiet MESSAGE_ID=6f1c0d7be2a54c0e9b3d85a41f27c9e3 MEMMOND_KIND=oom-kill --since="@$test_started" \
        --output=json | jq --raw-output "$1" | sort
}

# Keeps the daemon's next start from finding the kills of earlier tests.
forget_earlier_kills() {
    local kernel journal
    kernel=$(dd if=/dev/kmsg iflag=nonblock bs=8192 2>/dev/null | awk -F, '/^[0-9]/ { last = $2 } END { print last + 1 }')
    journal=$(awk '{ printf "%.0f", $1 * 1e6 }' /proc/uptime)
    install -d --mode=700 --owner=memmond --group=memmond /var/lib/memmond
    echo "1 $(</proc/sys/kernel/random/boot_id) $kernel $journal 0" >/var/lib/memmond/kills
}
