#include "harness.h"
#include "http/negotiate.h"

TEST(openmetrics_is_served_only_to_those_who_prefer_it)
{
    ck_assert_int_eq(negotiate_format(NULL), FORMAT_PROMETHEUS);
    ck_assert_int_eq(negotiate_format("*/*"), FORMAT_PROMETHEUS);
    ck_assert_int_eq(negotiate_format("application/openmetrics-text;q=0"), FORMAT_PROMETHEUS);
    ck_assert_int_eq(negotiate_format("application/openmetrics-text; q=0.4, text/plain"), FORMAT_PROMETHEUS);
    ck_assert_int_eq(negotiate_format("application/openmetrics-text;version=1.0.0;q=0.5,text/plain;q=0.3"),
                     FORMAT_OPENMETRICS);
}

TEST(gzip_is_used_unless_it_is_unnamed_or_refused)
{
    ck_assert(negotiate_gzip("br, GZIP") && negotiate_gzip("*") && negotiate_gzip("gzip ; q=0.1"));
    ck_assert(!negotiate_gzip(NULL) && !negotiate_gzip("notgzip") && !negotiate_gzip("*, gzip;q=0"));
}

TEST(junk_before_a_comma_does_not_hide_what_follows)
{
    for (int round = 0; round < 5000; round++) {
        char header[64];
        random_text(header, 40, "gzipq=;, \t0.1*");
        memcpy(header + strlen(header), ",gzip", sizeof ",gzip");
        assert_that(negotiate_gzip(header), "%s", header);
    }
}
