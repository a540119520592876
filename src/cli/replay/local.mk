libcli_a_SOURCES += \
	src/cli/replay/cells.c src/cli/replay/cells.h \
	src/cli/replay/csv.c \
	src/cli/replay/date.c src/cli/replay/date.h \
	src/cli/replay/formats.h \
	src/cli/replay/heading.c src/cli/replay/heading.h \
	src/cli/replay/input.c src/cli/replay/input.h \
	src/cli/replay/point.h \
	src/cli/replay/prometheus.c \
	src/cli/replay/replay.c \
	src/cli/replay/series.c src/cli/replay/series.h \
	src/cli/replay/summary.c src/cli/replay/summary.h
