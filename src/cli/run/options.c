#include "cli/run/options.h"

#include <math.h>

#include "base/units.h"

/* Finer than on a server, so that 100 KB are seen and two profiles can be compared. */
#define DEFAULT_SAMPLE_BYTES (16 * KIB)
#define MAX_SAMPLE_BYTES GIB

/* A leak of just the threshold gets the first many samples, and so is known to within 10%. With fewer than
 * the second, chance would decide. */
#define SAMPLES_PER_LEAK 100
#define MIN_SAMPLES_PER_LEAK 8

enum {
    DEFAULT_STACKS = 3
};

static int read_size(const Invocation *invocation, const char *name, double *ret, Error *error)
{
    const char *text = invocation_option(invocation, name);

    *ret = NAN;
    if (text && parse_size(text, ret) < 0)
        return error_set(error, -EINVAL, "--%s takes a size such as 32K or 512M, not \"%.80s\"", name, text);
    return 0;
}

int run_options_read(const Invocation *invocation, RunOptions *ret, Error *error)
{
    RunOptions options = { .has_agents = !invocation_option(invocation, "no-agent") };
    int r = read_size(invocation, "max-peak", &options.max_peak_bytes, error)
                ?: read_size(invocation, "max-leak", &options.max_leak_bytes, error)
                ?: read_size(invocation, "sample-bytes", &options.sample_bytes, error)
                ?: invocation_count(invocation, "limit", &options.stacks, error);
    const char *variable = getenv("MEMMON_SAMPLE_BYTES");
    bool checks_leaks = !isnan(options.max_leak_bytes);

    if (r < 0)
        return r;
    if (!options.has_agents && (checks_leaks || !isnan(options.sample_bytes)))
        return error_set(error, -EINVAL, "--%s needs the agents, which --no-agent leaves out",
                         checks_leaks ? "max-leak" : "sample-bytes");
    if (options.sample_bytes > MAX_SAMPLE_BYTES)
        return error_set(error, -EINVAL, "--sample-bytes can be 1G at most");
    if (options.sample_bytes > options.max_leak_bytes / MIN_SAMPLES_PER_LEAK)
        return error_set(
            error, -EINVAL,
            "samples that are %s apart could miss a leak of %s; leave out --sample-bytes, or give %.0f "
            "at most",
            format_size(options.sample_bytes).text, format_size(options.max_leak_bytes).text,
            floor(options.max_leak_bytes / MIN_SAMPLES_PER_LEAK));
    if (isnan(options.sample_bytes) && (checks_leaks || !variable))
        options.sample_bytes = fmin(options.max_leak_bytes / SAMPLES_PER_LEAK, DEFAULT_SAMPLE_BYTES);
    else if (isnan(options.sample_bytes) &&
             (parse_size(variable, &options.sample_bytes) < 0 || options.sample_bytes > MAX_SAMPLE_BYTES))
        options.sample_bytes = NAN;
    options.sample_bytes = floor(options.sample_bytes);
    options.stacks = options.stacks ?: DEFAULT_STACKS;
    *ret = options;
    return 0;
}
