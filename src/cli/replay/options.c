#include "cli/replay/options.h"

#include "base/text.h"
#include "base/units.h"
#include "cli/replay/heading.h"

static int reject(const Invocation *invocation, const char *name, const char *expected, Error *error)
{
    return error_set(error, -EINVAL, "--%s takes %s, not " QUOTED, name, expected,
                     invocation_option(invocation, name));
}

int read_options_parse(const Invocation *invocation, ReadOptions *ret, Error *error)
{
    static const char *const orders[] = { "dmy", "mdy", "ymd" }, *const marks[] = { "point", "comma" };
    Notation *notation = &ret->notation;
    const char *text;
    int found;

    ret->column = invocation_option(invocation, "column");
    ret->time_column = invocation_option(invocation, "time-column");
    notation->si = invocation_option(invocation, "si") != NULL;
    if ((text = invocation_option(invocation, "size-unit")) &&
        !(ret->bytes_per_unit = unit_bytes(text, notation)) &&
        (parse_size(text, &ret->bytes_per_unit) < 0 || ret->bytes_per_unit == 0))
        return reject(invocation, "size-unit", "a unit such as B, KiB or MiB, or a size such as 4KiB", error);
    if ((text = invocation_option(invocation, "time-unit")) &&
        !(notation->seconds_per_unit = unit_seconds(text)))
        return reject(invocation, "time-unit", "ns, us, ms, s, min, h or d", error);
    if ((text = invocation_option(invocation, "interval")) &&
        (parse_duration(text, &ret->interval_seconds) < 0 || ret->interval_seconds == 0 ||
         ret->interval_seconds > DAY_SECONDS))
        return reject(invocation, "interval", "a duration above 0 and up to 1d, such as 5s", error);
    if ((text = invocation_option(invocation, "date-order"))) {
        if ((found = text_find(text, orders, ARRAY_SIZE(orders))) < 0)
            return reject(invocation, "date-order", "dmy, mdy or ymd", error);
        notation->date_orders = (unsigned)DAY_FIRST << found;
    }
    if ((text = invocation_option(invocation, "decimal-mark"))) {
        if ((found = text_find(text, marks, ARRAY_SIZE(marks))) < 0)
            return reject(invocation, "decimal-mark", "point or comma", error);
        notation->decimal_mark = ".,"[found];
    }
    return 0;
}
