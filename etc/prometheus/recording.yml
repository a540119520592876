# Recording rules for memmond. choose-a-limit.md tells how to use them.
groups:
  - name: memmond-sizing
    # A recent peak covers two minutes, so a longer interval would let spikes through.
    interval: 1m
    rules:
      # The most that a container, pod or service has just used, between scrapes too. The ceiling has no part in
      # this: it is wide after every start and every step up, and a maximum over weeks would keep those moments.
      - record: cgroup:memmond_needed_bytes:max
        expr: memmond_cgroup_recent_peak_bytes{kind=~"container|pod|service"}
