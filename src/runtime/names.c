#include "runtime/names.h"

#include <errno.h>

#include "base/file.h"

static int read_counts(int fd, TableNameCounts *ret)
{
    return file_read_exactly(fd, ret, sizeof *ret, offsetof(NamedTable, counts));
}

int frame_names_read(FrameNames *names, int fd, uid_t uid, const char *language, Profile *profile)
{
    TableNameCounts counts;
    int r = read_counts(fd, &counts);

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
    names->module = profile_module(profile, &(Module){ .uid = uid, .path = language, .named = true });
    return names->functions && names->hashes && names->text && names->module >= 0 ? 0 : -ENOMEM;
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
}

static const char *name_at(const FrameNames *names, uint32_t offset)
{
    return offset < names->text_bytes && strnlen(names->text + offset, TABLE_NAME_SIZE) < TABLE_NAME_SIZE
               ? names->text + offset
               : "";
}

int frame_names_add_node(FrameNames *names, Profile *profile, uint32_t parent, uint64_t frame)
{
    uint32_t index = MIN(table_frame_function(frame), names->count); /* the spare one at the end is zero */
    const TableFunction *function = &names->functions[index];
    SourceLine line = { name_at(names, function->name), name_at(names, function->file),
                        table_frame_line(frame) };
    bool is_type = table_frame_module(frame) == TABLE_MODULE_TYPE;

    if (names->hashes[index] == 0)
        names->hashes[index] = source_line_hash(&line);
    uint64_t address = source_line_address(names->hashes[index], &line, is_type);
    return profile_named_node(profile, parent, (uint32_t)names->module, address, &line, is_type);
}
