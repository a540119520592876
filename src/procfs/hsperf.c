#include "procfs/hsperf.h"

#include <endian.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "base/macros.h"
#include "base/units.h"
#include "procfs/scan.h"

enum {
    FORMAT_MAJOR = 2,
    MAX_GENERATIONS = 4,
    MAX_COLLECTORS = 4,
};

#define MAX_VALUE (INT64_C(1) << 60)

/* Past this share of the old generation, a full collection leaves what does not fit in eden. */
#define OLD_FULL_SHARE 0.97

typedef struct Prologue {
    uint8_t magic[4];
    uint8_t little_endian;
    uint8_t major;
    uint8_t minor;
    uint8_t accessible;
    uint32_t used;
    uint32_t overflow;
    uint32_t change_time[2];
    uint32_t first_entry;
    uint32_t entries;
} Prologue;

/* Offsets count from the entry. */
typedef struct Entry {
    uint32_t length;
    uint32_t name_offset;
    uint32_t vector_length; /* 0 for a scalar */
    char type;
    uint8_t flags, units, variability;
    uint32_t data_offset;
} Entry;

typedef struct Counter {
    const char *name;
    const char *text; /* NULL unless it is a string */
    double number;    /* NAN unless it is a plausible number */
} Counter;

typedef struct Generation {
    double used;
    double committed;
    double max;
} Generation;

typedef struct Collector {
    double invocations;
    double entry_time;
    double exit_time;
} Collector;

/* Indexes are sparse: ZGC has collector 2 and generation 1 alone. */
typedef struct Totals {
    Generation generations[MAX_GENERATIONS];
    Collector collectors[MAX_COLLECTORS];
    unsigned spaces;
    double eden_used;
    double survivor_max;
    bool has_eden;
    bool fixed_generations; /* each has its own part of the heap, as under Serial and Parallel */
    bool shenandoah;
    Hsperf result;
} Totals;

/* "sun.gc.generation.1.capacity" after "sun.gc.generation." gives 1 and "capacity". */
static const char *skip_index(const char *name, const char *prefix, unsigned count, uint64_t *ret)
{
    const char *rest = skip_prefix(name, prefix);

    return rest && scan_number(&rest, ret) && *ret < count && *rest == '.' ? rest + 1 : NULL;
}

static void note_generation(Totals *totals, uint64_t index, const char *key, const Counter *counter)
{
    Generation *generation = &totals->generations[index];
    uint64_t space = 0;
    const char *space_key = skip_index(key, "space.", UINT8_MAX, &space);

    if (streq(key, "maxCapacity")) {
        generation->max = counter->number;
    } else if (streq(key, "capacity")) {
        generation->committed = counter->number;
    } else if (streq(key, "name") && counter->text) {
        totals->fixed_generations |= streq(counter->text, "new");
    } else if (space_key && streq(space_key, "name") && counter->text) {
        totals->has_eden |= streq(counter->text, "eden");
    } else if (space_key && streq(space_key, "maxCapacity") && index == 0 && space == 1) {
        totals->survivor_max = counter->number;
    } else if (space_key && streq(space_key, "used")) {
        generation->used += counter->number;
        totals->spaces++;
        if (index == 0 && space == 0)
            totals->eden_used = counter->number;
    }
}

static void note_collector(Totals *totals, Collector *collector, const char *key, const Counter *counter)
{
    if (streq(key, "invocations")) {
        collector->invocations = counter->number;
    } else if (streq(key, "lastEntryTime")) {
        collector->entry_time = counter->number;
    } else if (streq(key, "lastExitTime")) {
        collector->exit_time = counter->number;
    } else if (streq(key, "name") && counter->text) {
        totals->shenandoah |= skip_prefix(counter->text, "Shenandoah") != NULL;
        totals->result.reading.heap_is_shared |= counter->text[0] == 'Z';
    }
}

/* Metaspace's maxCapacity is only what has been reserved, so its limit is taken from the flags. The last one
 * counts, and a list that the JVM cut short may end in half a number. */
static double metaspace_limit(const char *flags)
{
    static const char flag[] = "-XX:MaxMetaspaceSize=";
    double bytes = NAN;

    for (const char *value = flags; (value = strstr(value, flag));) {
        char word[32];

        value += strlen(flag);
        size_t length = strcspn(value, " ");
        snprintf(word, sizeof word, "%.*s", (int)MIN(length, sizeof word), value);
        if (parse_size(word, &bytes) < 0 || bytes < MIB)
            bytes = NAN;
    }
    return bytes;
}

static void note_counter(Totals *totals, const Counter *counter)
{
    SpaceReading *metaspace = &totals->result.reading.metaspace;
    const char *key;
    uint64_t index = 0;

    if ((key = skip_index(counter->name, "sun.gc.generation.", MAX_GENERATIONS, &index)))
        note_generation(totals, index, key, counter);
    else if ((key = skip_index(counter->name, "sun.gc.collector.", MAX_COLLECTORS, &index)))
        note_collector(totals, &totals->collectors[index], key, counter);
    else if (streq(counter->name, "sun.gc.metaspace.used"))
        metaspace->used_bytes = counter->number > 0 ? counter->number : NAN; /* until a collection */
    else if (streq(counter->name, "sun.gc.metaspace.capacity"))
        metaspace->committed_bytes = counter->number;
    else if (streq(counter->name, "java.rt.vmArgs") && counter->text)
        metaspace->limit_bytes = metaspace_limit(counter->text);
    else if (streq(counter->name, "sun.rt.createVmBeginTime"))
        totals->result.start_unix_time = counter->number / 1000;
}

/* Returns the entry's length, or 0 if any part of it lies outside the `size` bytes at `start`. */
static size_t read_counter(const char *start, size_t size, Counter *ret)
{
    Entry entry;

    if (size < sizeof entry)
        return 0;
    memcpy(&entry, start, sizeof entry);
    if (entry.length > size || entry.name_offset < sizeof entry || entry.name_offset >= entry.data_offset ||
        entry.data_offset > entry.length ||
        !memchr(start + entry.name_offset, '\0', entry.data_offset - entry.name_offset))
        return 0;

    const char *data = start + entry.data_offset;
    size_t room = entry.length - entry.data_offset;
    int64_t value = -1;

    if (entry.type == 'J' && entry.vector_length == 0 && room >= sizeof value)
        memcpy(&value, data, sizeof value);
    *ret = (Counter){ start + entry.name_offset, entry.type == 'B' && memchr(data, '\0', room) ? data : NULL,
                      value >= 0 && value <= MAX_VALUE ? (double)value : NAN };
    return entry.length;
}

static void sum_heap(Totals *totals)
{
    JvmReading *reading = &totals->result.reading;
    SpaceReading *heap = &reading->heap;
    const Generation *old = &totals->generations[1];

    for (const Generation *each = totals->generations; each < totals->generations + MAX_GENERATIONS; each++) {
        heap->used_bytes += each->used;
        heap->committed_bytes += each->committed;
        heap->limit_bytes =
            totals->fixed_generations ? heap->limit_bytes + each->max : fmax(heap->limit_bytes, each->max);
    }
    /* G1 pads each capacity with a few bytes, so that none is 0. */
    if (heap->limit_bytes > MIB)
        heap->limit_bytes -= fmod(heap->limit_bytes, KIB);
    if (heap->limit_bytes == 0)
        heap->limit_bytes = NAN;
    if (totals->fixed_generations && totals->survivor_max > 0)
        reading->unusable_bytes = totals->survivor_max;

    /* ZGC writes its sizes at pauses, before it frees anything. Only an old generation is worth watching. */
    bool young_apart = totals->has_eden || (reading->heap_is_shared && totals->spaces > 1);
    reading->peaks_only = reading->heap_is_shared && !young_apart;
    if (young_apart && !(totals->fixed_generations && old->used > OLD_FULL_SHARE * old->max))
        totals->result.tenured_bytes = heap->used_bytes - totals->eden_used;
}

/* Collector 0 is the young one, 1 the full one and 2 the concurrent one, but Shenandoah files all under 1. */
static void sum_collections(Totals *totals)
{
    JvmReading *reading = &totals->result.reading;

    for (int i = 0; i < MAX_COLLECTORS; i++) {
        const Collector *collector = &totals->collectors[i];
        /* The count rises when a collection begins, and the sizes change when it ends. */
        bool running = collector->entry_time > collector->exit_time && collector->invocations > 0;
        double ended = collector->invocations - running;

        reading->collections += ended;
        if (i == 1 && !totals->shenandoah)
            reading->full_collections += ended;
        else if (i > 0)
            reading->concurrent_collections += ended;
    }
}

int hsperf_parse(const void *data, size_t size, Hsperf *ret)
{
    Totals totals = {
        .result = { .reading.metaspace = { NAN, NAN, NAN }, .tenured_bytes = NAN, .start_unix_time = NAN }
    };
    const JvmReading *reading = &totals.result.reading;
    Prologue prologue;

    if (size < sizeof prologue)
        return -EBADMSG;
    memcpy(&prologue, data, sizeof prologue);
    if (memcmp(prologue.magic, "\xca\xfe\xc0\xc0", 4) != 0 || prologue.major != FORMAT_MAJOR ||
        prologue.little_endian != (BYTE_ORDER == LITTLE_ENDIAN) || prologue.first_entry > size)
        return -EBADMSG;
    if (!prologue.accessible)
        return -EAGAIN;

    size_t offset = prologue.first_entry;
    for (uint32_t i = 0; i < prologue.entries; i++) {
        Counter counter;
        size_t length = read_counter((const char *)data + offset, size - offset, &counter);

        if (length == 0)
            return -EBADMSG;
        note_counter(&totals, &counter);
        offset += length;
    }
    sum_heap(&totals);
    sum_collections(&totals);
    if (totals.spaces == 0 || isnan(reading->heap.used_bytes + reading->heap.committed_bytes) ||
        isnan(reading->collections))
        return -EBADMSG;
    *ret = totals.result;
    return 0;
}
