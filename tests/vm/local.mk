# Built on request, for the guest: make tests/vm/leak
EXTRA_PROGRAMS += tests/vm/leak
tests_vm_leak_SOURCES = tests/vm/leak.c
tests_vm_leak_LDADD = libcommon.a -lm
CLEANFILES += tests/vm/leak

# The benchmark that runs in the guest
EXTRA_DIST += bench/vm/job bench/vm/measure bench/vm/run
