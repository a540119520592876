# Settings for memmond; see memmond.yml(5). The values shown are the defaults.
# Check a change with "memmond --check-config", and apply it with "systemctl reload memmond".

# Time between polls, and how far a process that does not change backs off.
#interval: 1s
#max_interval: 5s

# padded = average + padding * deviation, where each new sample has this weight in per cent.
#averages:
#  weight: 25
#  padding: 3
#  threshold: 10ms

# The overrides are an example.
#forecast:
#  horizon: 1h
#  overrides:
#    - {group: search, warmup: 6h}
#    - {unit: backup.service, alerts: false}

#state:
#  save_interval: 5m

#incidents:
#  max_count: 100
#  max_bytes: 32M

# A keep of 0 turns the history on disk off.
#history:
#  keep: 30d
#  max_bytes: 256M

# Who is told of alerts and incidents; see alerts.md. One receiver looks like {url_file: PATH, format: slack}.
#notify: []

# Read security.md before you listen beyond loopback. A change of address takes a restart.
#web:
#  listen_addresses: ["127.0.0.1:10466"]
#  metrics_only: false
#  allowed_hosts: []

# What has series in /metrics. The JSON API has everything.
#export:
#  top_processes: 20
#  max_groups: 200
#  max_cgroups: 500
#  max_pools: 200
#  exclude_fields: []
#  exclude_cgroups: []
#  process_exporter_names: false

# Proportional set sizes. Reading them briefly stalls the process that is read.
#pss:
#  enabled: false
#  interval: 10s
#  budget: 10ms
#  max_resident: 4G

# Without rules, every process is grouped by its program: its name, or a JVM's main class or an
# interpreter's script. These rules are an example; the first match wins,
# and with "children" a process that none matches joins its parent's group.
#children: true
#process_names:
#  - name: database
#    unit: ["postgresql*"]
#  - name: "java:{{.Matches.jar}}"
#    cmdline: ['-jar (?P<jar>\S+)']
#  - name: "{{.Comm}}"
#    cmdline: ['.+']
