/* A JVM's counter file. */

#include <math.h>

#include "fuzz.h"
#include "runtime/jvm/state.h"
#include "scene.h"

static bool is_space(const SpaceReading *space)
{
    return is_figure(space->used_bytes) && is_figure(space->committed_bytes) && is_figure(space->limit_bytes);
}

void fuzz_one(char *data, size_t size)
{
    /* Without the terminator, which the real file lacks. */
    CLEANUP(freep) void *copy = malloc(size + (size == 0));
    Hsperf counters;
    const JvmReading *reading = &counters.reading;
    int r = hsperf_parse(memcpy(copy, data, size), size, &counters);

    require(r == 0 || r == -EAGAIN || r == -EBADMSG);
    if (r < 0)
        return;
    require(is_space(&reading->heap) && is_space(&reading->metaspace) && is_figure(counters.tenured_bytes));
    require(reading->heap.used_bytes >= 0 && reading->heap.limit_bytes != 0);
    require(isfinite(reading->collections) && reading->full_collections >= 0 &&
            reading->full_collections <= reading->collections);

    CLEANUP(scene_done) Scene scene = scene_new(NULL, 1);
    Jvm *jvm = jvm_get(scene.model, scene.process);
    TroughInput input = { 1, reading->collections, reading->heap.used_bytes, counters.tenured_bytes };
    jvm_report(scene.model, jvm, JVM_FROM_COUNTERS, reading, trough_sample(&jvm->trough, &input));
    scene_poll(&scene, 1);
    scene_render_pools(&scene);
}
