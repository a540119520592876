EXTRA_DIST += tests/fuzz/run tests/fuzz/seeds.py

if ENABLE_FUZZERS
noinst_LIBRARIES += libfuzz.a
noinst_PROGRAMS = tests/fuzz/procfs tests/fuzz/settings tests/fuzz/message tests/fuzz/table tests/fuzz/hsperf \
	tests/fuzz/state tests/fuzz/incident tests/fuzz/replay tests/fuzz/unwind tests/fuzz/words \
	tests/fuzz/http tests/fuzz/helper tests/fuzz/kills tests/fuzz/diff
endif

# With the parsers that are in no library.
libfuzz_a_SOURCES = \
	tests/fuzz/fuzz.c tests/fuzz/fuzz.h \
	tests/fuzz/scene.c tests/fuzz/scene.h \
	$(unwind_sources) \
	src/symbolize/queries.c

fuzz_libraries = libfuzz.a libagent.a libcli.a libdaemon.a libcommon.a $(FUZZER_LIBS) $(DAEMON_LIBS) \
	$(CLI_LIBS) -liberty -lm
tests_fuzz_procfs_LDADD = $(fuzz_libraries)
tests_fuzz_settings_LDADD = $(fuzz_libraries)
tests_fuzz_message_LDADD = $(fuzz_libraries)
tests_fuzz_table_LDADD = $(fuzz_libraries)
tests_fuzz_hsperf_LDADD = $(fuzz_libraries)
tests_fuzz_state_LDADD = $(fuzz_libraries)
tests_fuzz_incident_LDADD = $(fuzz_libraries)
tests_fuzz_replay_LDADD = $(fuzz_libraries)
tests_fuzz_unwind_LDADD = $(fuzz_libraries)
tests_fuzz_words_LDADD = $(fuzz_libraries)
tests_fuzz_kills_LDADD = $(fuzz_libraries)
tests_fuzz_http_LDADD = $(fuzz_libraries)
tests_fuzz_helper_LDADD = $(fuzz_libraries)
tests_fuzz_diff_LDADD = $(fuzz_libraries)
