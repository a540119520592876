# shellcheck shell=bash
# shellcheck disable=SC2154 # the library sets default_url
# The hardened unit can still tell who is asking, and whether the host hides processes.

# status_for USER PATH, over TCP
status_for() {
    runuser -u "$1" -- curl --silent --output /dev/null --write-out '%{http_code}' "$default_url$2"
}

answers() {
    [[ $(status_for "$1" "$2") == "$3" ]]
}

test_under_the_hosts_hidepid_only_the_group_sees_other_users() {
    systemctl start memmond
    equals "$(status_for nobody /metrics) $(status_for nobody /api/v1/processes/1)" "200 200"

    mount -o remount,hidepid=invisible /proc
    trap 'mount -o remount,hidepid=off /proc; gpasswd --delete nobody memmond >/dev/null' EXIT
    equals "$(status_for nobody /metrics) $(status_for nobody /api/v1/processes/1)" "403 404"
    equals "$(status_for root /metrics)" 200

    usermod --append --groups memmond nobody
    eventually answers nobody /metrics 200
}
