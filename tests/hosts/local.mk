# Programs and libraries that the agent's tests run it in. None is sanitized, as ASan brings its own malloc.
# The tests compile the C++ files themselves, so that the build needs no C++ compiler.
host_cflags = -std=gnu11 -pthread $(WARNING_CFLAGS) -fPIC
host_library_ldflags = -shared -Wl,-z,now -Wl,--build-id

check_PROGRAMS += tests/hosts/host
tests_hosts_host_SOURCES = tests/hosts/host.c tests/hosts/host.h tests/hosts/heap.c tests/hosts/limits.c \
	tests/hosts/mappings.c tests/hosts/process.c tests/hosts/sandbox.c tests/hosts/stacks.c
tests_hosts_host_CFLAGS = $(host_cflags)
tests_hosts_host_LDFLAGS = -Wl,--enable-new-dtags -Wl,-rpath,'$$ORIGIN'

check_PROGRAMS += tests/hosts/waiter
tests_hosts_waiter_SOURCES = tests/hosts/waiter.c
tests_hosts_waiter_CFLAGS = $(host_cflags)

check_PROGRAMS += tests/hosts/allocating-dlsym.so
tests_hosts_allocating_dlsym_so_SOURCES = tests/hosts/allocating-dlsym.c
tests_hosts_allocating_dlsym_so_CFLAGS = $(host_cflags)
tests_hosts_allocating_dlsym_so_LDFLAGS = $(host_library_ldflags)

check_PROGRAMS += tests/hosts/one-block.so
tests_hosts_one_block_so_SOURCES = tests/hosts/one-block.c tests/hosts/one-block.h tests/hosts/glibc.h
tests_hosts_one_block_so_CFLAGS = $(host_cflags)
tests_hosts_one_block_so_LDFLAGS = $(host_library_ldflags)

check_PROGRAMS += tests/hosts/plugin-one.so tests/hosts/plugin-two.so
tests_hosts_plugin_one_so_SOURCES = tests/hosts/plugin.c
tests_hosts_plugin_one_so_CFLAGS = $(host_cflags)
tests_hosts_plugin_one_so_LDFLAGS = $(host_library_ldflags)
tests_hosts_plugin_two_so_SOURCES = tests/hosts/plugin.c
tests_hosts_plugin_two_so_CFLAGS = $(host_cflags) -DSECOND_PLUGIN
tests_hosts_plugin_two_so_LDFLAGS = $(host_library_ldflags)

check_PROGRAMS += tests/hosts/compare-unwinders.so tests/hosts/compare-fallback.so
tests_hosts_compare_unwinders_so_SOURCES = tests/hosts/compare-unwinders.c $(unwind_sources)
tests_hosts_compare_unwinders_so_CFLAGS = $(host_cflags)
tests_hosts_compare_unwinders_so_LDFLAGS = $(host_library_ldflags)
tests_hosts_compare_fallback_so_SOURCES = $(tests_hosts_compare_unwinders_so_SOURCES)
tests_hosts_compare_fallback_so_CFLAGS = $(host_cflags) -DUNWIND_WITH_LIBGCC
tests_hosts_compare_fallback_so_LDFLAGS = $(host_library_ldflags)

EXTRA_DIST += tests/hosts/failing-plugin.cc tests/hosts/operators.cc tests/hosts/own-operators.cc \
	tests/hosts/own-mallocx.cc tests/hosts/pooled-new.cc tests/hosts/service.cc tests/hosts/leaky-threads.c
