/* The files in /proc that describe the whole host. Parsers return 0 or -EBADMSG. */
#pragma once

#include <sys/types.h>

/* Resident memory that the kernel cannot drop, by what it is for. Cgroups have these too. */
typedef struct MemoryKinds {
    double anon_bytes;
    double shmem_bytes; /* tmpfs included */
    double kernel_bytes;
    double socket_bytes; /* the buffers of TCP and UDP */
} MemoryKinds;

typedef struct Meminfo {
    double total_bytes;
    double available_bytes;
    double swap_total_bytes;
    double swap_free_bytes;
    double free_bytes;
    double inactive_file_bytes;
    MemoryKinds kinds;
    double cache_bytes; /* the whole page cache */
    double commit_limit_bytes;
    double committed_bytes;
    double zswap_bytes; /* what the next takes, compressed */
    double zswapped_bytes;
} Meminfo;

/* Leaves the sockets' share unknown. */
int meminfo_parse(const char *text, Meminfo *ret);

/* The part of ZFS's cache that it would give up, from arcstats; 0 if that cannot be told. */
double arcstats_parse_shrinkable(const char *text);

/* The pages that /proc/net/sockstat charges to TCP and UDP, in all network namespaces, or NAN. */
double sockstat_parse_pages(const char *text);

/* The PID most recently handed out in the reader's PID namespace. */
int loadavg_parse_last_pid(const char *text, pid_t *ret);
