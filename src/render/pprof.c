#include "render/pprof.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <zlib.h>

#include "base/pprof-format.h"
#include "base/text.h"
#include "model/site.h"

enum {
    MAX_VARINT_BYTES = 10,
    BATCH_BYTES = 32 << 10,
    /* Past this a map starts afresh. Some strings and functions then come twice, which readers accept. */
    MAX_REMEMBERED = 24 << 10,
    /* zlib's defaults, and its way of asking for a gzip header. */
    WINDOW_BITS = 15 + 16,
    MEMORY_LEVEL = 8,
};

/* Fields of one kind may be scattered among others, so strings and functions are written as they turn up. */
typedef struct Writer {
    const Profile *profile;
    z_stream gzip; /* libdeflate would need the whole text at once, which for a full table is 30 MB */
    Buffer *packed;
    Buffer *output;     /* a batch that is not yet packed */
    Hashmap string_ids; /* by hash; values are IDs plus one */
    Hashmap function_ids;
    uint64_t strings;
    uint64_t functions;
    uint64_t *bases;        /* of each module */
    uint32_t *location_ids; /* Parca takes them for indexes, so those that are written have no gaps */
    Buffer message;
    Buffer inner;
} Writer;

static void writer_done(Writer *writer)
{
    deflateEnd(&writer->gzip);
    hashmap_done(&writer->string_ids);
    hashmap_done(&writer->function_ids);
    free(writer->bases);
    free(writer->location_ids);
    buffer_done(&writer->message);
    buffer_done(&writer->inner);
}

static void pack_batch(Writer *writer, int flush)
{
    unsigned char bytes[BATCH_BYTES / 2];

    writer->gzip.next_in = (unsigned char *)writer->output->data;
    writer->gzip.avail_in = (unsigned)writer->output->length;
    do {
        writer->gzip.next_out = bytes;
        writer->gzip.avail_out = sizeof bytes;
        deflate(&writer->gzip, flush);
        buffer_append(writer->packed, bytes, sizeof bytes - writer->gzip.avail_out);
    } while (writer->gzip.avail_out == 0);
    buffer_clear(writer->output);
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

static void write_message(Writer *writer, unsigned field)
{
    put_message(writer->output, field, &writer->message);
    if (writer->output->length >= BATCH_BYTES)
        pack_batch(writer, Z_NO_FLUSH);
}

static uint64_t recall(const Hashmap *ids, uint64_t key)
{
    return (uintptr_t)hashmap_get(ids, key);
}

static uint64_t remember(Writer *writer, Hashmap *ids, uint64_t key, uintptr_t value)
{
    if (ids->count == MAX_REMEMBERED)
        hashmap_done(ids);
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
                 (uint64_t)location->offset);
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
    write_message(writer, field);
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
    write_message(writer, PROFILE_MAPPING);
}

static void write_location(Writer *writer, size_t index)
{
    const Location *location = &writer->profile->locations.items[index];

    put_number(&writer->message, LOCATION_ID, writer->location_ids[index]);
    put_number(&writer->message, LOCATION_MAPPING_ID, location->module + 1);
    put_number(&writer->message, LOCATION_ADDRESS, writer->bases[location->module] + location->offset);
    for (size_t i = 0; i < (location->symbol ? location->symbol->count : 1); i++) {
        const SourceLine *line = location_line(location, i);
        uint64_t function = function_id(writer, location, line);

        put_number(&writer->inner, LINE_FUNCTION_ID, function);
        put_number(&writer->inner, LINE_LINE, line->line);
        put_message(&writer->message, LOCATION_LINE, &writer->inner);
    }
    write_message(writer, PROFILE_LOCATION);
}

static void put_amount(Buffer *values, Amount amount)
{
    put_varint(values, (uint64_t)(int64_t)fmax(fmin(round(amount.objects), 0x1p62), -0x1p62));
    put_varint(values, (uint64_t)(int64_t)fmax(fmin(round(amount.bytes), 0x1p62), -0x1p62));
}

/* Over a stretch of time, more may have been freed than allocated. */
static Amount in_use(const Profile *profile, const Stack *stack)
{
    return profile->duration_seconds > 0
               ? (Amount){ stack->born.bytes - stack->dead.bytes, stack->born.objects - stack->dead.objects }
               : stack_live(stack);
}

/* A full table has four million frames, too many to append one by one. */
static void put_frames(Writer *writer, const Stack *stack)
{
    const Profile *profile = writer->profile;
    Buffer *buffer = &writer->inner;
    unsigned char bytes[512], *end = bytes;
    const Location *location;

    STACK_FOREACH (location, profile, stack) {
        if (end > bytes + sizeof bytes - MAX_VARINT_BYTES) {
            buffer_append(buffer, bytes, (size_t)(end - bytes));
            end = bytes;
        }
        end = encode_varint(end, writer->location_ids[location - profile->locations.items]);
    }
    buffer_append(buffer, bytes, (size_t)(end - bytes));
}

static void put_label(Writer *writer, const char *key, const char *value)
{
    put_number(&writer->inner, LABEL_KEY, string_id(writer, key));
    put_number(&writer->inner, LABEL_STRING, string_id(writer, value));
    put_message(&writer->message, SAMPLE_LABEL, &writer->inner);
}

static void write_sample(Writer *writer, const Stack *stack, HeapView view)
{
    put_frames(writer, stack);
    put_message(&writer->message, SAMPLE_LOCATION_ID, &writer->inner);
    put_amount(&writer->inner, stack->shown);
    if (view == VIEW_ALL)
        put_amount(&writer->inner, in_use(writer->profile, stack));
    put_message(&writer->message, SAMPLE_VALUE, &writer->inner);
    if (stack->type)
        put_label(writer, "type", stack->type);
    if (stack->marks & TABLE_MARK_MAPPED)
        put_label(writer, "source", "mmap");
    if (stack->marks & TABLE_MARK_CUT)
        put_label(writer, "cut", "true");
    write_message(writer, PROFILE_SAMPLE);
}

static void write_head(Writer *writer, PprofOptions options)
{
    const Profile *profile = writer->profile;
    bool garbage = options.view == VIEW_RECENT_GARBAGE || options.view == VIEW_FREQUENT_GARBAGE;
    const char *space = garbage ? "freed_space" : "inuse_space";
    Buffer *output = writer->output;

    string_id(writer, ""); /* must be the first */
    if (options.view == VIEW_ALL) {
        write_value_type(writer, PROFILE_SAMPLE_TYPE, "alloc_objects", "count");
        write_value_type(writer, PROFILE_SAMPLE_TYPE, "alloc_space", "bytes");
    }
    write_value_type(writer, PROFILE_SAMPLE_TYPE, garbage ? "freed_objects" : "inuse_objects", "count");
    write_value_type(writer, PROFILE_SAMPLE_TYPE, space, "bytes");
    write_value_type(writer, PROFILE_PERIOD_TYPE, "space", "bytes");
    put_number(output, PROFILE_PERIOD, (uint64_t)profile->sample_bytes);
    put_number(output, PROFILE_TIME_NANOS, (uint64_t)(fmax(profile->unix_time, 0) * 1e9));
    if (profile->duration_seconds > 0)
        put_number(output, PROFILE_DURATION_NANOS, (uint64_t)(profile->duration_seconds * 1e9));
    put_number(output, PROFILE_DEFAULT_SAMPLE_TYPE,
               string_id(writer, options.view == VIEW_ALL && options.allocs ? "alloc_space" : space));
    if (profile->truncated)
        put_number(output, PROFILE_COMMENT, string_id(writer, PPROF_TRUNCATED));
    if (profile->dropped_samples > 0)
        put_number(output, PROFILE_COMMENT, string_id(writer, PPROF_DROPPED));
    if (profile->attach_unix_time > 0)
        put_number(output, PROFILE_COMMENT,
                   string_id(writer, "This profile has only what was allocated since memmon attach."));
    if (profile->problem)
        put_number(output, PROFILE_COMMENT, string_id(writer, profile->problem));
    if (options.comment)
        put_number(output, PROFILE_COMMENT, string_id(writer, options.comment));
}

int pprof_render(const Profile *profile, PprofOptions options, Buffer *output)
{
    CLEANUP(buffer_done) Buffer batch = { 0 };
    CLEANUP(writer_done) Writer writer = { profile, .packed = output, .output = &batch };

    if (!(writer.bases = calloc(profile->modules.count + 1, sizeof *writer.bases)) ||
        !(writer.location_ids = calloc(profile->locations.count + 1, sizeof *writer.location_ids)) ||
        deflateInit2(&writer.gzip, Z_BEST_SPEED, Z_DEFLATED, WINDOW_BITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) !=
            Z_OK)
        return -ENOMEM;
    write_head(&writer, options);
    for (size_t i = 0; i < profile->modules.count; i++)
        write_mapping(&writer, i);
    for (uint32_t i = 0, count = 0; i < profile->locations.count; i++)
        if (profile->locations.items[i].used) {
            writer.location_ids[i] = ++count;
            write_location(&writer, i);
        }
    for (size_t i = 0; i < profile->stacks.count; i++)
        write_sample(&writer, &profile->stacks.items[i], options.view);
    pack_batch(&writer, Z_FINISH);
    return batch.failed || output->failed ? -ENOMEM : 0;
}
