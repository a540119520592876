EXTRA_DIST += src/agent/jvm/libmemmon-jvm.map

# What needs no JDK, and so can be linked into the unit tests.
jvm_agent_parts = \
	src/agent/jvm/buffers.c src/agent/jvm/buffers.h \
	src/agent/jvm/census.c src/agent/jvm/census.h \
	src/agent/jvm/class-file.c src/agent/jvm/class-file.h \
	src/agent/jvm/names.c src/agent/jvm/names.h \
	src/agent/jvm/options.c src/agent/jvm/options.h \
	src/agent/jvm/symbols.c src/agent/jvm/symbols.h

if HAVE_JDK
agentexec_PROGRAMS += libmemmon-jvm.so

libmemmon_jvm_so_SOURCES = $(agent_common) $(jvm_agent_parts) \
	src/agent/jvm/agent.c \
	src/agent/jvm/beans.c src/agent/jvm/beans.h \
	src/agent/jvm/clock.h \
	src/agent/jvm/direct.c src/agent/jvm/direct.h \
	src/agent/jvm/exit.c src/agent/jvm/exit.h \
	src/agent/jvm/flags.c src/agent/jvm/flags.h \
	src/agent/jvm/explicit-gc.c src/agent/jvm/explicit-gc.h \
	src/agent/jvm/frames.c src/agent/jvm/frames.h \
	src/agent/jvm/figures.c src/agent/jvm/figures.h \
	src/agent/jvm/link.c src/agent/jvm/link.h \
	src/agent/jvm/samples.c src/agent/jvm/samples.h \
	src/agent/jvm/shutdown.c src/agent/jvm/shutdown.h \
	src/agent/jvm/watcher.c src/agent/jvm/watcher.h

# No sanitizers, whose runtime must be in a process from its start. The JVM closes a library whose attachment
# fails, and an earlier load may be running in it: hence nodelete.
libmemmon_jvm_so_CPPFLAGS = $(AM_CPPFLAGS) $(JDK_CPPFLAGS)
libmemmon_jvm_so_CFLAGS = -std=gnu11 $(WARNING_CFLAGS) -fPIC $(filter-out -fPIE,$(HARDENING_CFLAGS)) \
	-fvisibility=hidden
libmemmon_jvm_so_LINK = $(CCLD) $(libmemmon_jvm_so_CFLAGS) $(CFLAGS) -shared -pthread -Wl,--as-needed \
	$(filter-out -pie $(new_glibc_ldflags),$(HARDENING_LDFLAGS) $(LDFLAGS)) \
	-Wl,-soname,$@ -Wl,-z,nodelete -Wl,-z,defs \
	-Wl,--version-script=$(srcdir)/src/agent/jvm/libmemmon-jvm.map -o $@
libmemmon_jvm_so_LDADD = $(glibc_stubs) -ldl
EXTRA_libmemmon_jvm_so_DEPENDENCIES = src/agent/jvm/libmemmon-jvm.map
endif
