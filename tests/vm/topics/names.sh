# shellcheck shell=bash
# shellcheck disable=SC2154 # the library sets with_agent
# With the units as shipped, frames have function and line wherever the binary is, also after the kill.

has_line='.stacks[0].frames[0] | .function == "keep_objects" and .line > 0'

# start_copy NAME PROGRAM [SYSTEMD-RUN-OPTION...]: like start_victim, and waits until its files are held
start_copy() {
    mkfifo --mode=666 "/run/$1.input"
    # shellcheck disable=SC2034 # only kept open, so that the program never sees the end of its input
    exec {writer}<>"/run/$1.input"
    start_service "$1" --uid=nobody --property=MemoryMax=48M "--property=StandardInput=file:/run/$1.input" \
        "$with_agent" "${@:3}" "$2" "$1" "keep $((64 << 10)) 256"
    seen "$1" >/dev/null
    eventually daemon_holds "/$1"
}

daemon_holds() {
    [[ $(readlink "/proc/$(property MainPID)/fd/"*) == *"$1"* ]]
}

daemon_lets_go() {
    ! daemon_holds "$1"
}

# kill_unasked NAME: nobody has asked for its names before
kill_unasked() {
    overflow "$1"
    expect_kills ".[0].comm == \"$1\""
    expect "/api/v1/incidents/$(jq --raw-output '.incidents[0].id' /tmp/answer)" ".heap | $has_line"
    eventually daemon_lets_go "/$1"
}

shows_line() {
    [[ $(memmon heap --limit 1 "$(main_pid "$1")") =~ keep_objects\ +[^\ ]*heap\.c:[0-9]+ ]]
}

# Names are remembered by path, so each program has one of its own.
test_binaries_that_are_private_replaced_or_in_a_container_have_names() {
    local name
    systemctl start memmond
    install -d -m 750 -g nogroup /srv/private
    for name in private-{asked,killed}; do
        cp /usr/local/bin/heap "/srv/private/$name"
        start_copy "$name" "/srv/private/$name"
    done

    for name in deploy-{asked,killed}; do
        cp /usr/local/bin/heap "/srv/$name"
        start_copy "$name" "/srv/$name"
        cp /bin/true /srv/next && mv /srv/next "/srv/$name"
    done

    # Its root is a tmpfs that only its own namespace has, and that goes with it.
    cat >/srv/contain <<'END'
#!/bin/sh -e
mount --mkdir -t tmpfs -o mode=755 none /srv/root && cd /srv/root
mkdir usr run proc old && cp -P /lib /lib64 . && cp /usr/local/bin/heap "$1"
mount --rbind /usr usr && mount --rbind /run run && mount --rbind /proc proc
pivot_root . old && /usr/bin/umount --lazy /old
exec setpriv --reuid=65534 --regid=65534 --clear-groups "/$1" "$@"
END
    chmod +x /srv/contain
    for name in boxed-{asked,killed}; do
        start_copy "$name" /srv/contain --uid=root --property=PrivateMounts=yes --property=MountFlags=private
    done

    for name in private deploy boxed; do
        shows_line "$name-asked"
        kill_unasked "$name-killed"
    done
}

test_a_stopped_program_does_not_keep_its_mount_busy() {
    systemctl start memmond
    mount --mkdir -t tmpfs none /srv/volume
    cp /usr/local/bin/heap /srv/volume/mounted
    start_copy mounted /srv/volume/mounted
    systemctl stop mounted
    umount /srv/volume
}
