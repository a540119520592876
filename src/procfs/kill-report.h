/* What the kernel, systemd-oomd, earlyoom and the kubelet write to their logs about a kill. No I/O.
 *
 * The lines quote names that any user may choose. So a line counts only by how it begins, which no name is
 * long enough to imitate, and figures are read from before the name or from after its last possible end. */
#pragma once

#include "procfs/container-logs.h"
#include "procfs/process.h"

enum {
    REPORT_PATH_SIZE = 1024,
    KMSG_RECORD_SIZE = 8192,
};

typedef enum Killer {
    KILLER_KERNEL,
    KILLER_OOMD,
    KILLER_EARLYOOM,
    KILLER_KUBELET,
    KILLERS,
} Killer;

extern const char *const killer_names[KILLERS];

/* Texts are raw bytes, and empty if unknown. Unknown figures are NAN. */
typedef struct KillReport {
    uint32_t killer;
    int32_t pid;        /* 0 from systemd-oomd and the kubelet, which kill a whole cgroup or pod */
    uint64_t position;  /* in its log; later reports have higher ones, and none has 0 */
    uint64_t log_us;    /* since boot, by the clock of its log */
    double unix_time;   /* left for the reader of the log to fill in */
    double bytes;       /* the victim's anonymous memory, or from earlyoom all that was resident */
    double limit_bytes; /* of the cgroup that ran out */
    uint8_t for_host;   /* the whole host ran out */
    uint8_t repeated;   /* it is about a victim that has been reported already */
    char comm[COMM_SIZE];
    char cgroup[REPORT_PATH_SIZE];
    char limit_cgroup[REPORT_PATH_SIZE];
    char pod_namespace[DNS_LABEL_SIZE];
    char pod_name[POD_NAME_SIZE];
} KillReport;

/* A report takes several records. Start from `{ 0 }`. */
typedef struct KmsgParser {
    char summary[KMSG_RECORD_SIZE]; /* the "oom-kill:" line, which the kernel leaves out when kills come fast
                                     */
    double limit_bytes;             /* 0 until it is told */
    KillReport last;
    pid_t first_of_group; /* while the kernel kills a whole cgroup, else 0 */
} KmsgParser;

/* Takes one record of /dev/kmsg. Returns whether it completes a report. */
bool kmsg_parse(KmsgParser *parser, const char *record, KillReport *ret);

/* The same for a record that has been taken apart, as in the journal. */
typedef struct KernelMessage {
    const char *text;
    uint64_t level;
    uint64_t position;
    uint64_t log_us;
} KernelMessage;

bool kernel_message_parse(KmsgParser *parser, const KernelMessage *message, KillReport *ret);

bool oomd_parse(const char *message, uint64_t log_us, KillReport *ret);

/* Start from `{ 0 }`. */
typedef struct EarlyoomParser {
    pid_t last_pid;
    uint64_t last_us;
    uint64_t quoting_until_us;
} EarlyoomParser;

typedef enum EarlyoomLine {
    EARLYOOM_OTHER,
    EARLYOOM_SIGNAL,   /* sets `ret` */
    EARLYOOM_NOT_SENT, /* takes back the latest signal */
} EarlyoomLine;

EarlyoomLine earlyoom_parse(EarlyoomParser *parser, const char *message, uint64_t log_us, KillReport *ret);

/* The kubelet says in one line what it is short of, and in a later one which pod it has evicted for that.
 * Start from `{ 0 }`. */
typedef struct KubeletParser {
    uint64_t short_since_us; /* of memory; 0 if no eviction for that is under way */
} KubeletParser;

bool kubelet_parse(KubeletParser *parser, const char *message, uint64_t log_us, KillReport *ret);
bool kubelet_is_evicting(const KubeletParser *parser, uint64_t log_us);
