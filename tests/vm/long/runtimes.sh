# shellcheck shell=bash
# shellcheck disable=SC2154 # incidents.sh sets with_agent and incident
# Real web frameworks with a planted leak, until the kernel kills them. tests/vm/stage-runtimes brings them.

# The emulator takes this long to start Django or Node.js.
# shellcheck disable=SC2034 # for library.sh
patience_seconds=240

# leak_until_killed SOURCE PORT [SYSTEMD-RUN-OPTION...] COMMAND...
leak_until_killed() {
    local line kills site
    line=$(grep --line-number ' planted$' "/job/leaks/$1" | cut -d: -f1)
    site="(.stacks[0] | .frames[.site] | (.file | endswith(\"/$1\")) and .line == $line)"
    systemctl start memmond
    kills=$(kernel_oom_kills)
    start_service "storefront-$2" --uid=nobody --property=MemoryMax=220M --property=OOMPolicy=kill \
        --setenv=LEAK_BYTES=$((256 << 10)) "${@:3}"
    eventually fetch --output /dev/null "http://127.0.0.1:$2/" 2>/dev/null

    fetch --max-time 600 --rate 10/s --fail-early --output /dev/null "http://127.0.0.1:$2/?[1-2000]" >/dev/null 2>&1 ||
        eventually oom_kills_reach $((kills + 1))
    expect_kills 'any(.has_heap and .consumption_bytes > 100 * MiB)'
    incident=/api/v1/incidents/$(jq --raw-output '.incidents | max_by(.consumption_bytes) | .id' /tmp/answer)
    expect "$incident" "(.heap | $site) and (.heap_views.growth | $site)"
}

test_django_under_gunicorn() {
    leak_until_killed storefront.py 8001 "$with_agent" --setenv=PYTHONPATH=/job/python:/job/leaks \
        --setenv=LD_LIBRARY_PATH=/job/libraries --setenv=PYTHONHOME=/job/python/home \
        --property=BindReadOnlyPaths=/job/zoneinfo:/usr/share/zoneinfo \
        /job/python/python3 -B -m gunicorn --timeout=200 --bind=127.0.0.1:8001 storefront
}

test_express() {
    leak_until_killed storefront.js 8002 --setenv=NODE_OPTIONS=--require=/usr/local/share/memmond/memmon.js \
        --setenv=NODE_PATH=/job/node_modules --setenv=LD_LIBRARY_PATH=/job/libraries \
        /job/node --max-old-space-size=1000 /job/leaks/storefront.js 8002
}

test_go_http_server() {
    leak_until_killed storefront.go 8003 /job/storefront 8003
}
