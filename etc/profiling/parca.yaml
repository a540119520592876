# Parca: keep the heap profile of every process that has memmond's agent.
# Let it see every user's stacks: sudo usermod -aG memmond parca
# Set the address, then: parca --config-path=parca.yaml

object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: memmond
    scrape_interval: 30s

    # One target for each process.
    http_sd_configs:
      - url: http://localhost:10466/api/v1/profile-targets
        refresh_interval: 15s

    # Parca has no prefix for each target, so join the one that memmond gives, /processes/PID, to the path.
    relabel_configs:
      - source_labels: [__profile_path_prefix__, __profile_path__]
        regex: (.*);(.*)
        replacement: $1$2
        target_label: __profile_path__

    # memmond has only the memory profile, and these others are on by default.
    profiling_config:
      pprof_config:
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}
        process_cpu: {enabled: false}
