dist_example_DATA += etc/prometheus/alerts.yml etc/prometheus/recording.yml
EXTRA_DIST += etc/prometheus/tests.yml
