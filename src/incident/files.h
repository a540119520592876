/* The folder behind store.h. Every failure costs a warning, once for each run of like ones. */
#pragma once

#include "base/worker.h"
#include "incident/json.h"
#include "store/store.h"

typedef struct FileEvents {
    void (*saved)(const char *id, int error, void *context);
    int (*loaded)(Incident *incident, void *context); /* takes it over; returns 0 or -ENOMEM */
    void (*lost)(void *context);                      /* the folder has gone, with all its files */
    void *context;
} FileEvents;

typedef struct IncidentFiles {
    const Store *store;
    FileEvents events;
    Folder folder;             /* closed until the state folder is ours */
    unsigned state_generation; /* of the state folder that it was opened in */
    Worker *worker;
    unsigned jobs;
    int last_error;
    bool loaded;
    bool lost;         /* it is closed once the jobs have ended */
    Buffer unreadable; /* the IDs of the files to try again, each terminated */
} IncidentFiles;

int incident_files_init(IncidentFiles *files, const Store *store, const FileEvents *events);
void incident_files_done(IncidentFiles *files);

/* Reports the saves that have ended, and opens the folder if need be. Returns whether it loaded that. */
bool incident_files_update(IncidentFiles *files);

/* Looks whether the folder is still there, and tries the unreadable files again. Returns whether it loaded
 * any. */
bool incident_files_repair(IncidentFiles *files);

/* Like incident_parse(), from a file. On any thread. */
int incident_files_read(int folder_fd, const char *id, bool with_evidence, Incident **ret, Error *error);

/* Whether an error of incident_files_read() may pass, since it says nothing against the file's contents. */
bool incident_files_error_may_pass(int error);

/* Takes over the contents. With `wait` it writes at once, returns the outcome, and cancels all earlier saves.
 */
int incident_files_write(IncidentFiles *files, const char *id, Buffer *contents, bool wait);
int incident_files_remove(IncidentFiles *files, const char *id);

/* Warns of a failed save. Those that ran off the loop are reported without this. */
void incident_files_report(IncidentFiles *files, int error);

static inline bool incident_files_is_open(const IncidentFiles *files)
{
    return folder_is_open(&files->folder);
}
