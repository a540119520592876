#include "model/earlyoom.h"

#include <getopt.h>

#include "base/macros.h"

#define DEFAULT_PERCENT 10

enum {
    MAX_ARGUMENTS = 64
};

/* "10" or "10,5", for SIGTERM and for SIGKILL. earlyoom raises the first to the second. */
static double read_pair(const char *text)
{
    char *end;
    double first = strtod(text, &end);

    return fmax(fmax(first, *end == ',' ? strtod(end + 1, NULL) : 0), 0);
}

Earlyoom earlyoom_from_arguments(char *arguments, size_t length)
{
    static const struct option options[] = {
        { "dryrun", no_argument, NULL, 'D' },
        { "prefer", required_argument, NULL, 0 },
        { "avoid", required_argument, NULL, 0 },
        { "ignore", required_argument, NULL, 0 },
        { 0 },
    };
    Earlyoom earlyoom = { true, { NAN, NAN }, { NAN, NAN } };
    char *words[MAX_ARGUMENTS + 1] = { 0 };
    int count = 0;

    for (char *end; count < MAX_ARGUMENTS && length > 0 && (end = memchr(arguments, '\0', length));
         arguments = end + 1) {
        words[count++] = arguments;
        length -= (size_t)(end + 1 - arguments);
    }
    optind = 0;
    for (int option;
         count > 0 && (option = getopt_long(count, words, ":m:s:M:S:N:P:r:", options, NULL)) != -1;) {
        Threshold *threshold = option == 'm' || option == 'M' ? &earlyoom.memory : &earlyoom.swap;

        if (option == 'm' || option == 's')
            threshold->percent = read_pair(optarg);
        else if (option == 'M' || option == 'S')
            threshold->bytes = read_pair(optarg) * 1024;
        else if (option == 'D')
            earlyoom.kills = false;
    }
    return earlyoom;
}

static double threshold_bytes(Threshold threshold, double total_bytes)
{
    double bytes = fmin(threshold.percent / 100 * total_bytes, threshold.bytes);

    return floor(fmin(isnan(bytes) ? DEFAULT_PERCENT / 100.0 * total_bytes : bytes, total_bytes));
}

Headroom earlyoom_headroom(const Earlyoom *earlyoom, const Meminfo *memory, Headroom room)
{
    if (!earlyoom->kills || isnan(room.headroom_bytes))
        return room;

    double kept = threshold_bytes(earlyoom->memory, memory->total_bytes);
    double kept_swap = threshold_bytes(earlyoom->swap, memory->swap_total_bytes);
    double swap = fmax(memory->swap_free_bytes - kept_swap, 0);

    /* What may not use that much swap never wakes earlyoom, and meets the kernel's limit. */
    if (room.swap_bytes < swap)
        return room;
    room.limit_bytes -= kept + kept_swap;
    room.headroom_bytes = fmax(memory->available_bytes - kept, 0) + swap;
    room.swap_bytes = swap;
    return room;
}
