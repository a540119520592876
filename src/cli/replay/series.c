#include "cli/replay/series.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "base/log.h"
#include "base/units.h"
#include "cli/replay/formats.h"

static int check_order(const SeriesPoint *last, const SeriesPoint *point, Error *error)
{
    static const char *const styles[] = {
        [TIME_NUMBER] = "a number",
        [TIME_ZONED] = "a date with a zone",
        [TIME_ZONELESS] = "a date without a zone",
    };

    if (point->style != last->style)
        return error_set(error, -EBADMSG, "the time is %s, but the one before is %s; write them all alike",
                         styles[point->style], styles[last->style]);
    if (point->seconds < last->seconds)
        return error_set(error, -EBADMSG, "the time goes back by %s; give one series, oldest first%s",
                         format_duration(last->seconds - point->seconds).text,
                         point->style == TIME_ZONELESS ? ", and in UTC if the clocks were changed" : "");
    if (point->seconds == last->seconds && islessgreater(point->bytes, last->bytes))
        return error_set(error, -EBADMSG,
                         "a second size for the same time; give one series, with its times in full");
    return 0;
}

int series_add(Series *series, const SeriesPoint *point, Error *error)
{
    int r = series->points > 0 ? check_order(&series->last, point, error) : 0;
    if (r < 0)
        return r;

    series->last = *point;
    series->points++;
    series->values += !isnan(point->bytes);
    r = series->request->visit(point, series->request->context, error);
    series->visit_failed = r < 0;
    return r;
}

static bool starts_like_json(const char *text)
{
    text += strspn(text, " \t\r\n");
    return text[0] == '{' || (text[0] == '[' && strspn(text + 1, " \t\r\n{]") > 0);
}

static int read_any_format(Series *series, int fd, Error *error)
{
    int r = input_open(&series->input, fd, error);
    if (r < 0)
        return r;

    bool json = starts_like_json(input_peek(&series->input));
    r = json ? series_read_prometheus(series, error) : series_read_csv(series, error);
    if (r < 0 || series->values > 0)
        return r;
    series->line = 0;
    return error_set(error, -EBADMSG, "no samples; expected rows of a time and a size");
}

int series_read(int fd, const SeriesRequest *request, Error *error)
{
    Series series = { .request = request, .notation.si = request->si };

    int r = read_any_format(&series, fd, error);
    input_done(&series.input);
    if (r >= 0 && series.notation.doubtful_unit)
        log_warning("%s: kB, MB and GB were read as powers of 1024; if they are powers of 1000, as in "
                    "Grafana, add --si",
                    request->name);
    if (r >= 0 || series.visit_failed)
        return r;
    return series.line > 0 ? error_prefix(error, r, "%.200s:%" PRIu64 ": ", request->name, series.line)
                           : error_prefix(error, r, "%.200s: ", request->name);
}
