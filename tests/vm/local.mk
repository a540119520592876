# Built on request, for the guest: make tests/vm/leak
EXTRA_PROGRAMS += tests/vm/leak
tests_vm_leak_SOURCES = tests/vm/leak.c
tests_vm_leak_LDADD = libcommon.a -lm
CLEANFILES += tests/vm/leak

EXTRA_PROGRAMS += tests/vm/fill-store
tests_vm_fill_store_SOURCES = tests/vm/fill-store.c
tests_vm_fill_store_LDADD = libcommon.a $(DAEMON_LIBS) -lm
CLEANFILES += tests/vm/fill-store

# A program whose debug information takes 96 MiB to unpack
CLEANFILES += tests/vm/bulky-heap
tests/vm/bulky-heap: tests/helpers/heap
	$(AM_V_GEN)$(MKDIR_P) tests/vm && truncate -s 96M $@.zeros && \
	objcopy --add-section .debug_macinfo=$@.zeros tests/helpers/heap $@ && \
	objcopy --compress-debug-sections $@ && rm $@.zeros

# The benchmark that runs in the guest
EXTRA_DIST += bench/vm/job bench/vm/measure bench/vm/run
