web_files = src/web/index.html

nodist_libdaemon_a_SOURCES = src/web/embedded.c
src/web/embedded.c: scripts/embed $(web_files) $(DYGRAPHS_DIR)/dygraph.min.js Makefile
	$(AM_V_GEN)$(MKDIR_P) src/web && $(SHELL) $(filter-out Makefile,$^) >$@.new && mv $@.new $@

EXTRA_DIST += scripts/embed $(web_files)
CLEANFILES += src/web/embedded.c
