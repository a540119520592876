libdaemon_a_SOURCES += \
	src/helper/client.c src/helper/client.h \
	src/helper/operation.c src/helper/operation.h \
	src/helper/operations.c src/helper/operations.h \
	src/helper/operations/binary.c src/helper/operations/binary.h \
	src/helper/operations/debug-files.c src/helper/operations/debug-files.h \
	src/helper/operations/descriptors.c src/helper/operations/descriptors.h \
	src/helper/operations/go.c src/helper/operations/go.h \
	src/helper/operations/inspection.c src/helper/operations/inspection.h \
	src/helper/operations/jvm-counters.c src/helper/operations/jvm-counters.h \
	src/helper/operations/kills.c src/helper/operations/kills.h \
	src/helper/operations/pages.c src/helper/operations/pages.h \
	src/helper/operations/ranges.c src/helper/operations/ranges.h \
	src/helper/operations/rollup.c src/helper/operations/rollup.h \
	src/helper/operations/runtime.c src/helper/operations/runtime.h \
	src/helper/operations/tables.c src/helper/operations/tables.h \
	src/helper/operations/tmpfs.c src/helper/operations/tmpfs.h \
	src/helper/privilege.c src/helper/privilege.h \
	src/helper/protocol.c src/helper/protocol.h \
	src/helper/server.c src/helper/server.h

pkglibexec_PROGRAMS += memmond-helper
memmond_helper_SOURCES = src/helper/main.c
memmond_helper_LDADD = libdaemon.a libcommon.a $(DAEMON_LIBS) -lm
