/* Whether the host hides users' processes from each other. The daemon's unit has a /proc of its own, without
 * hidepid, so the mounts of PID 1 count as well as ours. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct Hidepid {
    bool on;
    gid_t exempt_group; /* the mount's gid= */
} Hidepid;

enum {
    HIDEPID_SOURCES = 2
};

typedef struct HidepidWatch {
    int procfs_fd; /* not owned */
    int fds[HIDEPID_SOURCES];
    double read_time;
    Hidepid state;
} HidepidWatch;

HidepidWatch hidepid_watch_new(int procfs_fd);
void hidepid_watch_done(HidepidWatch *watch);

/* Reads the mounts only if they may have changed. While they cannot be read the last answer stands, and
 * before the first, hidepid counts as on. */
Hidepid hidepid_read(HidepidWatch *watch, double now);

/* Judges the text of a mountinfo, which it spoils, by the topmost mount at /proc and by any of `device`. */
Hidepid hidepid_parse(char *mounts, dev_t device);
Hidepid hidepid_parse_options(const char *options);
