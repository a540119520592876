# Users copy one file into their containers, so the build joins the parts, each after those that it requires.
# They then share one scope: an import takes one line and renames nothing, and module.exports comes last.
node_agent_parts = \
	src/agent/node/common.js \
	src/agent/node/send.js \
	src/agent/node/listing.js \
	src/agent/node/buffers.js \
	src/agent/node/watchdog.js \
	src/agent/node/schedule.js \
	src/agent/node/main.js

nodist_pkgdata_DATA = memmon.js
CLEANFILES += memmon.js
EXTRA_DIST += $(node_agent_parts) src/agent/node/node.d.ts src/agent/node/tsconfig.json \
	src/agent/node/.eslintrc.json

memmon.js: $(node_agent_parts)
	$(AM_V_GEN)$(AWK) 'FNR == 1 { ended = 0 } /^module\.exports/ { ended = 1 } \
		!ended && !/require\(.\.\// && !(/^.use strict/ && strict++)' $^ >$@.new && mv $@.new $@
