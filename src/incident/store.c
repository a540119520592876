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

struct Archive {
    Model *model;
    const Store *store;
    Shelf shelf;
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

static void sort(Archive *archive)
{
    if (archive->count > 1)
        qsort_r(archive->items, archive->count, sizeof(Incident *), compare_incidents,
                &(double){ clock_seconds(CLOCK_REALTIME) + 1 });
}

const Incident *archive_at(const Archive *archive, size_t index)
{
    return index < archive->count ? archive->items[index] : NULL;
}

Incident *archive_find(const Archive *archive, const char *id)
{
    for (size_t i = 0; i < archive->count; i++)
        if (streq(archive->items[i]->id, id))
            return archive->items[i];
    return NULL;
}

Incident *archive_find_last(const Archive *archive, IncidentKind kind, const char *comm, const char *place,
                            double until)
{
    for (size_t i = 0; i < archive->count; i++) {
        Incident *incident = archive->items[i];

        if (incident->time <= until && incident->kind == kind && streq(incident->place, place) &&
            (!comm[0] || !incident->comm[0] || streq(incident->comm, comm)))
            return incident;
    }
    return NULL;
}

static int append(Archive *archive, Incident *incident)
{
    int r = array_reserve(&archive->items, &archive->capacity, archive->count + 1, sizeof(Incident *));

    if (r == 0)
        archive->items[archive->count++] = incident;
    return r;
}

static int read_whole(int folder_fd, const Incident *incident, Buffer *output, Error *error)
{
    CLEANUP(incident_freep) Incident *stored = NULL;
    CLEANUP(buffer_done) Buffer body = { 0 };
    int r = incident->body.data ? 0 : shelf_read(folder_fd, incident->id, &stored, &body, error);

    if (r < 0)
        return r;
    /* Another user's process may have died in the same loop since. */
    if (stored && stored->owner != incident->owner)
        return error_set(error, -EAGAIN, "it has just been replaced");
    incident_render(incident, incident->body.data ? &incident->body : &body, output);
    return output->failed ? error_set(error, -ENOMEM, "out of memory") : 0;
}

int archive_lend(const Archive *archive, const Incident *incident, IncidentLoan *loan)
{
    Incident *copy = malloc(sizeof *copy);

    *loan = (IncidentLoan){ copy, -1 };
    if (!copy)
        return -ENOMEM;
    *copy = *incident;
    copy->head = strdup(incident->head);
    copy->comm = copy->place = NULL;
    copy->body = (Buffer){ 0 };
    if (incident->body.data)
        buffer_append(&copy->body, incident->body.data, incident->body.length);
    else if (!shelf_is_open(&archive->shelf))
        return -ENOENT;
    else if ((loan->folder_fd = fcntl(archive->shelf.folder.fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return -errno;
    return copy->head && !copy->body.failed ? 0 : -ENOMEM;
}

void incident_loan_done(IncidentLoan *loan)
{
    incident_free(TAKE_POINTER(loan->incident));
    closep(&loan->folder_fd);
}

int incident_loan_read(const IncidentLoan *loan, Buffer *output, Error *error)
{
    return read_whole(loan->folder_fd, loan->incident, output, error);
}

static bool is_alike(const Incident *a, const Incident *b)
{
    return a->kind == b->kind && a->stored == b->stored && streq(a->comm, b->comm);
}

/* The oldest of whichever program has the most, so that one that dies every hour pushes out only its own. */
static size_t choose_loss(const Archive *archive, const Incident *kept)
{
    size_t chosen = archive->count, most = 0;

    for (size_t i = archive->count; i-- > 0;) {
        const Incident *incident = archive->items[i];
        size_t alike = 0;

        if (incident == kept || incident->stored != kept->stored)
            continue;
        for (size_t other = 0; other < archive->count; other++)
            alike += is_alike(incident, archive->items[other]);
        if (alike > most) {
            most = alike;
            chosen = i;
        }
    }
    return chosen;
}

/* Makes room for `kept`. Those on disk and those in memory are bounded apart, so that nothing that is stored
 * gives way to what may never get there. */
static void enforce_bounds(Archive *archive, const Incident *kept)
{
    const IncidentSettings *settings = &archive->model->settings->incidents;
    double max_bytes = kept->stored ? settings->max_bytes : MAX_UNSTORED_BYTES;

    for (;;) {
        size_t count = 0, bytes = 0;

        for (size_t i = 0; i < archive->count; i++)
            if (archive->items[i]->stored == kept->stored) {
                count++;
                bytes += archive->items[i]->file_bytes;
            }
        bool over = count > settings->max_count || (double)bytes > max_bytes;
        size_t index = over ? choose_loss(archive, kept) : SIZE_MAX;
        if (index >= archive->count)
            return;

        Incident *loss = archive->items[index];
        archive->model->health.bound_hits[BOUND_INCIDENTS]++;
        if (loss->stored && !loss->saving)
            shelf_remove(&archive->shelf, loss->id);
        memmove(archive->items + index, archive->items + index + 1,
                (--archive->count - index) * sizeof(Incident *));
        incident_free(loss);
    }
}

static void on_saved(const char *id, int error, void *archive)
{
    Incident *incident = archive_find(archive, id);

    if (!incident) {
        shelf_remove(&((Archive *)archive)->shelf, id);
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
        buffer_done(&incident->body);
    enforce_bounds(archive, incident);
}

static int on_loaded(Incident *incident, void *archive)
{
    bool known = archive_find(archive, incident->id);
    int r = known ? 0 : append(archive, incident);

    if (known || r < 0)
        incident_free(incident);
    return r;
}

/* Those that are whole in memory are saved again. Of the rest there is only a head. */
static void on_lost(void *context)
{
    Archive *archive = context;
    size_t kept = 0, lost = 0;

    for (size_t i = 0; i < archive->count; i++) {
        Incident *incident = archive->items[i];

        if (!incident->body.data) {
            incident_free(incident);
            lost++;
            continue;
        }
        incident->stored = false;
        incident->changed = true;
        incident->save_time = -INFINITY;
        archive->items[kept++] = incident;
    }
    archive->count = kept;
    log_warning("the folder of incidents in %s has been removed or moved, with %zu of them",
                store_path(archive->store), lost);
}

Archive *archive_new(Model *model, const Store *store)
{
    CLEANUP(freep) Archive *archive = calloc(1, sizeof *archive);

    if (!archive ||
        shelf_init(&archive->shelf, store, &(ShelfEvents){ on_saved, on_loaded, on_lost, archive }) < 0)
        return NULL;
    archive->model = model;
    archive->store = store;
    return TAKE_POINTER(archive);
}

static void save(Archive *archive, Incident *incident, bool wait)
{
    CLEANUP(buffer_done) Buffer contents = { 0 };
    Error error;

    if (!shelf_is_open(&archive->shelf) || (incident->saving && !wait))
        return;
    incident->save_time = clock_since_boot();
    int r = read_whole(archive->shelf.folder.fd, incident, &contents, &error);
    buffer_append_text(&contents, "\n");
    /* Someone has removed or damaged its file, so its count has nowhere to go. */
    if (r < 0 && !shelf_error_may_pass(r)) {
        log_warning("cannot update the count in the file of incident %s: %s", incident->id, error.message);
        incident->changed = incident->save_failed = false;
        return;
    }
    if (r < 0 || (r = shelf_write(&archive->shelf, incident->id, &contents, wait)) < 0) {
        shelf_report(&archive->shelf, r);
        incident->save_failed = true;
        return;
    }
    incident->changed = false;
    incident->saving = !wait;
    if (wait)
        incident->save_failed = false;
}

void archive_free(Archive *archive)
{
    if (!archive)
        return;
    for (size_t i = 0; i < archive->count; i++)
        incident_free(archive->items[i]);
    shelf_done(&archive->shelf);
    free(archive->items);
    free(archive);
}

/* The daemon that was looking them up has crashed, and the file has no paths to go on with. */
static void give_up_names(Archive *archive, Incident *incident)
{
    CLEANUP(buffer_done) Buffer body = { 0 };
    Error error;
    int r = incident->body.data ? -EALREADY
                                : shelf_read(archive->shelf.folder.fd, incident->id, NULL, &body, &error);

    incident->names_pending = false;
    incident_end_naming(&body);
    if (r == 0 && !body.failed)
        archive_amend(archive, incident, &body);
}

void archive_tend(Archive *archive)
{
    bool *failing = &archive->model->health.save_failing[SAVED_INCIDENTS];

    if (shelf_tend(&archive->shelf))
        sort(archive);
    *failing = !shelf_is_open(&archive->shelf);
    for (size_t i = 0; i < archive->count; i++) {
        Incident *incident = archive->items[i];

        if (incident->names_pending)
            give_up_names(archive, incident);
        if (incident->changed && clock_since_boot() - incident->save_time >= SAVE_PAUSE_SECONDS)
            save(archive, incident, false);
        *failing |= incident->save_failed;
    }
}

void archive_repair(Archive *archive)
{
    if (shelf_repair(&archive->shelf))
        sort(archive);
}

int archive_save_now(Archive *archive, Error *error)
{
    unsigned unsaved = 0;

    archive_repair(archive);
    for (size_t i = 0; i < archive->count; i++)
        if (archive->items[i]->changed || archive->items[i]->saving) {
            save(archive, archive->items[i], true);
            unsaved += archive->items[i]->changed || archive->items[i]->save_failed;
        }
    if (unsaved == 0)
        return 0;
    return error_set(error, -EIO, "%u %s lost for want of a save in %.300s", unsaved,
                     plural(unsaved, "incident is", "incidents are"), store_path(archive->store));
}

/* "20261225-163800-1": the time in UTC, and a number that keeps a lost incident's name from being used again.
 */
static void choose_id(Archive *archive, double unix_time, char ret[static INCIDENT_ID_SIZE])
{
    struct tm parts = { 0 };

    gmtime_r(&(time_t){ (time_t)unix_time }, &parts);
    size_t length = strftime(ret, INCIDENT_ID_SIZE, "%Y%m%d-%H%M%S", &parts);

    do
        snprintf(ret + length, INCIDENT_ID_SIZE - length, "-%u", ++archive->last_number);
    while (archive_find(archive, ret));
}

void archive_count(Archive *archive, Incident *incident, unsigned count, double time)
{
    size_t place = 0;

    incident->count += count;
    incident->time = time;
    incident->first_time = fmin(incident->first_time, time);
    incident->changed = true;

    /* It is the newest even if the clock has been set back, and so must be the last to give way. */
    while (archive->items[place] != incident)
        place++;
    memmove(archive->items + 1, archive->items, place * sizeof(Incident *));
    archive->items[0] = incident;
}

void archive_amend(Archive *archive, Incident *incident, Buffer *body)
{
    /* The margin is for the members before the head. */
    incident->file_bytes = strlen(incident->head) + body->length + 128;
    buffer_done(&incident->body);
    incident->body = *body;
    *body = (Buffer){ 0 };
    incident->changed = true;
    incident->save_time = -INFINITY;
    if (!incident->stored)
        enforce_bounds(archive, incident);
    save(archive, incident, false);
}

Incident *archive_put(Archive *archive, Incident *loop, const IncidentFacts *facts, unsigned count,
                      Buffer *head, Buffer *body)
{
    CLEANUP(incident_freep) Incident *added = loop ? NULL : calloc(1, sizeof *added);
    CLEANUP(freep) char *comm = strdup(facts->comm), *place = strdup(facts->place);
    Incident *incident = loop ? loop : added;

    if (added) {
        choose_id(archive, facts->time, added->id);
        added->first_time = facts->time;
    }
    if (!incident || !comm || !place || (added && append(archive, added) < 0))
        return NULL;
    added = NULL;
    free(incident->head);
    free(incident->comm);
    free(incident->place);
    incident->head = TAKE_POINTER(head->data);
    incident->comm = TAKE_POINTER(comm);
    incident->place = TAKE_POINTER(place);
    incident->kind = facts->kind;
    incident->pid = facts->pid;
    incident->owner = facts->owner;
    incident->age_seconds = facts->age_seconds;
    incident->evidence_time = facts->time;
    archive_count(archive, incident, count, facts->time);
    archive_amend(archive, incident, body);
    return incident;
}
