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

check_PROGRAMS += tests/helpers/journal.so
tests_helpers_journal_so_SOURCES = tests/helpers/journal.c
tests_helpers_journal_so_CFLAGS = $(helper_cflags) -fPIC
tests_helpers_journal_so_LDFLAGS = -shared

check_PROGRAMS += tests/helpers/starve.so
tests_helpers_starve_so_SOURCES = tests/helpers/starve.c
tests_helpers_starve_so_CFLAGS = $(helper_cflags) -fPIC -fno-builtin
tests_helpers_starve_so_LDFLAGS = -shared

check_PROGRAMS += tests/helpers/churn
tests_helpers_churn_SOURCES = tests/helpers/churn.c
tests_helpers_churn_CFLAGS = $(helper_cflags)

check_PROGRAMS += tests/helpers/heap
tests_helpers_heap_SOURCES = tests/helpers/heap.c
tests_helpers_heap_CFLAGS = $(helper_cflags) -O2 -g -fomit-frame-pointer

check_PROGRAMS += tests/helpers/grow
tests_helpers_grow_SOURCES = tests/helpers/grow.c
tests_helpers_grow_CFLAGS = $(helper_cflags) -g -fno-builtin

check_PROGRAMS += tests/helpers/eat
tests_helpers_eat_SOURCES = tests/helpers/eat.c \
	src/base/buffer.c src/base/error.c src/base/file.c src/base/log.c src/base/paths.c src/base/text.c \
	src/base/units.c src/cli/client/client.c src/cli/output/columns.c src/cli/command.c src/cli/eat/eat.c src/cli/eat/child.c \
	src/cli/eat/shapes.c src/cli/eat/oom-counter.c src/cli/client/endpoint.c src/cli/output/output.c src/cli/output/writer.c \
	src/cli/output/writer-csv.c src/cli/output/writer-json.c src/cli/output/writer-table.c src/fields/fields.c \
	src/procfs/cgroup.c src/procfs/fate.c src/procfs/mountinfo.c src/procfs/process.c src/procfs/scan.c
tests_helpers_eat_CFLAGS = $(helper_cflags)
tests_helpers_eat_LDADD = $(CLI_LIBS) -lm

EXTRA_DIST += pytest.ini

# Whole folders, less what a build or a test run leaves in them.
dist-hook: dist-tests
.PHONY: dist-tests
dist-tests:
	$(AM_V_at)(cd $(srcdir) && find tests/helpers tests/integration tests/java tests/leaks tests/long tests/runtimes tests/vm \
		\( -name '.*' -o -name __pycache__ \) -prune -o -type f ! -name '*.o' -print) | \
	while read -r file; do \
		case " $(check_PROGRAMS) " in *" $$file "*) continue ;; esac; \
		$(MKDIR_P) "$(distdir)/$${file%/*}" && cp -fp "$(srcdir)/$$file" "$(distdir)/$$file" || exit; \
	done
