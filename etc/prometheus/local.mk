dist_example_DATA += etc/prometheus/alerts.yml etc/prometheus/recording.yml etc/prometheus/fleet.yml \
	etc/prometheus/pods.yml etc/prometheus/scrape-hosts.yml etc/prometheus/scrape-kubernetes.yml
EXTRA_DIST += etc/prometheus/tests.yml
