#include "history/recording.h"

#include "model/kill.h"
#include "model/kinds.h"
#include "model/pool.h"
#include "runtime/info.h"

/* So that a crash loses less than 30 s. */
#define BATCH_SECONDS 25
#define PERIOD_SECONDS HOUR_SECONDS

/* A longer time between two polls is a gap, unless the polls are that rare. */
#define GAP_SECONDS 15
#define GAP_INTERVALS 5

/* Less than this is no setting of the clock, but the error of reading it. */
#define CLOCK_STEP_SECONDS 1

/* A subject is described again when its peak has risen by this share. */
#define PEAK_STEP 0.02

/* No subject has a serial this high. */
#define FIRST_PART_SERIAL (UINT64_C(1) << 62)

enum {
    /* These bound the memory that a batch takes, and that it takes to read a period's journal. */
    MAX_BATCH_SEGMENTS = 8192,
    MAX_PERIOD_SEGMENTS = 100000,
    /* Two a second. A build starts far more. */
    MAX_BRIEF_LIVES = 50,
};

static Tick tick_at(const Batch *batch, double time)
{
    return MAX(ticks_from(batch->boot_unix_time + time), 0);
}

static void describe_workload(const Placement *placement, Series *series)
{
    if (!placement)
        return;
    series->texts[TEXT_UNIT] = placement->workload.unit;
    series->texts[TEXT_CONTAINER] = placement->workload.container_id;
    series->texts[TEXT_POD] = placement->workload.pod_uid;
    series->texts[TEXT_CGROUP] = placement->path;
}

static void describe_process(const Recording *recording, const Process *process, Series *series)
{
    series->birth = (int64_t)(recording->boot_key + process->start_ticks);
    series->start = tick_at(recording->open, process->start_time);
    series->is_new = process->start_time >= recording->model->start_time;
    series->owner = process->status.owner;
    series->pid = process->pid;
    series->parent = process->parent;
    series->uid = process->status.uid;
    series->texts[TEXT_COMM] = process->comm;
    series->texts[TEXT_PROGRAM] = process_program(process);
    series->texts[TEXT_GROUP] = process->group ? process->group->name : "";
    series->texts[TEXT_USER] = model_user_name(recording->model, process->status.uid) ?: "";
    series->texts[TEXT_RUNTIME] = runtime_infos[process_runtime(process)]->name;
    series->texts[TEXT_VERSION] = process->version ?: "";
    describe_workload(process->placement, series);
}

static Series blank_series(const Recording *recording, SubjectKind kind, const char *name, uint64_t serial)
{
    Series series = { .kind = kind, .stop = STILL_RUNNING };

    series.birth =
        (int64_t)(recording->boot_key + ((uint64_t)(recording->model->start_time * 1e3) << 24) + serial);
    for (int i = 0; i < TEXT_COUNT; i++)
        series.texts[i] = "";
    series.texts[TEXT_NAME] = name;
    if (kind == SUBJECT_GROUP || kind == SUBJECT_CGROUP)
        series.texts[kind == SUBJECT_GROUP ? TEXT_GROUP : TEXT_CGROUP] = name;
    return series;
}

/* `name` holds a text of the result. */
static Series describe(const Recording *recording, const Subject *subject, Buffer *name)
{
    buffer_clear(name);
    subject_key(subject, name);
    recording->open->failed |= name->failed;

    Series series = blank_series(recording, subject->kind, buffer_text(name), subject->serial);
    series.start = tick_at(recording->open, fmin(subject->estimator.first_time, subject->history->origin));
    series.peak_kib = (int64_t)ceil(fmin(subject->estimator.peak_bytes, 0x1p60) / KIB);
    series.is_new = subject->track.is_new;
    if (subject_process(subject))
        describe_process(recording, subject_process(subject), &series);
    if (subject->kind == SUBJECT_POOL)
        series.texts[TEXT_POOL] = ((const Pool *)subject)->name;
    if (subject->kind == SUBJECT_GROUP)
        series.owner = ((const Group *)subject)->owner;
    if (subject->kind == SUBJECT_CGROUP) {
        const Cgroup *cgroup = (const Cgroup *)subject;

        describe_workload(cgroup->placement, &series);
        series.limit_kib = cgroup->limits.max_bytes < 0x1p60 ? (int64_t)(cgroup->limits.max_bytes / KIB) : 0;
    }
    return series;
}

/* Never 0. */
static uint32_t hash_series(const Series *series, double boot_unix_time)
{
    uint64_t parts[TEXT_COUNT + 5] = { (uint64_t)(log1p((double)series->peak_kib) / PEAK_STEP),
                                       (uint64_t)series->limit_kib, series->owner, series->uid,
                                       (uint64_t)(int64_t)boot_unix_time };

    for (int i = 0; i < TEXT_COUNT; i++)
        parts[5 + i] = series->texts[i][0] ? hash_bytes(series->texts[i], strlen(series->texts[i])) : 0;
    return (uint32_t)hash_bytes(parts, sizeof parts) | 1;
}

static void describe_end(Recording *recording, Subject *subject, double time, Buffer *name)
{
    Batch *batch = recording->open;
    Series series = describe(recording, subject, name);

    track_close(&subject->track, subject->serial, time, &batch->segments);
    series.stop = MAX(tick_at(batch, time) + 1, series.start);
    series.texts[TEXT_ENDING] = ENDING_EXITED;
    if (subject->track.description != 0 || !series_is_brief(&series) ||
        batch->brief_lives++ < MAX_BRIEF_LIVES)
        batch_describe(batch, subject->serial, &series, false);
    else
        recording->model->health.bound_hits[BOUND_BRIEF_LIVES]++;
    subject->track.description = 0;
}

static void flush_subject(Recording *recording, Subject *subject, Buffer *name)
{
    Track *track = &subject->track;
    Batch *batch = recording->open;

    if (!track->is_open)
        return;
    if (subject->unlisted) {
        describe_end(recording, subject, fmax(subject->estimator.last_time, track->time), name);
        return;
    }

    Series series = describe(recording, subject, name);
    uint32_t hash = hash_series(&series, batch->boot_unix_time);
    /* Again once it grows, since runs may have ended meanwhile. */
    bool asks = subject->kind == SUBJECT_PROCESS && series.peak_kib >= BRIEF_KIB &&
                (!track->has_asked || (subject->growing && hash != track->description));

    track_flush(track, subject->serial, &batch->segments);
    if (hash != track->description || asks)
        batch_describe(batch, subject->serial, &series, asks);
    track->description = hash;
    track->has_asked |= asks;
}

static void sample_host_parts(Recording *recording)
{
    double bytes[HOST_PARTS];

    host_parts_read(recording->model, bytes);
    for (HostPart part = 0; part < HOST_PARTS; part++)
        if (!isnan(bytes[part]) && recording->model->time >= recording->period_time)
            track_sample(&recording->host_parts[part], FIRST_PART_SERIAL + part, recording->model->time,
                         fmax(bytes[part], 0), &recording->open->segments);
}

static void flush_host_part(Recording *recording, HostPart part)
{
    Track *track = &recording->host_parts[part];
    Batch *batch = recording->open;
    Series series = blank_series(recording, SUBJECT_HOST, host_part_names[part], 0);

    if (!track->is_open)
        return;
    series.start = tick_at(batch, recording->model->start_time);
    track_flush(track, FIRST_PART_SERIAL + part, &batch->segments);

    uint32_t hash = hash_series(&series, batch->boot_unix_time);
    if (hash != track->description)
        batch_describe(batch, FIRST_PART_SERIAL + part, &series, false);
    track->description = hash;
}

/* Without memory, or if the batch lacked some, it stops. */
static void seal_at(Recording *recording, Tick stop)
{
    CLEANUP(buffer_done) Buffer name = { 0 };
    Batch *batch = recording->open, *next = malloc(sizeof *next), **link = &recording->sealed;
    Model *model = recording->model;
    Subject *subject;

    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        SUBJECT_FOREACH (subject, model, kind)
            flush_subject(recording, subject, &name);
    sample_host_parts(recording);
    for (HostPart part = 0; part < HOST_PARTS; part++)
        flush_host_part(recording, part);
    if (!next || batch->failed || batch->segments.failed) {
        model->health.bound_hits[BOUND_MEMORY]++;
        free(next);
        batches_free(TAKE_POINTER(recording->open));
        model->segments = NULL;
        return;
    }
    batch->stop = MAX(stop, batch->start);
    while (*link)
        link = &(*link)->next;
    *link = batch;

    *next = (Batch){ .start = batch->start, .boot_unix_time = batch->boot_unix_time };
    recording->open = next;
    recording->period_segments += batch->segments.count;
    recording->seal_time = model->time;
    recording->sealed_polls = model->health.polls;
    model->segments = &next->segments;
}

void recording_seal(Recording *recording)
{
    Model *model = recording->model;

    if (recording->open && model->health.polls != recording->sealed_polls)
        seal_at(recording, tick_at(recording->open, model->time) + 1);
}

static void open_period(Recording *recording, double time, double boot_unix_time)
{
    Batch *batch = recording->open;
    Subject *subject;

    batch->opens_period = true;
    batch->boot_unix_time = boot_unix_time;
    batch->start = tick_at(batch, time);
    recording->period_time = time;
    recording->period_segments = 0;
    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        SUBJECT_FOREACH (subject, recording->model, kind) {
            if (batch->restarts)
                subject->track = (Track){ .is_new = subject->track.is_new };
            if (estimator_started(&subject->estimator) && !subject->unlisted)
                track_carry(&subject->track, time, subject->estimator.last_bytes);
        }
    for (Track *track = recording->host_parts; track < recording->host_parts + HOST_PARTS; track++)
        if (batch->restarts)
            *track = (Track){ 0 };
        else if (track->is_open)
            track_carry(track, time, track->high_bytes);
}

static void start(Recording *recording, double time, double boot_unix_time)
{
    if (!(recording->open = calloc(1, sizeof(Batch))))
        return;
    recording->open->restarts = true;
    recording->model->segments = &recording->open->segments;
    recording->seal_time = time;
    recording->sealed_polls = recording->model->health.polls;
    open_period(recording, time, boot_unix_time);
}

double recording_begin_poll(Recording *recording, double time, double boot_unix_time)
{
    const Model *model = recording->model;

    if (!recording->open) {
        start(recording, time, boot_unix_time);
        return 0;
    }

    sample_host_parts(recording);

    double before = recording->open->boot_unix_time;
    double step = fabs(boot_unix_time - before) > CLOCK_STEP_SECONDS ? boot_unix_time - before : 0;
    bool is_gap = time - model->time > fmax(GAP_SECONDS, GAP_INTERVALS * model->settings->interval_seconds);
    bool is_full = recording->period_segments > MAX_PERIOD_SEGMENTS + 4 * model->by_serial.count;
    if (step == 0 && !is_gap && !is_full && time - recording->period_time < PERIOD_SECONDS)
        return 0;

    seal_at(recording, is_gap ? tick_at(recording->open, model->time) + 1 : tick_at(recording->open, time));
    if (recording->open)
        open_period(recording, time, before + step);
    return step;
}

bool recording_is_due(const Recording *recording)
{
    const Model *model = recording->model;

    return recording->open &&
           (model->time + model->settings->interval_seconds - recording->seal_time > BATCH_SECONDS ||
            recording->open->segments.count > MAX_BATCH_SEGMENTS);
}

void recording_stop(Recording *recording)
{
    batches_free(TAKE_POINTER(recording->open));
    batches_free(TAKE_POINTER(recording->sealed));
    recording->model->segments = NULL;
}

/* Each point has the most since the one before. Returns the time of the last. */
static double add_points(Recording *recording, uint64_t serial, const History *history)
{
    double time = NAN;

    for (uint32_t i = 0; i < history->count && history_time(history, i) < recording->model->start_time; i++) {
        double bytes = history->points[i].consumption_bytes;

        segments_add(&recording->open->past,
                     (Segment){ serial, i > 0 ? time : history_time(history, 0), bytes, bytes });
        time = history_time(history, i);
    }
    if (!isnan(time))
        segments_add(&recording->open->past, (Segment){ serial, time, NAN, NAN });
    return time;
}

void recording_add_past(Recording *recording, const Subject *subject)
{
    if (recording->open)
        add_points(recording, subject->serial, subject->history);
}

void recording_add_past_of_absent(Recording *recording, SubjectKind kind, const char *name,
                                  const History *history)
{
    Batch *batch = recording->open;

    if (!batch || (kind != SUBJECT_GROUP && kind != SUBJECT_CGROUP))
        return;

    uint64_t serial = UINT64_MAX - batch->description_count;
    double time = add_points(recording, serial, history);
    if (isnan(time))
        return;

    Series series = blank_series(recording, kind, name, serial);
    series.start = tick_at(batch, history_time(history, 0));
    series.stop = tick_at(batch, time);
    series.texts[TEXT_ENDING] = ENDING_UNSEEN;
    batch_describe(batch, serial, &series, false);
}

void recording_on_event(const Event *event, void *context)
{
    Recording *recording = context;
    CLEANUP(buffer_done) Buffer name = { 0 };
    Subject *subject = hashmap_get(&recording->model->by_serial, event->serial);

    if (!recording->open)
        return;
    /* A process is taken while it still has its labels. */
    if ((event->kind == EVENT_PROCESS_EXITED || event->kind == EVENT_SUBJECT_GONE) && subject &&
        subject->track.is_open)
        describe_end(recording, subject, recording->model->time, &name);
    if (event->kind == EVENT_DEATH && event->death.process.pid != 0)
        batch_add_casualty(
            recording->open,
            (Casualty){ event->death.process.pid, tick_at(recording->open, recording->model->time),
                        incident_kind_names[event->death.killer ? INCIDENT_OOM_KILL : INCIDENT_OOM_EXIT] });
}
