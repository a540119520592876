# shellcheck shell=bash
# shellcheck disable=SC2154 # the library sets with_agent
# A kill whose victim is not the culprit.

test_tmpfs_that_gets_a_steady_database_killed_is_the_cause() {
    local pid kills shell
    kills=$(kernel_oom_kills)
    systemctl start memmond
    start_victim database "$with_agent" --property=OOMScoreAdjust=1000
    pid=$(seen database)
    # No kill frees the file, so the kernel would go on to the shells that run this.
    while read -r shell; do
        echo -1000 >"/proc/$shell/oom_score_adj"
    done </sys/fs/cgroup/system.slice/job.service/cgroup.procs
    shrink_host 200
    trap 'echo 0 >/proc/sys/vm/nr_hugepages; rm -f /dev/shm/spool' EXIT
    let_polls_pass 5
    start_service writer --uid=daemon --property=OOMScoreAdjust=800 grow tmpfs 20 400 /dev/shm/spool
    expect /api/v1/why '.cause == "tmpfs" and (.summary | test("/dev/shm has .* user daemon.*writer.service"))'
    eventually oom_kills_reach $((kills + 1))
    rm /dev/shm/spool
    systemctl stop writer 2>/dev/null || true

    expect_kills "any(.pid == $pid)"
    expect "/api/v1/incidents/$(jq --raw-output ".incidents[] | select(.pid == $pid).id" /tmp/answer)" \
        '.why.cause == "tmpfs" and (.why.summary | test("/dev/shm"))'
    memmon incidents "$(jq --raw-output .id /tmp/answer)" | grep -m1 'Files in tmpfs'
}
