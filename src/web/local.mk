web_files = \
	src/web/address.js src/web/answer.js src/web/app.js src/web/attention.js src/web/chart-axes.js \
	src/web/chart-input.js src/web/chart.js src/web/culprit.js src/web/dom.js src/web/flame-tree.js \
	src/web/flame.js src/web/format.js src/web/heap.js src/web/icon.svg src/web/incident.js \
	src/web/incidents.js src/web/index.html src/web/listing.js src/web/lookup.js src/web/openapi.json \
	src/web/outlook.js src/web/overview.js src/web/parts.js src/web/range.js src/web/redraw.js \
	src/web/service.js src/web/source.js src/web/stacks.js src/web/style.css src/web/subject.js \
	src/web/theme.js src/web/timeline.js src/web/visit.js

nodist_libdaemon_a_SOURCES = src/web/embedded.c
src/web/embedded.c: scripts/embed $(web_files) Makefile
	$(AM_V_GEN)$(MKDIR_P) src/web && $(SHELL) $(filter-out Makefile,$^) >$@.new && mv $@.new $@

EXTRA_DIST += scripts/embed $(web_files) src/web/api.d.ts
CLEANFILES += src/web/embedded.c
