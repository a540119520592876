# promtool test rules tests.yml
rule_files: [alerts.yml, recording.yml]
evaluation_interval: 1m

tests:
  - name: a leak in nested cgroups is one alert at a time, through escalation, a restart and its end
    interval: 1m
    input_series:
      # A warning from 2m, critical from 5m, no daemon at 7m and 8m, and over at 11m.
      - series: memmond_limit_alert_level{job="memmond",instance="a",limit_kind="cgroup",limit_cgroup="/s/web"}
        values: _ _ 1 1 1 2 2 stale _ 2 2 stale
      - series: memmond_limit_time_to_limit_seconds{job="memmond",instance="a",limit_kind="cgroup",limit_cgroup="/s/web"}
        values: _ _ 600.4 540 480 420 360 stale _ 180 120 stale
      - series: memmond_limit_grower_bytes_per_second{job="memmond",instance="a",limit_kind="cgroup",limit_cgroup="/s/web",pid="7",comm="cron"}
        values: _ _ 1024x4 stale _ 1024 1024 stale
      - series: memmond_limit_grower_bytes_per_second{job="memmond",instance="a",limit_kind="cgroup",limit_cgroup="/s/web",pid="8",comm="node",program="app.js",unit="web.service"}
        values: _ _ 524288x4 stale _ 524288 524288 stale
      - series: memmond_limit_info{job="memmond",instance="a",limit_kind="cgroup",limit_cgroup="/s/web",program="app.js",unit="web.service",cause="heap",attach="memmon attach 8"}
        values: _ _ 1x4 stale _ 1 1 stale
      - series: memmond_limit_growth_bytes_per_second{job="memmond",instance="a",limit_kind="cgroup",limit_cgroup="/s/web"}
        values: _ _ 524288x4 stale _ 524288 524288 stale
      - series: memmond_cgroup_alert_level{job="memmond",instance="a",cgroup="/s/web"}
        values: 0 0 1 1 1 2 2 stale _ 2 2 0
      - series: memmond_cgroup_alert_level{job="memmond",instance="a",cgroup="/s/web/worker"}
        values: 0 0 1 1 1 2 2 stale _ 2 2 0
      - series: up{job="memmond",instance="a"}
        values: 1x6 0 0 1x10
    alert_rule_test:
      - eval_time: 2m
        alertname: MemoryRunningOut
        exp_alerts:
          - exp_labels: {severity: warning, job: memmond, instance: a, limit_kind: cgroup, limit_cgroup: /s/web}
            exp_annotations:
              summary: "app.js in web.service on a is heading for the limit of the cgroup /s/web (cause: heap)"
              description: >-
                Growth: 30MiB a minute. Time left: 10m 0s.
                Growing: app.js (PID 8, web.service) by 30MiB a minute; cron (PID 7) by 60kiB a minute.
                For its stacks, run there: memmon attach 8
      - eval_time: 8m
        alertname: MemoryRunningOut
        exp_alerts:
          - exp_labels: {severity: critical, job: memmond, instance: a, limit_kind: cgroup, limit_cgroup: /s/web}
            exp_annotations:
              summary: "app.js in web.service on a is heading for the limit of the cgroup /s/web (cause: heap)"
              description: >-
                Growth: 30MiB a minute. Time left: 6m 0s.
                Growing: app.js (PID 8, web.service) by 30MiB a minute; cron (PID 7) by 60kiB a minute.
                For its stacks, run there: memmon attach 8
    promql_expr_test:
      - {eval_time: 1m, expr: ALERTS, exp_samples: []}
      - eval_time: 5m
        expr: count by (severity) (ALERTS)
        exp_samples: [{labels: '{severity="critical"}', value: 1}]
      # Over the whole story: two severities, and each began once.
      - eval_time: 18m
        expr: count by (severity) (count_over_time(ALERTS{alertstate="firing"}[1h]))
        exp_samples: [{labels: '{severity="warning"}', value: 1}, {labels: '{severity="critical"}', value: 1}]
      - eval_time: 18m
        expr: sum(changes(ALERTS_FOR_STATE[1h]))
        exp_samples: [{labels: '{}', value: 0}]
      - {eval_time: 16m, expr: ALERTS, exp_samples: []}

  - name: a leak that has stopped at its limit keeps its alert, but not its last time
    interval: 1m
    input_series:
      - {series: 'memmond_limit_alert_level{instance="a",limit_kind="host"}', values: 2 2 2}
      - {series: 'memmond_limit_time_to_limit_seconds{instance="a",limit_kind="host"}', values: 68 8 stale}
      - {series: 'memmond_limit_growth_bytes_per_second{instance="a",limit_kind="host"}', values: 1024 1024 0}
      - {series: 'memmond_limit_info{instance="a",limit_kind="host",program="app.js"}', values: 1 1 1}
      - series: memmond_limit_grower_bytes_per_second{instance="a",limit_kind="host",pid="7",comm="node"}
        values: 1024 1024 0
    alert_rule_test:
      - eval_time: 2m
        alertname: MemoryRunningOut
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, limit_kind: host}
            exp_annotations:
              summary: app.js on a is heading for the limit of the host's memory
              description: "Growth: 0B a minute."

  - name: each limit names its own growers, on its own host
    interval: 1m
    input_series:
      - {series: 'memmond_limit_alert_level{instance="a",limit_kind="rlimit_as",pid="7"}', values: 2}
      - {series: 'memmond_limit_time_to_limit_seconds{instance="a",limit_kind="rlimit_as",pid="7"}', values: 45}
      - {series: 'memmond_limit_time_to_limit_seconds{instance="a",limit_kind="rlimit_as",pid="70"}', values: 9}
      - series: memmond_limit_grower_bytes_per_second{instance="a",limit_kind="rlimit_as",pid="7",comm="java"}
        values: 1024
      - series: memmond_limit_grower_bytes_per_second{instance="a",limit_kind="rlimit_as",pid="70",comm="other"}
        values: 1024
      - {series: 'memmond_limit_alert_level{instance="a",limit_kind="host"}', values: 1}
      - series: memmond_limit_grower_bytes_per_second{instance="b",limit_kind="host",pid="9",comm="elsewhere"}
        values: 1024
    alert_rule_test:
      - eval_time: 0m
        alertname: MemoryRunningOut
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, limit_kind: rlimit_as, pid: 7}
            exp_annotations:
              summary: Something (PID 7) on a is heading for its limit on address space (ulimit -v)
              description: "Growth: unknown. Time left: 45s. Growing: java (PID 7) by 60kiB a minute."
          - exp_labels: {severity: warning, instance: a, limit_kind: host}
            exp_annotations:
              summary: Something on a is heading for the limit of the host's memory
              description: "Growth: unknown."

  - name: a pool, a stall and the commit limit each name the program, unit, cause and rate
    interval: 1m
    input_series:
      - {series: 'memmond_limit_alert_level{instance="a",limit_kind="pool",pid="7",pool="jvm-heap",reason="growth"}', values: 2}
      - series: memmond_limit_info{instance="a",limit_kind="pool",pid="7",pool="jvm-heap",program="shop.jar",unit="shop.service",cause="jvm-heap"}
        values: 1
      - {series: 'memmond_limit_growth_bytes_per_second{instance="a",limit_kind="pool",pid="7",pool="jvm-heap"}', values: 524288}
      - {series: 'memmond_limit_growth_bytes_per_second{instance="a",limit_kind="pool",pid="7",pool="jvm-direct"}', values: 1}
      - {series: 'memmond_limit_time_to_limit_seconds{instance="a",limit_kind="pool",pid="7",pool="jvm-heap"}', values: 90}
      - {series: 'memmond_limit_alert_level{instance="a",limit_kind="commit",reason="growth"}', values: 1}
      - {series: 'memmond_limit_info{instance="a",limit_kind="commit",program="db"}', values: 1}
      - {series: 'memmond_limit_growth_bytes_per_second{instance="a",limit_kind="commit"}', values: 1024}
      - {series: 'memmond_limit_alert_level{instance="a",limit_kind="cgroup",limit_cgroup="/w",reason="stall"}', values: 2}
      - series: memmond_limit_info{instance="a",limit_kind="cgroup",limit_cgroup="/w",program="app.py",unit="w.service",cause="heap"}
        values: 1
      - {series: 'memmond_limit_stall_ratio{instance="a",limit_kind="cgroup",limit_cgroup="/w"}', values: 0.95}
      - {series: 'memmond_limit_growth_bytes_per_second{instance="a",limit_kind="cgroup",limit_cgroup="/w"}', values: 0}
    alert_rule_test:
      - eval_time: 0m
        alertname: MemoryRunningOut
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, limit_kind: pool, pid: 7, pool: jvm-heap, reason: growth}
            exp_annotations:
              summary: "shop.jar (PID 7) in shop.service on a is heading for the limit of its pool jvm-heap (cause: jvm-heap)"
              description: "Growth: 30MiB a minute. Time left: 1m 30s."
          - exp_labels: {severity: warning, instance: a, limit_kind: commit, reason: growth}
            exp_annotations:
              summary: db on a is heading for the host's commit limit
              description: "Growth: 60kiB a minute."
      - eval_time: 0m
        alertname: MemoryStalled
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, limit_kind: cgroup, limit_cgroup: /w, reason: stall}
            exp_annotations:
              summary: "app.py in w.service on a keeps waiting for memory under the limit of the cgroup /w (cause: heap)"
              description: "It loses 95% of its time. Growth: 0B a minute."

  - name: quotes, backslashes and braces in names stay text
    interval: 1m
    input_series:
      - {series: 'memmond_limit_alert_level{instance="a",limit_kind="cgroup",limit_cgroup="/a\\x2d\"}"}', values: 2}
      - series: memmond_limit_grower_bytes_per_second{instance="a",limit_kind="cgroup",limit_cgroup="/a\\x2d\"}",pid="7",comm="{{ 1 }}"}
        values: 1024
    alert_rule_test:
      - eval_time: 0m
        alertname: MemoryRunningOut
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, limit_kind: cgroup, limit_cgroup: '/a\x2d"}'}
            exp_annotations:
              summary: Something on a is heading for the limit of the cgroup /a\x2d"}
              description: "Growth: unknown. Growing: {{ 1 }} (PID 7) by 60kiB a minute."

  - name: lasting faults of the daemon are reported, and passing ones are not
    interval: 1m
    input_series:
      - {series: 'up{job="memmond",instance="down"}', values: 0x10}
      - {series: 'up{job="memmond",instance="well"}', values: 1x8 0 0}
      - {series: 'up{job="node",instance="down"}', values: 0x10}
      - {series: 'memmond_snapshot_age_seconds{instance="stale"}', values: 0+60x10}
      - {series: 'memmond_snapshot_age_seconds{instance="well"}', values: 1x9 200}
      - {series: 'memmond_config_last_reload_successful{instance="refused"}', values: 0x10}
      - {series: 'memmond_config_last_reload_successful{instance="well"}', values: 1x5 0x4}
      - {series: 'memmond_save_failing{instance="full",file="state"}', values: 1x10}
      - {series: 'memmond_save_failing{instance="full",file="incidents"}', values: 0x10}
      - {series: 'memmond_save_failing{instance="well",file="state"}', values: 0x5 1x4}
      - {series: 'memmond_missing_sockets{instance="deaf"}', values: 2x10}
      - {series: 'memmond_missing_sockets{instance="well"}', values: 0x10}
      - {series: 'memmond_processes_hidden{instance="blind"}', values: 1x10}
      - {series: 'memmond_processes_hidden{instance="well"}', values: 0x10}
    promql_expr_test:
      - eval_time: 10m
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="MemmondDown",instance="down"}', value: 1}
          - {labels: '{alertname="MemmondStale",instance="stale"}', value: 1}
          - {labels: '{alertname="MemmondReloadFailed",instance="refused"}', value: 1}
          - {labels: '{alertname="MemmondSaveFailing",instance="full"}', value: 1}
          - {labels: '{alertname="MemmondSocketMissing",instance="deaf"}', value: 1}
          - {labels: '{alertname="MemmondProcessesHidden",instance="blind"}', value: 1}

  - name: the need is the peak, whatever the ceiling, and the recipe gives a limit from it
    interval: 1m
    input_series:
      - {series: 'memmond_cgroup_recent_peak_bytes{kind="container",cgroup="/spiky"}', values: 100 500 100}
      - {series: 'memmond_cgroup_ceiling_bytes{kind="container",cgroup="/spiky"}', values: 200x2}
      - {series: 'memmond_cgroup_recent_peak_bytes{kind="service",cgroup="/calm",unit="calm.service"}', values: 100x2}
      - {series: 'memmond_cgroup_ceiling_bytes{kind="service",cgroup="/calm",unit="calm.service"}', values: 150x2}
      - {series: 'memmond_cgroup_recent_peak_bytes{kind="pod",cgroup="/no-ceiling"}', values: 50x2}
      - {series: 'memmond_cgroup_recent_peak_bytes{kind="slice",cgroup="/slice"}', values: 900x2}
      - {series: 'memmond_cgroup_ceiling_bytes{kind="slice",cgroup="/slice"}', values: 999x2}
    promql_expr_test:
      - eval_time: 2m
        expr: 1.2 * max by (cgroup) (max_over_time(cgroup:memmond_needed_bytes:max[14d]))
        exp_samples:
          - {labels: '{cgroup="/spiky"}', value: 600}
          - {labels: '{cgroup="/calm"}', value: 120}
          - {labels: '{cgroup="/no-ceiling"}', value: 60}

  - name: a kill and a JVM's error each fire under their own name, and a critical alert does not fire twice
    interval: 1m
    input_series:
      - {series: 'memmond_incidents_total{instance="a",kind="oom-kill",group="web",unit="web.service"}', values: 0 0 1}
      - {series: 'memmond_incidents_total{instance="a",kind="oom-exit",group="app.jar",unit="app.service"}', values: 0 0 1}
      - {series: 'memmond_incidents_total{instance="a",kind="oom-kill"}', values: 0 0 2}
      - {series: 'memmond_incidents_total{instance="a",kind="jvm-oom",group="search"}', values: 0 0 1}
      - {series: 'memmond_incidents_total{instance="a",kind="critical-alert",group="web"}', values: 0 0 1}
    alert_rule_test:
      - eval_time: 2m
        alertname: ProcessKilledForMemory
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, kind: oom-kill, group: web, unit: web.service}
            exp_annotations:
              summary: The OOM killer ended web in web.service on a
              description: Run "memmon incidents" there for the limit and how the memory grew.
          - exp_labels: {severity: warning, instance: a, kind: oom-kill}
            exp_annotations:
              summary: The OOM killer ended a process on a
              description: Run "memmon incidents" there for the limit and how the memory grew.
      - eval_time: 2m
        alertname: ProcessExitedAtMemoryLimit
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, kind: oom-exit, group: app.jar, unit: app.service}
            exp_annotations:
              summary: app.jar in app.service on a exited at its own memory limit
              description: Run "memmon incidents" there for the limit, how the memory grew, and how sure this is.
      - eval_time: 2m
        alertname: JvmOutOfMemory
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, kind: jvm-oom, group: search}
            exp_annotations:
              summary: search on a raised an OutOfMemoryError
              description: Run "memmon incidents" there for the stacks that held the heap.
    promql_expr_test:
      - {eval_time: 1m, expr: ALERTS, exp_samples: []}
      - {eval_time: 2m, expr: count(ALERTS), exp_samples: [{labels: '{}', value: 4}]}

  - name: a kill at 20m fires for ten minutes however its series got there, and an old one does not fire again
    interval: 1m
    input_series:
      - {series: 'memmond_incidents_total{instance="rises",kind="oom-kill",group="web"}', values: 0x19 1x20}
      - {series: 'memmond_incidents_total{instance="appears",kind="oom-kill",group="web"}', values: _x20 1x20}
      - {series: 'memmond_build_info{instance="appears"}', values: 1x40}
      # The daemon restarts at 19m, and counts one kill again.
      - {series: 'memmond_incidents_total{instance="restarts",kind="oom-kill",group="web"}', values: 1x18 stale 1x20}
      - {series: 'process_start_time_seconds{instance="restarts"}', values: 0x18 1140x21}
      # Here it restarts at 5m.
      - {series: 'memmond_incidents_total{instance="returns",kind="oom-kill",group="web"}', values: 1x4 stale _x14 1x20}
      - {series: 'memmond_build_info{instance="returns"}', values: 1x40}
      # Scrapes fail from 12m to 16m.
      - {series: 'memmond_incidents_total{instance="gap",kind="oom-kill",group="web"}', values: 1x11 stale _x4 1x23}
      - {series: 'memmond_build_info{instance="gap"}', values: 1x11 stale _x4 1x23}
      - {series: 'memmond_incidents_total{instance="quiet",kind="oom-kill",group="web"}', values: 0x40}
    promql_expr_test:
      - eval_time: 18m
        expr: count by (instance) (ALERTS{alertstate="firing"})
        exp_samples: []
      - eval_time: 20m
        expr: count by (instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{instance="rises"}', value: 1}
          - {labels: '{instance="appears"}', value: 1}
          - {labels: '{instance="restarts"}', value: 1}
          - {labels: '{instance="returns"}', value: 1}
      - eval_time: 25m
        expr: count by (instance) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{instance="rises"}', value: 1}
          - {labels: '{instance="appears"}', value: 1}
          - {labels: '{instance="restarts"}', value: 1}
          - {labels: '{instance="returns"}', value: 1}
      - eval_time: 31m
        expr: count by (instance) (ALERTS{alertstate="firing"})
        exp_samples: []
