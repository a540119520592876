bin_PROGRAMS += memmon
noinst_LIBRARIES += libcli.a

memmon_SOURCES = src/cli/main.c
memmon_LDADD = libcli.a libcommon.a $(CLI_LIBS) -lm

# All but main(), so that the unit tests link the real code.
libcli_a_SOURCES = \
	src/cli/client.c src/cli/client.h \
	src/cli/columns.c src/cli/columns.h \
	src/cli/command.c src/cli/command.h \
	src/cli/endpoint.c src/cli/endpoint.h \
	src/cli/list.c \
	src/cli/output.c src/cli/output.h \
	src/cli/show.c \
	src/cli/watch.c \
	src/cli/writer.c src/cli/writer.h \
	src/cli/writer-csv.c \
	src/cli/writer-json.c \
	src/cli/writer-table.c
