libdaemon_a_SOURCES += \
	src/why/finding.h \
	src/why/parts.c src/why/parts.h \
	src/why/process.c \
	src/why/rise.c src/why/rise.h \
	src/why/scope.c \
	src/why/survey-job.c src/why/survey-job.h \
	src/why/survey.c src/why/survey.h \
	src/why/surveyor.c src/why/surveyor.h \
	src/why/why.c src/why/why.h \
	src/why/words.c src/why/words.h
