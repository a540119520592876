#include "cli/replay/read.h"

#include "base/log.h"
#include "base/units.h"
#include "cli/replay/heading.h"
#include "cli/replay/input.h"

/* No process is this small, so such numbers are not bytes. */
#define IMPLAUSIBLE_PEAK_BYTES (32 * KIB)

/* How surely a series is one of memory. Only the surest are replayed. */
typedef enum Rank {
    RANK_UNWANTED,
    RANK_TEXT,
    RANK_NO_SIZE,
    RANK_NO_UNIT,
    RANK_UNKNOWN_UNIT,
    RANK_SIZE,
    RANK_NAMED,
} Rank;

/* "web" is a part of "4211 web" and of {pod="web"}, but not of "web-2". */
static bool has_part(const char *name, const char *part)
{
    for (const char *at = name; *at && (at = strcasestr(at, part)); at++)
        if ((at == name || strchr(" \"{,", at[-1])) && strchr(" \"{},", at[strlen(part)]))
            return true;
    return false;
}

static Rank rank_of(const Recording *recording, const Series *series)
{
    const char *wanted = recording->column_found ? NULL : recording->options->column;

    if (wanted && !has_part(series->name, wanted))
        return RANK_UNWANTED;
    if (series->values == 0 || series->failures > series->values)
        return RANK_TEXT;
    if (wanted && streq(series->name, wanted))
        return RANK_NAMED;
    if (series->named_unit > 0 || series->cell_has_unit)
        return RANK_SIZE;
    return series->named_unit == 0              ? RANK_NO_UNIT
           : series->named_unit == UNIT_NO_SIZE ? RANK_NO_SIZE
                                                : RANK_UNKNOWN_UNIT;
}

static int choose_series(Recording *recording, Buffer *passed_over, Error *error)
{
    Rank best = RANK_UNWANTED;
    size_t kept = 0;

    for (size_t i = 0; i < recording->count; i++)
        best = MAX(best, rank_of(recording, &recording->series[i]));
    for (size_t i = 0; i < recording->count; i++) {
        Series *series = &recording->series[i];
        Rank rank = rank_of(recording, series);

        /* Beside "limit (MiB)", a bare "rss" is memory too. */
        if (best > RANK_UNWANTED && (rank == best || (best == RANK_SIZE && rank >= RANK_NO_UNIT &&
                                                      heading_names_memory(series->name)))) {
            recording->series[kept++] = *series;
            continue;
        }
        if (series->values > 0 && passed_over->length < 200)
            buffer_printf(passed_over, "%s" QUOTED, passed_over->length > 0 ? ", " : "", series->name);
        series_done(series);
    }
    recording->count = kept;
    if (kept == 0 && passed_over->length > 0)
        return error_set(error, -EEXIST, "no series is named " QUOTED "; --column takes a name such as %s",
                         recording->options->column, buffer_text(passed_over));
    for (size_t i = 0; i < kept; i++)
        if (recording->series[i].failures > 0) {
            recording->line = recording->series[i].failure_line;
            *error = recording->series[i].failure;
            return -EBADMSG;
        }
    return best > RANK_TEXT ? 0
                            : error_set(error, -EBADMSG, "no samples; expected rows of a time and a size");
}

/* Returns 1 if numbers without a unit are taken for bytes. */
static int check_units(const Recording *recording, Error *error)
{
    const Series *largest = NULL;

    for (size_t i = 0; i < recording->count && !recording->options->bytes_per_unit; i++) {
        const Series *series = &recording->series[i];

        if (series->named_unit > 0 || series->bare_peak == 0)
            continue;
        if (series->named_unit == UNIT_NO_SIZE)
            return error_set(error, -EBADMSG,
                             QUOTED " is not a size; pick one with --column, or say what 1 "
                                    "stands for, as in --size-unit 4KiB",
                             series->name);
        if (!largest || series->named_unit == UNIT_UNKNOWN ||
            (largest->named_unit == 0 && series->bare_peak > largest->bare_peak))
            largest = series;
    }
    if (largest && (largest->named_unit == UNIT_UNKNOWN || recording->title_has_unit ||
                    largest->bare_peak < IMPLAUSIBLE_PEAK_BYTES))
        return error_set(error, -EBADMSG,
                         "cannot tell the unit of " QUOTED ", which peaks at %.10g; add "
                         "--size-unit, as in --size-unit MiB, or pick another --column",
                         largest->name, largest->bare_peak);
    return largest != NULL;
}

static int read_text(Recording *recording, const char *text, bool any_label, Buffer *passed_over,
                     Error *error)
{
    const char *start = text + strspn(text, " \t\r\n");
    bool json = start[0] == '{' || (start[0] == '[' && strspn(start + 1, " \t\r\n{]") > 0);
    Error *doubt = &recording->notation.doubt;
    int r = 0;

    /* A cell in doubt is read again, with what the rest of the file has shown. */
    for (int pass = 0; r >= 0 && pass < 2 && (pass == 0 || doubt->message[0]); pass++) {
        recording_clear(recording);
        doubt->message[0] = '\0';
        r = json ? prometheus_read(recording, text, error) : table_read(recording, text, any_label, error);
    }
    if (r < 0)
        return r;
    recording->line = 0;
    if (doubt->message[0])
        return error_set(error, -EBADMSG, "%s", doubt->message);

    buffer_clear(passed_over);
    r = choose_series(recording, passed_over, error);
    for (size_t i = 0; r >= 0 && i < recording->count; i++)
        r = series_put_in_order(recording, &recording->series[i], error);
    return r < 0 ? r : check_units(recording, error);
}

static void log_assumptions(const Recording *recording, bool assumed_bytes, const Buffer *passed_over)
{
    const char *name = recording->name;

    if (passed_over->length > 0 && !recording->options->column)
        log_warning("%s: left out %s; --column picks a series", name, passed_over->data);
    if (assumed_bytes)
        log_warning("%s: the sizes have no unit, and were read as bytes; --size-unit gives one", name);
    if (recording->assumed_seconds)
        log_warning("%s: the times have no unit, and were read as seconds; --time-unit gives one", name);
    if (recording->notation.doubtful_clock)
        log_warning("%s: times such as 12:07 were read as hours and minutes", name);
    if (recording->notation.doubtful_unit)
        log_warning("%s: kB, MB and GB were read as powers of 1024; if they are powers of 1000, add --si",
                    name);
}

int recording_read(Recording *recording, int fd, Error *error)
{
    CLEANUP(buffer_done) Buffer storage = { 0 }, passed_over = { 0 };
    const char *text = input_read(fd, &storage, error);

    recording->notation = recording->options->notation;
    int r = text ? read_text(recording, text, false, &passed_over, error) : -EBADMSG;
    /* Times that repeat, or a name that was not found, may mean labels under some unusual heading. */
    if (r == -EEXIST)
        r = read_text(recording, text, true, &passed_over, error);
    if (r >= 0) {
        log_assumptions(recording, r > 0, &passed_over);
        return 0;
    }
    r = r == -EEXIST ? -EBADMSG : r;
    return recording->line > 0 ? error_prefix(error, r, "%.200s:%u: ", recording->name, recording->line)
                               : error_prefix(error, r, "%.200s: ", recording->name);
}
