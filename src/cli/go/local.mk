libcli_a_SOURCES += \
	src/cli/go/collect.c src/cli/go/collect.h \
	src/cli/go/exit.c src/cli/go/exit.h \
	src/cli/go/final-reading.c src/cli/go/final-reading.h \
	src/cli/go/hold.c src/cli/go/hold.h \
	src/cli/go/stub.c src/cli/go/stub.h \
	src/cli/go/tracee.c src/cli/go/tracee.h
