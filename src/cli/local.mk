bin_PROGRAMS += memmon
noinst_LIBRARIES += libcli.a

memmon_SOURCES = src/cli/main.c
memmon_LDADD = libcli.a libcommon.a $(CLI_LIBS) -lm

# All but main(), so that the unit tests link the real code.
libcli_a_SOURCES = \
	src/cli/client.c src/cli/client.h \
	src/cli/collect.c \
	src/cli/collection.c src/cli/collection.h \
	src/cli/columns.c src/cli/columns.h \
	src/cli/command.c src/cli/command.h \
	src/cli/doctor.c src/cli/doctor.h \
	src/cli/doctor-agents.c \
	src/cli/doctor-daemon.c \
	src/cli/doctor-report.c src/cli/doctor-report.h \
	src/cli/doctor-sight.c \
	src/cli/doctor-survey.c src/cli/doctor-survey.h \
	src/cli/doctor-symbols.c \
	src/cli/eat.c \
	src/cli/eat-child.c src/cli/eat-child.h \
	src/cli/eat-shapes.c src/cli/eat-shapes.h \
	src/cli/eat-witness.c src/cli/eat-witness.h \
	src/cli/endpoint.c src/cli/endpoint.h \
	src/cli/heap.c src/cli/heap-formats.h \
	src/cli/heap-data.c \
	src/cli/heap-options.c src/cli/heap-options.h \
	src/cli/heap-svg.c \
	src/cli/heap-table.c \
	src/cli/incident-story.c src/cli/incident-story.h \
	src/cli/incidents.c \
	src/cli/jvm.c src/cli/jvm.h \
	src/cli/list.c \
	src/cli/output.c src/cli/output.h \
	src/cli/plot.c src/cli/plot.h \
	src/cli/replay.c \
	src/cli/replay-summary.c src/cli/replay-summary.h \
	src/cli/run.c \
	src/cli/run-agents.c src/cli/run-agents.h \
	src/cli/run-child.c src/cli/run-child.h \
	src/cli/run-daemon.c src/cli/run-daemon.h \
	src/cli/run-descriptors.c src/cli/run-descriptors.h \
	src/cli/run-program.c src/cli/run-program.h \
	src/cli/run-report.c src/cli/run-report.h \
	src/cli/run-trial.c src/cli/run-trial.h \
	src/cli/sampling.c \
	src/cli/series.c src/cli/series.h src/cli/series-formats.h \
	src/cli/series-cells.c src/cli/series-cells.h \
	src/cli/series-csv.c \
	src/cli/series-date.c src/cli/series-date.h \
	src/cli/series-heading.c src/cli/series-heading.h \
	src/cli/series-input.c src/cli/series-input.h \
	src/cli/series-prometheus.c \
	src/cli/show.c \
	src/cli/sizeof.c \
	src/cli/sizeof-gauge.c src/cli/sizeof-gauge.h \
	src/cli/sizeof-maker.c src/cli/sizeof-maker.h \
	src/cli/stacks.c src/cli/stacks.h \
	src/cli/top.c src/cli/top.h \
	src/cli/top-detail.c src/cli/top-detail.h \
	src/cli/top-fetch.c src/cli/top-fetch.h \
	src/cli/top-figures.c src/cli/top-figures.h \
	src/cli/top-keys.c \
	src/cli/top-screen.c \
	src/cli/top-table.c src/cli/top-table.h \
	src/cli/top-terminal.c src/cli/top-terminal.h \
	src/cli/watch.c \
	src/cli/writer.c src/cli/writer.h \
	src/cli/writer-csv.c \
	src/cli/writer-json.c \
	src/cli/writer-table.c
