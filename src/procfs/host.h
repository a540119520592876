/* The files in /proc that describe the whole host. Parsers return 0 or -EBADMSG. */
#pragma once

#include <sys/types.h>

typedef struct Meminfo {
    double total_bytes;
    double available_bytes;
    double swap_total_bytes;
    double swap_free_bytes;
    double free_bytes;
    double inactive_file_bytes;
} Meminfo;

int meminfo_parse(const char *text, Meminfo *ret);

/* The PID most recently handed out in the reader's PID namespace. */
int loadavg_parse_last_pid(const char *text, pid_t *ret);
