libdaemon_a_SOURCES += \
	src/helper/client.c src/helper/client.h \
	src/helper/operation.c src/helper/operation.h \
	src/helper/operations.c src/helper/operations.h \
	src/helper/operations/kills.c src/helper/operations/kills.h \
	src/helper/operations/rollup.c src/helper/operations/rollup.h \
	src/helper/protocol.c src/helper/protocol.h \
	src/helper/server.c src/helper/server.h

pkglibexec_PROGRAMS += memmond-helper
memmond_helper_SOURCES = src/helper/main.c
memmond_helper_LDADD = libdaemon.a libcommon.a $(DAEMON_LIBS) -lm
