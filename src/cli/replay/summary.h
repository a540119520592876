/* What a whole replay came to, in constant memory. Start from `{ 0 }`. */
#pragma once

#include "cli/output/plot.h"
#include "cli/replay/series.h"
#include "fields/figures.h"

enum {
    REPLAY_FIELD_COUNT = 17,
    SUMMARY_MAX_ALERTS = 20,
};

/* The fields that a series and a limit determine, in the order of the output. */
extern const FieldId replay_fields[REPLAY_FIELD_COUNT];

/* A stretch of time at one level of alert. */
typedef struct AlertSpan {
    Alert level;
    double start_seconds;
    double end_seconds; /* NAN while it lasts */
} AlertSpan;

typedef struct Summary {
    uint64_t samples;
    uint64_t missing; /* rows without a value */
    SeriesPoint first;
    SeriesPoint last;
    Figures figures; /* of the last sample */
    bool has_grown;
    double first_growing_seconds;
    uint64_t alert_count;
    AlertSpan alerts[SUMMARY_MAX_ALERTS]; /* the earliest, and in the last place the latest */
    Plot plot;
} Summary;

/* `figures` is not read for a point without a value. */
void summary_add(Summary *summary, const SeriesPoint *point, const Figures *figures);

/* These need at least one sample. A failed allocation shows in `output`. */
void summary_write_text(const Summary *summary, int width, Buffer *output);
void summary_write_json(const Summary *summary, Buffer *output);
