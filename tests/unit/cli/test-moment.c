#include <time.h>

#include "cli/moment.h"
#include "harness.h"

/* Monday 2026-03-30 01:00:00 in Berlin, where the day before had 23 hours. */
#define NOW 1774825200.0

static double parsed(const char *text)
{
    double time = NAN;

    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
    tzset();
    return moment_parse(text, NOW, &time) < 0 ? NAN : time - NOW;
}

TEST(times_are_read_as_journalctl_reads_them)
{
    static const struct {
        const char *text;
        double seconds;
    } cases[] = {
        { "now", 0 },
        { "00:30", -1800 },
        { "0:30:15", -1785 },
        { "23:50", -4200 },
        { "today", -3600 },
        { "yesterday", -86400 },
        { "Yesterday 23:00", -7200 },
        { "-2h", -7200 },
        { "-1h 30min", -5400 },
        { "2 days ago", -172800 },
        { "-1w", -604800 },
        { " -90s ", -90 },
        { "2026-03-30", -3600 },
        { "2026-03-30 00:59", -60 },
        { "Mon 2026-03-30 00:59:59.5", -0.5 },
        { "2026-03-29T23:00:00Z", 0 },
        { "2026-03-29 23:00 UTC", 0 },
        { "2026-03-30T00:00:00+01:00", 0 },
        { "1774825199", -1 },
        { "@1774825190.5", -9.5 },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        ck_assert_msg(parsed(cases[i].text) == cases[i].seconds, "%s is %f", cases[i].text,
                      parsed(cases[i].text));
}

TEST(what_is_unclear_is_refused)
{
    static const char *const texts[] = { "",           "0312",          "2h",
                                         "-2",         "-2 fortnights", "25:00",
                                         "2026-02-30", "03/04/2026",    "1774825200000",
                                         "03:12 pm",   "yesterdays",    "-" };
    char text[80];

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        ck_assert_msg(isnan(parsed(texts[i])), "%s is taken", texts[i]);
    for (int trial = 0; trial < 5000; trial++) {
        random_text(text, trial % 2 ? 12 : sizeof text, "0123456789:-+.@ TZhd");
        assert_that(!(parsed(text) < -NOW), "%s", text);
    }
}
