#include "procfs/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "base/buffer.h"
#include "base/text.h"

enum {
    MAX_MAPPINGS = 1 << 20,
    /* glibc guards a stack with one page, and the JVM with up to four of 64 KiB. */
    MAX_GUARD_BYTES = 256 << 10,
    /* glibc reserves this much for each arena but the first, at a multiple of it. */
    ARENA_BYTES = sizeof(long) == 8 ? 64 << 20 : 1 << 20,
};

DEFINE_CLEANUP(FILE *, fclose)

static bool take_number(const char **cursor, int base, char separator, uint64_t *ret)
{
    char *end;

    *ret = strtoull(*cursor, &end, base);
    bool found = end != *cursor && *end == separator;
    *cursor = end + found;
    return found;
}

static MappingUse use_of(const char *permissions, const char *name, bool anonymous)
{
    if (permissions[3] == 's')
        return MAPPING_SHARED;
    if (permissions[1] != 'w')
        return anonymous && permissions[0] == '-' ? MAPPING_RESERVED : MAPPING_READ_ONLY;
    if (skip_prefix(name, "[heap]") || skip_prefix(name, "[anon: glibc: malloc"))
        return MAPPING_HEAP;
    return skip_prefix(name, "[stack]") || skip_prefix(name, "[anon: glibc: pthread") ? MAPPING_STACK
                                                                                      : MAPPING_OTHER;
}

bool library_is_allocator(const char *name)
{
    return skip_prefix(name, "libjemalloc") || skip_prefix(name, "libtcmalloc") ||
           skip_prefix(name, "libmimalloc");
}

/* "7f1c2a400000-7f1c2aba3000 rw-p 00000000 fe:01 2051          /usr/lib/libjemalloc.so.2" */
bool mapping_parse(const char *line, Mapping *ret)
{
    uint64_t start, end, offset, major, minor, inode;

    if (!take_number(&line, 16, '-', &start) || !take_number(&line, 16, ' ', &end) || end <= start ||
        strnlen(line, 5) < 5)
        return false;
    const char *permissions = line;
    line += 5;
    if (!take_number(&line, 16, ' ', &offset) || !take_number(&line, 16, ':', &major) ||
        !take_number(&line, 16, ' ', &minor) || !take_number(&line, 10, ' ', &inode))
        return false;

    const char *name = line + strspn(line, " "), *file = path_last_component(name);
    *ret = (Mapping){ start,
                      end,
                      makedev(major, minor),
                      inode,
                      use_of(permissions, name, inode == 0),
                      library_is_allocator(file) };
    return true;
}

static bool is_guard(const Mapping *below, const Mapping *mapping)
{
    return below->use == MAPPING_RESERVED && below->end == mapping->start &&
           below->end - below->start <= MAX_GUARD_BYTES;
}

/* The part that is in use, and then the rest of its reservation. */
static bool is_arena(const Mapping *mapping, const Mapping *above)
{
    if (mapping->start % ARENA_BYTES != 0)
        return false;
    return mapping->end % ARENA_BYTES == 0 ||
           (above && above->use == MAPPING_RESERVED && above->start == mapping->end &&
            above->end / ARENA_BYTES > above->start / ARENA_BYTES);
}

void mappings_classify(Mappings *mappings)
{
    Mapping *first = mappings->items;
    bool has_allocator = false;

    for (size_t i = 0; i < mappings->count; i++)
        has_allocator |= first[i].is_allocator;
    for (size_t i = 0; i < mappings->count; i++) {
        Mapping *mapping = &first[i];

        if (mapping->use != MAPPING_OTHER || mapping->inode != 0)
            continue;
        if (is_arena(mapping, i + 1 < mappings->count ? mapping + 1 : NULL))
            mapping->use = MAPPING_HEAP;
        else if (i > 0 && is_guard(mapping - 1, mapping))
            mapping->use = MAPPING_STACK;
        else
            mapping->use = has_allocator ? MAPPING_HEAP : MAPPING_OTHER;
    }
}

int proc_mappings_read(int directory_fd, Mappings *mappings)
{
    CLEANUP(closep) int fd = openat(directory_fd, "maps", O_RDONLY | O_CLOEXEC);
    CLEANUP(fclosep) FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    CLEANUP(freep) char *line = NULL;
    size_t size = 0;

    if (!file)
        return -errno;
    (void)TAKE_FD(fd); /* the stream has it */
    while (mappings->count < MAX_MAPPINGS) {
        if (getline(&line, &size, file) < 0) {
            if (!feof(file))
                return -errno;
            break;
        }
        if (array_reserve(&mappings->items, &mappings->capacity, mappings->count + 1, sizeof(Mapping)) < 0)
            return -ENOMEM;
        mappings->count += mapping_parse(line, &mappings->items[mappings->count]);
    }
    mappings_classify(mappings);
    return 0;
}

void mappings_done(Mappings *mappings)
{
    free(mappings->items);
}

/* "55d0c8a01000-55d0c8a05000 r-xp 00001000 fe:00 2051          /srv/shop/server (deleted)" */
bool code_mapping_parse(char *line, CodeMapping *ret)
{
    const char *range = strsep(&line, " "), *modes = strsep(&line, " ");
    char *end;

    if (!line || strlen(modes) != 4 || modes[2] != 'x' || !strsep(&line, " ") || !strsep(&line, " ") || !line)
        return false;
    ret->start = strtoull(range, &end, 16);
    ret->end = *end ? strtoull(end + 1, NULL, 16) : 0;
    ret->inode = strtoull(line, &end, 10);

    char *path = end + strspn(end, " "), *mark = strstr(path, " (deleted)\n");
    *(mark ?: strchrnul(path, '\n')) = '\0';
    ret->path = path;
    return path[0] == '/';
}
