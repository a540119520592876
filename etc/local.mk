exampledir = $(docdir)/examples
dist_example_DATA = etc/memmond.yml
dist_doc_DATA = docs/alerts.md docs/architecture.md docs/attach.md docs/choose-a-limit.md docs/ci.md \
	docs/fleet.md docs/floors.svg docs/forecast.md docs/glossary.md docs/growing.md docs/heap.md docs/history.md \
	docs/incidents.md docs/killed.md docs/limits.md docs/notify.md docs/performance.md docs/process-exporter.md \
	docs/runtimes.md docs/security.md docs/troubleshooting.md docs/tutorial.md docs/web.md docs/why.md
# Not installed, since their links lead into the source tree.
EXTRA_DIST += CHANGELOG.md CONTRIBUTING.md README.md docs/page.png

settings_file = $(DESTDIR)$(sysconfdir)/memmond/memmond.yml

# Settings that the operator has edited are neither replaced nor removed.
install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(sysconfdir)/memmond'
	test -e '$(settings_file)' || $(INSTALL_DATA) $(srcdir)/etc/memmond.yml '$(settings_file)'

uninstall-local:
	if cmp -s $(srcdir)/etc/memmond.yml '$(settings_file)'; then rm -f '$(settings_file)'; fi

include etc/grafana/local.mk
include etc/kubernetes/local.mk
include etc/prometheus/local.mk
