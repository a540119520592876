pkglibexec_PROGRAMS += memmond-symbolize memmond-debuginfod

memmond_symbolize_CPPFLAGS = $(AM_CPPFLAGS) $(SYMBOLIZE_CFLAGS)
memmond_symbolize_LDADD = libcommon.a $(SYMBOLIZE_LIBS) -liberty -lm
memmond_symbolize_SOURCES = \
	src/symbolize/allowance.c src/symbolize/allowance.h \
	src/symbolize/frames.c src/symbolize/frames.h \
	src/symbolize/main.c \
	src/symbolize/module.c src/symbolize/module.h \
	src/symbolize/package.c src/symbolize/package.h \
	src/symbolize/queries.c src/symbolize/queries.h \
	src/symbolize/sandbox.c src/symbolize/sandbox.h \
	src/symbolize/split.c src/symbolize/split.h \
	src/symbolize/symtab.c src/symbolize/symtab.h \
	src/symbolize/unpack.c src/symbolize/unpack.h

memmond_debuginfod_CPPFLAGS = $(AM_CPPFLAGS) $(DEBUGINFOD_CFLAGS)
memmond_debuginfod_LDADD = libcommon.a $(DEBUGINFOD_LIBS) -lm
memmond_debuginfod_SOURCES = src/symbolize/debuginfod.c
