#include "render/pprof.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"

/* Field numbers, from pprof's profile.proto. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME_NANOS = 9,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14
};
enum {
    VALUE_TYPE_TYPE = 1,
    VALUE_TYPE_UNIT
};
enum {
    SAMPLE_LOCATION_ID = 1,
    SAMPLE_VALUE,
    SAMPLE_LABEL
};
enum {
    LABEL_KEY = 1,
    LABEL_STRING
};
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_FILENAME = 5,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS
};
enum {
    LOCATION_ID = 1,
    LOCATION_MAPPING_ID,
    LOCATION_ADDRESS,
    LOCATION_LINE
};
enum {
    LINE_FUNCTION_ID = 1,
    LINE_LINE
};
enum {
    FUNCTION_ID = 1,
    FUNCTION_NAME,
    FUNCTION_SYSTEM_NAME,
    FUNCTION_FILENAME
};

enum {
    MAX_VARINT_BYTES = 10
};

/* Fields of one kind may be scattered among others, so strings and functions are written as they turn up. */
typedef struct Writer {
    const Profile *profile;
    Buffer *output;
    Hashmap string_ids; /* by hash; values are IDs plus one */
    Hashmap function_ids;
    uint64_t strings;
    uint64_t functions;
    uint64_t *bases; /* of each module */
    Buffer message;
    Buffer inner;
} Writer;

static void writer_done(Writer *writer)
{
    hashmap_done(&writer->string_ids);
    hashmap_done(&writer->function_ids);
    free(writer->bases);
    buffer_done(&writer->message);
    buffer_done(&writer->inner);
}

/* Returns the end. */
static unsigned char *encode_varint(unsigned char *bytes, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *bytes++ = (unsigned char)(value | 0x80);
    *bytes++ = (unsigned char)value;
    return bytes;
}

static void put_varint(Buffer *buffer, uint64_t value)
{
    unsigned char bytes[MAX_VARINT_BYTES];

    buffer_append(buffer, bytes, (size_t)(encode_varint(bytes, value) - bytes));
}

static void put_tagged(Buffer *buffer, unsigned tag, uint64_t value)
{
    unsigned char bytes[2 * MAX_VARINT_BYTES];

    buffer_append(buffer, bytes, (size_t)(encode_varint(encode_varint(bytes, tag), value) - bytes));
}

static void put_number(Buffer *buffer, unsigned field, uint64_t value)
{
    put_tagged(buffer, field << 3, value);
}

static void put_bytes(Buffer *buffer, unsigned field, const void *data, size_t length)
{
    put_tagged(buffer, field << 3 | 2, length);
    buffer_append(buffer, data, length);
}

/* Moves `message` into a field of `buffer`. */
static void put_message(Buffer *buffer, unsigned field, Buffer *message)
{
    buffer->failed |= message->failed;
    put_bytes(buffer, field, message->data, message->length);
    buffer_clear(message);
}

static uint64_t recall(const Hashmap *ids, uint64_t key)
{
    return (uintptr_t)hashmap_get(ids, key);
}

static uint64_t remember(Writer *writer, Hashmap *ids, uint64_t key, uintptr_t value)
{
    writer->output->failed |=
        hashmap_put(ids, key, (void *)value) < 0; /* NOLINT(performance-no-int-to-ptr) */
    return value;
}

/* This and the next return the ID of what they wrote. */
static uint64_t write_string(Writer *writer, const char *text)
{
    char valid[2 * PATH_MAX];

    text_make_valid(valid, sizeof valid, text);
    put_bytes(writer->output, PROFILE_STRING, valid, strlen(valid));
    return writer->strings++;
}

static uint64_t write_function(Writer *writer, uint64_t name, uint64_t file)
{
    put_number(&writer->inner, FUNCTION_ID, ++writer->functions);
    put_number(&writer->inner, FUNCTION_NAME, name);
    put_number(&writer->inner, FUNCTION_SYSTEM_NAME, name);
    put_number(&writer->inner, FUNCTION_FILENAME, file);
    put_message(writer->output, PROFILE_FUNCTION, &writer->inner);
    return writer->functions;
}

/* Strings are told apart by a seeded 64-bit hash, which saves keeping copies. */
static uint64_t string_id(Writer *writer, const char *text)
{
    uint64_t key = hash_bytes(text, strlen(text));

    return (recall(&writer->string_ids, key)
                ?: remember(writer, &writer->string_ids, key, write_string(writer, text) + 1)) -
           1;
}

/* A name that is made of the offset hardly ever comes again, and a full table would fill the maps with them.
 */
static uint64_t function_id(Writer *writer, const Location *location, const SourceLine *line)
{
    uint64_t file = string_id(writer, line->file);

    if (!line->function[0]) {
        const char *path = writer->profile->modules.items[location->module].path;
        char name[NAME_MAX + 32];

        snprintf(name, sizeof name, "%.255s+0x%" PRIx64, path[0] ? path_last_component(path) : "unknown",
                 location->offset);
        return write_function(writer, write_string(writer, name), file);
    }
    uint64_t name = string_id(writer, line->function), key = name << 32 | file;
    return recall(&writer->function_ids, key)
               ?: remember(writer, &writer->function_ids, key, write_function(writer, name, file));
}

static void write_value_type(Writer *writer, unsigned field, const char *type, const char *unit)
{
    put_number(&writer->message, VALUE_TYPE_TYPE, string_id(writer, type));
    put_number(&writer->message, VALUE_TYPE_UNIT, string_id(writer, unit));
    put_message(writer->output, field, &writer->message);
}

/* Real addresses would reveal the process's layout. Alloy tells stacks apart by their addresses alone, so
 * each module gets a made-up base that is the same in every scrape. */
static uint64_t base_of(const Module *module)
{
    return ((hash_stable(module->key, 0) >> 36) + 1) << 34;
}

static void write_mapping(Writer *writer, size_t index)
{
    const Module *module = &writer->profile->modules.items[index];
    Buffer *message = &writer->message;
    uint64_t base = writer->bases[index] = base_of(module);

    put_number(message, MAPPING_ID, index + 1);
    put_number(message, MAPPING_START, base);
    put_number(message, MAPPING_LIMIT, base + (UINT64_C(1) << (module->named ? 48 : 34)));
    put_number(message, MAPPING_FILENAME, string_id(writer, module->path));
    put_number(message, MAPPING_BUILD_ID, string_id(writer, module->build_id));
    put_number(message, MAPPING_HAS_FUNCTIONS, true); /* or a viewer would look for the file itself */
    put_message(writer->output, PROFILE_MAPPING, message);
}

static void write_location(Writer *writer, size_t index)
{
    const Location *location = &writer->profile->locations.items[index];
    const SourceLine unknown = { "", "", 0 };

    put_number(&writer->message, LOCATION_ID, index + 1);
    put_number(&writer->message, LOCATION_MAPPING_ID, location->module + 1);
    put_number(&writer->message, LOCATION_ADDRESS, writer->bases[location->module] + location->offset);
    for (size_t i = 0; i < (location->symbol ? location->symbol->count : 1); i++) {
        const SourceLine *line = location->symbol ? &location->symbol->lines[i] : &unknown;
        uint64_t function = function_id(writer, location, line);

        put_number(&writer->inner, LINE_FUNCTION_ID, function);
        put_number(&writer->inner, LINE_LINE, line->line);
        put_message(&writer->message, LOCATION_LINE, &writer->inner);
    }
    put_message(writer->output, PROFILE_LOCATION, &writer->message);
}

static void put_amount(Buffer *values, Amount amount)
{
    put_varint(values, (uint64_t)fmin(round(amount.objects), 0x1p62));
    put_varint(values, (uint64_t)fmin(round(amount.bytes), 0x1p62));
}

/* A full table has four million frames, too many to append one by one. */
static void put_frames(Buffer *buffer, const Profile *profile, const Stack *stack)
{
    unsigned char bytes[512], *end = bytes;
    const Location *location;

    STACK_FOREACH (location, profile, stack) {
        if (end > bytes + sizeof bytes - MAX_VARINT_BYTES) {
            buffer_append(buffer, bytes, (size_t)(end - bytes));
            end = bytes;
        }
        end = encode_varint(end, (uint64_t)(location - profile->locations.items) + 1);
    }
    buffer_append(buffer, bytes, (size_t)(end - bytes));
}

static void write_sample(Writer *writer, const Stack *stack, HeapView view)
{
    put_frames(&writer->inner, writer->profile, stack);
    put_message(&writer->message, SAMPLE_LOCATION_ID, &writer->inner);
    put_amount(&writer->inner, stack->shown);
    if (view == VIEW_ALL)
        put_amount(&writer->inner, stack_live(stack));
    put_message(&writer->message, SAMPLE_VALUE, &writer->inner);
    if (stack->type) {
        put_number(&writer->inner, LABEL_KEY, string_id(writer, "type"));
        put_number(&writer->inner, LABEL_STRING, string_id(writer, stack->type));
        put_message(&writer->message, SAMPLE_LABEL, &writer->inner);
    }
    put_message(writer->output, PROFILE_SAMPLE, &writer->message);
}

int pprof_render(const Profile *profile, HeapView view, bool allocs, Buffer *output)
{
    CLEANUP(writer_done) Writer writer = { profile, .output = output };
    bool garbage = view == VIEW_RECENT_GARBAGE || view == VIEW_FREQUENT_GARBAGE;
    const char *space = garbage ? "freed_space" : "inuse_space";

    if (!(writer.bases = calloc(profile->modules.count + 1, sizeof *writer.bases))) {
        output->failed = true;
        return -ENOMEM;
    }
    string_id(&writer, ""); /* must be the first */
    if (view == VIEW_ALL) {
        write_value_type(&writer, PROFILE_SAMPLE_TYPE, "alloc_objects", "count");
        write_value_type(&writer, PROFILE_SAMPLE_TYPE, "alloc_space", "bytes");
    }
    write_value_type(&writer, PROFILE_SAMPLE_TYPE, garbage ? "freed_objects" : "inuse_objects", "count");
    write_value_type(&writer, PROFILE_SAMPLE_TYPE, space, "bytes");
    write_value_type(&writer, PROFILE_PERIOD_TYPE, "space", "bytes");
    put_number(output, PROFILE_PERIOD, (uint64_t)profile->sample_bytes);
    put_number(output, PROFILE_TIME_NANOS, (uint64_t)(fmax(profile->unix_time, 0) * 1e9));
    put_number(output, PROFILE_DEFAULT_SAMPLE_TYPE,
               string_id(&writer, view == VIEW_ALL && allocs ? "alloc_space" : space));

    for (size_t i = 0; i < profile->modules.count; i++)
        write_mapping(&writer, i);
    for (size_t i = 0; i < profile->locations.count; i++)
        if (profile->locations.items[i].used)
            write_location(&writer, i);
    for (size_t i = 0; i < profile->stacks.count; i++)
        write_sample(&writer, &profile->stacks.items[i], view);
    return output->failed ? -ENOMEM : 0;
}
