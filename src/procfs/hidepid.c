#include "procfs/hidepid.h"

#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/file.h"
#include "procfs/mountinfo.h"
#include "procfs/process.h"

/* A remount that is made in a third namespace raises no event in these two. */
#define MAX_AGE_SECONDS 60

static const char *const sources[HIDEPID_SOURCES] = { "self/mountinfo", "1/mountinfo" };

HidepidWatch hidepid_watch_new(int procfs_fd)
{
    return (HidepidWatch){ procfs_fd, { -1, -1 }, -INFINITY, .state.on = true };
}

void hidepid_watch_done(HidepidWatch *watch)
{
    for (int i = 0; i < HIDEPID_SOURCES; i++)
        closep(&watch->fds[i]);
}

/* "rw,gid=115,hidepid=invisible". The kernel leaves out hidepid=off and gid=0. */
Hidepid hidepid_parse_options(const char *options)
{
    const char *group = options_find(options, "gid");

    return (Hidepid){ options_contain(options, "hidepid"), group ? (gid_t)strtoul(group, NULL, 10) : 0 };
}

Hidepid hidepid_parse(char *mounts, dev_t device)
{
    Hidepid usual = { 0 }, read = { 0 };
    Mount mount;

    for (char *cursor = mounts; mountinfo_next(&cursor, &mount);) {
        if (streq(mount.point, "/proc"))
            usual = hidepid_parse_options(mount.options);
        if (mount.device == device)
            read = hidepid_parse_options(mount.options);
    }
    return usual.on ? usual : read;
}

static bool mounts_have_changed(const HidepidWatch *watch)
{
    struct pollfd files[HIDEPID_SOURCES];

    for (int i = 0; i < HIDEPID_SOURCES; i++)
        files[i] = (struct pollfd){ watch->fds[i], .events = POLLPRI };
    return poll(files, HIDEPID_SOURCES, 0) != 0;
}

static int read_sources(HidepidWatch *watch)
{
    Hidepid state = { 0 };
    struct stat procfs;

    hidepid_watch_done(watch);
    if (fstat(watch->procfs_fd, &procfs) < 0)
        return -errno;
    for (int i = 0; i < HIDEPID_SOURCES && !state.on; i++) {
        CLEANUP(buffer_done) Buffer mounts = { 0 };
        int fd = watch->fds[i] = openat(watch->procfs_fd, sources[i], O_RDONLY | O_CLOEXEC);
        int r = fd < 0 ? -errno : file_read_all(fd, MOUNTINFO_MAX_BYTES, &mounts);

        /* A /proc of another PID namespace has no "self". */
        if (r < 0 && !procfs_gone(r) && !procfs_denied(r))
            return r;
        state = hidepid_parse(mounts.data, procfs.st_dev);
    }
    watch->state = state;
    return 0;
}

Hidepid hidepid_read(HidepidWatch *watch, double now)
{
    if (now - watch->read_time > MAX_AGE_SECONDS || mounts_have_changed(watch))
        watch->read_time = read_sources(watch) < 0 ? -INFINITY : now;
    return watch->state;
}
