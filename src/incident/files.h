/* The folder behind archive.h. Every failure costs a warning, once for each run of like ones. */
#pragma once

#include "base/worker.h"
#include "incident/json.h"
#include "store/store.h"

typedef struct ShelfEvents {
    void (*saved)(const char *id, int error, void *context);
    int (*loaded)(Incident *incident, void *context); /* takes it over; returns 0 or -ENOMEM */
    void (*lost)(void *context);                      /* the folder has gone, with all its files */
    void *context;
} ShelfEvents;

typedef struct Shelf {
    const Store *store;
    ShelfEvents events;
    Folder folder;             /* closed until the state folder is ours */
    unsigned state_generation; /* of the state folder that it was opened in */
    Worker *worker;
    unsigned jobs;
    int last_error;
    bool loaded;
    bool lost;         /* it is closed once the jobs have ended */
    Buffer unreadable; /* the IDs of the files to try again, each terminated */
} Shelf;

int shelf_init(Shelf *shelf, const Store *store, const ShelfEvents *events);
void shelf_done(Shelf *shelf);

/* Reports the saves that have ended, and opens the folder if need be. Returns whether it loaded that. */
bool shelf_tend(Shelf *shelf);

/* Looks whether the folder is still there, and tries the unreadable files again. Returns whether it loaded
 * any. */
bool shelf_repair(Shelf *shelf);

/* On any thread. The outputs are those of incident_parse(). */
int shelf_read(int folder_fd, const char *id, Incident **ret, Buffer *ret_body, Error *error);

/* Whether an error of shelf_read() may pass, since it says nothing against the file's contents. */
bool shelf_error_may_pass(int error);

/* Takes over the contents. With `wait` it writes at once, returns the outcome, and cancels all earlier saves.
 */
int shelf_write(Shelf *shelf, const char *id, Buffer *contents, bool wait);
void shelf_remove(Shelf *shelf, const char *id);

/* Warns of a failed save. Those that ran off the loop are reported without this. */
void shelf_report(Shelf *shelf, int error);

static inline bool shelf_is_open(const Shelf *shelf)
{
    return folder_is_open(&shelf->folder);
}
