if HAVE_CHECK
check_PROGRAMS += tests/unit/run
TESTS += tests/unit/run

tests_unit_run_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/tests/unit
tests_unit_run_LDADD = libagent.a libcli.a libdaemon.a libcommon.a $(DAEMON_LIBS) $(CLI_LIBS) $(CHECK_LIBS) -lm
tests_unit_run_SOURCES = \
	tests/unit/harness.c tests/unit/harness.h \
	tests/unit/random.c tests/unit/random.h \
	$(unwind_sources) \
	tests/unit/agent/guarded.h \
	tests/unit/agent/test-handover.c \
	tests/unit/agent/test-jvm-buffers.c \
	tests/unit/agent/test-jvm-census.c \
	tests/unit/agent/test-jvm-class-file.c \
	tests/unit/agent/test-jvm-names.c \
	tests/unit/agent/test-jvm-options.c \
	tests/unit/agent/test-jvm-symbols.c \
	tests/unit/agent/test-live.c \
	tests/unit/agent/test-ranges.c \
	tests/unit/agent/test-recorder.c \
	tests/unit/agent/test-sampler.c \
	tests/unit/agent/test-tuning.c \
	tests/unit/agent/test-unwind-cache.c \
	tests/unit/agent/test-unwind-eh-frame.c \
	tests/unit/agent/test-unwind-rule.c \
	tests/unit/agent/test-unwind.c \
	tests/unit/base/test-address.c \
	tests/unit/base/test-buffer.c \
	tests/unit/base/test-error.c \
	tests/unit/base/test-file.c \
	tests/unit/base/test-hashmap.c \
	tests/unit/base/test-log.c \
	tests/unit/base/test-paths.c \
	tests/unit/base/test-text.c \
	tests/unit/base/test-units.c \
	tests/unit/base/test-worker.c \
	tests/unit/cli/test-diff-noise.c \
	tests/unit/cli/test-diff-saved-heap.c \
	tests/unit/cli/test-endpoint.c \
	tests/unit/cli/test-filter.c \
	tests/unit/cli/test-moment.c \
	tests/unit/cli/test-series-cells.c \
	tests/unit/cli/test-series-plot.c \
	tests/unit/cli/test-series.c \
	tests/unit/cli/test-writer.c \
	tests/unit/collect/test-hierarchy.c \
	tests/unit/collect/test-schedule.c \
	tests/unit/collect/test-sleep.c \
	tests/unit/config/parse.h \
	tests/unit/config/test-access.c \
	tests/unit/config/test-rules.c \
	tests/unit/config/test-settings.c \
	tests/unit/fields/test-fields.c \
	tests/unit/history/test-periods.c \
	tests/unit/history/test-points.c \
	tests/unit/http/test-hosts.c \
	tests/unit/http/test-negotiate.c \
	tests/unit/incident/test-json.c \
	tests/unit/incident/test-ledger.c \
	tests/unit/incident/test-store.c \
	tests/unit/model/test-earlyoom.c \
	tests/unit/procfs/test-kill-report.c \
	tests/unit/ingest/test-departed.c \
	tests/unit/ingest/test-message.c \
	tests/unit/model/stage.h \
	tests/unit/model/test-events.c \
	tests/unit/model/test-groups.c \
	tests/unit/model/test-headroom.c \
	tests/unit/model/test-history.c \
	tests/unit/model/test-limit-alert.c \
	tests/unit/procfs/test-cgroup.c \
	tests/unit/procfs/test-container-logs.c \
	tests/unit/procfs/test-elf.c \
	tests/unit/procfs/test-fate.c \
	tests/unit/procfs/test-hidepid.c \
	tests/unit/procfs/test-host.c \
	tests/unit/procfs/test-go.c \
	tests/unit/procfs/test-hsperf.c \
	tests/unit/procfs/test-maps.c \
	tests/unit/procfs/test-mountinfo.c \
	tests/unit/procfs/test-process.c \
	tests/unit/procfs/test-program.c \
	tests/unit/procfs/test-scan.c \
	tests/unit/procfs/test-version.c \
	tests/unit/render/test-listing.c \
	tests/unit/model/test-site.c \
	tests/unit/runtime/test-feed.c \
	tests/unit/runtime/test-growth.c \
	tests/unit/runtime/test-node.c \
	tests/unit/runtime/test-table.c \
	tests/unit/stats/test-advice.c \
	tests/unit/stats/test-average.c \
	tests/unit/stats/test-ceiling.c \
	tests/unit/stats/test-climb.c \
	tests/unit/stats/test-estimator.c \
	tests/unit/stats/test-fill.c \
	tests/unit/stats/test-forecast-healthy.c \
	tests/unit/stats/test-forecast-leaks.c \
	tests/unit/stats/test-forecast.c \
	tests/unit/stats/test-proof.c \
	tests/unit/stats/test-retention.c \
	tests/unit/stats/test-sizing.c \
	tests/unit/stats/test-stall.c \
	tests/unit/stats/test-trough.c \
	tests/unit/stats/trial.h \
	tests/unit/store/test-state.c \
	tests/unit/why/test-rise.c
endif

EXTRA_DIST += tests/unit/incident/incident-v1.json tests/unit/store/state-v1
