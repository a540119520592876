/* The kills of this boot, from the logs of the killers. The argument is a KillQuery and the result is a
 * KillPage, which holds nothing of a log but the parsed reports. */
#pragma once

#include "helper/operation.h"
#include "procfs/kill-report.h"

enum {
    KILL_PAGE_REPORTS = 28
};

typedef struct KillQuery {
    uint64_t after;       /* the position of the last report that is known, or 0 */
    uint64_t exact_times; /* whether the kernel's reports are worth looking up in the journal */
} KillQuery;

/* Oldest first. More may follow a page that is full. */
typedef struct KillPage {
    uint64_t count;
    KillReport reports[KILL_PAGE_REPORTS];
} KillPage;

extern const HelperOperation kernel_kills_operation;  /* from /dev/kmsg */
extern const HelperOperation journal_kills_operation; /* of systemd-oomd and earlyoom */
