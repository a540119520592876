# Alerting rules for memmond. They expect its scrape job to be named "memmond".
groups:
  - name: memmond-forecasts
    rules:
      # The daemon exports one series for each endangered limit, so a leak is one alert however many cgroups
      # lie around it. The two levels exclude each other. Looking back 5 minutes carries an alert over a
      # restart of the daemon. There is no "for": the daemon has already waited for evidence.
      - alert: MemoryRunningOut
        expr: max_over_time(memmond_limit_alert_level[5m]) == 2
        labels:
          severity: critical
        annotations: &running_out
          summary: >-
            {{ if $labels.limit_cgroup }}Cgroup {{ $labels.limit_cgroup }} on
            {{- else if $labels.pid }}The {{ $labels.limit_kind }} of PID {{ $labels.pid }} on
            {{- else }}Host{{ end }} {{ $labels.instance }} is running out of memory
          # A grower always has a PID, but only a process's own limit has one. An earlier time stands in only while
          # the daemon is away: an alert without a time is about growth that has stopped.
          description: >-
            {{ $limit := printf "job=%q,instance=%q,limit_kind=%q,limit_cgroup=%q"
            $labels.job $labels.instance $labels.limit_kind $labels.limit_cgroup -}}
            {{ $time := printf "memmond_limit_time_to_limit_seconds{%s,pid=%q}" $limit $labels.pid -}}
            {{ $level := printf "memmond_limit_alert_level{%s,pid=%q}" $limit $labels.pid -}}
            {{ $growers := printf "memmond_limit_grower_bytes_per_second{%s,pid=~%q}"
            $limit (or $labels.pid ".+") -}}
            Time left at the last forecast:
            {{ with printf "round(%s or (last_over_time(%s[5m]) unless %s))" $time $time $level | query -}}
            {{ . | first | value | humanizeDuration }}{{ else }}unknown{{ end }}.
            Growing:
            {{ range $i, $grower := printf "sort_desc(60 * last_over_time(%s[5m]))" $growers | query -}}
            {{ if $i }}; {{ end }}{{ .Labels.comm }} (PID {{ .Labels.pid }}
            {{- with .Labels.unit }}, {{ . }}{{ end }}) by {{ .Value | humanize1024 }}B a minute
            {{- else }}no single process{{ end }}.

      - alert: MemoryRunningOut
        expr: max_over_time(memmond_limit_alert_level[5m]) == 1
        labels:
          severity: warning
        annotations: *running_out

  - name: memmond-incidents
    rules:
      # The series that have risen in the last 10 minutes. increase() misses two cases: a series that first
      # appears above 0, as for a program that dies before its first scrape; and one that is back at its old
      # count after a restart of the daemon. If scrapes were failing 10 minutes ago, we look further back.
      - record: kind_group:memmond_incidents:recent
        expr: |
          (increase(memmond_incidents_total[10m]) > bool 0) == 1
          or (
            (memmond_incidents_total > bool 0) == 1
            unless memmond_incidents_total offset 10m
            unless (
              last_over_time(memmond_incidents_total[1h] offset 10m)
              unless on (job, instance) memmond_build_info offset 10m
            )
          )
          or (
            (memmond_incidents_total > bool 0) == 1
            and on (job, instance) time() - process_start_time_seconds < 600
          )

      - alert: ProcessKilledForMemory
        expr: kind_group:memmond_incidents:recent{kind="oom-kill"}
        labels:
          severity: warning
        annotations:
          summary: The OOM killer ended {{ or $labels.group "a process" }} on {{ $labels.instance }}
          description: Run "memmon incidents" there for the limit and how the memory grew.

      - alert: JvmOutOfMemory
        expr: kind_group:memmond_incidents:recent{kind="jvm-oom"}
        labels:
          severity: warning
        annotations:
          summary: '{{ or $labels.group "A JVM" }} on {{ $labels.instance }} raised an OutOfMemoryError'
          description: Run "memmon incidents" there for the stacks that held the heap.

  - name: memmond-health
    rules:
      - alert: MemmondDown
        expr: up{job="memmond"} == 0
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: memmond on {{ $labels.instance }} cannot be scraped
          description: No leak on this host will be reported. See "systemctl status memmond".

      # Raise the bound if the daemon's interval is over a minute.
      - alert: MemmondStale
        expr: memmond_snapshot_age_seconds > 120
        for: 3m
        labels:
          severity: warning
        annotations:
          summary: memmond on {{ $labels.instance }} has stopped polling
          description: Its figures are {{ $value | humanizeDuration }} old.

      - alert: MemmondReloadFailed
        expr: memmond_config_last_reload_successful == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: memmond on {{ $labels.instance }} refused its settings file
          description: It keeps the old settings, but would fail to restart. Run "memmond --check-config".

      # The daemon tries again within 30 seconds, so a disk that was full for a moment does not fire this.
      - alert: MemmondSaveFailing
        expr: memmond_save_failing == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: memmond on {{ $labels.instance }} cannot save its {{ $labels.file }}
          description: A restart would lose what is not saved. The daemon's log names the folder and the cause.

      - alert: MemmondSocketMissing
        expr: memmond_missing_sockets > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A socket of memmond on {{ $labels.instance }} has been removed
          description: Agents or memmon cannot connect. Run "memmon doctor" there.

      - alert: MemmondProcessesHidden
        expr: memmond_processes_hidden == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: memmond on {{ $labels.instance }} cannot see other users' processes
          description: /proc is mounted with hidepid. Run memmond in the group of the mount's gid= option.
