/* The syntax of Prometheus text 0.0.4 and of OpenMetrics. */
#pragma once

#include "base/buffer.h"

typedef enum MetricsFormat {
    FORMAT_PROMETHEUS,
    FORMAT_OPENMETRICS,
    FORMAT_COUNT,
} MetricsFormat;

typedef struct Exposition {
    Buffer *output;
    MetricsFormat format;
    const char *name; /* of the current family */
    const char *help; /* until its header has been written */
} Exposition;

/* Starts a family, which is a counter if its name ends in "_total". Nothing is written unless a sample
 * follows. Both strings must last until the next family. */
void exposition_family(Exposition *exposition, const char *name, const char *help);

/* `labels` is from exposition_append_label(), or empty. NAN writes nothing: unknown is absent. */
void exposition_sample(Exposition *exposition, const char *labels, double value, unsigned decimals);

void exposition_end(Exposition *exposition);

/* Appends name="value" to a list of labels that starts at `start`. An empty value is left out. */
void exposition_append_label(Buffer *labels, size_t start, const char *name, const char *value);
