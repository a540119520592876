# One non-recursive build. Each folder lists its own files in a local.mk.

AM_CPPFLAGS = -include build-config.h -I$(top_srcdir)/src -DSYSCONFDIR='"$(sysconfdir)"' \
	-DLIBDIR='"$(libdir)"' -DPKGLIBEXECDIR='"$(pkglibexecdir)"' \
	-DBINDIR='"$(bindir)"' -DSBINDIR='"$(sbindir)"' -DDOCDIR='"$(docdir)"' \
	-DPKGDATADIR='"$(pkgdatadir)"' \
	$(DAEMON_CFLAGS) $(CLI_CFLAGS) $(CHECK_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread $(WARNING_CFLAGS) $(HARDENING_CFLAGS) $(SANITIZER_CFLAGS)
AM_LDFLAGS = -Wl,--as-needed $(HARDENING_LDFLAGS)

bin_PROGRAMS =
sbin_PROGRAMS =
pkglibexec_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
noinst_LIBRARIES =
TESTS =
CLEANFILES =
EXTRA_DIST = LICENSE

# Fills in the installation's paths: $(substitute) TEMPLATE >OUTPUT
substitute = $(SED) -e 's|@bindir[@]|$(bindir)|g' -e 's|@sbindir[@]|$(sbindir)|g' \
	-e 's|@pkglibexecdir[@]|$(pkglibexecdir)|g' -e 's|@pkgdatadir[@]|$(pkgdatadir)|g' \
	-e 's|@sysconfdir[@]|$(sysconfdir)|g' -e 's|@docdir[@]|$(docdir)|g' -e 's|@VERSION[@]|$(VERSION)|g'

include src/local.mk
include src/helper/local.mk
include src/history/local.mk
include src/http/local.mk
include src/incident/local.mk
include src/notify/local.mk
include src/why/local.mk
include src/web/local.mk
include src/cli/local.mk
include src/agent/local.mk
include src/symbolize/local.mk
include systemd/local.mk
include debian/local.mk
include rpm/local.mk
include etc/local.mk
include etc/completion/local.mk
include etc/profiling/local.mk
include man/local.mk
include tests/unit/local.mk
include tests/local.mk
include tests/fuzz/local.mk
include tests/hosts/local.mk
include tests/vm/local.mk
include tests/cross/local.mk
include bench/local.mk
