# A pod that gets a heap profile with no change to its image, and no privilege. Its namespace must allow hostPath.
apiVersion: v1
kind: Pod
metadata: {name: memmond-example}
spec:
  automountServiceAccountToken: false
  securityContext:
    runAsUser: 1000
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  initContainers:
    - name: copy-agents
      image: localhost/memmond:0.2.0
      command: [cp, /usr/lib/libmemmon.so, /usr/lib/libmemmon-malloc.so, /usr/lib/libmemmon-jvm.so,
                /usr/share/memmond/memmon.js, /opt/memmon]
      securityContext: &confined
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts: [{name: agents, mountPath: /opt/memmon}]
  containers:
    - name: application
      # Put your own image and command here. This one leaks 1 MiB a second, until it is killed at its limit.
      image: localhost/memmond:0.2.0
      command: [perl, -e, 'push @kept, "x" x 2**20 while sleep 1']
      env:
        # For a JVM, in place of these: JAVA_TOOL_OPTIONS=-agentpath:/opt/memmon/libmemmon-jvm.so
        # For Node.js: NODE_OPTIONS=--require=/opt/memmon/memmon.js. A Go program needs none.
        - {name: LD_PRELOAD, value: /opt/memmon/libmemmon.so}
        # So that it finds a daemon that starts later, even one without capabilities. Leave it out under a
        # seccomp profile that is stricter than the runtime's default; see memmon(3).
        - {name: MEMMON_RECONNECT, value: "1"}
      resources:
        limits: {memory: 256Mi}
      securityContext: *confined
      volumeMounts:
        - {name: agents, mountPath: /opt/memmon, readOnly: true}
        # The folder, since each new daemon makes a new socket in it. Not its parent, which has api.sock.
        # Read-only, so that the pod cannot replace the socket that others use; it can connect all the same.
        - {name: agent-socket, mountPath: /run/memmond/agent, readOnly: true}
  volumes:
    - {name: agents, emptyDir: {}}
    - {name: agent-socket, hostPath: {path: /run/memmond/agent, type: DirectoryOrCreate}}
