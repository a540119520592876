bin_PROGRAMS += memmon
noinst_LIBRARIES += libcli.a

memmon_SOURCES = src/cli/main.c
memmon_LDADD = libcli.a libcommon.a $(CLI_LIBS) -lm

# All but main(), so that the unit tests link the real code.
libcli_a_SOURCES = \
	src/cli/attach/attach.c \
	src/cli/attach/detour.c src/cli/attach/detour.h \
	src/cli/attach/filter.c src/cli/attach/filter.h \
	src/cli/attach/image.c src/cli/attach/image.h \
	src/cli/attach/method.h \
	src/cli/attach/native.c \
	src/cli/attach/offer.c src/cli/attach/offer.h \
	src/cli/attach/safe-point.c src/cli/attach/safe-point.h \
	src/cli/attach/stub.c src/cli/attach/stub.h \
	src/cli/attach/target.c src/cli/attach/target.h \
	src/cli/attach/thread.c src/cli/attach/thread.h \
	src/cli/client/client.c src/cli/client/client.h \
	src/cli/client/endpoint.c src/cli/client/endpoint.h \
	src/cli/command.c src/cli/command.h \
	src/cli/commands/alerts.c \
	src/cli/commands/heap.c \
	src/cli/commands/incident-report.c src/cli/commands/incident-report.h \
	src/cli/commands/incidents.c \
	src/cli/commands/list.c \
	src/cli/commands/notify.c \
	src/cli/commands/sampling.c \
	src/cli/commands/show.c \
	src/cli/commands/watch.c \
	src/cli/commands/why.c \
	src/cli/doctor/agent-scan.c src/cli/doctor/agent-scan.h \
	src/cli/doctor/agents.c \
	src/cli/doctor/blind-spots.c \
	src/cli/doctor/daemon.c \
	src/cli/doctor/doctor.c src/cli/doctor/doctor.h \
	src/cli/doctor/kills.c \
	src/cli/doctor/report.c src/cli/doctor/report.h \
	src/cli/doctor/symbols.c \
	src/cli/eat/child.c src/cli/eat/child.h \
	src/cli/eat/eat.c \
	src/cli/eat/oom-counter.c src/cli/eat/oom-counter.h \
	src/cli/eat/shapes.c src/cli/eat/shapes.h \
	src/cli/go/attach.c src/cli/go/attach.h \
	src/cli/heap/data.c \
	src/cli/heap/formats.h \
	src/cli/heap/options.c src/cli/heap/options.h \
	src/cli/heap/stacks.c src/cli/heap/stacks.h \
	src/cli/heap/svg.c \
	src/cli/heap/table.c \
	src/cli/jvm/attach.c \
	src/cli/jvm/collect.c \
	src/cli/jvm/collection.c src/cli/jvm/collection.h \
	src/cli/jvm/doctor-check.c \
	src/cli/jvm/heap-columns.c src/cli/jvm/heap-columns.h \
	src/cli/moment.c src/cli/moment.h \
	src/cli/node/attach.c \
	src/cli/output/columns.c src/cli/output/columns.h \
	src/cli/output/output.c src/cli/output/output.h \
	src/cli/output/plot.c src/cli/output/plot.h \
	src/cli/output/why.c src/cli/output/why.h \
	src/cli/output/writer-csv.c \
	src/cli/output/writer-json.c \
	src/cli/output/writer-table.c \
	src/cli/output/writer.c src/cli/output/writer.h \
	src/cli/past/advise.c \
	src/cli/past/compare.c \
	src/cli/past/history.c \
	src/cli/past/service.c src/cli/past/service.h \
	src/cli/run/agents.c src/cli/run/agents.h \
	src/cli/run/child.c src/cli/run/child.h \
	src/cli/run/coverage.c src/cli/run/coverage.h \
	src/cli/run/daemon.c src/cli/run/daemon.h \
	src/cli/run/descriptors.c src/cli/run/descriptors.h \
	src/cli/run/heaps.c src/cli/run/heaps.h \
	src/cli/run/meter.c src/cli/run/meter.h \
	src/cli/run/options.c src/cli/run/options.h \
	src/cli/run/program.c src/cli/run/program.h \
	src/cli/run/report.c src/cli/run/report.h \
	src/cli/run/run.c \
	src/cli/run/tree.c src/cli/run/tree.h \
	src/cli/run/trial.c src/cli/run/trial.h \
	src/cli/sizeof/gauge.c src/cli/sizeof/gauge.h \
	src/cli/sizeof/maker.c src/cli/sizeof/maker.h \
	src/cli/sizeof/sizeof.c \
	src/cli/top/detail.c src/cli/top/detail.h \
	src/cli/top/fetch.c src/cli/top/fetch.h \
	src/cli/top/figures.c src/cli/top/figures.h \
	src/cli/top/keys.c \
	src/cli/top/screen.c \
	src/cli/top/table.c src/cli/top/table.h \
	src/cli/top/terminal.c src/cli/top/terminal.h \
	src/cli/top/top.c src/cli/top/top.h

include src/cli/diff/local.mk
include src/cli/replay/local.mk
include src/cli/go/local.mk
