# libmemmon.so is built by the rule for programs, with flags of its own: one Linux library needs no libtool.
agentexecdir = $(libdir)
agentexec_PROGRAMS = libmemmon.so.0
include_HEADERS = src/agent/native/memmon.h
pkgconfigdir = $(libdir)/pkgconfig
nodist_pkgconfig_DATA = memmon.pc
agent_links = libmemmon.so libmemmon-malloc.so
noinst_DATA = $(agent_links)

EXTRA_DIST += src/agent/native/libmemmon.map src/agent/native/memmon.pc.in
CLEANFILES += $(agent_links) memmon.pc

# What does not take over the process's allocator, and so can be linked into the unit tests.
agent_common = \
	src/agent/common/attributes.h \
	src/agent/common/footprint.c src/agent/common/footprint.h \
	src/agent/common/handover.c src/agent/common/handover.h \
	src/agent/common/hash.h \
	src/agent/common/kernel.h \
	src/agent/common/live.c src/agent/common/live.h \
	src/agent/common/loaded.c src/agent/common/loaded.h \
	src/agent/common/sampler.c src/agent/common/sampler.h \
	src/agent/common/tuning.c src/agent/common/tuning.h \
	src/agent/common/recorder.c src/agent/common/recorder.h
agent_parts = $(agent_common) \
	src/agent/native/heritage.c src/agent/native/heritage.h \
	src/agent/native/mappings/ranges.c src/agent/native/mappings/ranges.h

check_LIBRARIES = libagent.a
libagent_a_SOURCES = $(agent_parts) $(jvm_agent_parts)

include src/agent/native/unwind.mk
include src/agent/jvm/local.mk
include src/agent/node/local.mk
include src/agent/preload.mk
include src/agent/old-glibc.mk

libmemmon_so_0_SOURCES = $(agent_parts) $(unwind_sources) \
	src/agent/native/api.c \
	src/agent/native/confinement.c src/agent/native/confinement.h \
	src/agent/native/ending.c src/agent/native/ending.h \
	src/agent/native/entry.c \
	src/agent/native/exports.c src/agent/native/exports.h \
	src/agent/native/fast-state.c src/agent/native/fast-state.h \
	src/agent/native/hooks.h \
	src/agent/native/host.c src/agent/native/host.h \
	src/agent/native/malloc.c \
	src/agent/native/mallocx.c \
	src/agent/native/mappings/mappings.c src/agent/native/mappings/mappings.h \
	src/agent/native/mappings/threads.c \
	src/agent/native/next.c src/agent/native/next.h \
	src/agent/native/operators.c src/agent/native/operators.h \
	src/agent/native/patch/patch.c src/agent/native/patch/patch.h \
	src/agent/native/patch/stand-ins.c src/agent/native/patch/stand-ins.h \
	src/agent/native/restrictions.c \
	src/agent/native/sampling.c src/agent/native/sampling.h \
	src/agent/native/sanitizer.c src/agent/native/sanitizer.h \
	src/agent/native/session.c src/agent/native/session.h \
	src/agent/native/stack.c src/agent/native/stack.h \
	src/agent/native/system.c src/agent/native/system.h \
	src/agent/python/allocators.c src/agent/python/allocators.h \
	src/agent/python/frames.c src/agent/python/frames.h \
	src/agent/python/interpreter.c src/agent/python/interpreter.h \
	src/agent/python/shutdown.c src/agent/python/shutdown.h

# No sanitizers, which replace malloc themselves. The unwind tables carry C++ exceptions and the agent's own
# walks through its frames. Binding at load keeps the loader's resolver off small stacks. The agent's calls to
# malloc and free must reach the program's own, if it has them: hence interposition, and no -Bsymbolic.
# A fast path that straddles two cache lines costs about a nanosecond more. The shadow stack is supported,
# but not branch tracking, which Linux does not enforce in programs and which adds an instruction to every call.
libmemmon_so_0_CFLAGS = -std=gnu11 $(WARNING_CFLAGS) -fPIC \
	$(patsubst -fcf-protection,-fcf-protection=return,$(filter-out -fPIE,$(HARDENING_CFLAGS))) \
	-fvisibility=hidden -fsemantic-interposition -fasynchronous-unwind-tables -falign-functions=64 \
	-fno-builtin-malloc -fno-builtin-free -fno-builtin-realloc
agent_link_flags = -shared -pthread -Wl,--as-needed -Wl,-soname,$@ -Wl,-z,now -Wl,-z,nodelete -Wl,-z,defs \
	-Wl,-z,separate-code -Wl,--version-script=$(srcdir)/src/agent/native/libmemmon.map
libmemmon_so_0_LINK = $(CCLD) $(libmemmon_so_0_CFLAGS) $(CFLAGS) \
	$(filter-out -pie %-Bsymbolic-functions $(new_glibc_ldflags),$(HARDENING_LDFLAGS) $(LDFLAGS)) \
	$(agent_link_flags) -o $@
agent_wire = src/wire/annex.h src/wire/attach.h src/wire/table.h
libmemmon_so_0_LDADD = $(glibc_stubs) -ldl
EXTRA_libmemmon_so_0_DEPENDENCIES = src/agent/native/libmemmon.map

$(agent_links): libmemmon.so.0
	$(AM_V_GEN)ln -sf libmemmon.so.0 $@

memmon.pc: src/agent/native/memmon.pc.in Makefile
	$(AM_V_GEN)$(substitute) -e 's|@libdir[@]|$(libdir)|g' -e 's|@includedir[@]|$(includedir)|g' $< >$@

install-exec-hook:
	for name in $(agent_links); do ln -sf libmemmon.so.0 '$(DESTDIR)$(libdir)'/$$name || exit; done

uninstall-hook:
	for name in $(agent_links); do rm -f '$(DESTDIR)$(libdir)'/$$name; done
	rm -rf '$(DESTDIR)$(libdir)/libmemmon-preload'

# The same agent for programs that use musl, as on Alpine. musl-gcc does not look for the kernel's headers.
if HAVE_MUSL
agentexec_SCRIPTS = libmemmon-musl.so
CLEANFILES += libmemmon-musl.so
musl_compile = $(MUSL_CC) -D_GNU_SOURCE -I$(srcdir)/src -idirafter /usr/include/x86_64-linux-gnu \
	-idirafter /usr/include -g -O2

libmemmon-musl.so: $(libmemmon_so_0_SOURCES) $(EXTRA_libmemmon_so_0_DEPENDENCIES) $(agent_wire)
	$(AM_V_CCLD)$(musl_compile) $(filter-out -D_FORTIFY_SOURCE%,$(libmemmon_so_0_CFLAGS)) -mtls-dialect=gnu2 \
		$(filter %.c,$^) $(agent_link_flags) -Wl,-z,relro,--build-id,--eh-frame-hdr,--hash-style=gnu -o $@
endif
