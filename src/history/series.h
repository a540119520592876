/* What the history knows about a subject, beside its points. The series of a process is its life. Any other
 * subject gets a new series each time that it appears, and the same name ties those together. */
#pragma once

#include "fields/fields.h"
#include "history/database.h"
#include "history/points.h"
#include "model/viewer.h"
#include "render/json.h"

#define STILL_RUNNING INT64_MAX

/* It ended while the daemon was not looking, or is older than the history. */
#define ENDING_UNSEEN "unseen"
#define ENDING_EXITED "exited"

/* A life below both is brief, and is not kept for long. The size is also in an index. */
enum {
    BRIEF_KIB = 8192,
    BRIEF_TICKS = 60 * TICKS_PER_SECOND,
};

typedef enum SeriesText {
    TEXT_NAME, /* see subject_key() */
    TEXT_COMM,
    TEXT_PROGRAM,
    TEXT_GROUP,
    TEXT_UNIT,
    TEXT_CONTAINER,
    TEXT_POD,
    TEXT_CGROUP,
    TEXT_POOL,
    TEXT_USER,
    TEXT_RUNTIME,
    TEXT_VERSION,
    TEXT_ENDING, /* one of the above, or the kind of an incident */
    TEXT_COUNT,
} SeriesText;

typedef struct Series {
    int64_t id;
    SubjectKind kind;
    int64_t birth; /* tells it from others with its name */
    Tick start;
    Tick stop;
    int64_t peak_kib;
    int64_t limit_kib; /* a cgroup's own, or 0 */
    bool is_new;       /* it came while the daemon watched */
    uid_t owner;
    pid_t pid;
    pid_t parent;
    uid_t uid;
    const char *texts[TEXT_COUNT]; /* empty where they do not apply */
} Series;

/* In the order of the struct. */
#define SERIES_COLUMNS \
    "id, kind, birth, start, stop, peak, own_limit, is_new, owner, pid, ppid, uid, name, comm, program, " \
    "group_name, unit, container_id, pod_uid, cgroup, pool, user, runtime, version, ending"

/* The keys in JSON. */
extern const char *const series_text_names[TEXT_COUNT];

/* How the file writes a kind. */
int64_t series_kind_code(SubjectKind kind);

/* From a row with those columns. The texts last until the statement moves on. */
Series series_from_row(Database *database, Statement *row, SubjectKind kind);

/* Binds all but the ID, as the values from 1. */
void series_bind(const Series *series, Statement *statement);

/* A copy has its texts right behind it, and takes series_size() bytes. */
size_t series_size(const Series *series);
Series *series_copy_to(Series *copy, const Series *series);

/* Returns a copy for free(), or NULL. */
Series *series_copy(const Series *series);

bool series_is_visible(const Series *series, const Viewer *viewer);

/* Members for an open object: its labels and, for a process, its start, end and peak. */
void series_render(Json *json, const Series *series, const Viewer *viewer);

static inline bool series_is_brief(const Series *series)
{
    return series->kind == SUBJECT_PROCESS && series->peak_kib < BRIEF_KIB &&
           series->stop < series->start + BRIEF_TICKS;
}
