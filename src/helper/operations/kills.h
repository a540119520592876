/* The kills of this boot, from the logs of the killers. The argument is a KillQuery and the result is a
 * KillPage, which holds nothing of a log but the parsed reports. */
#pragma once

#include "helper/operation.h"
#include "procfs/kill-report.h"

enum {
    KILL_PAGE_REPORTS = 26
};

typedef struct KillQuery {
    uint64_t after;       /* the position of the last report that is known, or 0 */
    uint64_t exact_times; /* whether the kernel's reports are worth looking up in the journal */
    uint64_t resume_us;   /* from the journal's last page, or 0 */
} KillQuery;

/* Oldest first. More may follow a page that is full. */
typedef struct KillPage {
    uint64_t count;
    uint64_t resume_us; /* the journal need not be read again before this, however much the kubelet writes */
    uint64_t is_evicting; /* the kubelet has begun an eviction for memory, and has yet to name the pod */
    KillReport reports[KILL_PAGE_REPORTS];
} KillPage;

extern const HelperOperation kernel_kills_operation;  /* from /dev/kmsg, or else the journal */
extern const HelperOperation journal_kills_operation; /* of systemd-oomd, earlyoom and the kubelet */
