# Built on request: make bench/attach/spinner
EXTRA_PROGRAMS += bench/attach/spinner
bench_attach_spinner_SOURCES = bench/attach/spinner.c
CLEANFILES += bench/attach/spinner

EXTRA_DIST += bench/attach/pause.py
