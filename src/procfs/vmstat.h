#pragma once

/* A figure is NAN if the kernel does not count it. */
typedef struct Vmstat {
    double oom_kills;
    /* From Linux 5.8. */
    double anon_moves; /* pages swapped out, and collapses into huge ones */
    double dropped_file_pages;
} Vmstat;

Vmstat vmstat_read(int vmstat_fd);
