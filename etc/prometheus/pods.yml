# Recording rules that put Kubernetes's names on memmond's figures, which have only IDs. They need recording.yml,
# and kube-state-metrics 2, scraped so that "namespace", "pod" and "container" stay its own labels.
groups:
  - name: memmond-pods
    rules:
      # Exactly one series for each ID, since a second would fail every join. There are more at the source while
      # kube-state-metrics has two replicas, or a label such as pod_ip changes.
      - record: pod_uid:memmond_pod:info
        expr: >-
          topk by (pod_uid) (1, group by (pod_uid, namespace, pod) (
            label_replace(kube_pod_info{uid!=""}, "pod_uid", "$1", "uid", "(.+)")))

      # There the ID is like "containerd://HEX", and empty until the container starts. Sidecars are init containers.
      - record: container_id:memmond_container:info
        expr: >-
          topk by (container_id) (1, group by (container_id, namespace, pod, container) (
            label_replace({__name__=~"kube_pod_(init_)?container_info", container_id!=""},
              "container_id", "$1", "container_id", ".*://(.+)")))

      # A maximum, since a pod or container that is replaced under its old name has two cgroups for a while.
      - record: namespace_pod:memmond_cgroup_consumption_bytes:max
        expr: >-
          max by (job, instance, namespace, pod) (memmond_cgroup_consumption_bytes{kind="pod"}
            * on (pod_uid) group_left (namespace, pod) pod_uid:memmond_pod:info)

      - record: namespace_pod_container:memmond_cgroup_consumption_bytes:max
        expr: >-
          max by (job, instance, namespace, pod, container) (memmond_cgroup_consumption_bytes{kind="container"}
            * on (container_id) group_left (namespace, pod, container) container_id:memmond_container:info)

      - record: namespace_pod_container:memmond_needed_bytes:max
        expr: >-
          max by (job, instance, namespace, pod, container) (cgroup:memmond_needed_bytes:max{kind="container"}
            * on (container_id) group_left (namespace, pod, container) container_id:memmond_container:info)
