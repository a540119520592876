# The tests use it too.
check_PROGRAMS += bench/history/month
bench_history_month_SOURCES = bench/history/month.c
bench_history_month_LDADD = libdaemon.a libcommon.a $(DAEMON_LIBS) -lm

EXTRA_DIST += bench/history/history_costs.py
