web_files = \
	src/web/address.js src/web/app.js src/web/attention.js src/web/chart.js src/web/dom.js \
	src/web/flame-tree.js src/web/flame.js src/web/format.js src/web/heap.js src/web/icon.svg \
	src/web/incident.js src/web/incidents.js src/web/index.html src/web/listing.js src/web/overview.js \
	src/web/parts.js src/web/redraw.js src/web/source.js src/web/style.css src/web/subject.js \
	src/web/theme.js src/web/openapi.json

nodist_libdaemon_a_SOURCES = src/web/embedded.c
src/web/embedded.c: scripts/embed $(web_files) $(DYGRAPHS_DIR)/dygraph.min.js Makefile
	$(AM_V_GEN)$(MKDIR_P) src/web && $(SHELL) $(filter-out Makefile,$^) >$@.new && mv $@.new $@

EXTRA_DIST += scripts/embed $(web_files) src/web/api.d.ts
CLEANFILES += src/web/embedded.c
