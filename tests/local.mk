# Programs that the integration tests observe. They have flags of their own, because a sanitizer would make
# their memory unpredictable.
helper_cflags = -std=gnu11 -pthread $(WARNING_CFLAGS) $(HARDENING_CFLAGS)

check_PROGRAMS += tests/helpers/subject
tests_helpers_subject_SOURCES = tests/helpers/subject.c
tests_helpers_subject_CFLAGS = $(helper_cflags)

check_PROGRAMS += tests/helpers/clock.so
tests_helpers_clock_so_SOURCES = tests/helpers/clock.c
tests_helpers_clock_so_CFLAGS = $(helper_cflags) -fPIC
tests_helpers_clock_so_LDFLAGS = -shared

check_PROGRAMS += tests/helpers/heap
tests_helpers_heap_SOURCES = tests/helpers/heap.c
tests_helpers_heap_CFLAGS = $(helper_cflags) -O2 -g -fomit-frame-pointer

EXTRA_DIST += pytest.ini

# Whole folders, less what a build or a test run leaves in them.
dist-hook: dist-tests
.PHONY: dist-tests
dist-tests:
	$(AM_V_at)(cd $(srcdir) && find tests/helpers tests/integration tests/java tests/long tests/vm \
		\( -name '.*' -o -name __pycache__ \) -prune -o -type f ! -name '*.o' -print) | \
	while read -r file; do \
		case " $(check_PROGRAMS) " in *" $$file "*) continue ;; esac; \
		$(MKDIR_P) "$(distdir)/$${file%/*}" && cp -fp "$(srcdir)/$$file" "$(distdir)/$$file" || exit; \
	done
