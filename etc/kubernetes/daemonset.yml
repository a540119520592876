# memmond on every node. Put the image that the Containerfile gives in your registry, and its name below.
apiVersion: v1
kind: Namespace
metadata:
  name: memmond
  labels:
    # The other levels forbid hostPID and hostPath.
    pod-security.kubernetes.io/enforce: privileged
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
      containers:
        - name: memmond
          image: localhost/memmond:0.1.0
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
            # Kubernetes gives capabilities to no other user, and makes the node's folders for this one.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            capabilities:
              drop: [ALL]
              # With these, whoever took control of the daemon should be taken for root on the node. Without any,
              # it still has every figure, forecast and incident, but no symbols, no JVM that lacks the agent,
              # and after an update only the profiles of JVMs and of programs with MEMMON_RECONNECT.
              add:
                # To open other containers' programs and JVM counters.
                - SYS_PTRACE
                - DAC_READ_SEARCH
                # With those, to find the agents' tables again after an update. Before Linux 5.9: SYS_ADMIN.
                - CHECKPOINT_RESTORE
                # For the symbolizer to become nobody, and for the daemon to end it then.
                - SETUID
                - SETGID
                - KILL
          volumeMounts:
            - {name: settings, mountPath: /etc/memmond, readOnly: true}
            - {name: cgroups, mountPath: /host/cgroup, readOnly: true}
            - {name: sockets, mountPath: /run/memmond}
            - {name: state, mountPath: /var/lib/memmond}
      volumes:
        - {name: settings, configMap: {name: memmond}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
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
