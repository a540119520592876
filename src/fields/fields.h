/* The one table of figures. It gives the JSON keys, the metric names and the command line's columns, and a
 * test holds memmond-metrics(7) against it. Names are public: add, but never rename or remove. */
#pragma once

#include <stdbool.h>

typedef enum SubjectKind {
    SUBJECT_HOST,
    SUBJECT_CGROUP,
    SUBJECT_GROUP,
    SUBJECT_PROCESS,
    SUBJECT_POOL,
    SUBJECT_KIND_COUNT,
} SubjectKind;

typedef enum FieldId {
    FIELD_CONSUMPTION,
    FIELD_AVERAGE,
    FIELD_DEVIATION,
    FIELD_PADDED,
    FIELD_PEAK,
    FIELD_RECENT_PEAK,
    FIELD_OBSERVED,
    FIELD_DEMAND,
    FIELD_DESIRED,
    FIELD_CEILING,
    FIELD_LIMIT,
    FIELD_HEADROOM,
    FIELD_SWAP_HEADROOM,
    FIELD_SURPLUS,
    FIELD_GROWTH,
    FIELD_TIME_TO_LIMIT,
    FIELD_TREND,
    FIELD_ALERT,
    FIELD_RESIDENT,
    FIELD_ANON,
    FIELD_FILE,
    FIELD_SHMEM,
    FIELD_SWAP,
    FIELD_HUGETLB,
    FIELD_VIRTUAL,
    FIELD_MINOR_FAULTS,
    FIELD_MAJOR_FAULTS,
    FIELD_PEAK_RESIDENT,
    FIELD_BEYOND_HEAP,
    FIELD_PSS,
    FIELD_SWAP_PSS,
    FIELD_USS,
    FIELD_LAZY_FREE,
    FIELD_PSS_AGE,
    FIELD_PROCESSES,
    FIELD_GROWING_PROCESSES,
    FIELD_MAX_PROCESS_CONSUMPTION,
    FIELD_TOTAL,
    FIELD_AVAILABLE,
    FIELD_USAGE,
    FIELD_WORKING_SET,
    FIELD_OWN_LIMIT,
    FIELD_HIGH,
    FIELD_OOM_KILLS,
    FIELD_PRESSURE_SOME,
    FIELD_PRESSURE_FULL,
    FIELD_USED,
    FIELD_COMMITTED,
    FIELD_PROVEN,
    FIELD_COLLECTIONS,
    FIELD_FULL_COLLECTIONS,
    FIELD_OOM_ERRORS,
    FIELD_KERNEL,
    FIELD_SOCKET,
    FIELD_UNCERTAIN,
    FIELD_COUNT,
} FieldId;

typedef enum FieldUnit {
    UNIT_BYTES,
    UNIT_BYTES_PER_SECOND,
    UNIT_SECONDS,
    UNIT_COUNT,
    UNIT_WORD, /* see field_word() */
} FieldUnit;

typedef struct Field {
    const char *name;
    FieldUnit unit;
    unsigned subjects; /* a bit for each SubjectKind */
    const char *title; /* for people */
    const char *help;  /* no backslash, quote or newline: it is exported unescaped */
} Field;

typedef struct SubjectNames {
    const char *singular; /* in metric names */
    const char *plural;   /* in routes; NULL for the host */
    const char *key;      /* the label that identifies one; NULL for the host */
} SubjectNames;

extern const Field fields[FIELD_COUNT];
extern const SubjectNames subject_names[SUBJECT_KIND_COUNT];

/* For files, so that the order of SubjectKind is free to change. */
extern const char subject_kind_letters[SUBJECT_KIND_COUNT];

/* Both return -1 for an unknown name. */
int field_from_name(const char *name);
int subject_kind_from_name(const char *singular);

/* A field that is a word in JSON is a number under another name in Prometheus. */
const char *field_word(FieldId id, double value);
const char *field_metric_name(FieldId id);
double field_metric_value(FieldId id, double value);

unsigned field_decimals(FieldId id);

static inline bool field_applies(FieldId id, SubjectKind kind)
{
    return fields[id].subjects & 1U << kind;
}
