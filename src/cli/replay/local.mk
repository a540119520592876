libcli_a_SOURCES += \
	src/cli/replay/cells.c src/cli/replay/cells.h \
	src/cli/replay/date.c src/cli/replay/date.h \
	src/cli/replay/header.c src/cli/replay/header.h \
	src/cli/replay/heading.c src/cli/replay/heading.h \
	src/cli/replay/input.c src/cli/replay/input.h \
	src/cli/replay/notation.h \
	src/cli/replay/options.c src/cli/replay/options.h \
	src/cli/replay/prometheus.c \
	src/cli/replay/read.c src/cli/replay/read.h \
	src/cli/replay/replay.c \
	src/cli/replay/rows.c src/cli/replay/rows.h \
	src/cli/replay/series.c src/cli/replay/series.h \
	src/cli/replay/summary.c src/cli/replay/summary.h \
	src/cli/replay/table.c \
	src/cli/replay/tools.c src/cli/replay/tools.h
