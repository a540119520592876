nodist_systemdsystemunit_DATA = systemd/memmond.service
dist_systemdsystemunit_DATA = systemd/memmond-agent.socket systemd/memmond-api.socket systemd/memmond.socket \
	systemd/memmond.slice
dist_sysusers_DATA = systemd/sysusers.d/memmond.conf

# Examples only: the operator decides whether to grant them.
unitexampledir = $(docdir)/examples
dist_unitexample_DATA = systemd/jvm-counters.conf systemd/privileged.conf

EXTRA_DIST += systemd/memmond.service.in
CLEANFILES += systemd/memmond.service

systemd/memmond.service: systemd/memmond.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) systemd && $(substitute) $(srcdir)/systemd/memmond.service.in >$@
