#include "procfs/version.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/hashmap.h"
#include "procfs/elf.h"
#include "procfs/mountinfo.h"

enum {
    /* The root is among a container's first mounts. */
    MOUNTS_READ_BYTES = 32 << 10
};

static void write_mark(const char *kind, const char *text, char ret[static VERSION_SIZE])
{
    snprintf(ret, VERSION_SIZE, "%s-%012" PRIx64, kind, hash_stable(text, 0) >> 16);
}

void version_of_file(int file_fd, char ret[static VERSION_SIZE])
{
    ElfSummary summary;
    struct stat status;
    char text[64];

    ret[0] = '\0';
    if (elf_summarize(file_fd, &summary) == 0 && summary.build_id[0]) {
        snprintf(ret, VERSION_SIZE, "%.40s", summary.build_id);
    } else if (fstat(file_fd, &status) == 0) {
        snprintf(text, sizeof text, "%jd %jd", (intmax_t)status.st_size, (intmax_t)status.st_mtime);
        write_mark("file", text, ret);
    }
}

void version_from_mounts(char *mountinfo, char ret[static VERSION_SIZE])
{
    ret[0] = '\0';
    for (Mount mount; mountinfo_next(&mountinfo, &mount);) {
        char *layers = streq(mount.point, "/") && streq(mount.type, "overlay")
                           ? (char *)options_find(mount.options, "lowerdir")
                           : NULL;

        if (!layers)
            continue;
        layers[strcspn(layers, ",")] = '\0';

        /* Docker puts a layer of the container's own on top. */
        char *below = strchr(layers, ':');
        write_mark("image", below && strstr(layers, "/overlay2/l/") ? below : layers, ret);
    }
}

void version_of_image(int directory_fd, char ret[static VERSION_SIZE])
{
    CLEANUP(freep) char *text = malloc(MOUNTS_READ_BYTES);

    ret[0] = '\0';
    if (text && file_read_once_at(directory_fd, "mountinfo", text, MOUNTS_READ_BYTES) > 0)
        version_from_mounts(text, ret);
}
