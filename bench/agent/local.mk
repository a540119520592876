# Built on request: make bench/agent/pairs
EXTRA_PROGRAMS += bench/agent/pairs
bench_agent_pairs_SOURCES = bench/agent/pairs.c
CLEANFILES += bench/agent/pairs

EXTRA_DIST += bench/agent/maps.cc bench/agent/objects.py bench/agent/overhead.py bench/agent/profilers.py
