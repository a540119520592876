# shellcheck shell=bash
# shellcheck disable=SC2154 # the libraries set node, static_pods and incident
# The files of etc/kubernetes, under containerd, runc and a kubelet.

# shellcheck source=tests/vm/kubernetes.sh
source ./kubernetes.sh
patience_seconds=900
# Asking often would take the processor from the node.
# shellcheck disable=SC2034 # for the library
pause_seconds=10

# The DaemonSet's port serves only metrics.
get() {
    get_local "$1"
}

daemon_has_ended() {
    ! pgrep '^memmond' >/dev/null
}

remove_static_pods() {
    local status=$?
    if ((status != 0)); then
        journalctl --quiet --unit=kubelet --lines=15 --output=cat
        tail --lines=10 /var/log/containers/memmond-*
    fi
    rm -f "$static_pods"/*
    systemctl stop memmond{,-helper}.service
    eventually daemon_has_ended
}

start_daemon_pod() {
    trap remove_static_pods EXIT
    start_node
    add_static_pod daemon <"$node/daemon-pod.json"
    expect /api/v1/daemon .helper
}

# plain_pod NAME: one that knows nothing of memmond. Its process has that name and 16 MiB, and obeys its input.
plain_pod() {
    jq --arg name "$1" '{apiVersion, kind, metadata: {name: $name, namespace: "default"}, spec: {
        nodeName: "guest", terminationGracePeriodSeconds: 1, securityContext: .spec.securityContext,
        containers: [.spec.containers[0] | {
            name: "main", image, securityContext, stdin: true, command: ["heap", $name, "keep 65536 256"]}]}}' \
        "$node/Pod.json"
}

# tell PID COMMAND
tell() {
    echo "$2" >"/proc/$1/fd/0"
}

# named NAMESPACE POD CONTAINER: the condition that these are its names
named() {
    echo "[.pod_namespace, .pod_name, .container_name] == [\"$1\", \"$2\", \"$3\"]"
}

pod_has_ended() {
    satisfies "/api/v1/processes?pod_uid=$1" '.processes == []'
}

# A guess leaves no position in the kernel's log. One from the journal is marked with a high bit.
has_read_a_report_in_the_journal() {
    awk '{ exit $3 < 2 ^ 62 }' /var/lib/memmond/kills
}

test_the_example_gives_an_alert_and_then_an_incident_and_a_plain_pod_can_be_attached_to() {
    local example pid address
    example=$(named default memmond-example-guest application)
    start_daemon_pod
    add_static_pod example <"$node/Pod.json"
    plain_pod plain | add_static_pod plain

    address=$(grep -l "$(jq --raw-output '.processes[0].container_id' <(
        get '/api/v1/processes?comm=sleep&pod_uid=memmond/memmond-guest'))" /var/lib/cni/networks/pods/10.*)
    fetch "http://${address##*/}:10466/metrics" | grep '^memmond_cgroup_names_info{.*container_name="helper"' >/dev/null
    fails fetch "http://${address##*/}:10466/api/v1/processes"

    pid=$(seen plain)
    expect "/api/v1/processes/$pid" "$(named default plain-guest main)"
    memmon attach "$pid"
    tell "$pid" 'keep 65536 256'
    expect "/api/v1/processes/$pid/heap" '.stacks[0] | .frames[.site].function == "keep_objects"'
    memmon list --pod default/plain-guest

    expect /api/v1/alerts ".alerts | any(.alert == \"critical\" and .limit_bytes == 256 * MiB and $example)"
    memmon alerts || true
    expect_kills 'length > 0'
    expect_only_kill "$example and .killer == \"kernel\" and .victim == \"confirmed\" and .limit_bytes == 256 * MiB
        and (.pod_uid | length) == 32 and (.container_id | length) == 64 and (.heap.symbols_pending | not)
        and (.heap.stacks[0] | .bytes > 128 * MiB and any(.frames[]; .function == \"Perl_pp_push\"))"
    memmon incidents "${incident##*/}" | sed -n 1,2p
    eventually has_read_a_report_in_the_journal
}

test_an_eviction_is_an_incident_and_a_deletion_is_not() {
    local pods=/api/v1/namespaces/default/pods pid step
    start_daemon_pod
    systemctl stop kubelet
    start_api_server
    start_kubelet "$(($(available_mebibytes) - 250))Mi" --kubeconfig=/etc/kubernetes/kubeconfig
    eventually api_server_has /api/v1/nodes/guest
    plain_pod deleted | create "$pods"
    plain_pod evicted | create "$pods"
    seen deleted >/dev/null
    pid=$(seen evicted)
    memmon attach "$pid"

    ask_api_server "$pods/deleted" --request DELETE >/dev/null
    eventually pod_has_ended deleted
    # Slowly, since the kubelet looks every ten seconds, and the kernel must not come first.
    for step in {1..16}; do
        tell "$pid" 'keep 1048576 40' 2>/dev/null || break
        let_polls_pass 5
    done
    expect_kills 'length > 0'
    expect_only_kill ".killer == \"kubelet\" and .pid == $pid and $(named default evicted main)
        and (.pod_uid | length) == 36 and (.history | length > 0) and $(blames keep_objects)"
    echo "evicted after $((step - 1)) steps of 40 MiB"
    memmon incidents "${incident##*/}" | sed -n 1,2p
    eventually pod_is_evicted evicted
}

pod_is_evicted() {
    [[ $(ask_api_server "/api/v1/namespaces/default/pods/$1" | jq --raw-output .status.reason) == Evicted ]]
}

test_an_api_server_accepts_each_object() {
    start_node
    start_api_server
    create /api/v1/namespaces <"$node/Namespace.json"
    create /api/v1/namespaces/memmond/resourcequotas <"$node/ResourceQuota.json"
    create /api/v1/namespaces/memmond/configmaps <"$node/ConfigMap.json"
    create /apis/apps/v1/namespaces/memmond/daemonsets <"$node/DaemonSet.json"
    create /apis/networking.k8s.io/v1/namespaces/memmond/networkpolicies <"$node/NetworkPolicy.json"
    create /api/v1/namespaces/default/pods <"$node/Pod.json"
    systemctl stop kubelet kube-apiserver etcd
}

test_the_systemd_service_has_the_names_too() {
    trap remove_static_pods EXIT
    start_node
    # The DaemonSet has left its own folders here.
    rm -rf /run/memmond
    systemctl start memmond
    plain_pod beside | add_static_pod beside
    expect "/api/v1/processes/$(seen beside)" "$(named default beside-guest main)"
}
