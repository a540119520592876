# A prometheus.yml for the DaemonSet. The server runs in the cluster, in the namespace "monitoring", and its
# account must be allowed to list and watch the pods of the namespace "memmond".
# It must be built with Kubernetes discovery, which Debian 12's package is not.
global:
  # A recent peak covers two minutes, so no spike is lost even if one scrape fails.
  scrape_interval: 1m

rule_files: [alerts.yml, recording.yml, fleet.yml, pods.yml]

scrape_configs:
  - job_name: memmond
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [memmond]}
    relabel_configs:
      - action: keep
        source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
        regex: memmond;metrics
      # The node's name outlasts the pod's name and address, so an update starts no new series and no new alert.
      - {source_labels: [__meta_kubernetes_pod_node_name], target_label: instance}

  # For pods.yml. Leave it out if the server scrapes kube-state-metrics already.
  - job_name: kube-state-metrics
    static_configs: [{targets: ["kube-state-metrics.kube-system.svc:8080"]}]
