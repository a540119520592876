/* The folder behind archive.h. Every failure costs a warning, once for each run of like ones. */
#pragma once

#include "base/worker.h"
#include "store/incident-file.h"
#include "store/store.h"

typedef void ShelfSaved(const char *id, int error, void *context);
typedef int ShelfLoaded(Incident *incident, void *context); /* takes it over; returns 0 or -ENOMEM */

typedef struct Shelf {
    int fd; /* -1 until the state folder is ours */
    const char *state_path;
    Worker *worker;
    unsigned jobs;
    int last_error;
    bool loaded;
    ShelfSaved *saved;
    void *context;
} Shelf;

int shelf_init(Shelf *shelf, ShelfSaved *saved, void *context);
void shelf_done(Shelf *shelf);

/* Reports the saves that have ended, and opens the folder if need be. Returns whether it loaded that. */
bool shelf_tend(Shelf *shelf, const Store *store, ShelfLoaded *loaded);

/* The outputs are those of incident_parse(). */
int shelf_read(const Shelf *shelf, const char *id, Incident **ret, Buffer *ret_body, Error *error);

/* Takes over the contents. With `wait` it writes at once, reports to nobody, and cancels all earlier saves.
 */
int shelf_write(Shelf *shelf, const char *id, Buffer *contents, bool wait);
void shelf_remove(Shelf *shelf, const char *id);

static inline bool shelf_is_open(const Shelf *shelf)
{
    return shelf->fd >= 0;
}
