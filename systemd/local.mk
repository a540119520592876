nodist_systemdsystemunit_DATA = systemd/memmond.service systemd/memmond-helper.service
dist_systemdsystemunit_DATA = systemd/memmond-agent.socket systemd/memmond-api.socket systemd/memmond.socket \
	systemd/memmond-helper.socket systemd/memmond.slice
dist_sysusers_DATA = systemd/sysusers.d/memmond.conf

EXTRA_DIST += systemd/memmond.service.in systemd/memmond-helper.service.in
CLEANFILES += $(nodist_systemdsystemunit_DATA)

$(nodist_systemdsystemunit_DATA): systemd/memmond.service.in systemd/memmond-helper.service.in Makefile
	$(AM_V_GEN)$(MKDIR_P) systemd && $(substitute) $(srcdir)/$@.in >$@
