#include "harness.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"
#include "procfs/process.h"

#define STAT_LINE "1234 (a) b) S 7 1234 1234 0 -1 4194560 103 5 2 6 0 0 0 0 20 -5 3 0 5821 999\n"

static int open_directory(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    ck_assert_int_ge(fd, 0);
    return fd;
}

TEST(stat_fields_are_counted_from_the_last_parenthesis)
{
    ProcStat stat;

    ck_assert_int_eq(proc_stat_parse(STAT_LINE, &stat), 0);
    ck_assert_str_eq(stat.comm, "a) b");
    ck_assert(!stat.kernel_thread);
    ck_assert(!stat.forked);
    ck_assert_int_eq(stat.parent, 7);
    ck_assert_uint_eq(stat.minor_faults, 103);
    ck_assert_uint_eq(stat.major_faults, 2);
    ck_assert_uint_eq(stat.threads, 3);
    ck_assert_uint_eq(stat.start_ticks, 5821);
}

TEST(a_kernel_thread_is_known_by_its_flag_and_its_long_name_is_cut)
{
    static const char line[] =
        "9 (kworker/0:1H-events_highpri) I 2 0 0 0 -1 69238880 0 0 0 0 0 0 0 0 0 -20 1 0 4";
    ProcStat stat;

    ck_assert_int_eq(proc_stat_parse(line, &stat), 0);
    ck_assert(stat.kernel_thread);
    ck_assert(stat.forked);
    ck_assert_str_eq(stat.comm, "kworker/0:1H-ev");
}

TEST(a_stat_line_cut_before_the_start_time_is_malformed)
{
    size_t needed = strlen(STAT_LINE) - strlen("5821 999\n");
    ProcStat stat;

    for (size_t length = 0; length <= needed; length++) {
        CLEANUP(freep) char *text = strndup(STAT_LINE, length);
        ck_assert_int_eq(proc_stat_parse(text, &stat), -EBADMSG);
    }
    ck_assert_int_eq(proc_stat_parse(") (", &stat), -EBADMSG);
}

TEST(no_name_that_a_process_takes_can_disturb_its_figures)
{
    CLEANUP(closep) int fd = open_directory("/proc/self");
    ProcStat before, stat;
    ProcStatus status;

    ck_assert_int_eq(proc_stat_read(fd, &before), 0);
    for (int i = 0; i < 1000; i++) {
        char name[COMM_SIZE] = "\nUid:\t77\t77\n";

        if (i > 0)
            random_text(name, sizeof name, i % 2 ? "() \n\\Z1" : NULL);
        assert_that(prctl(PR_SET_NAME, name) == 0, "cannot rename");
        assert_that(proc_stat_read(fd, &stat) == 0 && streq(stat.comm, name) &&
                        stat.parent == before.parent && stat.start_ticks == before.start_ticks,
                    "stat, name %d", i);
        assert_that(proc_status_read(fd, &status) == 0 && status.uid == geteuid() && status.anon_bytes > 0 &&
                        status.resident_bytes == status.anon_bytes + status.file_bytes + status.shmem_bytes,
                    "status, name %d", i);
    }
}

TEST(statm_needs_three_consistent_numbers)
{
    ProcStatm statm;

    ck_assert_int_eq(proc_statm_parse("1372 224 199 5 0 123 0\n", &statm), 0);
    ck_assert_uint_eq(statm.virtual_pages, 1372);
    ck_assert_uint_eq(statm.resident_pages, 224);
    ck_assert_uint_eq(statm.shared_pages, 199);
    ck_assert_int_eq(proc_statm_parse("1372 224\n", &statm), -EBADMSG);
    ck_assert_int_eq(proc_statm_parse("1372 224 225\n", &statm), -EBADMSG);
}

TEST(status_gives_bytes_the_effective_user_and_the_innermost_pid)
{
    ProcStatus status;

    proc_status_parse("Name:\tx\nUid:\t1000\t33\t0\t0\nNSpid:\t4021\t17\t1\nNSpgid:\t5\nVmPeak:\t 99 kB\n"
                      "VmSize:\t 1 kB\nVmHWM:\t 2 kB\nVmRSS:\t 3 kB\nRssAnon:\t 4 kB\nRssFile:\t 5 kB\n"
                      "RssShmem:\t 6 kB\nVmData:\t 7 kB\nVmSwap:\t 8 kB\nHugetlbPages:\t 9 kB\n",
                      &status);
    double in_order[] = {
        status.virtual_bytes, status.peak_resident_bytes, status.resident_bytes,
        status.anon_bytes,    status.file_bytes,          status.shmem_bytes,
        status.data_bytes,    status.swap_bytes,          status.hugetlb_bytes,
    };
    for (size_t i = 0; i < ARRAY_SIZE(in_order); i++)
        ck_assert_double_eq(in_order[i], 1024.0 * (double)(i + 1));
    ck_assert_uint_eq(status.uid, 33);
    ck_assert_int_eq(status.namespace_pid, 1);
}

TEST(a_process_has_an_owner_only_if_all_its_user_ids_agree)
{
    static const char *const lines[] = { "Uid:\t33\t33\t33\t33\n", "Uid:\t1000\t33\t33\t33\n",
                                         "Uid:\t33\t33\t0\t33\n", "Uid:\t33\t33\n" };
    ProcStatus status;

    for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
        proc_status_parse(lines[i], &status);
        ck_assert_uint_eq(status.owner, i == 0 ? 33 : 0);
    }
}

TEST(what_status_lacks_is_unknown_and_not_zero)
{
    ProcStatus status;

    proc_status_parse("Name:\tzombie\nState:\tZ (zombie)\n", &status);
    ck_assert_double_nan(status.resident_bytes);
    ck_assert_double_nan(status.swap_bytes);
    ck_assert_uint_eq(status.uid, UID_UNKNOWN);
    ck_assert_int_eq(status.namespace_pid, 0);
}

TEST(figures_are_found_after_the_longest_list_of_groups)
{
    CLEANUP(closep) int fd = open_directory(test_directory());
    CLEANUP(buffer_done) Buffer text = { 0 };
    ProcStatus status;

    buffer_append_text(&text, "Groups:\t");
    for (unsigned i = 0; i < 65536; i++)
        buffer_printf(&text, "%u ", 4000000000U + i);
    buffer_append_text(&text, "\nRssAnon:\t 4 kB\n");
    test_write_file("status", text.data);
    ck_assert_int_eq(proc_status_read(fd, &status), 0);
    ck_assert_double_eq(status.anon_bytes, 4096);
}

TEST(only_a_plain_number_names_a_process)
{
    ck_assert_int_eq(proc_pid_from_name("4194304"), 4194304);
    ck_assert_int_eq(proc_pid_from_name("self"), 0);
    ck_assert_int_eq(proc_pid_from_name("1x"), 0);
    ck_assert_int_eq(proc_pid_from_name("2147483648"), 0);
}

static void *wait_for_signal(UNUSED void *context)
{
    pause();
    return NULL;
}

/* Returns the /proc folder of a child whose main thread has exited, and left a worker. */
static int start_headless_child(pid_t *ret_pid)
{
    char path[32], text[160];
    ProcStatm statm;
    pthread_t worker;

    pid_t pid = fork();
    if (pid == 0) {
        pthread_create(&worker, NULL, wait_for_signal, NULL);
        syscall(SYS_exit, 0);
    }
    ck_assert_int_gt(pid, 0);
    snprintf(path, sizeof path, "/proc/%d", pid);
    int fd = open_directory(path);
    while (file_read_once_at(fd, "statm", text, sizeof text) > 0 && proc_statm_parse(text, &statm) == 0 &&
           statm.virtual_pages > 0)
        usleep(1000);
    *ret_pid = pid;
    return fd;
}

TEST(a_process_lives_on_in_its_worker_and_then_is_gone)
{
    pid_t pid;
    CLEANUP(closep) int fd = start_headless_child(&pid);
    ProcStatus status;
    ProcStat stat;
    siginfo_t info;

    pid_t thread = proc_find_live_thread(fd);
    ck_assert_int_eq(kill(pid, SIGKILL), 0);
    ck_assert_int_gt(thread, 0);
    ck_assert_int_ne(thread, pid);

    ck_assert_int_eq(waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT), 0);
    ck_assert_int_eq(proc_find_live_thread(fd), 0);

    ck_assert_int_eq(waitpid(pid, NULL, 0), pid);
    ck_assert_int_eq(proc_find_live_thread(fd), 0);
    ck_assert(procfs_gone(proc_stat_read(fd, &stat)));
    ck_assert(procfs_gone(proc_status_read(fd, &status)));
    ck_assert(!procfs_denied(proc_stat_read(fd, &stat)));
}
