/* The parts of one process, and which of them is the cause. */
#include "why/finding.h"
#include "why/rise.h"
#include "wire/annex.h"

/* A difference between two estimates from samples counts from this many of their standard errors. */
#define SIGNIFICANT 2.5

/* A process and its table are read one after the other, so over a shorter time they may differ by that alone.
 */
#define MIN_FREEING_SECONDS 2

/* A part is the cause of a rise only if it explains this much of it. */
#define MIN_SHARE 0.25

/* What Go or V8 may keep for itself beside its pools: this much, or else this share of the process. */
#define COLLECTOR_BYTES (32 * MIB)
#define COLLECTOR_SHARE 0.25

static const Pool *pool_of(const Finding *finding, PartKind kind)
{
    const char *name = finding->survey.pool_names[kind - KIND_FIRST_POOL];

    return name[0] ? pool_find(finding->process, name) : NULL;
}

/* Without the costly reads, or the right to see them, there are the figures of /proc/PID/status. */
static void take_survey(const Model *model, const Question *question, Finding *finding)
{
    const Process *process = finding->process;
    const Survey *survey = survey_of(model, &process->subject);

    if (survey && survey->latest.time > 0 && viewer_sees_stacks_of(question->viewer, process->status.owner)) {
        finding->survey = *survey;
        finding->holdings = &survey->holdings;
    } else {
        survey_add(&finding->survey, process, model->time, NULL, NULL);
        finding->survey.error = survey ? survey->error : -EAGAIN;
    }
    const Reading *older = &finding->survey.older, *latest = &finding->survey.latest;
    finding->bytes = latest->bytes;
    finding->growth = parts_growth(&older->bytes, &latest->bytes, latest->time - older->time);
    finding->has_growth = latest->time > older->time;
}

static bool rose_without_falling(double older, double newer, double latest, double least)
{
    return older < newer && newer < latest && latest - older >= least;
}

static bool has_forked_child(const Model *model, const Process *parent)
{
    const Process *process;

    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS)
        if (process->forked && process->parent == parent->pid)
            return true;
    return false;
}

/* A page is copied by a fault of its own or its children's. Otherwise whoever shared it has only exited. */
static void split_copies(const Model *model, Finding *finding)
{
    const Survey *survey = &finding->survey;
    double copied = survey->latest.copied_bytes - survey->older.copied_bytes;
    double faulted =
        (survey->latest.pages.faults - survey->older.pages.faults) * (double)sysconf(_SC_PAGESIZE);
    double left = survey->latest.copied_bytes;

    if (!rose_without_falling(survey->older.copied_bytes, survey->newer.copied_bytes, left,
                              4 * MIN_RISE_BYTES) ||
        (faulted < copied / 4 && !has_forked_child(model, finding->process)))
        return;
    finding->growth.of[KIND_COPY_ON_WRITE] = copied / (survey->latest.time - survey->older.time);
    left = parts_move(&finding->bytes, KIND_MAPPINGS, KIND_COPY_ON_WRITE, left);
    parts_move(&finding->bytes, KIND_HEAP, KIND_COPY_ON_WRITE, left);
}

/* Large blocks from malloc are mappings of their own, and what is not live in the heap has been freed. */
static void split_heap(Finding *finding, const Pool *heap)
{
    double live = heap->report.used_bytes;

    for (PartKind kind = KIND_FIRST_POOL; kind < KIND_COUNT; kind++)
        if (pool_of(finding, kind) && !pool_of(finding, kind)->report.runtime)
            live -= finding->bytes.of[kind];
    double lacking = fmax(live, 0) - finding->bytes.of[KIND_HEAP];
    if (!finding->process->has_unsampled_heap)
        parts_move(&finding->bytes, KIND_HEAP, KIND_ALLOCATOR_FREE, -lacking);
    lacking = parts_move(&finding->bytes, KIND_MAPPINGS, KIND_HEAP, lacking);
    parts_move(&finding->bytes, KIND_UNKNOWN, KIND_HEAP, lacking);
}

/* How far the agent's estimate may move by chance, as sampled blocks are replaced by others. It has shown how
 * far it does. */
static double sampling_noise(const Pool *heap, double seconds)
{
    double figures[16], low = INFINITY, high = 0;
    size_t count = history_resample(heap->subject.history, seconds, figures, ARRAY_SIZE(figures));

    for (size_t i = 0; i < count; i++) {
        low = fmin(low, figures[i]);
        high = fmax(high, figures[i]);
    }
    return fmin(fmax(high - low, 0), SIGNIFICANT * sqrt(heap->report.used_bytes * heap->report.sample_bytes));
}

/* The agent's samples are too coarse for the few seconds between readings, so it is judged over the whole
 * rise, or as much of that as it has seen. */
static void split_heap_growth(Finding *finding, const Pool *heap, Rise rise)
{
    double seconds = fmin(rise.seconds, subject_watched_seconds(&heap->subject));
    double all = subject_gain_bytes(&finding->process->subject, seconds);
    double live = subject_gain_bytes(&heap->subject, seconds), sample_bytes = heap->report.sample_bytes;

    if (live > all / 2 && live > SIGNIFICANT * sqrt(heap->report.used_bytes * sample_bytes)) {
        parts_move(&finding->growth, KIND_MAPPINGS, KIND_HEAP, INFINITY);
        parts_move(&finding->growth, KIND_UNKNOWN, KIND_HEAP, INFINITY);
    } else if (live < all / 2 && seconds >= MIN_FREEING_SECONDS &&
               all - live > hypot(SIGNIFICANT * sqrt(all * sample_bytes), sampling_noise(heap, seconds))) {
        parts_move(&finding->growth, KIND_HEAP, KIND_ALLOCATOR_FREE,
                   finding->growth.of[KIND_HEAP] * (1 - fmax(live, 0) / all));
        if (finding->process->has_unsampled_heap)
            parts_move(&finding->bytes, KIND_HEAP, KIND_ALLOCATOR_FREE, all - fmax(live, 0));
    }
}

/* A runtime's heap fills up inside memory that the process has had all along. */
static PartKind find_rising_pool(const Model *model, Finding *finding)
{
    Parts rates = { { 0 } };

    for (PartKind kind = KIND_FIRST_POOL; kind < KIND_COUNT; kind++) {
        const Pool *pool = pool_of(finding, kind);

        rates.of[kind] = pool ? subject_rise(model, &pool->subject).bytes_per_second : 0;
        if (rates.of[kind] > 0)
            finding->growth.of[kind] = rates.of[kind];
    }
    return parts_largest(&rates);
}

/* These are not in its consumption, so only the readings show that they rise. */
static PartKind find_hidden_rise(const Finding *finding)
{
    const Survey *survey = &finding->survey;
    Parts rates = { .of[KIND_COPY_ON_WRITE] = finding->growth.of[KIND_COPY_ON_WRITE] };

    for (PartKind kind = KIND_SHARED_MEMORY; kind <= KIND_TMPFS; kind++)
        if (rose_without_falling(survey->older.bytes.of[kind], survey->newer.bytes.of[kind],
                                 survey->latest.bytes.of[kind], MIN_RISE_BYTES))
            rates.of[kind] = finding->growth.of[kind];
    return parts_largest(&rates);
}

static PartKind faster_of(const Finding *finding, PartKind a, PartKind b)
{
    return a == KIND_NONE || (b != KIND_NONE && finding->growth.of[b] > finding->growth.of[a]) ? b : a;
}

static PartKind explain_rise(Finding *finding, const Pool *heap, Rise rise)
{
    PartKind fastest = parts_largest(&finding->growth);

    if (fastest == KIND_NONE || finding->growth.of[fastest] < MIN_SHARE * rise.bytes_per_second)
        finding->growth.of[KIND_UNKNOWN] = rise.bytes_per_second;
    if (heap)
        split_heap_growth(finding, heap, rise);
    return parts_largest(&finding->growth);
}

/* A collector takes room for garbage, and tables for that room, until it has as much as it wants. Its pools
 * tell that from a leak, once a collection has changed them. */
static bool is_room_for_garbage(const Finding *finding, Rise rise)
{
    const Process *process = finding->process;
    PartKind cause = finding->cause;
    double kept = 0, all = subject_gain_bytes(&process->subject, rise.seconds);

    if (!process->runtime || !process->runtime->feed || cause == KIND_NONE)
        return false;
    for (const Pool *pool = process->pools; pool; pool = pool->next)
        if (pool->report.runtime)
            kept += subject_gain_bytes(&pool->subject, rise.seconds);
    if (kept == 0 || kept >= MIN_SHARE * all)
        return false;
    return cause >= KIND_FIRST_POOL
               ? pool_of(finding, cause) && pool_of(finding, cause)->report.runtime
               : part_is_anonymous(cause) && cause != KIND_THREAD_STACKS &&
                     finding->bytes.of[cause] <
                         fmax(COLLECTOR_BYTES, COLLECTOR_SHARE * process_consumption(process));
}

static PartKind find_full_pool(const Model *model, const Finding *finding)
{
    for (PartKind kind = KIND_FIRST_POOL; kind < KIND_COUNT; kind++) {
        const Pool *pool = pool_of(finding, kind);

        if (pool && subject_headroom(model, &pool->subject).kind == LIMIT_POOL &&
            subject_is_near_limit(model, &pool->subject))
            return kind;
    }
    return KIND_NONE;
}

/* It may have taken most of its memory since the latest reading, as just before a kill. */
static void add_unread(Finding *finding, double unread)
{
    const ProcStatus *status = &finding->process->status;
    Parts growth = finding->growth;

    unread += status->anon_bytes + status->swap_bytes;
    for (PartKind kind = 0; kind < KIND_COUNT; kind++)
        if (part_is_anonymous(kind))
            unread -= finding->bytes.of[kind];
        else
            growth.of[kind] = 0;
    PartKind fastest = parts_largest(&growth);
    if (unread > 0)
        finding->bytes.of[fastest == KIND_NONE ? KIND_UNKNOWN : fastest] += unread;
}

void find_in_process(const Model *model, const Process *process, const Question *question, Finding *ret)
{
    /* What the agent lacks of an interpreter that it does not know has not been freed. */
    const Pool *heap = process->python > PYTHON_FOLLOWED ? NULL : pool_find(process, NATIVE_HEAP_POOL);
    Rise rise = subject_rise(model, &process->subject);

    *ret = (Finding){ &process->subject, .process = process, .cause = KIND_NONE };
    take_survey(model, question, ret);
    add_unread(ret, question->unread_bytes);
    split_copies(model, ret);
    if (heap)
        split_heap(ret, heap);

    if (rise.bytes_per_second > 0)
        ret->cause = explain_rise(ret, heap, rise);
    if (is_room_for_garbage(ret, rise)) {
        ret->cause = KIND_NONE;
        rise.bytes_per_second = 0;
    }
    PartKind pool = find_rising_pool(model, ret);
    ret->cause =
        pool != KIND_NONE && ret->growth.of[pool] >= MIN_SHARE * rise.bytes_per_second ? pool : ret->cause;
    ret->cause = faster_of(ret, ret->cause, find_hidden_rise(ret));
    ret->rises = ret->cause != KIND_NONE;
    ret->has_growth |= ret->rises;

    if (!ret->rises)
        ret->cause = find_full_pool(model, ret);
    if (ret->cause == KIND_NONE && (question->at_limit || subject_is_near_limit(model, &process->subject)))
        ret->cause = parts_largest(&ret->bytes);
}
