#include "runtime/jvm/table.h"

#include <errno.h>
#include <math.h>

#include "base/file.h"

/* The agent writes its figures in well under a microsecond, unless it died meanwhile. */
enum {
    MAX_TRIES = 3
};

static int read_header_once(int fd, JvmHeader *ret)
{
    return file_read_exactly(fd, ret, sizeof *ret, offsetof(JvmTable, header));
}

int jvm_table_read_header(int fd, JvmHeader *ret)
{
    int r = read_header_once(fd, ret);

    for (int tries = 0; r == 0 && tries < MAX_TRIES; tries++) {
        JvmFigures first = ret->figures;

        r = read_header_once(fd, ret);
        if (r == 0 && first.sequence != 0 && first.sequence % 2 == 0 &&
            memcmp(&first, &ret->figures, sizeof first) == 0)
            return 0;
    }
    return r < 0 ? r : -EAGAIN;
}

int jvm_table_request_collection(int fd, uint64_t *ret_request)
{
    JvmHeader header;
    int r = read_header_once(fd, &header);

    if (r < 0)
        return r;
    *ret_request = header.collect_requests + 1;
    return pwrite(fd, ret_request, sizeof *ret_request, offsetof(JvmTable, header.collect_requests)) < 0
               ? -errno
               : 0;
}

double jvm_figure(uint64_t value)
{
    return value == JVM_UNKNOWN ? NAN : (double)value;
}

int java_names_read(JavaNames *names, int fd, uid_t uid, Profile *profile)
{
    JvmHeader header;
    int r = read_header_once(fd, &header);

    if (r < 0)
        return r;
    names->count = MIN(header.methods, JVM_MAX_METHODS);
    names->text_bytes = MIN(header.name_bytes, JVM_MAX_NAME_BYTES);
    names->methods = file_read_array(fd, offsetof(JvmTable, methods), names->count, sizeof(JvmMethod));
    names->hashes = calloc(names->count + 1, sizeof *names->hashes);
    names->text = profile_keep_text(
        profile, file_read_array(fd, offsetof(JvmTable, names), names->text_bytes, 1), names->text_bytes);
    names->module = profile_module(profile, &(Module){ .uid = uid, .path = "java", .named = true });
    return names->methods && names->hashes && names->text && names->module >= 0 ? 0 : -ENOMEM;
}

size_t java_names_bytes(int fd, size_t nodes)
{
    JvmHeader header;

    return (read_header_once(fd, &header) < 0 ? 0 : MIN(header.name_bytes, JVM_MAX_NAME_BYTES)) +
           nodes * 2 * sizeof(SourceLine);
}

void java_names_done(JavaNames *names)
{
    free(names->methods);
    free(names->hashes);
}

static const char *name_at(const JavaNames *names, uint32_t offset)
{
    return offset < names->text_bytes && strnlen(names->text + offset, JVM_NAME_SIZE) < JVM_NAME_SIZE
               ? names->text + offset
               : "";
}

int java_names_add_node(JavaNames *names, Profile *profile, uint32_t parent, uint64_t frame)
{
    uint32_t index = MIN(jvm_frame_method(frame), names->count); /* the spare one at the end is zero */
    const JvmMethod *method = &names->methods[index];
    SourceLine line = { name_at(names, method->name), name_at(names, method->file), jvm_frame_line(frame) };
    bool is_type = table_frame_module(frame) == JVM_MODULE_TYPE;

    if (names->hashes[index] == 0)
        names->hashes[index] = source_line_hash(&line);
    uint64_t address = source_line_address(names->hashes[index], &line, is_type);
    return profile_named_node(profile, parent, (uint32_t)names->module, address, &line, is_type);
}
