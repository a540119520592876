#include "http/negotiate.h"

#include <math.h>
#include <strings.h>

/* The highest q that a header such as "gzip;q=0.5, br" gives to `name`, or -1 if it is not named. */
static double quality_of(const char *header, const char *name)
{
    double best = -1;

    while (header && *header) {
        header += strspn(header, ", \t");
        size_t length = strcspn(header, ",; \t");
        bool named = length == strlen(name) && strncasecmp(header, name, length) == 0;
        double quality = 1;

        for (header += strcspn(header, ",;"); *header == ';'; header += strcspn(header, ",;")) {
            header += 1 + strspn(header + 1, " \t");
            if (strncasecmp(header, "q=", 2) == 0)
                quality = strtod(header + 2, NULL);
        }
        if (named)
            best = fmax(best, quality);
    }
    return best;
}

MetricsFormat negotiate_format(const char *accept)
{
    double openmetrics = quality_of(accept, "application/openmetrics-text");

    return openmetrics > 0 && openmetrics >= quality_of(accept, "text/plain") ? FORMAT_OPENMETRICS
                                                                              : FORMAT_PROMETHEUS;
}

bool negotiate_gzip(const char *accept_encoding)
{
    double gzip = quality_of(accept_encoding, "gzip");

    return (gzip >= 0 ? gzip : quality_of(accept_encoding, "*")) > 0;
}
