# shellcheck shell=bash
# shellcheck disable=SC2154 # library.sh sets settings_file and default_url
# The history and the receivers, inside the unit's sandbox.

test_a_units_past_outlasts_it_and_the_daemon() {
    systemctl start memmond
    start_service eater memmon eat --max 60M --hold 1h
    eventually satisfies '/api/v1/cgroups?unit=eater.service' '.cgroups | any(.consumption_bytes > 50 * MiB)'
    systemctl stop eater
    systemctl restart memmond

    expect '/api/v1/history?subject=cgroup&unit=eater&since=0' '.points | any(.consumption_bytes > 50 * MiB)'
    expect '/api/v1/compare?unit=eater' '.versions | length == 1'
    expect '/api/v1/advice' '.advice | any(.unit == "eater.service" and .declined == "too-few-days")'
}

test_a_command_and_a_url_are_tried() {
    echo "$default_url/-/healthy" >/run/receiver.url
    chown root:memmond /run/receiver.url && chmod 640 /run/receiver.url
    echo 'notify: [{command: [/usr/bin/tee, /var/lib/memmond/got]}, {url_file: /run/receiver.url}]' >"$settings_file"
    systemctl start memmond

    memmon notify --test --output json >/tmp/results || true
    jq --exit-status '[.receivers[].problem] == [null, "HTTP status 405"]' /tmp/results >/dev/null
    jq --exit-status '.event == "test"' /var/lib/memmond/got >/dev/null
}
