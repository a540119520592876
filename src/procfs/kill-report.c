#include "procfs/kill-report.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <syslog.h>

#include "base/macros.h"
#include "procfs/scan.h"

enum {
    /* The kills of a whole cgroup follow each other as fast as the console can print them. */
    GROUP_GAP_US = 100000,
    /* earlyoom signals a victim that will not go every ten seconds. */
    SAME_VICTIM_US = 30000000,
    /* The lines of one write reach the journal closer together than two kills do. */
    ONE_WRITE_US = 90000,
    /* A kubelet that was stopped during an eviction never says how that ended. */
    LONGEST_EVICTION_US = 600000000,
};

const char *const killer_names[KILLERS] = {
    [KILLER_KERNEL] = "kernel",
    [KILLER_OOMD] = "systemd-oomd",
    [KILLER_EARLYOOM] = "earlyoom",
    [KILLER_KUBELET] = "kubelet",
};

static KillReport report_new(Killer killer, uint64_t position, uint64_t log_us)
{
    return (KillReport){ killer, 0, position, log_us, .unix_time = NAN, .bytes = NAN, .limit_bytes = NAN };
}

static bool take(const char **cursor, const char *text)
{
    const char *rest = skip_prefix(*cursor, text);

    if (rest)
        *cursor = rest;
    return rest;
}

static bool take_pid(const char **cursor, int32_t *ret)
{
    uint64_t pid;

    if (!scan_number(cursor, &pid) || pid == 0 || pid > INT32_MAX)
        return false;
    *ret = (int32_t)pid;
    return true;
}

static const char *find_last(const char *text, const char *part)
{
    const char *last = NULL;

    for (; (text = strstr(text, part)); text++)
        last = text;
    return last;
}

/* A path that does not fit stays unknown. */
static void copy_path(char output[static REPORT_PATH_SIZE], const char *start, const char *end)
{
    if (start < end && *start == '/' && end - start < REPORT_PATH_SIZE)
        *(char *)mempcpy(output, start, (size_t)(end - start)) = '\0';
}

static void copy_comm(char output[static COMM_SIZE], const char *start, const char *end)
{
    *(char *)mempcpy(output, start, (size_t)MIN(end - start, COMM_SIZE - 1)) = '\0';
}

/* Up to the end of the line. The kernel writes a backslash and each unprintable byte as "\x0a". */
static void unescape(char output[static KMSG_RECORD_SIZE], const char *text)
{
    size_t length = 0;

    while (*text && *text != '\n' && length < KMSG_RECORD_SIZE - 1) {
        bool escaped =
            skip_prefix(text, "\\x") && isxdigit((unsigned char)text[2]) && isxdigit((unsigned char)text[3]);

        output[length++] = (char)(escaped ? strtol((char[]){ text[2], text[3], '\0' }, NULL, 16) : *text);
        text += escaped ? 4 : 1;
    }
    output[length] = '\0';
}

/* "oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,oom_memcg=/a,
 * task_memcg=/a/b,task=leak,pid=77,uid=0". Returns false if it is about another process. */
static bool read_summary(char *summary, KillReport *report)
{
    char tail[COMM_SIZE + 40];

    snprintf(tail, sizeof tail, ",task=%s,pid=%d,uid=", report->comm, report->pid);
    const char *end = find_last(summary, tail);
    if (!end)
        return false;
    summary[end - summary] = '\0';

    /* Users name their own cgroups, and could put a second key in a path. */
    const char *task = strstr(summary, ",task_memcg=/"), *limit = strstr(summary, ",oom_memcg=/");
    if (!task || task != find_last(summary, ",task_memcg=/"))
        return true;
    copy_path(report->cgroup, strchr(task, '/'), end);
    if (limit && !report->for_host)
        copy_path(report->limit_cgroup, strchr(limit, '/'), task);
    return true;
}

/* "Out of memory: Killed process 77 (leak) total-vm:9kB, anon-rss:8kB, file-rss:0kB, ..." */
static bool read_victim(const char *text, KillReport *report)
{
    uint64_t kib;

    report->for_host =
        take(&text, "Out of memory (oom_kill_allocating_task)") || take(&text, "Out of memory");
    if ((!report->for_host && !take(&text, "Memory cgroup out of memory")) ||
        !take(&text, ": Killed process ") || !take_pid(&text, &report->pid) || !take(&text, " ("))
        return false;

    const char *rest = find_last(text, ") total-vm:");
    if (!rest)
        return false;
    copy_comm(report->comm, text, rest);
    if (take(&rest, ") total-vm:") && scan_number(&rest, &kib) && take(&rest, "kB, anon-rss:") &&
        scan_number(&rest, &kib))
        report->bytes = (double)kib * 1024;
    return true;
}

/* "memory: usage 8192kB, limit 8192kB, failcnt 35". Under v1 the limit on memory and swap is no lower. */
static void read_limit(KmsgParser *parser, const char *text)
{
    uint64_t kib;

    if (take(&text, "memory: usage ") && scan_number(&text, &kib) && take(&text, "kB, limit ") &&
        scan_number(&text, &kib))
        parser->limit_bytes = (double)kib * 1024;
}

/* The rest of a cgroup that is killed whole have only their one line each, and the first victim comes again.
 */
static void complete(KmsgParser *parser, KillReport *report)
{
    const KillReport *last = &parser->last;

    report->repeated = report->pid == parser->first_of_group;
    if (read_summary(parser->summary, report)) {
        report->limit_bytes = !report->for_host && parser->limit_bytes > 0 ? parser->limit_bytes : NAN;
        parser->first_of_group = 0;
    } else if (parser->first_of_group && report->log_us - last->log_us < GROUP_GAP_US) {
        report->limit_bytes = last->limit_bytes;
        memcpy(report->cgroup, last->cgroup, sizeof report->cgroup);
        memcpy(report->limit_cgroup, last->limit_cgroup, sizeof report->limit_cgroup);
    } else {
        parser->first_of_group = 0;
    }
    parser->summary[0] = '\0';
    parser->limit_bytes = 0;
    parser->last = *report;
}

/* "3,812,5140900,-;TEXT": facility and level, number, microseconds. What a process writes to /dev/kmsg never
 * gets the kernel's facility, which is 0. */
bool kmsg_parse(KmsgParser *parser, const char *record, KillReport *ret)
{
    char text[KMSG_RECORD_SIZE];
    uint64_t priority, number, log_us;

    if (!scan_number(&record, &priority) || priority > LOG_DEBUG || !take(&record, ",") ||
        !scan_number(&record, &number) || number == UINT64_MAX || !take(&record, ",") ||
        !scan_number(&record, &log_us) || !(record = strchr(record, ';')))
        return false;
    unescape(text, record + 1);
    return kernel_message_parse(parser, &(KernelMessage){ text, priority, number + 1, log_us }, ret);
}

bool kernel_message_parse(KmsgParser *parser, const KernelMessage *message, KillReport *ret)
{
    const char *text = message->text;
    const char *group_end = find_last(text, " are going to be killed due to memory.oom.group set");
    read_limit(parser, text);
    if (skip_prefix(text, "oom-kill:constraint="))
        snprintf(parser->summary, sizeof parser->summary, "%s", text);
    if (group_end && skip_prefix(text, "Tasks in /")) {
        parser->first_of_group = parser->last.pid;
        parser->last.log_us = message->log_us;
        copy_path(parser->last.cgroup, strchr(text, '/'), group_end);
    }
    if (message->level != LOG_ERR)
        return false;

    KillReport report = report_new(KILLER_KERNEL, message->position, message->log_us);
    if (!read_victim(text, &report))
        return false;
    complete(parser, &report);
    *ret = report;
    return true;
}

/* "Killed /a/b.service due to memory pressure for /a being ...", or "... due to memory used ...". A cgroup
 * that has those words in its name is cut short, and so is still one of its owner's. */
bool oomd_parse(const char *message, uint64_t log_us, KillReport *ret)
{
    const char *end = take(&message, "Killed ") ? strstr(message, " due to ") : NULL;

    if (!end || *message != '/')
        return false;
    *ret = report_new(KILLER_OOMD, log_us, log_us);
    copy_path(ret->cgroup, message, end);
    return true;
}

/* 'sending SIGTERM to process 77 uid 0 "leak": badness 900, VmRSS 512 MiB'. Since 1.8 the victim's command
 * line follows, and a line break in that starts an entry that the victim has written. */
EarlyoomLine earlyoom_parse(EarlyoomParser *parser, const char *message, uint64_t log_us, KillReport *ret)
{
    KillReport report = report_new(KILLER_EARLYOOM, log_us, log_us);
    const char *text = message;
    uint64_t number;

    if (log_us < parser->quoting_until_us)
        return EARLYOOM_OTHER;
    if (strstr(message, " cmdline \""))
        parser->quoting_until_us = log_us + ONE_WRITE_US;
    if (skip_prefix(text, "dryrun, not actually") || streq(text, "kill failed: Operation not permitted") ||
        streq(text, "kill failed: No such process"))
        return EARLYOOM_NOT_SENT;
    if ((!take(&text, "sending SIGTERM to process ") && !take(&text, "sending SIGKILL to process ")) ||
        !take_pid(&text, &report.pid) || !take(&text, " uid ") || !scan_number(&text, &number) ||
        !take(&text, " \""))
        return EARLYOOM_OTHER;

    /* A line break in the name leaves its start, and no size. */
    const char *end = text + strnlen(text, COMM_SIZE - 1), *size;
    while (!skip_prefix(end, "\": badness ") && !skip_prefix(end, "\": oom_score ") && end > text)
        end--;
    bool whole = skip_prefix(end, "\": ");
    copy_comm(report.comm, text, whole ? end : text + strlen(text));
    if (whole && (size = strstr(end, ", VmRSS ")) && take(&size, ", VmRSS ") && scan_number(&size, &number))
        report.bytes = (double)number * 1024 * 1024;

    report.for_host = true;
    report.repeated = report.pid == parser->last_pid && log_us - parser->last_us < SAME_VICTIM_US;
    parser->last_pid = report.pid;
    parser->last_us = log_us;
    *ret = report;
    return EARLYOOM_SIGNAL;
}

bool kubelet_is_evicting(const KubeletParser *parser, uint64_t log_us)
{
    return parser->short_since_us > 0 && log_us - parser->short_since_us < LONGEST_EVICTION_US;
}

/* 'I1012 19:34:45.445172    2480 eviction_manager.go:595] "Eviction manager: '. What the kubelet quotes, such
 * as a probe's output, comes later in a line, or in lines that begin with a tab. */
static bool take_eviction_header(const char **cursor)
{
    uint64_t number;

    return (take(cursor, "I") || take(cursor, "E")) && isdigit((unsigned char)**cursor) &&
           scan_skip_words(cursor, 2) && scan_number(cursor, &number) &&
           take(cursor, " eviction_manager.go:") && scan_number(cursor, &number) &&
           take(cursor, "] \"Eviction manager: ");
}

/* ' pod="shop/web-0"', at the end of the line */
static bool read_pod(const char *text, KillReport *report)
{
    return (text = find_last(text, " pod=\"")) && take(&text, " pod=\"") &&
           kubernetes_name_take(&text, report->pod_namespace, sizeof report->pod_namespace) &&
           take(&text, "/") && kubernetes_name_take(&text, report->pod_name, sizeof report->pod_name) &&
           streq(text, "\"");
}

bool kubelet_parse(KubeletParser *parser, const char *message, uint64_t log_us, KillReport *ret)
{
    if (!take_eviction_header(&message))
        return false;
    if (take(&message, "must evict pod(s) to reclaim\" "))
        parser->short_since_us = streq(message, "resourceName=\"memory\"") ? log_us : 0;
    else if (take(&message, "unable to evict any pods") ||
             take(&message, "eviction thresholds have been met, but"))
        parser->short_since_us = 0;
    /* It "fails" when it tires of waiting for the pod to end, and the pod is evicted all the same. */
    if (!take(&message, "pod is evicted successfully\"") && !take(&message, "pod failed to evict\""))
        return false;

    KillReport report = report_new(KILLER_KUBELET, log_us, log_us);
    bool is_for_memory = kubelet_is_evicting(parser, log_us);

    parser->short_since_us = 0;
    if (!is_for_memory || !read_pod(message, &report))
        return false;
    *ret = report;
    return true;
}
