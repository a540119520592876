dist_example_DATA += etc/prometheus/alerts.yml etc/prometheus/recording.yml
dist_doc_DATA += docs/alerting.md
EXTRA_DIST += etc/prometheus/tests.yml
