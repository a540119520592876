# shellcheck shell=bash
# What the guest's tests share.
#
# A test is a function named test_BEHAVIOUR in a file under topics/. It runs in a subshell of its own, and
# fails at the first command that does. It starts with memmond installed and stopped, and with no settings
# file, drop-in, state or swap. Whatever it prints is shown under its result. Units that it starts belong below
# test.slice, which is stopped after it. Topics named cgroup-* run under cgroup v1 as well as v2.

settings_file=/usr/local/etc/memmond/memmond.yml
drop_in_folder=/run/systemd/system/memmond.service.d
api_socket=/run/memmond/api.sock
default_url=http://127.0.0.1:10466
# Generous, since the guest's processor is emulated.
patience_seconds=60
pause_seconds=0.2

# shellcheck source=tests/vm/cgroups.sh
source ./cgroups.sh
# shellcheck source=tests/vm/incidents.sh
source ./incidents.sh

install_memmond() {
    cp -r root/. / && systemd-sysusers 2>/dev/null && systemctl daemon-reload
}

# run_test FILE FUNCTION
run_test() (
    set -eEo pipefail
    trap 'echo "${BASH_SOURCE[0]}:$LINENO: failed: $BASH_COMMAND" >&2' ERR
    # shellcheck source=/dev/null
    source "$1"
    "$2"
)

# run_tests_in_order LABEL: the job's own tests, as they are written, up to the first that fails
run_tests_in_order() {
    local test tests began status
    mapfile -t tests < <(sed -n 's/^\(test_[a-z0-9_]*\)() {$/\1/p' "$0")
    for test in "${tests[@]}"; do
        began=$SECONDS
        run_test /dev/null "$test" >/tmp/test-output 2>&1
        status=$?
        printf '%-5s %s: %s (%d s)\n' "$( ((status == 0)) && echo ok || echo FAIL)" "$1" "$test" $((SECONDS - began))
        ((status == 0)) || journal | tail -n 20 >>/tmp/test-output
        sed 's/^/        /' /tmp/test-output
        ((status == 0)) || return 1
    done
}

reset_guest() {
    systemctl stop memmond.socket memmond-{agent,api,helper}.socket memmond{,-helper}.service test.slice
    if [[ -L /run/systemd/system/memmond-helper.socket ]]; then
        systemctl unmask --quiet --runtime memmond-helper.socket
    fi
    swapoff --all
    # Also forgets how often the units were started, which would otherwise reach the start limit.
    systemctl reset-failed
    rm -rf "$settings_file" /var/lib/memmond/*
    if [[ -d $drop_in_folder ]]; then
        rm -r "$drop_in_folder"
        systemctl daemon-reload
    fi
    journalctl --sync
    forget_earlier_kills
    test_started=$(date +%s.%6N)
}

# eventually COMMAND...: repeat it until it succeeds
eventually() {
    local deadline=$((SECONDS + patience_seconds))
    until "$@"; do
        if ((SECONDS >= deadline)); then
            echo "still false after $patience_seconds seconds: $*" >&2
            return 1
        fi
        sleep "$pause_seconds"
    done
}

# fails COMMAND...: unlike "!", this stops a test when the command succeeds
fails() {
    if "$@" >/dev/null 2>&1; then
        echo "succeeded, but should have failed: $*" >&2
        return 1
    fi
}

# equals ACTUAL EXPECTED
equals() {
    if [[ $1 != "$2" ]]; then
        echo "got \"$1\", but expected \"$2\"" >&2
        return 1
    fi
}

# write_settings LINE...
write_settings() {
    mkdir -p "$(dirname "$settings_file")"
    printf '%s\n' "$@" >"$settings_file"
}

# override_service LINE...: add lines to the unit's [Service] section
override_service() {
    mkdir -p "$drop_in_folder"
    printf '%s\n' '[Service]' "$@" >"$drop_in_folder/test.conf"
    systemctl daemon-reload
}

# mask_helper: until the test ends
mask_helper() {
    systemctl mask --quiet --runtime --now memmond-helper.socket
}

# memory_is_protected: in the daemon's cgroup and each above it, while other services get nothing more
memory_is_protected() {
    local cgroup
    cgroup=$(sed -n 's/^0:://p' "/proc/$(property MainPID)/cgroup")
    while [[ $cgroup ]]; do
        equals "$cgroup $(<"/sys/fs/cgroup$cgroup/memory.min")" "$cgroup $((32 << 20))" || return
        cgroup=${cgroup%/*}
    done
    equals "$(</sys/fs/cgroup/system.slice/memory.min)" 0
}

# property NAME
property() {
    systemctl show --value --property="$1" memmond.service
}

# fetch CURL-ARGUMENT...
fetch() {
    curl --silent --show-error --fail --max-time "$patience_seconds" "$@"
}

# get PATH, over TCP
get() {
    fetch "$default_url$1"
}

# get_local PATH, over api.sock
get_local() {
    fetch --unix-socket "$api_socket" "http://localhost$1"
}

# satisfies PATH CONDITION: a jq condition on the JSON at PATH, which may use MiB and near(BYTES; MARGIN)
satisfies() {
    local definitions='def MiB: 1048576; def near(bytes; margin): . != null and (. - bytes | fabs) <= margin;'
    get "$1" >/tmp/answer 2>&1 && jq --exit-status "$definitions $2" /tmp/answer >/dev/null
}

# expect PATH CONDITION: wait until it is satisfied, or show the last answer
expect() {
    eventually satisfies "$@" || {
        cat /tmp/answer >&2
        return 1
    }
}

# metric SERIES
metric() {
    get /metrics | awk -v series="$1" '$1 == series { print $2 }'
}

# journal [JOURNALCTL-ARGUMENT...]: the unit's messages since this test began
journal() {
    journalctl --quiet --unit=memmond.service --since="@$test_started" --output=cat "$@"
}

# logged TEXT [JOURNALCTL-ARGUMENT...]
logged() {
    [[ $(journal "${@:2}") == *"$1"* ]]
}
