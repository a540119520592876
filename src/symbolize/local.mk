pkglibexec_PROGRAMS += memmond-symbolize

memmond_symbolize_CPPFLAGS = $(AM_CPPFLAGS) $(SYMBOLIZE_CFLAGS)
memmond_symbolize_LDADD = libcommon.a $(SYMBOLIZE_LIBS) -liberty -lm
memmond_symbolize_SOURCES = \
	src/symbolize/allowance.c src/symbolize/allowance.h \
	src/symbolize/frames.c src/symbolize/frames.h \
	src/symbolize/main.c \
	src/symbolize/module.c src/symbolize/module.h \
	src/symbolize/owner.c src/symbolize/owner.h \
	src/symbolize/queries.c src/symbolize/queries.h \
	src/symbolize/sandbox.c src/symbolize/sandbox.h \
	src/symbolize/symtab.c src/symbolize/symtab.h \
	src/symbolize/tree.c src/symbolize/tree.h
