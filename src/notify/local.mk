libdaemon_a_SOURCES += \
	src/notify/bodies.c src/notify/bodies.h \
	src/notify/delivery.c src/notify/delivery.h \
	src/notify/notice.c src/notify/notice.h \
	src/notify/notifier.c src/notify/notifier.h \
	src/notify/queue.c src/notify/queue.h \
	src/notify/topics.c src/notify/topics.h

pkglibexec_PROGRAMS += memmond-notify
memmond_notify_CPPFLAGS = $(AM_CPPFLAGS) $(NOTIFY_CFLAGS)
memmond_notify_LDADD = libcommon.a $(NOTIFY_LIBS) -lm
memmond_notify_SOURCES = src/notify/send.c src/notify/send.h
