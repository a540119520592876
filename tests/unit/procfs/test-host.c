#include "harness.h"

#include <fcntl.h>

#include "base/file.h"
#include "procfs/host.h"

TEST(meminfo_is_read_in_bytes)
{
    Meminfo info;

    ck_assert_int_eq(meminfo_parse("MemTotal:       17179869184 kB\nMemFree:  1 kB\nMemAvailable:  3 kB\n"
                                   "SwapCached:  9 kB\nSwapTotal:  2 kB\nSwapFree:  1 kB\n",
                                   &info),
                     0);
    ck_assert_double_eq(info.total_bytes, 0x1p44);
    ck_assert_double_eq(info.available_bytes, 3072);
    ck_assert_double_eq(info.swap_total_bytes, 2048);
    ck_assert_double_eq(info.swap_free_bytes, 1024);
}

TEST(free_memory_above_the_total_is_capped)
{
    Meminfo info;

    ck_assert_int_eq(
        meminfo_parse("MemTotal: 4 kB\nMemAvailable: 5 kB\nSwapTotal: 0 kB\nSwapFree: 1 kB\n", &info), 0);
    ck_assert_double_eq(info.available_bytes, 4096);
    ck_assert_double_eq(info.swap_free_bytes, 0);
}

TEST(meminfo_without_a_needed_key_is_malformed)
{
    Meminfo info;

    ck_assert_int_eq(meminfo_parse("", &info), -EBADMSG);
    ck_assert_int_eq(meminfo_parse("MemTotal: 4 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\n", &info), -EBADMSG);
}

TEST(the_last_pid_is_the_fifth_word_of_loadavg)
{
    pid_t pid;

    ck_assert_int_eq(loadavg_parse_last_pid("0.20 0.18 0.12 1/80 11206\n", &pid), 0);
    ck_assert_int_eq(pid, 11206);
    ck_assert_int_eq(loadavg_parse_last_pid("0.20 0.18 0.12 1/80\n", &pid), -EBADMSG);
    ck_assert_int_eq(loadavg_parse_last_pid("0.20 0.18 0.12 1/80 2147483648\n", &pid), -EBADMSG);
}

TEST(this_kernels_meminfo_and_loadavg_parse)
{
    char text[8192];
    Meminfo info;
    pid_t pid;

    ck_assert_int_gt(file_read_once_at(AT_FDCWD, "/proc/meminfo", text, sizeof text), 0);
    ck_assert_int_eq(meminfo_parse(text, &info), 0);
    ck_assert_double_gt(info.available_bytes, 0);
    ck_assert_int_gt(file_read_once_at(AT_FDCWD, "/proc/loadavg", text, sizeof text), 0);
    ck_assert_int_eq(loadavg_parse_last_pid(text, &pid), 0);
}

TEST(the_kernel_s_own_memory_counts_its_stacks_once)
{
    Meminfo info;

    ck_assert_int_eq(
        meminfo_parse("MemTotal: 99 kB\nMemAvailable: 5 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\n"
                      "AnonPages: 7 kB\nShmem: 6 kB\nSReclaimable: 50 kB\nSUnreclaim: 1 kB\n"
                      "KernelStack: 2 kB\nPageTables: 8 kB\nVmallocUsed: 4 kB\nShmemHugePages: 0 kB\n",
                      &info),
        0);
    ck_assert_double_eq(info.kinds.anon_bytes, 7 * 1024);
    ck_assert_double_eq(info.kinds.shmem_bytes, 6 * 1024);
    ck_assert_double_eq(info.kinds.kernel_bytes, 13 * 1024);
}

TEST(socket_buffers_are_those_of_tcp_and_udp)
{
    ck_assert_double_eq(sockstat_parse_pages("sockets: used 13\nTCP: inuse 1 orphan 0 tw 0 alloc 1 mem "
                                             "206\nUDP: inuse 0 mem 4\nFRAG: inuse 0 memory 9\n"),
                        210);
    ck_assert_double_nan(sockstat_parse_pages("TCP: inuse 1\nUDP: inuse 0 mem 4\n"));
}
