# memmond on every node. Put the image that the Containerfile gives in your registry, and its name below.
apiVersion: v1
kind: Namespace
metadata:
  name: memmond
  labels:
    # The other levels forbid hostPID and hostPath.
    pod-security.kubernetes.io/enforce: privileged
---
# GKE admits pods of this priority class outside kube-system only where a quota covers them.
apiVersion: v1
kind: ResourceQuota
metadata: {name: memmond, namespace: memmond}
spec:
  # One for each node, so more than any cluster has.
  hard: {pods: 1M}
  scopeSelector:
    matchExpressions: [{scopeName: PriorityClass, operator: In, values: [system-node-critical]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: memmond, namespace: memmond}
data:
  # After a change: kubectl --namespace memmond rollout restart daemonset memmond
  memmond.yml: |
    web:
      metrics_only: true
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: memmond, namespace: memmond}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: memmond}
  # No surge: a second daemon on a node finds the sockets in use, and refuses to start.
  updateStrategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: memmond}
    spec:
      # The pod's /proc is then the node's, and an agent's PID is the one that is listed there.
      hostPID: true
      # It must outlast the pods that it reports on, when the node is short of memory.
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      nodeSelector: {kubernetes.io/os: linux}
      automountServiceAccountToken: false
      # Kubernetes makes the node's folders for root, and fsGroup does not apply to them.
      initContainers:
        - name: folders
          image: localhost/memmond:0.2.0
          # The sockets' folders stay root's, and sticky, so that the daemon cannot replace what pods mount.
          command:
            - sh
            - -ec
            - |
              mkdir -p /run/memmond/agent
              chown -hR 65530:65530 /run/memmond /var/lib/memmond
              chown -h 0 /run/memmond /run/memmond/agent
              chmod 1775 /run/memmond /run/memmond/agent
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            capabilities: {drop: [ALL], add: [CHOWN, DAC_READ_SEARCH]}
          volumeMounts:
            - {name: sockets, mountPath: /run/memmond}
            - {name: state, mountPath: /var/lib/memmond}
      containers:
        - name: memmond
          image: localhost/memmond:0.2.0
          args:
            - --config.file=/etc/memmond/memmond.yml
            - --web.listen-address=:10466
            - --path.cgroupfs=/host/cgroup
            - --runtime-dir=/run/memmond
            - --state-dir=/var/lib/memmond
          ports: [{name: metrics, containerPort: 10466}]
          readinessProbe:
            httpGet: {path: /-/ready, port: metrics}
            timeoutSeconds: 5
          # Patient, because a node that is short of memory stalls everything, and that is when the figures matter.
          livenessProbe:
            httpGet: {path: /-/healthy, port: metrics}
            timeoutSeconds: 10
            periodSeconds: 20
            failureThreshold: 6
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            # The symbolizer takes at most half of what is left under this, and large programs need that much.
            limits: {memory: 1280Mi}
          securityContext:
            # An ID that no account on the node should have.
            runAsUser: 65530
            runAsGroup: 65530
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/memmond, readOnly: true}
            - {name: cgroups, mountPath: /host/cgroup, readOnly: true}
            # Links, whose names are those of pods and containers. The logs that they lead to are not mounted.
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
            - {name: sockets, mountPath: /run/memmond}
            - {name: state, mountPath: /var/lib/memmond}
        # Without this container the daemon still has every figure and forecast, and all incidents but evictions;
        # see memmond(8).
        - name: helper
          image: localhost/memmond:0.2.0
          command: [/usr/libexec/memmond/memmond-helper]
          args:
            - --listen=/run/memmond/helper.sock
            - --user=65530
          resources:
            requests: {cpu: 5m, memory: 16Mi}
            limits: {memory: 256Mi}
          securityContext:
            # Kubernetes gives capabilities to no other user.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            capabilities:
              drop: [ALL]
              add:
                # To read other containers' mappings, programs and JVM counters.
                - SYS_PTRACE
                - DAC_READ_SEARCH
                # To find the agents' tables again after an update. Before Linux 5.9: SYS_ADMIN.
                - CHECKPOINT_RESTORE
                # To give its socket to the daemon's user. It gives this one up before it takes a request.
                - CHOWN
          volumeMounts:
            - {name: sockets, mountPath: /run/memmond}
            # The node's journal, for the reports of kills and evictions. It is in either of the two folders.
            # Not /var/log/journal itself: making that one would have journald start to write to the disk.
            - {name: stored-logs, mountPath: /var/log, readOnly: true}
            - {name: volatile-logs, mountPath: /run/log, readOnly: true}
            - {name: machine-id, mountPath: /etc/machine-id, readOnly: true}
      volumes:
        - {name: settings, configMap: {name: memmond}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: container-logs, hostPath: {path: /var/log/containers, type: DirectoryOrCreate}}
        - {name: stored-logs, hostPath: {path: /var/log, type: Directory}}
        - {name: volatile-logs, hostPath: {path: /run/log, type: DirectoryOrCreate}}
        - {name: machine-id, hostPath: {path: /etc/machine-id, type: File}}
        - {name: sockets, hostPath: {path: /run/memmond, type: DirectoryOrCreate}}
        - {name: state, hostPath: {path: /var/lib/memmond, type: DirectoryOrCreate}}
---
# Only the namespace of Prometheus may connect, and the daemon connects to nothing.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: memmond, namespace: memmond}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: memmond}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports: [{port: metrics}]
