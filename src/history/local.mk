libdaemon_a_SOURCES += \
	src/history/advice.c \
	src/history/batch.c src/history/batch.h \
	src/history/comparison.c \
	src/history/course.c \
	src/history/database.c src/history/database.h \
	src/history/host-parts.c src/history/host-parts.h \
	src/history/marks.c \
	src/history/moment.c \
	src/history/parts.c \
	src/history/periods.c src/history/periods.h \
	src/history/points.c src/history/points.h \
	src/history/query.h \
	src/history/recording.c src/history/recording.h \
	src/history/risers.c \
	src/history/select.c \
	src/history/series.c src/history/series.h \
	src/history/store.c src/history/store.h \
	src/history/upkeep.c src/history/upkeep.h \
	src/history/writer.c src/history/writer.h
