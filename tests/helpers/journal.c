/* Preloaded, this shows a text file to a reader of the journal. The file is $TEST_JOURNAL_FILE, and each line
 * is an entry of this boot, with tabs between its parts:
 *
 *     MONOTONIC-MICROSECONDS  UNIX-MICROSECONDS  NAME=VALUE...
 *
 * Each time that the journal is opened, a byte is added to $TEST_JOURNAL_READS. */

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <systemd/sd-journal.h>

#include "base/macros.h"

struct sd_journal {
    FILE *file;
    char entry[4096];
    char matches[8][128];
    size_t match_count;
    uint64_t start_us;
};

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the header abbreviates them */
int sd_journal_open(sd_journal **ret, UNUSED int flags)
{
    CLEANUP(closep) int reads = open(getenv("TEST_JOURNAL_READS") ?: "", O_WRONLY | O_APPEND | O_CLOEXEC);
    CLEANUP(freep) sd_journal *journal = calloc(1, sizeof *journal);

    if (!journal || write(reads, ".", 1) < 0 ||
        !(journal->file = fopen(getenv("TEST_JOURNAL_FILE") ?: "", "re")))
        return -errno;
    *ret = TAKE_POINTER(journal);
    return 0;
}

void sd_journal_close(sd_journal *journal)
{
    if (journal)
        fclose(journal->file);
    free(journal);
}

void sd_journal_flush_matches(sd_journal *journal)
{
    journal->match_count = 0;
}

int sd_journal_add_match(sd_journal *journal, const void *match, UNUSED size_t size)
{
    if (journal->match_count == ARRAY_SIZE(journal->matches))
        return -E2BIG;
    if (!skip_prefix(match, "_BOOT_ID="))
        snprintf(journal->matches[journal->match_count++], sizeof journal->matches[0], "\t%s\t",
                 (const char *)match);
    return 0;
}

int sd_journal_seek_monotonic_usec(sd_journal *journal, UNUSED sd_id128_t boot, uint64_t microseconds)
{
    journal->start_us = microseconds;
    return fseek(journal->file, 0, SEEK_SET) < 0 ? -errno : 0;
}

int sd_journal_seek_head(sd_journal *journal)
{
    return sd_journal_seek_monotonic_usec(journal, SD_ID128_NULL, 0);
}

/* Of the matches on one field any will do, and each field needs one. */
static bool fits(const sd_journal *journal)
{
    for (size_t i = 0; i < journal->match_count; i++) {
        bool found = false;

        for (size_t j = 0; j < journal->match_count; j++)
            found |= strncmp(journal->matches[i], journal->matches[j],
                             strcspn(journal->matches[i], "=") + 1) == 0 &&
                     strstr(journal->entry, journal->matches[j]);
        if (!found)
            return false;
    }
    return strtoull(journal->entry, NULL, 10) >= journal->start_us;
}

int sd_journal_next(sd_journal *journal)
{
    for (char *end; fgets(journal->entry, sizeof journal->entry, journal->file) &&
                    (end = strchr(journal->entry, '\n'));) {
        *end = '\t';
        if (fits(journal))
            return 1;
    }
    return 0;
}

int sd_journal_get_data(sd_journal *journal, const char *name, const void **ret, size_t *ret_length)
{
    char start[128];

    snprintf(start, sizeof start, "\t%s=", name);
    const char *field = strstr(journal->entry, start);
    if (!field)
        return -ENOENT;
    *ret = field + 1;
    *ret_length = strcspn(field + 1, "\t");
    return 0;
}

int sd_journal_get_monotonic_usec(sd_journal *journal, uint64_t *ret, UNUSED sd_id128_t *ret_boot)
{
    *ret = strtoull(journal->entry, NULL, 10);
    return 0;
}

int sd_journal_get_realtime_usec(sd_journal *journal, uint64_t *ret)
{
    *ret = strtoull(journal->entry + strcspn(journal->entry, "\t"), NULL, 10);
    return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
