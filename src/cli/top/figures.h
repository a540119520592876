/* A subject of the API as the pieces of text that the screens of memmon top share. */
#pragma once

#include "base/buffer.h"
#include "base/cjson.h"
#include "base/units.h"
#include "cli/top/terminal.h"
#include "fields/fields.h"

/* "-" if it is unknown, and for no alert. */
ShortText top_figure(const cJSON *row, FieldId id);
Style top_alert_style(const cJSON *row);
void top_append_name(Buffer *output, SubjectKind kind, const cJSON *row);

/* History is thinned with age. This gives the highest consumption in each of `count` even steps over its last
 * `max_seconds`. Returns the time that they span, or -1 if there is no history. */
double top_resample(const cJSON *row, double max_seconds, double *values, int count);

void top_append_sparkline(Buffer *output, const cJSON *row, int width);
