dist_example_DATA += etc/grafana/memmond-fleet.json etc/grafana/memmond-host.json
