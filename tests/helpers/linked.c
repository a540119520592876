/* A user of memmon.h, which the test builds with the flags from memmon.pc. As subject.c does, it prints
 * "ok PID", and answers each command with "ok NUMBER".
 *
 *   enable BYTES             start sampling at this interval
 *   disable
 *   statistic NAME           answer with one of the statistics
 *   pool NAME USED LIMIT
 *   churn COUNT              allocate and free so many objects of 1,000 bytes */

#include <err.h>
#include <memmon.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *next_word(char **line)
{
    return *line ? strsep(line, " \n") : "";
}

static uint64_t next_number(char **line)
{
    return strtoull(next_word(line), NULL, 10);
}

static long statistic(const char *name)
{
    struct memmon_statistics statistics;

    if (memmon_read_statistics(&statistics, sizeof statistics) < 0)
        errx(EXIT_FAILURE, "cannot read the statistics");
    if (strcmp(name, "samples") == 0)
        return (long)statistics.samples;
    if (strcmp(name, "freed_samples") == 0)
        return (long)statistics.freed_samples;
    if (strcmp(name, "allocated_bytes") == 0)
        return (long)statistics.allocated_bytes;
    errx(EXIT_FAILURE, "unknown statistic \"%s\"", name);
}

static long report_pool(char *line)
{
    const char *name = next_word(&line);
    uint64_t used_bytes = next_number(&line);

    return memmon_report_pool(name, used_bytes, next_number(&line));
}

static long churn(uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        void *volatile object = malloc(1000);
        free(object);
    }
    return 0;
}

static long run(char *line)
{
    const char *name = next_word(&line);

    if (strcmp(name, "enable") == 0)
        return memmon_enable_sampling(next_number(&line), MEMMON_DEFAULT_GARBAGE);
    if (strcmp(name, "disable") == 0)
        return memmon_disable_sampling();
    if (strcmp(name, "statistic") == 0)
        return statistic(next_word(&line));
    if (strcmp(name, "pool") == 0)
        return report_pool(line);
    if (strcmp(name, "churn") == 0)
        return churn(next_number(&line));
    errx(EXIT_FAILURE, "unknown command \"%s\"", name);
}

int main(void)
{
    char line[256];

    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("ok %d\n", getpid());
    while (fgets(line, sizeof line, stdin))
        printf("ok %ld\n", run(line));
    return EXIT_SUCCESS;
}
