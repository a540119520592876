#include <fcntl.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/units.h"
#include "harness.h"
#include "procfs/fate.h"
#include "procfs/kill-report.h"

#define SIZES \
    ") total-vm:70000kB, anon-rss:7168kB, file-rss:4kB, shmem-rss:0kB, UID:0 pgtables:56kB " \
    "oom_score_adj:0\n"
#define KILLED(pid_and_name) "Memory cgroup out of memory: Killed process " pid_and_name SIZES
#define LIMIT "6,1,1000,-;memory: usage 8192kB, limit 8192kB, failcnt 35\n"
#define SUMMARY "6,2,1000,-;oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,"

static KmsgParser parser;
static KillReport report;

static bool feed(const char *record)
{
    return kmsg_parse(&parser, record, &report);
}

static void feed_long_report(void)
{
    ck_assert(!feed(LIMIT));
    ck_assert(!feed(SUMMARY "oom_memcg=/a,task_memcg=/a/b\\x5cx2dc,task=leak,pid=77,uid=0\n"));
    ck_assert(feed("3,3,1000,-;" KILLED("77 (leak")));
}

TEST(a_long_report_gives_the_victim_its_cgroup_and_the_limit)
{
    feed_long_report();
    ck_assert(report.pid == 77 && report.bytes == 7 * MIB && report.limit_bytes == 8 * MIB);
    ck_assert(report.position == 4 && report.log_us == 1000 && !report.for_host && !report.repeated);
    ck_assert_str_eq(report.comm, "leak");
    ck_assert_str_eq(report.cgroup, "/a/b\\x2dc");
    ck_assert_str_eq(report.limit_cgroup, "/a");
}

TEST(a_short_report_takes_nothing_from_the_one_before)
{
    feed_long_report();
    ck_assert(feed("3,4,1001,-;" KILLED("78 (other")));
    ck_assert(report.pid == 78 && !report.cgroup[0] && !report.limit_cgroup[0] && isnan(report.limit_bytes));
}

TEST(a_kill_for_the_host_has_no_cgroup_limit)
{
    feed(SUMMARY "global_oom,task_memcg=/a,task=leak,pid=77,uid=0\n");
    ck_assert(feed("3,3,1000,-,caller=T1;Out of memory: Killed process 77 (leak" SIZES));
    ck_assert(report.for_host && streq(report.cgroup, "/a") && !report.limit_cgroup[0]);
}

TEST(a_whole_cgroup_shares_the_limit_and_its_first_victim_counts_once)
{
    feed_long_report();
    feed("6,4,2000,-;Tasks in /a are going to be killed due to memory.oom.group set\n");
    ck_assert(feed("3,5,3000,-;" KILLED("76 (sh")));
    ck_assert(!report.repeated && report.limit_bytes == 8 * MIB && streq(report.cgroup, "/a"));
    ck_assert(feed("3,6,4000,-;" KILLED("77 (leak")) && report.repeated);
    ck_assert(feed("3,7,900000,-;" KILLED("90 (later")) && !report.cgroup[0]);
}

TEST(only_the_kernel_reports_a_kill)
{
    ck_assert(!feed("11,3,1000,-;" KILLED("77 (leak")));
    ck_assert(!feed("3,3,1000,-;x\\x0a" KILLED("77 (leak")));
    ck_assert(!feed("3,3,1000,-;x\n " KILLED("77 (leak")));
}

TEST(a_cgroup_cannot_name_another)
{
    feed(SUMMARY "oom_memcg=/u,task_memcg=/ssh,task_memcg=/u,task_memcg=/ssh,task=leak,pid=77,uid=9\n");
    ck_assert(feed("3,3,1000,-;" KILLED("77 (leak")) && !report.cgroup[0]);
}

TEST(no_name_changes_what_a_report_says)
{
    static const char *const pieces[] = { ") total-vm:", ",task_memcg=/", ",pid=1,uid=", ",task=",
                                          "\n",          "\\x",           "\xff",        "a" };

    for (int round = 0; round < 2000; round++) {
        CLEANUP(buffer_done) Buffer name = { 0 }, escaped = { 0 };
        char record[512];

        while (name.length < COMM_SIZE)
            buffer_append_text(&name, pieces[random_range(0, ARRAY_SIZE(pieces) - 1)]);
        name.data[random_range(1, COMM_SIZE - 1)] = '\0';
        for (const unsigned char *byte = (void *)name.data; *byte; byte++)
            buffer_printf(&escaped, *byte < ' ' || *byte > '~' || *byte == '\\' ? "\\x%02x" : "%c", *byte);
        snprintf(record, sizeof record, SUMMARY "oom_memcg=/a,task_memcg=/a/b,task=%s,pid=77,uid=0\n",
                 escaped.data);
        feed(record);
        snprintf(record, sizeof record, "3,3,1000,-;" KILLED("77 (%s"), escaped.data);
        assert_that(feed(record) && report.pid == 77 && report.bytes == 7 * MIB &&
                        streq(report.comm, name.data) && streq(report.cgroup, "/a/b") &&
                        streq(report.limit_cgroup, "/a"),
                    "%s", record);
    }
}

TEST(systemd_oomd_names_a_cgroup)
{
    ck_assert(
        oomd_parse("Killed /a/b.service due to memory pressure for /a being 61.00% > 60.00%", 5, &report));
    ck_assert(report.killer == KILLER_OOMD && report.pid == 0 && streq(report.cgroup, "/a/b.service"));
    ck_assert(oomd_parse("Killed /a b due to memory used (9) / total (10) and swap used", 5, &report));
    ck_assert_str_eq(report.cgroup, "/a b");
    ck_assert(!oomd_parse("Failed to kill any cgroups under /a based on pressure", 5, &report));
}

TEST(earlyoom_signals_a_victim_twice_but_kills_it_once)
{
    EarlyoomParser early = { 0 };

    ck_assert(earlyoom_parse(&early, "sending SIGTERM when mem <= 10.00%", 1, &report) == EARLYOOM_OTHER);
    ck_assert(earlyoom_parse(&early,
                             "sending SIGTERM to process 77 uid 0 \"a, VmRSS 1\": badness 900, VmRSS 512 MiB",
                             2, &report) == EARLYOOM_SIGNAL);
    ck_assert(report.pid == 77 && report.bytes == 512 * MIB && !report.repeated &&
              streq(report.comm, "a, VmRSS 1"));
    ck_assert(earlyoom_parse(&early, "sending SIGKILL to process 77 uid 0 \"a", 9000000, &report) ==
              EARLYOOM_SIGNAL);
    ck_assert(report.repeated && isnan(report.bytes) && streq(report.comm, "a"));
    ck_assert(earlyoom_parse(&early, "kill failed: Timer expired", 9000001, &report) == EARLYOOM_OTHER);
    ck_assert(earlyoom_parse(&early, "kill failed: Operation not permitted", 9000002, &report) ==
              EARLYOOM_NOT_SENT);
}

TEST(a_command_line_that_earlyoom_quotes_is_no_kill)
{
    const char *line =
        "sending SIGTERM to process 77 uid 0 \"a\": oom_score 9, oom_score_adj 0, VmRSS 5 MiB, cmdline \"a\"";
    EarlyoomParser early = { 0 };

    ck_assert(earlyoom_parse(&early, line, 1000, &report) == EARLYOOM_SIGNAL && report.bytes == 5 * MIB);
    ck_assert(earlyoom_parse(&early, line, 1200, &report) == EARLYOOM_OTHER);
}

#define MANAGER "I1012 19:34:45.445172    2480 eviction_manager.go:595] \"Eviction manager: "
#define SHORT_OF(resource) MANAGER "must evict pod(s) to reclaim\" resourceName=\"" resource "\""
#define EVICTED MANAGER "pod is evicted successfully\" pod=\"shop/web-0\""

/* Whether the last of these lines, which are a second apart, is a report. */
static bool kubelet_reports(const char *first, const char *second, const char *last)
{
    KubeletParser kubelet = { 0 };

    kubelet_parse(&kubelet, first, 1000000, &report);
    kubelet_parse(&kubelet, second, 2000000, &report);
    return kubelet_parse(&kubelet, last, 3000000, &report);
}

TEST(an_eviction_for_memory_names_its_pod)
{
    ck_assert(
        kubelet_reports(SHORT_OF("memory"), MANAGER "cannot evict a critical pod\" pod=\"a/b\"", EVICTED));
    ck_assert(report.killer == KILLER_KUBELET && report.pid == 0 && report.position == 3000000);
    ck_assert_str_eq(report.pod_namespace, "shop");
    ck_assert_str_eq(report.pod_name, "web-0");
    ck_assert(kubelet_reports(SHORT_OF("memory"), "",
                              MANAGER
                              "pod failed to evict\" err=\"timeout waiting to kill pod\" pod=\"a/b\""));
    ck_assert_str_eq(report.pod_name, "b");
}

TEST(an_eviction_for_anything_else_is_no_report)
{
    KubeletParser kubelet = { 0 };

    ck_assert(!kubelet_reports("", "", EVICTED));
    ck_assert(!kubelet_reports(SHORT_OF("memory"), SHORT_OF("ephemeral-storage"), EVICTED));
    ck_assert(!kubelet_reports(SHORT_OF("memory"), EVICTED, EVICTED));
    ck_assert(
        !kubelet_reports(SHORT_OF("memory"), MANAGER "unable to evict any pods from the node\"", EVICTED));
    kubelet_parse(&kubelet, SHORT_OF("memory"), 1, &report);
    ck_assert(!kubelet_parse(&kubelet, EVICTED, 3600000000, &report));
}

TEST(what_the_kubelet_quotes_is_no_eviction)
{
    ck_assert(!kubelet_reports(SHORT_OF("memory"), "", "\t" EVICTED));
    ck_assert(
        !kubelet_reports(SHORT_OF("memory"), "", "I1012 19:34:45.445172    2480 prober.go:1] " EVICTED));
    ck_assert(
        !kubelet_reports(SHORT_OF("memory"), "", MANAGER "pod is evicted successfully\" pod=\"a/<b>\""));
}

TEST(a_folder_is_not_the_proc_of_the_host)
{
    CLEANUP(closep) int fd = open(test_directory(), O_PATH | O_CLOEXEC);

    ck_assert(!procfs_is_of_host(fd));
}
