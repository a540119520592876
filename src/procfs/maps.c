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

static bool take_number(char **cursor, int base, char separator, uint64_t *ret)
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

/* "7f1c2a400000-7f1c2aba3000 r-xp 00001000 fe:01 2051          /srv/shop/server (deleted)" */
bool maps_line_parse(char *text, MapsLine *ret)
{
    static const char mark[] = " (deleted)";
    uint64_t major, minor;

    *ret = (MapsLine){ 0 };
    if (!take_number(&text, 16, '-', &ret->start) || !take_number(&text, 16, ' ', &ret->end) ||
        ret->end <= ret->start || strnlen(text, 5) < 5)
        return false;
    memcpy(ret->modes, text, 4);
    text += 5;
    if (!take_number(&text, 16, ' ', &ret->offset) || !take_number(&text, 16, ':', &major) ||
        !take_number(&text, 16, ' ', &minor) || !take_number(&text, 10, ' ', &ret->inode))
        return false;

    char *name = text + strspn(text, " "), *end = strchrnul(name, '\n');
    *end = '\0';
    ret->is_deleted = (size_t)(end - name) > strlen(mark) && streq(end - strlen(mark), mark);
    if (ret->is_deleted)
        *(end - strlen(mark)) = '\0';
    ret->device = makedev(major, minor);
    ret->name = name;
    return true;
}

int proc_maps_visit(int directory_fd, MapsVisitor *visit, void *context)
{
    CLEANUP(closep) int fd = openat(directory_fd, "maps", O_RDONLY | O_CLOEXEC);
    CLEANUP(fclosep) FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    CLEANUP(freep) char *text = NULL;
    size_t size = 0;
    MapsLine line;
    int r = 0;

    if (!file)
        return -errno;
    (void)TAKE_FD(fd); /* the stream has it */
    for (int i = 0; r == 0 && i < MAX_MAPPINGS; i++) {
        if (getline(&text, &size, file) < 0)
            return feof(file) ? 0 : -errno;
        r = maps_line_parse(text, &line) ? visit(&line, context) : 0;
    }
    return r;
}

bool maps_line_is_memfd(const MapsLine *line, const char *name)
{
    const char *rest = skip_prefix(line->name, "/memfd:");

    return rest && streq(rest, name) && line->is_deleted && streq(line->modes, "rw-s") && line->offset == 0;
}

Mapping mapping_from_line(const MapsLine *line)
{
    return (Mapping){ line->start,
                      line->end,
                      line->device,
                      line->inode,
                      use_of(line->modes, line->name, line->inode == 0),
                      library_is_allocator(path_last_component(line->name)) };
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

static int add_mapping(const MapsLine *line, void *context)
{
    Mappings *mappings = context;

    if (array_reserve(&mappings->items, &mappings->capacity, mappings->count + 1, sizeof(Mapping)) < 0)
        return -ENOMEM;
    mappings->items[mappings->count++] = mapping_from_line(line);
    return 0;
}

int proc_mappings_read(int directory_fd, Mappings *mappings)
{
    int r = proc_maps_visit(directory_fd, add_mapping, mappings);

    mappings_classify(mappings);
    return r;
}

void mappings_done(Mappings *mappings)
{
    free(mappings->items);
}
