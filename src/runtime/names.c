#include "runtime/names.h"

#include <errno.h>

#include "base/file.h"
#include "wire/annex.h"

static int read_counts(int fd, TableNameCounts *ret)
{
    return file_read_exactly(fd, ret, sizeof *ret, offsetof(NamedTable, counts));
}

static int add_module(FrameNames *names, Profile *profile)
{
    if (names->module <= 0)
        names->module =
            1 +
            profile_module(profile, &(Module){ .uid = names->uid, .path = names->language, .named = true });
    return names->module - 1;
}

int frame_names_read(FrameNames *names, Profile *profile)
{
    TableNameCounts counts;
    int fd = names->fd, r = read_counts(fd, &counts);

    if (r < 0)
        return r;
    names->count = MIN(counts.functions, TABLE_MAX_FUNCTIONS);
    names->text_bytes = MIN(counts.name_bytes, TABLE_MAX_NAME_BYTES);
    names->functions =
        file_read_array(fd, offsetof(NamedTable, named.functions), names->count, sizeof(TableFunction));
    names->hashes = calloc(names->count + 1, sizeof *names->hashes);
    names->text = profile_keep_text(
        profile, file_read_array(fd, offsetof(NamedTable, named.names), names->text_bytes, 1),
        names->text_bytes);
    return names->functions && names->hashes && names->text && add_module(names, profile) >= 0 ? 0 : -ENOMEM;
}

size_t frame_names_bytes(int fd, size_t nodes)
{
    TableNameCounts counts;

    return (read_counts(fd, &counts) < 0 ? 0 : MIN(counts.name_bytes, TABLE_MAX_NAME_BYTES)) +
           nodes * 2 * sizeof(SourceLine);
}

void frame_names_done(FrameNames *names)
{
    free(names->functions);
    free(names->hashes);
    hashmap_done(&names->text_by_node);
}

static const char *name_at(const FrameNames *names, uint32_t offset)
{
    return offset < names->text_bytes && strnlen(names->text + offset, TABLE_NAME_SIZE) < TABLE_NAME_SIZE
               ? names->text + offset
               : "";
}

static uint64_t read_from_names(FrameNames *names, uint32_t function, SourceLine *line)
{
    uint32_t index = MIN(function, names->count); /* the spare one at the end is zero */

    line->function = name_at(names, names->functions[index].name);
    line->file = name_at(names, names->functions[index].file);
    return names->hashes[index] ?: (names->hashes[index] = source_line_hash(line));
}

/* Returns a name and a file, each terminated, or NULL when out of memory. A full profile takes no more. */
static const char *read_from_nodes(FrameNames *names, Profile *profile, uint32_t node)
{
    const char *known = hashmap_get(&names->text_by_node, node);
    char text[ANNEX_FUNCTION_BYTES + 2] = "";

    if (known)
        return known;
    if (node >= TABLE_MAX_NODES || profile_is_full(profile) ||
        pread(names->fd, text, ANNEX_FUNCTION_BYTES, offsetof(Table, nodes) + node * sizeof(TableNode)) < 0)
        return "\0";

    size_t size = strlen(text) + 1;
    size += strlen(text + size) + 1;
    char *copy = malloc(size);
    if (copy)
        memcpy(copy, text, size);
    known = profile_keep_text(profile, copy, size);
    return known && hashmap_put(&names->text_by_node, node, copy) == 0 ? known : NULL;
}

int frame_names_add_node(FrameNames *names, Profile *profile, uint32_t parent, uint64_t frame)
{
    SourceLine line = { .line = table_frame_line(frame) };
    bool is_type = table_frame_module(frame) == TABLE_MODULE_TYPE;
    int module = add_module(names, profile);
    uint64_t hash;

    if (module < 0)
        return module;
    if (names->functions) {
        hash = read_from_names(names, table_frame_function(frame), &line);
    } else if ((line.function = read_from_nodes(names, profile, table_frame_function(frame)))) {
        line.file = line.function + strlen(line.function) + 1;
        hash = source_line_hash(&line);
    } else {
        return -ENOMEM;
    }
    return profile_named_node(profile, parent, (uint32_t)module, source_line_address(hash, &line, is_type),
                              &line, is_type);
}
