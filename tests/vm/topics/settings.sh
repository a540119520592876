# shellcheck shell=bash
# The settings file under systemd: reloads, and how the journal reports them.

exports_processes() {
    (($(get /metrics | grep -c '^memmond_process_consumption_bytes{') == $1))
}

test_reload_applies_a_good_file_in_the_same_process() {
    systemctl start memmond
    local before
    before=$(property MainPID)
    write_settings 'export: {top_processes: 2}'
    systemctl reload memmond
    eventually exports_processes 2
    equals "$(property MainPID)" "$before"
    equals "$(property ActiveState)" active
}

test_reload_fails_on_a_bad_file_and_keeps_the_old_settings() {
    write_settings 'export: {top_processes: 2}'
    systemctl start memmond
    write_settings 'export: {top_processes: 3}' 'intervall: 1s'
    fails systemctl reload memmond
    eventually logged "memmond.yml:2: "
    eventually logged "keeping the old settings"
    equals "$(metric memmond_config_last_reload_successful)" 0
    equals "$(property ActiveState)" active
    exports_processes 2
}

test_reload_checks_the_file_that_the_flags_name() {
    echo 'interval: 1s' >/etc/other.yml
    override_service 'Environment="MEMMOND_FLAGS=--config.file /etc/other.yml"'
    systemctl start memmond
    echo 'interval: soon' >/etc/other.yml
    fails systemctl reload memmond
    eventually logged "/etc/other.yml:1: "
}

test_start_fails_on_a_bad_file_with_an_error_in_the_journal() {
    write_settings 'intervall: 1s'
    fails systemctl start memmond
    eventually logged "memmond.yml:1: " --priority=err..err
}

test_journal_entries_carry_their_priority() {
    systemctl start memmond
    eventually logged "listening on http://127.0.0.1:10466" --priority=notice..info

    # A new address needs a restart, which a reload warns about.
    write_settings 'web: {listen_addresses: ["127.0.0.1:10467"]}'
    systemctl reload memmond
    eventually logged "restart" --priority=warning..warning
    fails logged "listening on" --priority=warning
}
