# memmon run preloads libmemmon-preload/$PLATFORM/libmemmon.so, since it cannot know what its program will start.
# glibc's loader puts the processor's name in that path: a 64-bit program gets the agent, and a 32-bit one an
# empty library in place of an error message. musl's loader, which would fail on the agent, finds no such file
# and goes on in silence. With other processors the folder is missing, and memmon run uses the plain path.
preload_machine := $(shell $(CC) -dumpmachine)
preload_platforms = $(if $(filter x86_64-%,$(preload_machine)),x86_64 haswell xeon_phi) \
	$(if $(filter aarch64-%,$(preload_machine)),aarch64)
preload_links = $(preload_platforms:%=libmemmon-preload/%/libmemmon.so)
preload_stubs = $(if $(filter x86_64-%,$(preload_machine)),libmemmon-preload/i686/libmemmon.so)

all-local: $(preload_links) $(preload_stubs)

$(preload_links): | libmemmon.so.0
	$(AM_V_GEN)$(MKDIR_P) $(@D) && ln -sf ../../libmemmon.so.0 $@

# It needs no 32-bit C library to build. The variable gives packagers' tools the debug symbols that they expect.
$(preload_stubs):
	$(AM_V_GEN)$(MKDIR_P) $(@D) && echo 'const char memmon_stub = 0;' | \
		$(CC) -m32 -g -shared -nostdlib -Wl,-z,relro,-z,now,-z,noexecstack,--build-id -xc - -o $@

install-exec-local: $(preload_links) $(preload_stubs)
	for file in $^; do $(MKDIR_P) '$(DESTDIR)$(libdir)'/$${file%/*} || exit; done
	for file in $(preload_links); do ln -sf ../../libmemmon.so.0 '$(DESTDIR)$(libdir)'/$$file || exit; done
	for file in $(preload_stubs); do $(INSTALL_DATA) $$file '$(DESTDIR)$(libdir)'/$$file || exit; done

mostlyclean-local:
	rm -rf libmemmon-preload
