# The unwinder needs nothing else of the agent, so tests build it by itself.
unwind_sources = \
	src/agent/native/unwind.h \
	src/agent/native/unwind-bounds.c src/agent/native/unwind-bounds.h \
	src/agent/native/unwind-cache.c src/agent/native/unwind-cache.h \
	src/agent/native/unwind-eh-frame.c src/agent/native/unwind-eh-frame.h \
	src/agent/native/unwind-libgcc.c \
	src/agent/native/unwind-link-map.c src/agent/native/unwind-link-map.h \
	src/agent/native/unwind-object.c src/agent/native/unwind-object.h \
	src/agent/native/unwind-reader.h \
	src/agent/native/unwind-rule.c src/agent/native/unwind-rule.h \
	src/agent/native/unwind-walk.c
