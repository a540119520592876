# Recording rules that sum a fleet up, in series whose number does not grow with its hosts. They need alerts.yml
# and recording.yml. Each is a sum, a count or a maximum, so those of several servers can be combined.
groups:
  - name: memmond-fleet
    rules:
      - record: job:memmond_hosts:count
        expr: count by (job) (memmond_build_info)
      - record: job:memmond_host_consumption_bytes:sum
        expr: sum by (job) (memmond_host_consumption_bytes)
      - record: job:memmond_host_total_bytes:sum
        expr: sum by (job) (memmond_host_total_bytes)
      - record: job_limit_kind:memmond_limits_in_danger:count
        expr: count by (job, limit_kind) (memmond_limit_alert_level)

      - record: job_group:memmond_group_consumption_bytes:sum
        expr: sum by (job, group) (memmond_group_consumption_bytes)
      - record: job_group:memmond_group_processes:sum
        expr: sum by (job, group) (memmond_group_processes)
      # Beside the above, this tells a bad release from a bad host.
      - record: job_group:memmond_group_growing_processes:sum
        expr: sum by (job, group) (memmond_group_growing_processes)
      # The hosts on which a group has had an incident in the last 10 minutes.
      - record: job_kind_group:memmond_hosts_with_incidents:count
        expr: count by (job, kind, group) (max without (unit) (kind_group:memmond_incidents:recent))

      # What a service needs on the host where it needs most.
      - record: job_unit:memmond_needed_bytes:max
        expr: max by (job, unit) (cgroup:memmond_needed_bytes:max{kind="service"})
