# shellcheck shell=bash
# shellcheck disable=SC2154 # library.sh sets default_url and patience_seconds
# The part of the library that stages services and cgroups, alike under cgroup v2 and v1.

if [[ -d /sys/fs/cgroup/memory ]]; then
    cgroup_version=1
    memory_root=/sys/fs/cgroup/memory
else
    cgroup_version=2
    memory_root=/sys/fs/cgroup
fi

# start_service NAME [SYSTEMD-RUN-OPTION...] COMMAND...: in test.slice, unless an option names one below it
start_service() {
    systemd-run --quiet --collect --service-type=exec --slice=test.slice --unit="$1" "${@:2}"
}

# main_pid UNIT
main_pid() {
    systemctl show --value --property=MainPID "$1"
}

# limit_memory UNIT SIZE. It lasts until the guest stops, so each test names its own units.
limit_memory() {
    systemctl set-property --runtime "$1" MemoryMax="$2"
}

# make_cgroup PATH: with the memory controller, and without telling systemd
make_cgroup() {
    local parent=${1%/*}
    [[ -d $memory_root$parent ]] || make_cgroup "$parent"
    ((cgroup_version == 1)) || echo +memory >"$memory_root$parent/cgroup.subtree_control"
    mkdir "$memory_root$1"
}

# move_to_cgroup PATH PID
move_to_cgroup() {
    echo "$2" >"$memory_root$1/cgroup.procs"
}

# expect_cgroup PATH CONDITION
expect_cgroup() {
    expect "/api/v1/cgroups?cgroup=$1" ".cgroups | length == 1 and (.[0] | $2)"
}

# expect_service UNIT CONDITION, on its main process
expect_service() {
    expect "/api/v1/processes/$(main_pid "$1")" "$2"
}

# This and the next start no program, which takes the emulator long enough to make a figure stale.
kernel_oom_kills() {
    [[ $(</proc/vmstat) =~ oom_kill\ ([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}

# get_quickly PATH: the whole response, whatever its status
get_quickly() {
    local address=${default_url#http://} response
    {
        printf 'GET %s HTTP/1.0\r\n\r\n' "$1" >&0
        read -rd '' response || true
    } <>"/dev/tcp/${address/://}"
    echo "$response"
}

# headroom_until_oom_kill PATH SECONDS: the headroom at this path of the API, repeatedly until the kernel kills
headroom_until_oom_kill() {
    local kills answer deadline=$((SECONDS + $2))
    kills=$(kernel_oom_kills)
    # An answer counts only if it came before the kill, which frees the memory.
    while answer=$(get_quickly "$1") && [[ $(kernel_oom_kills) == "$kills" ]]; do
        if ((SECONDS >= deadline)); then
            echo "no OOM kill came; the last answer was: $answer" >&2
            return 1
        fi
        [[ ! $answer =~ \"headroom_bytes\":([0-9]+) ]] || echo "${BASH_REMATCH[1]}"
        sleep 0.2
    done
}

# expect_room_to_run_out PATH TOTAL-MIB SECONDS: a leak that fills this total in this time has just begun
expect_room_to_run_out() {
    local total=$(($2 << 20)) figures first last
    figures=$(headroom_until_oom_kill "$1" $(($3 + patience_seconds)))
    first=${figures%%$'\n'*} last=${figures##*$'\n'}
    echo "headroom of $2 MiB: $((first >> 10)) KiB at first, $((last >> 10)) KiB just before the OOM kill"
    ((first > total / 2 && first <= total))
    # Room that ran out long before the kill would be as wrong as room that never did.
    awk '$1 == 0 { zeros++ } END { exit zeros > NR / 10 }' <<<"$figures"
    # The figure is up to a poll old, and more on a busy machine.
    ((last < total / 12))
}
