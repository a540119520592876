#include "cli/replay/series.h"

#include <math.h>

#include "base/buffer.h"
#include "base/units.h"

void series_done(Series *series)
{
    free(series->name);
    free(series->points);
}

void recording_clear(Recording *recording)
{
    for (size_t i = 0; i < recording->count; i++)
        series_done(&recording->series[i]);
    free(recording->series);
    *recording = (Recording){ recording->name, recording->options, .notation = recording->notation };
}

int recording_add_series(Recording *recording, const char *name, double named_unit, Error *error)
{
    if (recording->count == RECORDING_MAX_SERIES)
        return error_set(error, -EBADMSG, "more than %d series; export fewer", RECORDING_MAX_SERIES);
    if (array_reserve(&recording->series, &recording->capacity, recording->count + 1, sizeof(Series)) < 0)
        return error_set(error, -ENOMEM, "out of memory");

    Series *series = &recording->series[recording->count++];
    *series = (Series){ .name = strdup(name), .named_unit = named_unit };
    return series->name ? 0 : error_set(error, -ENOMEM, "out of memory");
}

int series_add(Recording *recording, Series *series, SeriesPoint point, const char *size, Error *error)
{
    double unit = recording->options->bytes_per_unit ?: MAX(series->named_unit, 1);

    int r = cell_parse_size(size, unit, &recording->notation, &point.bytes,
                            series->failures > 0 ? error : &series->failure);
    if (r < 0) {
        series->failure_line = series->failures++ > 0 ? series->failure_line : point.line;
        return 0;
    }
    if (++recording->points > RECORDING_MAX_POINTS)
        return error_set(error, -EBADMSG, "more than %d samples; add --column, or give a shorter time",
                         RECORDING_MAX_POINTS);
    if (array_reserve(&series->points, &series->capacity, series->count + 1, sizeof point) < 0)
        return error_set(error, -ENOMEM, "out of memory");

    series->points[series->count++] = point;
    series->values += !isnan(point.bytes);
    series->cell_has_unit |= r == 0 && !isnan(point.bytes);
    series->bare_peak = r > 0 ? MAX(series->bare_peak, point.bytes) : series->bare_peak;
    return 0;
}

/* A time that lacks its day or its year starts again at midnight, or at New Year. */
static void unwrap(Series *series)
{
    TimeStyle style = series->points[0].style;
    double period = style == TIME_OF_DAY ? DAY_SECONDS : style == TIME_YEARLESS ? 365 * DAY_SECONDS : 0;

    for (SeriesPoint *point = series->points + 1; period > 0 && point < series->points + series->count;
         point++)
        point->seconds += period * fmax(0, ceil((point[-1].seconds - point->seconds) / period - 0.5));
}

int series_put_in_order(Recording *recording, Series *series, Error *error)
{
    SeriesPoint *first = series->points, *last = first + series->count - 1;
    double direction = 0;

    unwrap(series);
    for (const SeriesPoint *point = first + 1; point <= last; point++) {
        double step = point->seconds - point[-1].seconds;

        recording->line = point->line;
        direction = direction ?: step;
        if (point->style != first->style)
            return error_set(error, -EBADMSG,
                             "the time is not written like the one before; write them all "
                             "as numbers or all as dates, with a zone or without");
        if (step * direction < 0)
            return error_set(error, -EEXIST, "the time goes %s by %s; sort the rows by time%s",
                             step < 0 ? "back" : "forward", format_duration(fabs(step)).text,
                             point->style == TIME_ZONELESS ? ", and give UTC if the clocks were changed"
                                                           : "");
        if (step == 0 && islessgreater(point->bytes, point[-1].bytes))
            return error_set(error, -EEXIST,
                             "a second size for the same time; give the times in full, or add "
                             "--time-column or --interval");
    }
    for (; direction < 0 && first < last; first++, last--) {
        SeriesPoint newer = *first;
        *first = *last;
        *last = newer;
    }
    recording->line = 0;
    return 0;
}
