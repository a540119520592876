# One build of an agent loads on any glibc from 2.17. Since then, some functions have moved into libc.so.6 and got
# new versions. The agents are linked against two stubs, which are not installed, and which say where those
# functions used to be. Every later glibc honours that. See also common/kernel.h.
glibc_first_version = $(if $(filter %-musl %x32,$(preload_machine)),,$(strip \
	$(if $(filter x86_64-%,$(preload_machine)),GLIBC_2.2.5) $(if $(filter aarch64-%,$(preload_machine)),GLIBC_2.17)))
glibc_stubs = $(if $(glibc_first_version),glibc-stubs/libdl.so.2 glibc-stubs/libpthread.so.0)
CLEANFILES += $(glibc_stubs) $(glibc_stubs:=.map)

# Some distributions add this, and it needs glibc 2.36.
new_glibc_ldflags = %,pack-relative-relocs

moved_from_libdl.so.2 = dladdr dlclose dlopen dlsym
moved_from_libpthread.so.0 = pthread_attr_getguardsize pthread_attr_getstack pthread_attr_getstacksize \
	pthread_getattr_np pthread_once pthread_sigmask
# Used only where they exist. A weak reference with a version would still make the loader demand that version.
optional_in_libdl.so.2 = _dl_find_object

$(glibc_stubs): $(srcdir)/src/agent/old-glibc.mk
	$(AM_V_GEN)$(MKDIR_P) $(@D) && echo '$(glibc_first_version) { $(moved_from_$(@F):=;) };' >$@.map && \
	printf 'void %s(void) {}\n' $(moved_from_$(@F)) $(optional_in_$(@F)) | \
		$(CC) -w -fPIC -shared -nostdlib -Wl,-soname,$(@F),--version-script=$@.map -xc - -o $@
