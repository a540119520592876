#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "harness.h"
#include "procfs/fate.h"

TEST(only_the_bit_of_sigkill_in_the_shared_mask_counts)
{
    for (int round = 0; round < 2000; round++) {
        uint64_t mask = random_bits();
        char text[160];

        snprintf(text, sizeof text, "SigPnd:\t%016" PRIx64 "\nShdPnd:\t%s%016" PRIx64 "\nSigBlk:\t%016x\n",
                 random_bits(), round % 2 ? "ffffffffffffffff" : "", mask, 0x100);
        assert_that(proc_status_shows_kill(text) == ((mask & 0x100) != 0), "%s", text);
    }
}

TEST(a_short_missing_or_forged_mask_shows_no_kill)
{
    static const char *const texts[] = { "", "ShdPnd:\t", "ShdPnd:\t100\n", "Name:\tShdPnd:\t00000100\n" };

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        ck_assert_msg(!proc_status_shows_kill(texts[i]), "%s", texts[i]);
}

static void follow_death(int signal_number, Fate until_reaped)
{
    int procfs_fd = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    char path[64], comm[COMM_SIZE] = "";
    ProcStat stat;
    siginfo_t info;
    pid_t pid = fork();

    if (pid == 0) {
        sleep(30);
        _exit(0);
    }
    ck_assert_int_gt(pid, 0);
    snprintf(path, sizeof path, "/proc/%d", pid);
    ck_assert_int_eq(proc_stat_read(open(path, O_PATH | O_DIRECTORY | O_CLOEXEC), &stat), 0);
    ck_assert_int_eq(proc_fate(procfs_fd, pid, stat.start_ticks, NULL), FATE_SPARED);
    ck_assert_int_eq(proc_fate(procfs_fd, pid, stat.start_ticks + 1, NULL), FATE_GONE);
    /* One that has inherited immunity has no score. */
    snprintf(path, sizeof path, "/proc/%d/oom_score_adj", pid);
    ck_assert_int_eq(write(open(path, O_WRONLY | O_CLOEXEC), "1000", 4), 4);
    ck_assert(proc_still_has_memory(procfs_fd, pid));

    kill(pid, signal_number);
    ck_assert_int_eq(waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT), 0);
    ck_assert(!proc_still_has_memory(procfs_fd, pid));
    ck_assert_int_eq(proc_fate(procfs_fd, pid, ANY_START, comm), until_reaped);
    ck_assert(until_reaped != FATE_KILLED || streq(comm, stat.comm));

    ck_assert_int_eq(waitpid(pid, NULL, 0), pid);
    ck_assert_int_eq(proc_fate(procfs_fd, pid, stat.start_ticks, NULL), FATE_GONE);
}

TEST(a_killed_process_shows_as_such_until_it_is_reaped)
{
    follow_death(SIGKILL, FATE_KILLED);
}

TEST(a_death_by_another_signal_is_no_kill)
{
    follow_death(SIGUSR1, FATE_SPARED);
}
