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

/* Fields of one kind may be scattered among others, so strings and functions are written as they turn up. */
typedef struct Writer {
    const Profile *profile;
    Buffer *output;
    Hashmap string_ids; /* by hash; values are IDs plus one */
    Hashmap function_ids;
    Buffer message;
    Buffer inner;
} Writer;

static void writer_done(Writer *writer)
{
    hashmap_done(&writer->string_ids);
    hashmap_done(&writer->function_ids);
    buffer_done(&writer->message);
    buffer_done(&writer->inner);
}

static void put_varint(Buffer *buffer, uint64_t value)
{
    unsigned char bytes[10];
    size_t length = 0;

    for (; value >= 0x80; value >>= 7)
        bytes[length++] = (unsigned char)(value | 0x80);
    bytes[length++] = (unsigned char)value;
    buffer_append(buffer, bytes, length);
}

static void put_number(Buffer *buffer, unsigned field, uint64_t value)
{
    put_varint(buffer, field << 3);
    put_varint(buffer, value);
}

static void put_bytes(Buffer *buffer, unsigned field, const void *data, size_t length)
{
    put_varint(buffer, field << 3 | 2);
    put_varint(buffer, length);
    buffer_append(buffer, data, length);
}

/* Moves `message` into a field of `buffer`. */
static void put_message(Buffer *buffer, unsigned field, Buffer *message)
{
    buffer->failed |= message->failed;
    put_bytes(buffer, field, message->data, message->length);
    buffer_clear(message);
}

/* Returns the ID, from 0, and whether it is new. */
static uint64_t intern(Writer *writer, Hashmap *ids, uint64_t key, bool *ret_new)
{
    uintptr_t value = (uintptr_t)hashmap_get(ids, key);

    *ret_new = value == 0;
    if (*ret_new) {
        value = ids->count + 1;
        writer->output->failed |=
            hashmap_put(ids, key, (void *)value) < 0; /* NOLINT(performance-no-int-to-ptr) */
    }
    return value - 1;
}

/* Strings are told apart by a seeded 64-bit hash, which saves keeping copies. */
static uint64_t string_id(Writer *writer, const char *text)
{
    bool is_new;
    uint64_t id = intern(writer, &writer->string_ids, hash_bytes(text, strlen(text)), &is_new);

    if (is_new) {
        char valid[2 * PATH_MAX];
        text_make_valid(valid, sizeof valid, text);
        put_bytes(writer->output, PROFILE_STRING, valid, strlen(valid));
    }
    return id;
}

static uint64_t function_id(Writer *writer, const char *function, const char *file)
{
    CLEANUP(buffer_done) Buffer message = { 0 };
    uint64_t name = string_id(writer, function), file_name = string_id(writer, file);
    bool is_new;
    uint64_t id = intern(writer, &writer->function_ids, name << 32 | file_name, &is_new) + 1;

    if (is_new) {
        put_number(&message, FUNCTION_ID, id);
        put_number(&message, FUNCTION_NAME, name);
        put_number(&message, FUNCTION_SYSTEM_NAME, name);
        put_number(&message, FUNCTION_FILENAME, file_name);
        put_message(writer->output, PROFILE_FUNCTION, &message);
    }
    return id;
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

    put_number(message, MAPPING_ID, index + 1);
    put_number(message, MAPPING_START, base_of(module));
    put_number(message, MAPPING_LIMIT, base_of(module) + (UINT64_C(1) << (module->named ? 48 : 34)));
    put_number(message, MAPPING_FILENAME, string_id(writer, module->path));
    put_number(message, MAPPING_BUILD_ID, string_id(writer, module->build_id));
    put_number(message, MAPPING_HAS_FUNCTIONS, true); /* or a viewer would look for the file itself */
    put_message(writer->output, PROFILE_MAPPING, message);
}

static void write_location(Writer *writer, size_t index)
{
    const Location *location = &writer->profile->locations.items[index];
    const Module *module = &writer->profile->modules.items[location->module];
    char fallback[NAME_MAX + 32];
    const SourceLine unknown = { "", "", 0 };

    snprintf(fallback, sizeof fallback, "%.255s+0x%" PRIx64,
             module->path[0] ? path_last_component(module->path) : "unknown", location->offset);
    put_number(&writer->message, LOCATION_ID, index + 1);
    put_number(&writer->message, LOCATION_MAPPING_ID, location->module + 1);
    put_number(&writer->message, LOCATION_ADDRESS, base_of(module) + location->offset);
    for (size_t i = 0; i < (location->symbol ? location->symbol->count : 1); i++) {
        const SourceLine *line = location->symbol ? &location->symbol->lines[i] : &unknown;

        put_number(&writer->inner, LINE_FUNCTION_ID,
                   function_id(writer, line->function[0] ? line->function : fallback, line->file));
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

static void write_sample(Writer *writer, const Stack *stack, HeapView view)
{
    const Location *location;

    STACK_FOREACH(location, writer->profile, stack)
    put_varint(&writer->inner, (uint64_t)(location - writer->profile->locations.items) + 1);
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
