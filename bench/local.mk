# Built on request: make bench/crowd
EXTRA_PROGRAMS += bench/crowd
bench_crowd_SOURCES = bench/crowd.c
CLEANFILES += bench/crowd

EXTRA_DIST += bench/busy.py bench/main.py bench/measure.py bench/report.py bench/servers.py bench/sizing.py

# ./dev and the rest of what it runs
EXTRA_DIST += dev .ci/run .clang-format .clang-tidy .flake8 .mypy.ini \
	scripts/check-install scripts/check_includes.py scripts/lint scripts/packages.sh scripts/tidy.mk

include bench/record/local.mk
include bench/agent/local.mk
include bench/jvm/local.mk
include bench/forecast/local.mk
include bench/soak/local.mk
include bench/readers/local.mk
include bench/attach/local.mk
include bench/runtimes/local.mk
include bench/history/local.mk
include bench/page/local.mk
