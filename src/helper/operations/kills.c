#include "helper/operations/kills.h"

#include <assert.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <systemd/sd-journal.h>

#include "base/clock.h"
#include "procfs/scan.h"

/* journald sets this field from the sender's cgroup, and only root can make a unit of the system. */
#define OOMD_MATCH "_SYSTEMD_UNIT=systemd-oomd.service"
#define EARLYOOM_MATCH "_SYSTEMD_UNIT=earlyoom.service"
#define KUBELET_MATCH "_SYSTEMD_UNIT=kubelet.service"

/* The journal lacks the numbers of the kernel's records, so there a position is a time, with this mark. A
 * host may go from one source to the other within a boot. */
#define JOURNAL_POSITION (UINT64_C(1) << 62)

enum {
    /* What earlyoom wrote before tells whether a victim is new. */
    LOOK_BACK_US = 60000000,
    LATEST_US = 10000000,
    FIELD_SIZE = 4096,
};

static_assert(sizeof(KillPage) <= HELPER_MAX_RESULT_BYTES, "it must fit in a reply");

/* Has it show only this boot's entries that fit the matches: either, if they are of one field, or else both.
 */
static int select_entries(sd_journal *journal, const char *match, const char *other, sd_id128_t *ret_boot)
{
    char boot[64];
    int r = sd_id128_get_boot(ret_boot);

    if (r < 0)
        return r;
    snprintf(boot, sizeof boot, "_BOOT_ID=" SD_ID128_FORMAT_STR, SD_ID128_FORMAT_VAL(*ret_boot));
    sd_journal_flush_matches(journal);
    if ((r = sd_journal_add_match(journal, boot, 0)) < 0 || (r = sd_journal_add_match(journal, match, 0)) < 0)
        return r;
    return sd_journal_add_match(journal, other, 0);
}

/* The clock of the kernel's log drifts, and stops in a suspend. journald noted when each record came. */
static void look_up_times(KillPage *page)
{
    CLEANUP(sd_journal_closep) sd_journal *journal = NULL;

    if (sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM) < 0)
        return;
    for (KillReport *report = page->reports; report < page->reports + page->count; report++) {
        char match[64];
        sd_id128_t boot;
        uint64_t unix_us;

        snprintf(match, sizeof match, "_SOURCE_MONOTONIC_TIMESTAMP=%" PRIu64, report->log_us);
        if (select_entries(journal, match, "_TRANSPORT=kernel", &boot) >= 0 &&
            sd_journal_seek_head(journal) >= 0 && sd_journal_next(journal) > 0 &&
            sd_journal_get_realtime_usec(journal, &unix_us) >= 0)
            report->unix_time = (double)unix_us / 1e6;
    }
}

/* It reads from the start, since a report may have begun before the position that is asked for. */
static int read_kmsg(const KillQuery *query, KillPage *page)
{
    CLEANUP(closep) int fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    double now = clock_seconds(CLOCK_REALTIME), log_start = now - clock_seconds(CLOCK_MONOTONIC);
    char record[KMSG_RECORD_SIZE + 1];
    KmsgParser parser = { 0 };
    KillReport report;

    if (fd < 0)
        return -errno;
    while (page->count < KILL_PAGE_REPORTS) {
        ssize_t length = read(fd, record, sizeof record - 1);

        if (length < 0 && errno == EAGAIN)
            break;
        if (length < 0 && errno == EPIPE) { /* records have been overwritten */
            parser = (KmsgParser){ 0 };
            continue;
        }
        if (length <= 0)
            return length < 0 ? -errno : -ENODEV; /* some containers put /dev/null there */
        record[length] = '\0';
        if (kmsg_parse(&parser, record, &report) &&
            (query->after & JOURNAL_POSITION ? JOURNAL_POSITION | report.log_us : report.position) >
                query->after) {
            report.unix_time = fmin(log_start + (double)report.log_us / 1e6, now);
            page->reports[page->count++] = report;
        }
    }
    if (query->exact_times && page->count > 0)
        look_up_times(page);
    return 0;
}

/* As "NAME=VALUE", or empty. */
static const char *read_field(sd_journal *journal, const char *name, char text[static FIELD_SIZE])
{
    const void *data;
    size_t length;

    text[0] = '\0';
    if (sd_journal_get_data(journal, name, &data, &length) >= 0)
        *(char *)mempcpy(text, data, MIN(length, FIELD_SIZE - 1)) = '\0';
    return text;
}

static bool read_number(sd_journal *journal, const char *name, uint64_t *ret)
{
    char text[FIELD_SIZE];
    const char *value = strchr(read_field(journal, name, text), '=');

    return value && scan_number(&(const char *){ value + 1 }, ret);
}

static void read_kernel_entry(sd_journal *journal, KmsgParser *parser, uint64_t after_us, KillPage *page)
{
    char text[FIELD_SIZE];
    KernelMessage message = { .text = skip_prefix(read_field(journal, "MESSAGE", text), "MESSAGE=") };
    uint64_t noted_us, unix_us;
    KillReport report;

    if (!message.text || !read_number(journal, "PRIORITY", &message.level) ||
        !read_number(journal, "_SOURCE_MONOTONIC_TIMESTAMP", &message.log_us) ||
        sd_journal_get_monotonic_usec(journal, &noted_us, NULL) < 0 ||
        sd_journal_get_realtime_usec(journal, &unix_us) < 0)
        return;
    message.position = JOURNAL_POSITION | noted_us;
    if (kernel_message_parse(parser, &message, &report) && noted_us > after_us) {
        report.unix_time = (double)unix_us / 1e6;
        page->reports[page->count++] = report;
    }
}

/* Fails unless journald keeps the kernel's records. What a process writes to /dev/kmsg has another facility.
 */
static int read_kernel_from_journal(const KillQuery *query, KillPage *page)
{
    CLEANUP(sd_journal_closep) sd_journal *journal = NULL;
    uint64_t after_us = query->after & ~JOURNAL_POSITION;
    KmsgParser parser = { 0 };
    sd_id128_t boot;

    /* Which reports a record's number covers is not known, so only the latest are taken to be new. */
    if (query->after > 0 && !(query->after & JOURNAL_POSITION))
        after_us = (uint64_t)fmax(clock_seconds(CLOCK_MONOTONIC) * 1e6 - LATEST_US, 0);

    int r = sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM);
    if (r < 0 || (r = select_entries(journal, "_TRANSPORT=kernel", "SYSLOG_FACILITY=0", &boot)) < 0 ||
        (r = sd_journal_next(journal)) <= 0)
        return r < 0 ? r : -ENODATA;
    r = after_us > LOOK_BACK_US ? sd_journal_seek_monotonic_usec(journal, boot, after_us - LOOK_BACK_US)
                                : sd_journal_seek_head(journal);
    while (r >= 0 && page->count < KILL_PAGE_REPORTS && (r = sd_journal_next(journal)) > 0)
        read_kernel_entry(journal, &parser, after_us, page);
    return page->count > 0 ? 0 : r;
}

/* A container has no /dev/kmsg unless it is privileged, but it can be given the journal. */
static int read_kernel(HelperCall *call)
{
    KillQuery query;

    memcpy(&query, call->arguments, sizeof query);
    int r = read_kmsg(&query, call->result);
    return (r == -ENOENT || r == -ENODEV) && read_kernel_from_journal(&query, call->result) >= 0 ? 0 : r;
}

typedef struct JournalParsers {
    EarlyoomParser earlyoom;
    KubeletParser kubelet;
} JournalParsers;

static void read_entry(sd_journal *journal, JournalParsers *parsers, uint64_t after, KillPage *page)
{
    char text[FIELD_SIZE];
    uint64_t log_us, unix_us;
    KillReport report;

    if (sd_journal_get_monotonic_usec(journal, &log_us, NULL) < 0 ||
        sd_journal_get_realtime_usec(journal, &unix_us) < 0)
        return;
    page->resume_us = log_us;

    bool is_oomd = streq(read_field(journal, "_SYSTEMD_UNIT", text), OOMD_MATCH);
    bool is_kubelet = streq(text, KUBELET_MATCH);
    /* --dry-run or --dryrun. */
    if (!is_kubelet && strstr(read_field(journal, "_CMDLINE", text), " --dr"))
        return;

    const char *message = skip_prefix(read_field(journal, "MESSAGE", text), "MESSAGE=") ?: "";
    EarlyoomLine line =
        is_oomd || is_kubelet ? EARLYOOM_OTHER : earlyoom_parse(&parsers->earlyoom, message, log_us, &report);
    bool is_kill = is_oomd      ? oomd_parse(message, log_us, &report)
                   : is_kubelet ? kubelet_parse(&parsers->kubelet, message, log_us, &report)
                                : line == EARLYOOM_SIGNAL;

    if (line == EARLYOOM_NOT_SENT && page->count > 0 &&
        page->reports[page->count - 1].position == parsers->earlyoom.last_us)
        page->reports[--page->count] = (KillReport){ 0 };
    if (is_kill && log_us > after) {
        report.unix_time = (double)unix_us / 1e6;
        page->reports[page->count++] = report;
    }
}

static int read_journal(HelperCall *call)
{
    CLEANUP(sd_journal_closep) sd_journal *journal = NULL;
    KillPage *page = call->result;
    JournalParsers parsers = { 0 };
    KillQuery query;
    sd_id128_t boot;

    memcpy(&query, call->arguments, sizeof query);
    int r = sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM);
    if (r < 0 || (r = select_entries(journal, OOMD_MATCH, EARLYOOM_MATCH, &boot)) < 0 ||
        (r = sd_journal_add_match(journal, KUBELET_MATCH, 0)) < 0)
        return r;
    uint64_t start_us = query.resume_us ?: query.after;
    if (start_us > LOOK_BACK_US &&
        (r = sd_journal_seek_monotonic_usec(journal, boot, start_us - LOOK_BACK_US)) < 0)
        return r;
    while (page->count < KILL_PAGE_REPORTS && (r = sd_journal_next(journal)) > 0)
        read_entry(journal, &parsers, query.after, page);
    page->is_evicting =
        kubelet_is_evicting(&parsers.kubelet, (uint64_t)(clock_seconds(CLOCK_MONOTONIC) * 1e6));
    if (page->is_evicting)
        page->resume_us = parsers.kubelet.short_since_us;
    return page->count > 0 ? 0 : r;
}

const HelperOperation kernel_kills_operation = { "kernel-kills", sizeof(KillQuery), sizeof(KillPage),
                                                 read_kernel };
const HelperOperation journal_kills_operation = { "journal-kills", sizeof(KillQuery), sizeof(KillPage),
                                                  read_journal };
