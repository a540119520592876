# Recording rules for memmond. alerting.md tells how to choose a limit with them.
groups:
  - name: memmond-sizing
    # A recent peak covers two minutes, so a longer interval would let spikes through.
    interval: 1m
    rules:
      # The larger of what a container, pod or service has just used, and what it may use within the horizon.
      - record: cgroup:memmond_needed_bytes:max
        expr: >-
          (memmond_cgroup_ceiling_bytes > memmond_cgroup_recent_peak_bytes{kind=~"container|pod|service"})
          or memmond_cgroup_recent_peak_bytes{kind=~"container|pod|service"}
