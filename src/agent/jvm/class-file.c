#include "agent/jvm/class-file.h"

#include <string.h>

enum {
    POOL_COUNT_OFFSET = 8,
    POOL_OFFSET = 10,
    ADDED_ENTRIES = 5,

    TAG_TEXT = 1,
    TAG_LONG = 5,
    TAG_DOUBLE = 6,
    TAG_CLASS = 7,
    TAG_METHOD = 10,
    TAG_NAME_AND_TYPE = 12,

    INVOKE_VIRTUAL = 0xb6,
    INVOKE_STATIC = 0xb8,
};

typedef struct ClassFile {
    const uint8_t *bytes;
    size_t length;
} ClassFile;

static unsigned read_pair(const uint8_t *bytes)
{
    return (unsigned)bytes[0] << 8 | bytes[1];
}

static uint8_t *write_pair(uint8_t *bytes, size_t value)
{
    bytes[0] = (uint8_t)(value >> 8);
    bytes[1] = (uint8_t)value;
    return bytes + 2;
}

/* 0 for an entry of an unknown kind, or one that does not fit. */
static size_t entry_size(const ClassFile *file, size_t offset)
{
    static const uint8_t sizes[] = {
        [3] = 5,  [4] = 5,  [5] = 9,  [6] = 9,  [7] = 3,  [8] = 3,  [9] = 5,  [10] = 5,
        [11] = 5, [12] = 5, [15] = 4, [16] = 3, [17] = 5, [18] = 5, [19] = 3, [20] = 3
    };

    if (offset + 3 > file->length)
        return 0;

    uint8_t tag = file->bytes[offset];
    size_t size = tag == TAG_TEXT       ? 3 + read_pair(file->bytes + offset + 1)
                  : tag < sizeof(sizes) ? sizes[tag]
                                        : 0;
    return offset + size <= file->length ? size : 0;
}

/* The offset of an entry, or of what follows the last. Returns 0 if there is none. */
static size_t find_entry(const ClassFile *file, unsigned wanted)
{
    size_t offset = POOL_OFFSET, size;
    unsigned index = 1;

    for (; index < wanted && (size = entry_size(file, offset)) != 0; offset += size)
        index += file->bytes[offset] == TAG_LONG || file->bytes[offset] == TAG_DOUBLE ? 2 : 1;
    return index == wanted ? offset : 0;
}

/* What follows the tag, or NULL if the entry is of another kind. */
static const uint8_t *read_entry(const ClassFile *file, unsigned index, uint8_t tag)
{
    size_t offset = find_entry(file, index);

    return offset != 0 && entry_size(file, offset) != 0 && file->bytes[offset] == tag
               ? file->bytes + offset + 1
               : NULL;
}

/* Of an entry whose first operand is a text. */
static bool is_named(const ClassFile *file, const uint8_t *entry, const char *name)
{
    const uint8_t *text = entry ? read_entry(file, read_pair(entry), TAG_TEXT) : NULL;

    return text && read_pair(text) == strlen(name) && memcmp(text + 2, name, strlen(name)) == 0;
}

static unsigned find_method(const ClassFile *file, unsigned count, const Redirection *redirection,
                            unsigned *ret_name)
{
    for (unsigned index = 1; index < count; index++) {
        const uint8_t *method = read_entry(file, index, TAG_METHOD);
        const uint8_t *name = method ? read_entry(file, read_pair(method + 2), TAG_NAME_AND_TYPE) : NULL;

        if (is_named(file, name, redirection->name) &&
            is_named(file, read_entry(file, read_pair(method), TAG_CLASS), redirection->owner)) {
            *ret_name = read_pair(name);
            return index;
        }
    }
    return 0;
}

static uint8_t *write_text(uint8_t *bytes, const char *text)
{
    *bytes = TAG_TEXT;
    return mempcpy(write_pair(bytes + 1, strlen(text)), text, strlen(text));
}

/* Returns the end. The method is the last of them. */
static uint8_t *write_entries(uint8_t *next, unsigned first, unsigned name, const Redirection *redirection)
{
    next = write_text(write_text(next, redirection->new_owner), redirection->new_descriptor);
    *next++ = TAG_CLASS;
    next = write_pair(next, first);
    *next++ = TAG_NAME_AND_TYPE;
    next = write_pair(write_pair(next, name), first + 1);
    *next++ = TAG_METHOD;
    return write_pair(write_pair(next, first + 2), first + 3);
}

/* A compiler lists only what is called. So if the instruction's bytes come just once, they are the call. */
size_t class_file_redirect(uint8_t *bytes, size_t length, const Redirection *redirection)
{
    const ClassFile file = { bytes, length };
    unsigned count = length > POOL_OFFSET ? read_pair(bytes + POOL_COUNT_OFFSET) : 0, name = 0;
    size_t pool_end = find_entry(&file, count);
    unsigned method = pool_end != 0 && count <= UINT16_MAX - ADDED_ENTRIES
                          ? find_method(&file, count, redirection, &name)
                          : 0;
    uint8_t instruction[3] = { INVOKE_VIRTUAL }, added[REDIRECTION_MAX_BYTES];

    write_pair(instruction + 1, method);

    uint8_t *call =
        method != 0 ? memmem(bytes + pool_end, length - pool_end, instruction, sizeof(instruction)) : NULL;
    if (!call || memmem(call + 1, (size_t)(bytes + length - call - 1), instruction, sizeof(instruction)))
        return 0;
    *call = INVOKE_STATIC;
    write_pair(call + 1, count + ADDED_ENTRIES - 1);
    write_pair(bytes + POOL_COUNT_OFFSET, count + ADDED_ENTRIES);

    size_t growth = (size_t)(write_entries(added, count, name, redirection) - added);
    memmove(bytes + pool_end + growth, bytes + pool_end, length - pool_end);
    memcpy(bytes + pool_end, added, growth);
    return length + growth;
}
