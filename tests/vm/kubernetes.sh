# shellcheck shell=bash
# shellcheck disable=SC2154 # library.sh sets patience_seconds
# Makes the guest a Kubernetes node, with what node/stage.py has put in /job/node. The node stays up between tests.

node=/job/node
static_pods=/etc/kubernetes/manifests
api_server=https://127.0.0.1:6443

# start_node_service NAME ARGUMENT...
start_node_service() {
    systemd-run --quiet --unit="$1" --setenv="PATH=$node/bin:$PATH" \
        --property={Delegate=yes,KillMode=process,OOMScoreAdjust=-999} "$node/bin/$1" "${@:2}"
}

start_containerd() {
    mkdir -p /etc/containerd /etc/cni/net.d
    echo "127.0.0.1 localhost" >/etc/hosts
    cat >/etc/containerd/config.toml <<TEXT
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
cni.bin_dir = "$node/bin"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.SystemdCgroup = true
TEXT
    echo '{"cniVersion": "0.4.0", "name": "pods", "type": "ptp",
        "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}' >/etc/cni/net.d/pods.conf
    modprobe --all overlay veth
    start_node_service containerd
    # On a busy host, the kubelet's own rounds would leave too little time for a container to start.
    systemctl set-property --runtime containerd.service CPUWeight=1000
    eventually test -S /run/containerd/containerd.sock
    "$node/bin/ctr" --namespace k8s.io images import "$node/images.tar" >/dev/null
}

# start_kubelet MEMORY-TO-KEEP-AVAILABLE [FLAG...]
start_kubelet() {
    mkdir -p "$static_pods"
    cat >/etc/kubernetes/kubelet.yml <<TEXT
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: systemd
staticPodPath: $static_pods
evictionHard: {memory.available: $1}
enableServer: false
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false
resolvConf: ""
runtimeRequestTimeout: 10m
TEXT
    start_node_service kubelet --config=/etc/kubernetes/kubelet.yml --hostname-override=guest "${@:2}"
}

start_node() {
    systemctl is-active --quiet containerd || start_containerd
    systemctl is-active --quiet kubelet || start_kubelet 100Mi
    # Pods must have their share too. The kubelet would set the weight of kubepods.slice back, so this gives way.
    systemctl set-property --runtime system.slice CPUWeight=10
}

# add_static_pod NAME, from the JSON on standard input. The kubelet reads a file as soon as it appears.
add_static_pod() {
    cat >/etc/kubernetes/draft
    mv /etc/kubernetes/draft "$static_pods/$1.json"
}

# ask_api_server PATH [CURL-ARGUMENT...]
ask_api_server() {
    curl --silent --show-error --fail-with-body --insecure --max-time "$patience_seconds" \
        --header 'Authorization: Bearer guest' --header 'Content-Type: application/json' "${@:2}" "$api_server$1"
}

# create COLLECTION, from the JSON on standard input
create() {
    ask_api_server "$1?fieldValidation=Strict" --data-binary @- >/tmp/created || {
        cat /tmp/created >&2
        return 1
    }
}

api_server_has() {
    ask_api_server "$1" >/dev/null 2>&1
}

# With no scheduler and no controllers, so a pod must name its node.
start_api_server() {
    ! systemctl is-active --quiet kube-apiserver || return 0
    echo 'guest,guest,1,system:masters' >/etc/kubernetes/tokens.csv
    cat >/etc/kubernetes/kubeconfig <<TEXT
clusters: [{name: guest, cluster: {server: "$api_server", insecure-skip-tls-verify: true}}]
users: [{name: guest, user: {token: guest}}]
contexts: [{name: guest, context: {cluster: guest, user: guest}}]
current-context: guest
TEXT
    start_node_service etcd --data-dir=/run/etcd
    start_node_service kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 \
        --advertise-address=10.88.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/24 \
        --token-auth-file=/etc/kubernetes/tokens.csv --disable-admission-plugins=ServiceAccount \
        --service-account-{key,signing-key}-file="$node/key.pem" --service-account-issuer="$api_server" \
        --enable-priority-and-fairness=false --watch-cache=false
    eventually api_server_has /api/v1/namespaces/default
}

# As the kubelet reckons it: file cache counts as used while it is active.
available_mebibytes() {
    awk '/^MemTotal:/ { bytes += $2 * 1024 } /^(anon|file) / { bytes -= $2 } /^inactive_file / { bytes += $2 }
        END { print int(bytes / 2 ^ 20) }' /proc/meminfo /sys/fs/cgroup/memory.stat
}
