# shellcheck shell=bash
# api.sock, socket activation, and the addresses that the settings name.

test_memmon_lists_processes_for_root_and_for_an_ordinary_user() {
    systemctl start memmond
    memmon list | grep systemd-journal >/dev/null
    runuser -u nobody -- memmon list | grep systemd-journal >/dev/null
}

test_request_on_the_api_socket_starts_the_daemon() {
    systemctl start memmond-api.socket
    equals "$(property ActiveState)" inactive
    get_local /api/v1/processes/1 | jq --exit-status '.comm == "systemd"' >/dev/null
    get /-/ready >/dev/null
}

test_request_on_the_tcp_socket_starts_the_daemon_and_the_socket_outlives_it() {
    systemctl start memmond.socket
    equals "$(property ActiveState)" inactive
    get /api/v1/processes/1 | jq --exit-status '.comm == "systemd"' >/dev/null
    get_local /-/ready >/dev/null

    systemctl stop memmond.service 2>/dev/null
    get /-/ready >/dev/null
}

test_unit_binds_the_addresses_that_the_settings_name() {
    write_settings 'web: {listen_addresses: ["0.0.0.0:10467", "[::1]:10468"]}'
    systemctl start memmond
    fetch http://127.0.0.2:10467/-/ready >/dev/null
    fetch 'http://[::1]:10468/-/ready' >/dev/null
    fails get /-/ready
}
