#include "procfs/mountinfo.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "procfs/scan.h"

int mountinfo_read(int procfs_fd, Buffer *contents)
{
    int r = file_read_all_at(procfs_fd, "self/mountinfo", MOUNTINFO_MAX_BYTES, contents);

    /* A /proc from a PID namespace that we are not in has no "self". */
    return r == -ENOENT ? file_read_all_at(AT_FDCWD, "/proc/self/mountinfo", MOUNTINFO_MAX_BYTES, contents)
                        : r;
}

/* A space in a path is written "\040". */
static const char *unescape(char *path)
{
    char *output = path;

    for (const char *input = path; *input; input++)
        if (input[0] == '\\' && strspn(input + 1, "01234567") >= 3) {
            *output++ = (char)((input[1] - '0') << 6 | (input[2] - '0') << 3 | (input[3] - '0'));
            input += 3;
        } else {
            *output++ = *input;
        }
    *output = '\0';
    return path;
}

/* "36 27 0:32 / /sys/fs/cgroup rw,relatime shared:9 - cgroup2 cgroup2 rw,nsdelegate" */
static bool parse_line(char *line, Mount *ret)
{
    char *tail = strstr(line, " - "), *words[5];
    uint64_t major, minor;

    if (!tail)
        return false;
    *tail = '\0';
    tail += strlen(" - ");
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (!(words[i] = strsep(&line, " ")))
            return false;

    const char *device = words[2], *type = strsep(&tail, " ");
    if (!scan_number(&device, &major) || *device++ != ':' || !scan_number(&device, &minor) ||
        !strsep(&tail, " ") || !tail)
        return false;
    *ret = (Mount){
        .device = makedev((unsigned)major, (unsigned)minor),
        .root = unescape(words[3]),
        .point = unescape(words[4]),
        .type = type,
        .options = tail,
    };
    return true;
}

bool mountinfo_next(char **cursor, Mount *ret)
{
    for (char *line; (line = strsep(cursor, "\n"));)
        if (parse_line(line, ret))
            return true;
    return false;
}

const char *options_find(const char *options, const char *name)
{
    for (const char *option = options;; option++) {
        const char *rest = skip_prefix(option, name);
        if (rest && (*rest == '\0' || *rest == ',' || *rest == '='))
            return rest + (*rest == '=');
        if (!(option = strchr(option, ',')))
            return NULL;
    }
}

bool options_contain(const char *options, const char *name)
{
    return options_find(options, name);
}
