if HAVE_CHECK
check_PROGRAMS += tests/unit/run
TESTS += tests/unit/run

tests_unit_run_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/tests/unit
tests_unit_run_LDADD = libcommon.a $(CHECK_LIBS) -lm
tests_unit_run_SOURCES = \
	tests/unit/harness.c tests/unit/harness.h \
	tests/unit/random.c tests/unit/random.h \
	tests/unit/stats/test-average.c
endif
