libdaemon_a_SOURCES += \
	src/incident/announce.c src/incident/announce.h \
	src/incident/capture.c src/incident/capture.h \
	src/incident/cause.h \
	src/incident/detect.c src/incident/detect.h \
	src/incident/evidence.c src/incident/evidence.h \
	src/incident/files.c src/incident/files.h \
	src/incident/incident.c src/incident/incident.h \
	src/incident/json.c src/incident/json.h \
	src/incident/ledger.c src/incident/ledger.h \
	src/incident/logs.c src/incident/logs.h \
	src/incident/reported.c src/incident/reported.h \
	src/incident/reserve.c src/incident/reserve.h \
	src/incident/store.c src/incident/store.h \
	src/incident/victim.c src/incident/victim.h
