#include "cli/run/heaps.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>

#include "base/clock.h"

/* A new high is worth a profile if it is this much above the last. */
#define NEW_HIGH_RATIO 1.02

#define MIN_REST_SECONDS 0.05
#define MAX_REST_SECONDS 2
#define RESTS_PER_LOOK 4

enum {
    NAP_US = 10000,

    /* The daemon answers without some names if they take long, and goes on looking them up. */
    MAX_NAMING_TRIES = 6,
};

static void snapshot_done(Snapshot *snapshot)
{
    cJSON_Delete(TAKE_POINTER(snapshot->heap));
    buffer_done(&snapshot->pprof);
}

static double live_bytes(const Snapshot *snapshot)
{
    return member_or_zero(snapshot->heap, "live_bytes");
}

/* Returns NULL if there is no such heap. */
static cJSON *fetch(const Heaps *heaps, const char *exited, int stacks)
{
    cJSON *heap = NULL;
    char route[160];
    Error error;

    snprintf(route, sizeof route, "/api/v1/groups/followed/heap?agent=main&exited=%s&limit=%d", exited,
             stacks);
    return client_get(heaps->client, route, &heap, &error) < 0 ? NULL : heap;
}

/* The profile comes first, so that the figures can tell whether the program had let go by then. */
static Snapshot take(const Heaps *heaps, const char *exited)
{
    Snapshot taken = { 0 };
    char route[160];
    Error error;

    snprintf(route, sizeof route, "/groups/followed/debug/pprof/heap?agent=main&exited=%s", exited);
    if (!heaps->wants_pprof || client_get_gzip(heaps->client, route, &taken.pprof, &error) == 0)
        taken.heap = fetch(heaps, exited, heaps->stacks);
    if (!taken.heap)
        snapshot_done(&taken);
    return taken;
}

static Snapshot take_named(const Heaps *heaps, const char *exited)
{
    for (int tries = 0; heaps->wants_pprof && tries < MAX_NAMING_TRIES; tries++) {
        CLEANUP(cJSON_Deletep) cJSON *heap = fetch(heaps, exited, heaps->stacks);

        if (!cJSON_IsTrue(member(heap, "symbols_pending")))
            break;
    }
    return take(heaps, exited);
}

static void keep_if_higher(Heaps *heaps, Snapshot taken, double least_bytes)
{
    if (!taken.heap || live_bytes(&taken) < least_bytes) {
        snapshot_done(&taken);
        return;
    }
    snapshot_done(&heaps->at_peak);
    heaps->at_peak = taken;
}

static void look(Heaps *heaps)
{
    CLEANUP(cJSON_Deletep) cJSON *totals = fetch(heaps, "false", 0);
    double bytes = member_or_zero(totals, "live_bytes"), highest = live_bytes(&heaps->at_peak);

    if (totals && (!heaps->at_peak.heap || bytes > NEW_HIGH_RATIO * highest))
        keep_if_higher(heaps, take(heaps, "false"), fmax(bytes / NEW_HIGH_RATIO, highest));
}

static bool is_watching(const Heaps *heaps)
{
    return __atomic_load_n(&heaps->is_watching, __ATOMIC_ACQUIRE);
}

static void *watch(void *argument)
{
    Heaps *heaps = argument;

    for (double due = clock_since_boot() + MIN_REST_SECONDS; is_watching(heaps); usleep(NAP_US)) {
        double began = clock_since_boot();

        if (began < due)
            continue;
        look(heaps);

        double now = clock_since_boot();
        due = now + fmin(fmax(RESTS_PER_LOOK * (now - began), MIN_REST_SECONDS), MAX_REST_SECONDS);
    }
    return NULL;
}

/* Signals are for the main thread, which they must wake. */
void heaps_watch(Heaps *heaps)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    heaps->is_watching = true;
    if (pthread_create(&heaps->thread, NULL, watch, heaps) != 0)
        heaps->is_watching = false;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void heaps_stop(Heaps *heaps)
{
    if (__atomic_exchange_n(&heaps->is_watching, false, __ATOMIC_RELEASE))
        pthread_join(heaps->thread, NULL);
}

static Snapshot copy(const Snapshot *snapshot)
{
    Snapshot result = { .heap = cJSON_Duplicate(snapshot->heap, true) };

    buffer_append(&result.pprof, buffer_text(&snapshot->pprof), snapshot->pprof.length);
    return result;
}

/* The daemon cannot look into a process that has exited, so a reason for missing stacks is from before. */
static void inherit_problem(cJSON *heap, const char *problem)
{
    if (problem && member_or_zero(heap, "samples") == 0)
        cJSON_ReplaceItemInObject(heap, "problem", cJSON_CreateString(problem));
}

/* Whether its largest stack is from the agent for Java or Node.js. */
static bool is_of_runtime(const Snapshot *snapshot)
{
    const cJSON *frames = member(cJSON_GetArrayItem(member(snapshot->heap, "stacks"), 0), "frames");
    const char *language = member_or_empty(cJSON_GetArrayItem(frames, 0), "language");

    return streq(language, "java") || streq(language, "javascript");
}

void heaps_finish(Heaps *heaps)
{
    Snapshot kept = take_named(heaps, "peak");
    const char *problem = member_text(heaps->at_peak.heap, "problem");

    heaps->at_exit = take_named(heaps, "true");
    inherit_problem(heaps->at_exit.heap, problem);
    inherit_problem(kept.heap, problem);
    /* Until a runtime's agent has started, a look finds only what the runtime has taken for itself. */
    if (is_of_runtime(&heaps->at_exit) && !is_of_runtime(&heaps->at_peak) &&
        member_or_zero(heaps->at_peak.heap, "processes") == 1)
        snapshot_done(&heaps->at_peak);
    keep_if_higher(heaps, kept, live_bytes(&heaps->at_peak) / NEW_HIGH_RATIO);
    /* Processes that have ended need not have held theirs at the same time. */
    if (member_or_zero(heaps->at_exit.heap, "processes") == 1)
        keep_if_higher(heaps, copy(&heaps->at_exit), NEW_HIGH_RATIO * live_bytes(&heaps->at_peak));
}

void heaps_done(Heaps *heaps)
{
    heaps_stop(heaps);
    snapshot_done(&heaps->at_peak);
    snapshot_done(&heaps->at_exit);
}
