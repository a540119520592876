#include "incident/store.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "incident/files.h"
#include "model/model.h"

/* Between saves of a count, and between tries on a full disk. */
#define SAVE_PAUSE_SECONDS 5

enum {
    MAX_UNSTORED_BYTES = 8 << 20
};

struct IncidentStore {
    Model *model;
    IncidentFiles files;
    Incident **items; /* newest first */
    size_t count;
    size_t capacity;
    unsigned last_number;
};

/* One that lies in the future is from before the clock was set back, and so older than what followed. */
static int compare_incidents(const void *left, const void *right, void *now)
{
    const Incident *a = *(Incident *const *)left, *b = *(Incident *const *)right;

    if ((a->time > *(double *)now) != (b->time > *(double *)now))
        return a->time < b->time ? -1 : 1;
    return a->time != b->time ? (a->time > b->time ? -1 : 1) : strcmp(b->id, a->id);
}

static void sort(IncidentStore *store)
{
    if (store->count > 1)
        qsort_r(store->items, store->count, sizeof(Incident *), compare_incidents,
                &(double){ clock_seconds(CLOCK_REALTIME) + 1 });
}

const Incident *incident_store_at(const IncidentStore *store, size_t index)
{
    return index < store->count ? store->items[index] : NULL;
}

Incident *incident_store_find(const IncidentStore *store, const char *id)
{
    for (size_t i = 0; i < store->count; i++)
        if (streq(store->items[i]->id, id))
            return store->items[i];
    return NULL;
}

Incident *incident_store_find_repeated(const IncidentStore *store, const IncidentSummary *event)
{
    for (size_t i = 0; i < store->count; i++)
        if (incident_matches(store->items[i], event))
            return incident_is_repeated_by(store->items[i], event) ? store->items[i] : NULL;
    return NULL;
}

static int append(IncidentStore *store, Incident *incident)
{
    int r = array_reserve(&store->items, &store->capacity, store->count + 1, sizeof(Incident *));

    if (r == 0)
        store->items[store->count++] = incident;
    return r;
}

/* Gives the incident the evidence in its file, unless it has some. */
static int read_evidence(int folder_fd, Incident *incident, Error *error)
{
    CLEANUP(incident_freep) Incident *stored = NULL;

    if (incident_has_evidence(incident))
        return 0;
    int r = incident_files_read(folder_fd, incident->id, true, &stored, error);
    if (r < 0)
        return r;
    /* Another user's process may have died in the same loop since. */
    if (stored->summary->owner != incident->summary->owner)
        return error_set(error, -EAGAIN, "it has just been replaced");
    evidence_move(&incident->evidence, &stored->evidence);
    return 0;
}

int incident_store_lend(const IncidentStore *store, const Incident *incident, IncidentLoan *loan)
{
    *loan = (IncidentLoan){ incident_copy(incident), -1 };
    if (!loan->incident)
        return -ENOMEM;
    if (incident_has_evidence(incident))
        return 0;
    if (!incident_files_is_open(&store->files))
        return -ENOENT;
    loan->folder_fd = fcntl(store->files.folder.fd, F_DUPFD_CLOEXEC, 0);
    return loan->folder_fd < 0 ? -errno : 0;
}

void incident_loan_done(IncidentLoan *loan)
{
    incident_free(TAKE_POINTER(loan->incident));
    closep(&loan->folder_fd);
}

int incident_loan_read(IncidentLoan *loan, Error *error)
{
    return read_evidence(loan->folder_fd, loan->incident, error);
}

static bool is_alike(const Incident *a, const Incident *b)
{
    return a->summary->kind == b->summary->kind && a->stored == b->stored &&
           streq(a->summary->program, b->summary->program);
}

/* The oldest of whichever program has the most, so that one that dies every hour pushes out only its own. */
static size_t choose_loss(const IncidentStore *store, const Incident *kept)
{
    size_t chosen = store->count, most = 0;

    for (size_t i = store->count; i-- > 0;) {
        const Incident *incident = store->items[i];
        size_t alike = 0;

        if (incident == kept || incident->stored != kept->stored)
            continue;
        for (size_t other = 0; other < store->count; other++)
            alike += is_alike(incident, store->items[other]);
        if (alike > most) {
            most = alike;
            chosen = i;
        }
    }
    return chosen;
}

/* Makes room for `kept`. Those on disk and those in memory are bounded apart, so that nothing that is stored
 * gives way to what may never get there. */
static void enforce_bounds(IncidentStore *store, const Incident *kept)
{
    const IncidentSettings *settings = &store->model->settings->incidents;
    double max_bytes = kept->stored ? settings->max_bytes : MAX_UNSTORED_BYTES;

    for (;;) {
        size_t count = 0, bytes = 0;

        for (size_t i = 0; i < store->count; i++)
            if (store->items[i]->stored == kept->stored) {
                count++;
                bytes += store->items[i]->file_bytes;
            }
        bool over = count > settings->max_count || (double)bytes > max_bytes;
        size_t index = over ? choose_loss(store, kept) : SIZE_MAX;
        if (index >= store->count)
            return;

        Incident *loss = store->items[index];
        /* Once it is forgotten, nothing would remove its file. The next save tries again. */
        if (loss->stored && !loss->saving && incident_files_remove(&store->files, loss->id) < 0)
            return;
        store->model->health.bound_hits[BOUND_INCIDENTS]++;
        memmove(store->items + index, store->items + index + 1,
                (--store->count - index) * sizeof(Incident *));
        incident_free(loss);
    }
}

static void on_saved(const char *id, int error, void *store)
{
    Incident *incident = incident_store_find(store, id);

    if (!incident) {
        (void)incident_files_remove(&((IncidentStore *)store)->files, id);
        return;
    }
    incident->saving = false;
    incident->save_failed = error < 0;
    if (error < 0) {
        incident->changed = true;
        return;
    }
    incident->stored = true;
    if (!incident->changed)
        evidence_done(&incident->evidence);
    enforce_bounds(store, incident);
}

static int on_loaded(Incident *incident, void *store)
{
    bool known = incident_store_find(store, incident->id);
    int r = known ? 0 : append(store, incident);

    if (known || r < 0) {
        incident_free(incident);
        return r;
    }
    incident->stored = true;
    incident->save_time = -INFINITY;
    /* The daemon that was looking up the names has crashed, and the file has no paths to go on with. */
    incident->changed = incident->symbols_pending;
    incident->symbols_pending = false;
    return 0;
}

/* Those that are whole in memory are saved again. Of the rest there is only a summary. */
static void on_lost(void *context)
{
    IncidentStore *store = context;
    size_t kept = 0, lost = 0;

    for (size_t i = 0; i < store->count; i++) {
        Incident *incident = store->items[i];

        if (!incident_has_evidence(incident)) {
            incident_free(incident);
            lost++;
            continue;
        }
        incident->stored = false;
        incident->changed = true;
        incident->save_time = -INFINITY;
        store->items[kept++] = incident;
    }
    store->count = kept;
    log_warning("the folder of incidents in %s has been removed or moved, with %zu of them",
                store_path(store->files.store), lost);
}

IncidentStore *incident_store_new(Model *model, const Store *state)
{
    CLEANUP(freep) IncidentStore *store = calloc(1, sizeof *store);

    if (!store ||
        incident_files_init(&store->files, state, &(FileEvents){ on_saved, on_loaded, on_lost, store }) < 0)
        return NULL;
    store->model = model;
    return TAKE_POINTER(store);
}

static void save(IncidentStore *store, Incident *incident, bool wait)
{
    CLEANUP(buffer_done) Buffer contents = { 0 };
    Error error;

    if (!incident_files_is_open(&store->files) || (incident->saving && !wait))
        return;
    incident->save_time = clock_since_boot();
    bool had_evidence = incident_has_evidence(incident);
    int r = read_evidence(store->files.folder.fd, incident, &error);
    if (r == 0)
        incident_render(&(Json){ .output = &contents }, incident, PARTS_ALL | PART_FIRST, NULL);
    buffer_append_text(&contents, "\n");
    if (!had_evidence)
        evidence_done(&incident->evidence);
    /* Someone has removed or damaged its file, so its count has nowhere to go. */
    if (r < 0 && !incident_files_error_may_pass(r)) {
        log_warning("cannot update the count in the file of incident %s: %s", incident->id, error.message);
        incident->changed = incident->save_failed = false;
        return;
    }
    if (r < 0 || (r = incident_files_write(&store->files, incident->id, &contents, wait)) < 0) {
        incident_files_report(&store->files, r);
        incident->save_failed = true;
        return;
    }
    incident->changed = false;
    incident->saving = !wait;
    if (wait)
        incident->save_failed = false;
}

void incident_store_free(IncidentStore *store)
{
    if (!store)
        return;
    for (size_t i = 0; i < store->count; i++)
        incident_free(store->items[i]);
    incident_files_done(&store->files);
    free(store->items);
    free(store);
}

void incident_store_update(IncidentStore *store)
{
    bool *failing = &store->model->health.save_failing[SAVED_INCIDENTS];

    if (incident_files_update(&store->files))
        sort(store);
    *failing = !incident_files_is_open(&store->files);
    for (size_t i = 0; i < store->count; i++) {
        Incident *incident = store->items[i];

        if (incident->changed && clock_since_boot() - incident->save_time >= SAVE_PAUSE_SECONDS)
            save(store, incident, false);
        *failing |= incident->save_failed;
    }
}

void incident_store_repair(IncidentStore *store)
{
    if (incident_files_repair(&store->files))
        sort(store);
}

int incident_store_save_now(IncidentStore *store, Error *error)
{
    unsigned unsaved = 0;

    incident_store_repair(store);
    for (size_t i = 0; i < store->count; i++)
        if (store->items[i]->changed || store->items[i]->saving) {
            save(store, store->items[i], true);
            unsaved += store->items[i]->changed || store->items[i]->save_failed;
        }
    if (unsaved == 0)
        return 0;
    return error_set(error, -EIO, "%u %s lost for want of a save in %.300s", unsaved,
                     plural(unsaved, "incident is", "incidents are"), store_path(store->files.store));
}

/* "20261225-163800-1": the time in UTC, and a number that keeps a lost incident's name from being used again.
 */
static void choose_id(IncidentStore *store, double unix_time, char ret[static INCIDENT_ID_SIZE])
{
    struct tm parts = { 0 };

    gmtime_r(&(time_t){ (time_t)unix_time }, &parts);
    size_t length = strftime(ret, INCIDENT_ID_SIZE, "%Y%m%d-%H%M%S", &parts);

    do
        snprintf(ret + length, INCIDENT_ID_SIZE - length, "-%u", ++store->last_number);
    while (incident_store_find(store, ret));
}

void incident_store_count(IncidentStore *store, Incident *incident, unsigned count, double time)
{
    size_t place = 0;

    incident->count += count;
    incident->time = time;
    incident->first_time = fmin(incident->first_time, time);
    incident->changed = true;

    /* It is the newest even if the clock has been set back, and so must be the last to give way. */
    while (store->items[place] != incident)
        place++;
    memmove(store->items + 1, store->items, place * sizeof(Incident *));
    store->items[0] = incident;
}

/* Gives new evidence the first that the incident has had. If `replaces`, that may be the present one. */
static void carry_first(IncidentStore *store, Incident *incident, Evidence *evidence, bool replaces)
{
    Error error;

    if (!(incident->has_first || (replaces && incident->summary->pid != 0)) ||
        read_evidence(store->files.folder.fd, incident, &error) < 0)
        return;
    if (incident->has_first) {
        evidence->first = incident->evidence.first;
        incident->evidence.first = (Buffer){ 0 };
    } else {
        incident_render_as_first(incident, &evidence->first);
    }
    if (evidence->first.failed) {
        store->model->health.bound_hits[BOUND_MEMORY]++;
        buffer_done(&evidence->first);
        evidence->first = (Buffer){ 0 };
    }
}

static void replace_evidence(IncidentStore *store, Incident *incident, Evidence *evidence,
                             bool symbols_pending)
{
    evidence_move(&incident->evidence, evidence);
    incident->has_first = incident->evidence.first.data;
    incident->symbols_pending = symbols_pending;
    incident->file_bytes = incident_estimate_bytes(incident);
    incident->changed = true;
    incident->save_time = -INFINITY;
    if (!incident->stored)
        enforce_bounds(store, incident);
    save(store, incident, false);
}

void incident_store_amend(IncidentStore *store, Incident *incident, Evidence *evidence, bool symbols_pending)
{
    carry_first(store, incident, evidence, false);
    replace_evidence(store, incident, evidence, symbols_pending);
}

Incident *incident_store_put(IncidentStore *store, Incident *repeated, const IncidentSummary *event,
                             unsigned count, Evidence *evidence, bool symbols_pending)
{
    CLEANUP(incident_freep) Incident *added = repeated ? NULL : calloc(1, sizeof *added);
    CLEANUP(freep) IncidentSummary *summary = incident_summary_copy(event);
    Incident *incident = repeated ?: added;

    if (added) {
        choose_id(store, event->time, added->id);
        added->first_time = event->time;
    }
    if (!incident || !summary || (added && append(store, added) < 0))
        return NULL;
    added = NULL;
    if (repeated)
        carry_first(store, repeated, evidence, true);
    free(incident->summary);
    incident->summary = TAKE_POINTER(summary);
    incident_store_count(store, incident, count, event->time);
    replace_evidence(store, incident, evidence, symbols_pending);
    return incident;
}
