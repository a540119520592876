# It is copied so that a build which is not installed has it beside the programs, like the other agents.
nodist_pkgdata_DATA = memmon.js
CLEANFILES += memmon.js
EXTRA_DIST += src/agent/node/memmon.js src/agent/node/node.d.ts src/agent/node/tsconfig.json \
	src/agent/node/.eslintrc.json

memmon.js: src/agent/node/memmon.js
	$(AM_V_GEN)cp $< $@
