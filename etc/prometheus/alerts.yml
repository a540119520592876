# Alerting rules for memmond. They expect its scrape job to be named "memmond".
groups:
  - name: memmond-forecasts
    rules:
      # The daemon exports one series for each endangered limit, so a leak is one alert however many cgroups
      # lie around it. The two levels exclude each other. Looking back 5 minutes carries an alert over a
      # restart of the daemon. There is no "for": the daemon has already waited for evidence.
      - alert: MemoryRunningOut
        expr: max_over_time(memmond_limit_alert_level{reason!="stall"}[5m]) == 2
        labels:
          severity: critical
        annotations: &running_out
          # What may change during an alert is looked up, since a new label would make it a new alert.
          summary: >-
            {{ $info := printf "memmond_limit_info{job=%q,instance=%q,limit_kind=%q,limit_cgroup=%q,pid=%q,pool=%q}"
            $labels.job $labels.instance $labels.limit_kind $labels.limit_cgroup $labels.pid $labels.pool -}}
            {{ $program := "" }}{{ $unit := "" }}{{ $cause := "" -}}
            {{ with printf "%s or on () last_over_time(%s[5m])" $info $info | query }}{{ with first . -}}
            {{ $program = .Labels.program }}{{ $unit = .Labels.unit }}{{ $cause = .Labels.cause }}{{ end }}{{ end -}}
            {{ or $program "Something" }}{{ with $labels.pid }} (PID {{ . }}){{ end }}{{ with $unit }} in {{ . }}{{ end }}
            on {{ $labels.instance }}
            {{ if eq $labels.reason "stall" }}keeps waiting for memory under{{ else }}is heading for{{ end }}
            {{ if $labels.limit_cgroup }}the limit of the cgroup {{ $labels.limit_cgroup }}
            {{- else if $labels.pool }}the limit of its pool {{ $labels.pool }}
            {{- else if eq $labels.limit_kind "rlimit_as" }}its limit on address space (ulimit -v)
            {{- else if eq $labels.limit_kind "rlimit_data" }}its limit on data (ulimit -d)
            {{- else if eq $labels.limit_kind "commit" }}the host's commit limit
            {{- else }}the limit of the host's memory{{ end }}
            {{- with $cause }} (cause: {{ . }}){{ end }}
          # A grower always has a PID, but only a process's own limit has one. An earlier time stands in only while
          # the daemon is away: an alert without a time is about growth that has stopped.
          description: >-
            {{ $limit := printf "job=%q,instance=%q,limit_kind=%q,limit_cgroup=%q,pool=%q"
            $labels.job $labels.instance $labels.limit_kind $labels.limit_cgroup $labels.pool -}}
            {{ $own := printf "{%s,pid=%q}" $limit $labels.pid -}}
            {{ $time := print "memmond_limit_time_to_limit_seconds" $own -}}
            {{ $growers := printf "memmond_limit_grower_bytes_per_second{%s,pid=~%q}"
            $limit (or $labels.pid ".+") -}}
            {{ if eq $labels.reason "stall" -}}
            {{ with printf "last_over_time(memmond_limit_stall_ratio%s[5m])" $own | query -}}
            It loses {{ . | first | value | humanizePercentage }} of its time. {{ end }}{{ end -}}
            {{ with printf "60 * last_over_time(memmond_limit_growth_bytes_per_second%s[5m])" $own | query -}}
            Growth: {{ . | first | value | humanize1024 }}B a minute.{{ else }}Growth: unknown.{{ end -}}
            {{ with printf "round(%s or (last_over_time(%s[5m]) unless on () memmond_limit_alert_level%s))"
            $time $time $own | query }} Time left: {{ . | first | value | humanizeDuration }}.{{ end -}}
            {{ with printf "sort_desc(60 * last_over_time(%s[5m]) > 0)" $growers | query }} Growing:
            {{ range $i, $grower := . }}{{ if $i }}; {{ end }}{{ or .Labels.program .Labels.comm }} (PID {{ .Labels.pid }}
            {{- with .Labels.unit }}, {{ . }}{{ end }}) by {{ .Value | humanize1024 }}B a minute
            {{- end }}.{{ end -}}
            {{ with printf "last_over_time(memmond_limit_info{%s,pid=%q,attach!=''}[5m])" $limit $labels.pid
            | query }} For its stacks, run there: {{ (first .).Labels.attach }}{{ end }}

      - alert: MemoryRunningOut
        expr: max_over_time(memmond_limit_alert_level{reason!="stall"}[5m]) == 1
        labels:
          severity: warning
        annotations: *running_out

      - alert: MemoryStalled
        expr: max_over_time(memmond_limit_alert_level{reason="stall"}[5m]) == 2
        labels:
          severity: critical
        annotations: *running_out

      - alert: MemoryStalled
        expr: max_over_time(memmond_limit_alert_level{reason="stall"}[5m]) == 1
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
          summary: >-
            The OOM killer ended {{ or $labels.group "a process" }}{{ with $labels.unit }} in {{ . }}{{ end }}
            on {{ $labels.instance }}
          description: Run "memmon incidents" there for the limit and how the memory grew.

      - alert: ProcessExitedAtMemoryLimit
        expr: kind_group:memmond_incidents:recent{kind="oom-exit"}
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ or $labels.group "A process" }}{{ with $labels.unit }} in {{ . }}{{ end }}
            on {{ $labels.instance }} exited at its own memory limit
          description: Run "memmon incidents" there for the limit, how the memory grew, and how sure this is.

      - alert: JvmOutOfMemory
        expr: kind_group:memmond_incidents:recent{kind="jvm-oom"}
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ or $labels.group "A JVM" }}{{ with $labels.unit }} in {{ . }}{{ end }}
            on {{ $labels.instance }} raised an OutOfMemoryError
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
