/* Numbers, sizes and durations as people write and read them. Parsers take the whole text, and return
 * -EINVAL when it is malformed or -ERANGE when it is too large. */
#pragma once

#include <stdint.h>

#define KIB 1024.0
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define MINUTE_SECONDS 60.0
#define HOUR_SECONDS 3600.0
#define DAY_SECONDS 86400.0

/* Decimal digits only. */
int parse_unsigned(const char *text, uint64_t max, uint64_t *ret);

/* "3" or "2.5": no sign, exponent or separator. */
int parse_decimal(const char *text, double *ret);

/* "512M", "1.5GiB" or plain bytes. K, M, G and T are powers of 1024. */
int parse_size(const char *text, double *ret_bytes);

/* "250ms", "5s", "10m", "1h", "2d" or "1h30m". Only 0 may go without a unit. */
int parse_duration(const char *text, double *ret_seconds);

/* Returned by value so that it can be used inside a printf call. */
typedef struct ShortText {
    char text[32];
} ShortText;

ShortText format_size(double bytes);       /* "1.5 GiB" */
ShortText format_duration(double seconds); /* "3h 20m" */
