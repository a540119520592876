# A prometheus.yml for hosts that run memmond with TLS and a password, as security.md sets them up.
# Paths are relative to this file.
global:
  # A recent peak covers two minutes, so no spike is lost even if one scrape fails.
  scrape_interval: 1m

rule_files: [alerts.yml, recording.yml, fleet.yml]

scrape_configs:
  - job_name: memmond
    scheme: https
    # Leave out the last two if the hosts ask for no client certificate.
    tls_config: {ca_file: ca.crt, cert_file: prometheus.crt, key_file: prometheus.key}
    basic_auth: {username: prometheus, password_file: memmond.password}
    # Each file is a list like [{targets: ["app1:10466", "app2:10466"]}], and is read again when it changes.
    # A host's certificate must have the name that is given here.
    file_sd_configs: [{files: [targets/*.yml]}]
    # To share the hosts among N servers, set the modulus to N, and give each its own regex, from 0 to N - 1.
    relabel_configs:
      - {action: hashmod, source_labels: [__address__], modulus: 1, target_label: __tmp_shard}
      - {action: keep, source_labels: [__tmp_shard], regex: "0"}
