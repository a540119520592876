noinst_LIBRARIES += libcommon.a

# Shared by the daemon and the command line.
libcommon_a_SOURCES = \
	src/base/address.c src/base/address.h \
	src/base/buffer.c src/base/buffer.h \
	src/base/clock.h \
	src/base/error.c src/base/error.h \
	src/base/file.c src/base/file.h \
	src/base/hashmap.c src/base/hashmap.h \
	src/base/log.c src/base/log.h \
	src/base/macros.h \
	src/base/paths.c src/base/paths.h \
	src/base/text.c src/base/text.h \
	src/base/units.c src/base/units.h \
	src/fields/fields.c src/fields/fields.h \
	src/procfs/host.c src/procfs/host.h \
	src/procfs/mountinfo.c src/procfs/mountinfo.h \
	src/procfs/process.c src/procfs/process.h \
	src/procfs/scan.c src/procfs/scan.h \
	src/stats/average.c src/stats/average.h \
	src/stats/estimator.c src/stats/estimator.h
