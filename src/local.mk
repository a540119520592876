noinst_LIBRARIES += libcommon.a libdaemon.a
sbin_PROGRAMS += memmond

# Shared by the daemon and the command line.
libcommon_a_SOURCES = \
	src/base/address.c src/base/address.h \
	src/base/buffer.c src/base/buffer.h \
	src/base/cjson.h \
	src/base/clock.h \
	src/base/error.c src/base/error.h \
	src/base/file.c src/base/file.h \
	src/base/hashmap.c src/base/hashmap.h \
	src/base/log.c src/base/log.h \
	src/base/macros.h \
	src/base/own-code.c src/base/own-code.h \
	src/base/paths.c src/base/paths.h \
	src/base/pprof-format.h \
	src/base/spawn.c src/base/spawn.h \
	src/base/text.c src/base/text.h \
	src/base/thread.h \
	src/base/units.c src/base/units.h \
	src/base/worker.c src/base/worker.h \
	src/fields/fields.c src/fields/fields.h \
	src/fields/figures.c src/fields/figures.h \
	src/fields/limit.h \
	src/procfs/authority.c src/procfs/authority.h \
	src/procfs/cgroup.c src/procfs/cgroup.h \
	src/procfs/elf.c src/procfs/elf.h \
	src/procfs/executable.c src/procfs/executable.h \
	src/procfs/fate.c src/procfs/fate.h \
	src/procfs/program.c src/procfs/program.h \
	src/procfs/go/functions.c src/procfs/go/functions.h \
	src/procfs/go/heap.c src/procfs/go/heap.h \
	src/procfs/go/image.c src/procfs/go/image.h \
	src/procfs/go/variables.c src/procfs/go/variables.h \
	src/procfs/hidepid.c src/procfs/hidepid.h \
	src/procfs/host.c src/procfs/host.h \
	src/procfs/hsperf.c src/procfs/hsperf.h \
	src/procfs/jvm.c src/procfs/jvm.h \
	src/procfs/maps.c src/procfs/maps.h \
	src/procfs/kill-report.c src/procfs/kill-report.h \
	src/procfs/memfd.c src/procfs/memfd.h \
	src/procfs/mountinfo.c src/procfs/mountinfo.h \
	src/procfs/owner.c src/procfs/owner.h \
	src/procfs/pagemap.c src/procfs/pagemap.h \
	src/procfs/process.c src/procfs/process.h \
	src/procfs/scan.c src/procfs/scan.h \
	src/procfs/version.c src/procfs/version.h \
	src/procfs/vmstat.c src/procfs/vmstat.h \
	src/procfs/slow.c src/procfs/slow.h \
	src/procfs/swap.c src/procfs/swap.h \
	src/procfs/tree.c src/procfs/tree.h \
	src/procfs/container-logs.c src/procfs/container-logs.h \
	src/procfs/workload.c src/procfs/workload.h \
	src/runtime/info.c src/runtime/info.h \
	src/runtime/go/info.c \
	src/runtime/jvm/info.c \
	src/runtime/native/info.c \
	src/runtime/node/info.c \
	src/runtime/python/info.c \
	src/stats/advice.c src/stats/advice.h \
	src/stats/average.c src/stats/average.h \
	src/stats/ceiling.c src/stats/ceiling.h \
	src/stats/climb.c src/stats/climb.h \
	src/stats/codec.c src/stats/codec.h \
	src/stats/estimator.c src/stats/estimator.h \
	src/stats/fill.c src/stats/fill.h \
	src/stats/forecast.c src/stats/forecast.h \
	src/stats/growth.c src/stats/growth.h \
	src/stats/ladder.c src/stats/ladder.h \
	src/stats/precedent.c src/stats/precedent.h \
	src/stats/proof.c src/stats/proof.h \
	src/stats/retention.c src/stats/retention.h \
	src/stats/rung.c src/stats/rung.h \
	src/stats/sizing.c src/stats/sizing.h \
	src/stats/approach.c src/stats/approach.h \
	src/stats/stall.c src/stats/stall.h \
	src/stats/trough.c src/stats/trough.h \
	src/wire/annex.h \
	src/wire/attach.h \
	src/wire/jvm.h \
	src/wire/pools.h \
	src/wire/runtimes.h \
	src/wire/table.h

# All of the daemon but main(), so that tests link the real code.
libdaemon_a_SOURCES = \
	src/agent/common/recorder.c \
	src/agent/common/sampler.c \
	src/base/log-queue.c src/base/log-queue.h \
	src/base/notify.c src/base/notify.h \
	src/base/own-memory.c src/base/own-memory.h \
	src/base/outbox.c src/base/outbox.h \
	src/collect/cgroups.c src/collect/cgroups.h \
	src/collect/collector.c src/collect/collector.h \
	src/collect/context.h \
	src/collect/follow.c src/collect/follow.h \
	src/collect/forks.c src/collect/forks.h \
	src/collect/grouping.c src/collect/grouping.h \
	src/collect/hierarchy.c src/collect/hierarchy.h \
	src/collect/host.c src/collect/host.h \
	src/collect/kill-watch.c src/collect/kill-watch.h \
	src/collect/killers.c src/collect/killers.h \
	src/collect/kills.c src/collect/kills.h \
	src/collect/match.c src/collect/match.h \
	src/collect/membership.c src/collect/membership.h \
	src/collect/pod-names.c src/collect/pod-names.h \
	src/collect/pss.c src/collect/pss.h \
	src/collect/refresh.c src/collect/refresh.h \
	src/collect/schedule.c src/collect/schedule.h \
	src/collect/sleep.c src/collect/sleep.h \
	src/collect/spools.c src/collect/spools.h \
	src/collect/urgent.c src/collect/urgent.h \
	src/collect/users.c src/collect/users.h \
	src/collect/visibility.c src/collect/visibility.h \
	src/collect/watch.c src/collect/watch.h \
	src/config/access.c src/config/access.h \
	src/config/document.c src/config/document.h \
	src/config/pattern.c src/config/pattern.h \
	src/config/receivers.c src/config/receivers.h \
	src/config/regex.c src/config/regex.h \
	src/config/rules.c src/config/rules.h \
	src/config/schema.c src/config/schema.h \
	src/config/settings.c src/config/settings.h \
	src/config/template.c src/config/template.h \
	src/config/user-check.c src/config/user-check.h \
	src/daemon/loop.c src/daemon/loop.h \
	src/daemon/manager.c src/daemon/manager.h \
	src/daemon/options.c src/daemon/options.h \
	src/daemon/socket-file.c src/daemon/socket-file.h \
	src/daemon/sockets.c src/daemon/sockets.h \
	src/daemon/keeper.c src/daemon/keeper.h \
	src/daemon/keeper-client.c src/daemon/keeper-client.h \
	src/daemon/keeper-files.c src/daemon/keeper-files.h \
	src/daemon/login.c src/daemon/login.h \
	src/daemon/path-walk.c src/daemon/path-walk.h \
	src/daemon/state-owner.c src/daemon/state-owner.h \
	src/daemon/step-down.c src/daemon/step-down.h \
	src/daemon/usage.c src/daemon/usage.h \
	src/events/alert-log.c src/events/alert-log.h \
	src/events/events.c src/events/events.h \
	src/ingest/addressee.c src/ingest/addressee.h \
	src/ingest/agents.c src/ingest/agents.h \
	src/ingest/binaries.c src/ingest/binaries.h \
	src/ingest/departed.c src/ingest/departed.h \
	src/ingest/holders.c src/ingest/holders.h \
	src/ingest/inbox.c src/ingest/inbox.h \
	src/ingest/message.c src/ingest/message.h \
	src/ingest/recovery.c src/ingest/recovery.h \
	src/ingest/sum.c src/ingest/sum.h \
	src/ingest/symbolizer.c src/ingest/symbolizer.h \
	src/ingest/symbols.c src/ingest/symbols.h \
	src/ingest/weigher.c src/ingest/weigher.h \
	src/model/alerts.c src/model/alerts.h \
	src/model/ending.c src/model/ending.h \
	src/model/own-limit.c src/model/own-limit.h \
	src/model/breakdown.c src/model/breakdown.h \
	src/model/cgroup.c src/model/cgroup.h \
	src/model/earlyoom.c src/model/earlyoom.h \
	src/model/export.c src/model/export.h \
	src/model/family.c src/model/family.h \
	src/model/growth.c src/model/growth.h \
	src/model/group-sums.c src/model/group-sums.h \
	src/model/group.c src/model/group.h \
	src/model/headroom.c src/model/headroom.h \
	src/model/health.c src/model/health.h \
	src/model/history.c src/model/history.h \
	src/model/host.c src/model/host.h \
	src/model/kill.c src/model/kill.h \
	src/model/kinds.c src/model/kinds.h \
	src/model/lifecycle.c src/model/lifecycle.h \
	src/model/limit-alert.c src/model/limit-alert.h \
	src/model/missing-names.c src/model/missing-names.h \
	src/model/model.c src/model/model.h \
	src/model/placement.c src/model/placement.h \
	src/model/policy.c src/model/policy.h \
	src/model/pool.c src/model/pool.h \
	src/model/precedents.c src/model/precedents.h \
	src/model/process.c src/model/process.h \
	src/model/profile.c src/model/profile.h \
	src/model/selection.c src/model/selection.h \
	src/model/site.c src/model/site.h \
	src/model/runtime.h \
	src/model/sharing.c src/model/sharing.h \
	src/model/subject.c src/model/subject.h \
	src/model/surge.c src/model/surge.h \
	src/model/track.c src/model/track.h \
	src/model/viewer.c src/model/viewer.h \
	src/render/daemon.c src/render/daemon.h \
	src/render/exposition.c src/render/exposition.h \
	src/render/incidents.c src/render/incidents.h \
	src/render/json.c src/render/json.h \
	src/render/limit-alerts.c src/render/limit-alerts.h \
	src/render/listing.c src/render/listing.h \
	src/render/metrics.c src/render/metrics.h \
	src/render/pprof.c src/render/pprof.h \
	src/render/process-exporter.c src/render/process-exporter.h \
	src/render/heap-problem.c src/render/heap-problem.h \
	src/render/no-stacks.c src/render/no-stacks.h \
	src/render/profile.c src/render/profile.h \
	src/render/stream.c src/render/stream.h \
	src/render/subject.c src/render/subject.h \
	src/render/why.c src/render/why.h \
	src/runtime/annex.c src/runtime/annex.h \
	src/runtime/feed.c src/runtime/feed.h \
	src/runtime/go/listing.c src/runtime/go/listing.h \
	src/runtime/go/runtime.c \
	src/runtime/jvm/counters.c src/runtime/jvm/counters.h \
	src/runtime/jvm/runtime.c \
	src/runtime/jvm/state.c src/runtime/jvm/state.h \
	src/runtime/jvm/table.c src/runtime/jvm/table.h \
	src/runtime/names.c src/runtime/names.h \
	src/runtime/native/runtime.c \
	src/runtime/node/runtime.c \
	src/runtime/python/runtime.c \
	src/runtime/recognise.c src/runtime/recognise.h \
	src/runtime/runtimes.c src/runtime/runtimes.h \
	src/runtime/table.c src/runtime/table.h \
	src/runtime/trends.c src/runtime/trends.h \
	src/store/folder.c src/store/folder.h \
	src/store/format.c src/store/format.h \
	src/store/state.c src/store/state.h \
	src/store/store.c src/store/store.h

memmond_SOURCES = src/daemon/main.c
memmond_LDADD = libdaemon.a libcommon.a $(DAEMON_LIBS) -lm
