man_MANS = man/memmon.1 man/memmon.3 man/memmond.yml.5 man/memmond-metrics.7 man/memmond.8
EXTRA_DIST += $(man_MANS:=.in)
CLEANFILES += $(man_MANS)

$(man_MANS): man/%: man/%.in Makefile
	$(AM_V_GEN)$(MKDIR_P) man && $(substitute) $< >$@
