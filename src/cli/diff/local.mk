libcli_a_SOURCES += \
	src/cli/diff/changes.c src/cli/diff/changes.h \
	src/cli/diff/diff.c \
	src/cli/diff/document.c src/cli/diff/document.h \
	src/cli/diff/gate.c src/cli/diff/gate.h \
	src/cli/diff/input.c src/cli/diff/input.h \
	src/cli/diff/match.c src/cli/diff/match.h \
	src/cli/diff/names.c src/cli/diff/names.h \
	src/cli/diff/noise.c src/cli/diff/noise.h \
	src/cli/diff/print.c src/cli/diff/print.h \
	src/cli/diff/protobuf.c src/cli/diff/protobuf.h \
	src/cli/diff/saved-heap.c src/cli/diff/saved-heap.h
