#include "cli/diff/saved-heap.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/hashmap.h"
#include "base/own-code.h"
#include "base/pprof-format.h"
#include "base/text.h"
#include "cli/diff/protobuf.h"

enum {
    MAX_STRING_BYTES = 4095, /* a longer one is cut, as it would be when printed */
    TEXT_PROBE_BYTES = 32,
};

/* memmond gives these as the module of a frame that is not native. */
static const char *const languages[] = { "go", "java", "javascript", "python" };

/* A mapping, a function or a location. */
typedef struct Entry {
    const char *name; /* a function's, or a mapping's build ID */
    const char *file;
    uint64_t base;        /* of a mapping */
    uint32_t first_frame; /* of a location */
    uint32_t depth;
} Entry;

typedef struct EntryTable {
    const char *kind;
    SAVED_ARRAY(Entry) entries;
    Hashmap index_by_id; /* plus one */
} EntryTable;

/* The first error ends the reading, so the steps need not pass it up. */
typedef struct Parser {
    SavedHeap *heap;
    Error *error;
    int result;
    ProtoFault fault;
    ProtoBytes profile;
    SAVED_ARRAY(const char *) strings;
    EntryTable mappings, functions, locations;
    size_t text_bytes;
    size_t name_bytes;
    size_t value_count;
    size_t bytes_column; /* these two count from 1, and are 0 if there is none */
    size_t objects_column;
    const char *last_type;
    bool has_samples;
} Parser;

#define FAIL(parser, code, ...) \
    ((void)((parser)->result = (parser)->result ?: error_set((parser)->error, code, __VA_ARGS__)))

#define APPEND(parser, array, max, what, ...) \
    do { \
        if (make_room(parser, &(array).items, &(array).capacity, (array).count, sizeof *(array).items, max, \
                      what)) \
            (array).items[(array).count++] = __VA_ARGS__; \
    } while (0)

static bool make_room(Parser *parser, void *items, size_t *capacity, size_t count, size_t size, size_t max,
                      const char *what)
{
    if (count >= max)
        FAIL(parser, -EFBIG, "it has more than the limit of %zu %s", max, what);
    else if (array_reserve(items, capacity, count + 1, size) < 0)
        FAIL(parser, -ENOMEM, "out of memory");
    return parser->result == 0;
}

static void parser_done(Parser *parser)
{
    EntryTable *tables[] = { &parser->mappings, &parser->functions, &parser->locations };

    free(parser->strings.items);
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        free(tables[i]->entries.items);
        hashmap_done(&tables[i]->index_by_id);
    }
}

void saved_heap_done(SavedHeap *heap)
{
    free(heap->stacks.items);
    free(heap->frames.items);
    free(heap->calls.items);
    free(heap->text);
}

/* Fields come in any order, so each kind gets a pass of its own, after those that it refers to. */
static void read_each(Parser *parser, ProtoBytes message, unsigned number,
                      void (*read)(Parser *, const ProtoField *))
{
    for (ProtoField field; parser->result == 0 && proto_next_field(&message, &field);)
        if (field.number == number)
            read(parser, &field);
}

/* A string's tag and length leave room for its terminator in a text as long as the file. */
static void read_string(Parser *parser, const ProtoField *field)
{
    char *copy = parser->heap->text + parser->text_bytes;
    size_t length = MIN(field->contents.length, MAX_STRING_BYTES);

    memcpy(copy, field->contents.next, length);
    copy[length] = '\0';
    parser->text_bytes += length + 1;
    APPEND(parser, parser->strings, SAVED_MAX_ENTRIES, "strings", copy);
}

static const char *string_at(Parser *parser, uint64_t index)
{
    if (index < parser->strings.count)
        return parser->strings.items[index];
    FAIL(parser, -EBADMSG, "it is damaged or cut short: it lacks a string that it refers to");
    return "";
}

static const char *string_in(Parser *parser, ProtoBytes message, unsigned number)
{
    return string_at(parser, proto_value(message, number));
}

/* A small file could use one long name a million times. */
static void count_name(Parser *parser, const char *name)
{
    if ((parser->name_bytes += strlen(name)) > SAVED_MAX_NAME_BYTES)
        FAIL(parser, -EFBIG, "its frames have more than the limit of %d MiB of names",
             SAVED_MAX_NAME_BYTES >> 20);
}

static void add_entry(Parser *parser, EntryTable *table, uint64_t id, Entry entry)
{
    if (id == 0 || hashmap_get(&table->index_by_id, id))
        FAIL(parser, -EBADMSG, "it is damaged: one of its %s has no ID, or that of another", table->kind);
    APPEND(parser, table->entries, SAVED_MAX_ENTRIES, table->kind, entry);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    if (parser->result == 0 && hashmap_put(&table->index_by_id, id, (void *)table->entries.count) < 0)
        FAIL(parser, -ENOMEM, "out of memory");
}

/* Returns NULL after an error. */
static const Entry *find_entry(Parser *parser, const EntryTable *table, uint64_t id)
{
    uintptr_t index = (uintptr_t)hashmap_get(&table->index_by_id, id);

    if (index > 0)
        return &table->entries.items[index - 1];
    FAIL(parser, -EBADMSG, "it is damaged or cut short: it lacks one of the %s that it refers to",
         table->kind);
    return NULL;
}

static void read_sample_type(Parser *parser, const ProtoField *field)
{
    const char *type = parser->last_type = string_in(parser, field->contents, VALUE_TYPE_TYPE);

    parser->value_count++;
    if (streq(type, "inuse_space") && streq(string_in(parser, field->contents, VALUE_TYPE_UNIT), "bytes"))
        parser->bytes_column = parser->value_count;
    if (streq(type, "inuse_objects"))
        parser->objects_column = parser->value_count;
}

static void read_comments(Parser *parser, const ProtoField *field)
{
    SavedHeap *heap = parser->heap;
    ProtoBytes indexes = field->contents;

    for (uint64_t index; proto_next_varint(&indexes, &index);) {
        const char *comment = string_at(parser, index);

        heap->is_partial |= streq(comment, PPROF_TRUNCATED) || streq(comment, PPROF_DROPPED);
        if (heap->comment_count < SAVED_MAX_COMMENTS)
            heap->comments[heap->comment_count++] = comment;
    }
}

static void read_head(Parser *parser)
{
    int64_t period = (int64_t)proto_value(parser->profile, PROFILE_PERIOD);

    read_each(parser, parser->profile, PROFILE_SAMPLE_TYPE, read_sample_type);
    if (!parser->last_type)
        FAIL(parser, -EBADMSG, "it is not a pprof profile: it has no sample types");
    else if (streq(parser->last_type, "freed_space"))
        FAIL(parser, -EBADMSG, "it is a view of garbage; save the live heap, with no --view");
    else if (parser->bytes_column == 0)
        FAIL(parser, -EBADMSG, "it is not a heap profile: it measures \"%.80s\", not inuse_space in bytes",
             parser->last_type);
    else if (proto_value(parser->profile, PROFILE_DURATION_NANOS) != 0)
        FAIL(parser, -EBADMSG, "it holds the change over a stretch of time; save the whole heap instead");
    else if (period < 0)
        FAIL(parser, -EBADMSG, "it is damaged: its sampling period is negative");
    parser->heap->sample_bytes = period > 1 ? (double)period : 0;
    read_each(parser, parser->profile, PROFILE_COMMENT, read_comments);
}

static void read_mapping(Parser *parser, const ProtoField *field)
{
    ProtoBytes mapping = field->contents;

    add_entry(parser, &parser->mappings, proto_value(mapping, MAPPING_ID),
              (Entry){ .name = string_in(parser, mapping, MAPPING_BUILD_ID),
                       .file = string_in(parser, mapping, MAPPING_FILENAME),
                       .base = proto_value(mapping, MAPPING_START) - proto_value(mapping, MAPPING_OFFSET) });
}

static void read_function(Parser *parser, const ProtoField *field)
{
    ProtoBytes function = field->contents;
    uint64_t name = proto_value(function, FUNCTION_NAME) ?: proto_value(function, FUNCTION_SYSTEM_NAME);

    add_entry(
        parser, &parser->functions, proto_value(function, FUNCTION_ID),
        (Entry){ .name = string_at(parser, name), .file = string_in(parser, function, FUNCTION_FILENAME) });
}

/* memmond calls a function without a name "server+0x1a2b", for the sake of viewers. */
static bool is_made_up(const char *function)
{
    const char *plus = strrchr(function, '+'), *digits = plus ? skip_prefix(plus, "+0x") : NULL;

    return digits && !digits[strspn(digits, "0123456789abcdef")];
}

/* In Go's own profiles the module is the program. */
static const char *language_of(const SavedFrame *frame)
{
    int index = text_find(frame->module, languages, ARRAY_SIZE(languages));
    const char *extension = strrchr(frame->file, '.') ?: "";

    return index >= 0                                                            ? languages[index]
           : streq(extension, ".go") || skip_prefix(frame->function, "runtime.") ? "go"
                                                                                 : NULL;
}

static void add_frame(Parser *parser, SavedFrame frame)
{
    SavedHeap *heap = parser->heap;

    count_name(parser, frame.function);
    count_name(parser, frame.file);
    count_name(parser, frame.module);
    count_name(parser, frame.build_id);
    frame.function = is_made_up(frame.function) ? "" : frame.function;
    frame.language = language_of(&frame);
    frame.library = code_is_library(frame.language ?: frame.module, frame.function, frame.file);
    heap->language = heap->language ?: frame.language;
    APPEND(parser, heap->frames, SAVED_MAX_ENTRIES, "lines of code", frame);
}

static void read_location(Parser *parser, const ProtoField *field)
{
    ProtoBytes location = field->contents, lines = location;
    uint64_t mapping_id = proto_value(location, LOCATION_MAPPING_ID);
    const Entry *mapping = mapping_id ? find_entry(parser, &parser->mappings, mapping_id) : NULL, *function;
    SavedFrame frame = { "",
                         "",
                         mapping ? mapping->file : "",
                         mapping ? mapping->name : "",
                         .inlined = true,
                         .offset = proto_value(location, LOCATION_ADDRESS) - (mapping ? mapping->base : 0) };
    SavedHeap *heap = parser->heap;
    size_t first = heap->frames.count;

    for (ProtoField line; parser->result == 0 && proto_next_field(&lines, &line);) {
        if (line.number != LOCATION_LINE ||
            !(function =
                  find_entry(parser, &parser->functions, proto_value(line.contents, LINE_FUNCTION_ID))))
            continue;
        frame.function = function->name;
        frame.file = function->file;
        frame.line = (uint32_t)proto_value(line.contents, LINE_LINE);
        add_frame(parser, frame);
    }
    if (heap->frames.count == first)
        add_frame(parser, frame);
    if (parser->result < 0)
        return;
    heap->frames.items[heap->frames.count - 1].inlined = false;
    add_entry(parser, &parser->locations, proto_value(location, LOCATION_ID),
              (Entry){ .first_frame = (uint32_t)first, .depth = (uint32_t)(heap->frames.count - first) });
}

static void read_values(Parser *parser, ProtoBytes sample, SavedStack *stack)
{
    size_t column = 0;

    for (ProtoField field; proto_next_field(&sample, &field);)
        for (uint64_t value; field.number == SAMPLE_VALUE && proto_next_varint(&field.contents, &value);) {
            column++;
            stack->bytes = column == parser->bytes_column ? (double)(int64_t)value : stack->bytes;
            stack->objects = column == parser->objects_column ? (double)(int64_t)value : stack->objects;
        }
    if (column != parser->value_count)
        FAIL(parser, -EBADMSG, "it is damaged: a sample has %zu values for %zu types", column,
             parser->value_count);
    else if (stack->bytes < 0 || stack->objects < 0)
        FAIL(parser, -EBADMSG, "it has negative sizes, so it is a difference already; save the whole heap");
}

static void read_label(Parser *parser, ProtoBytes label, SavedStack *stack)
{
    const char *key = string_in(parser, label, LABEL_KEY), *value = string_in(parser, label, LABEL_STRING);

    stack->type = streq(key, "type") ? value : stack->type;
    stack->mapped |= streq(key, "source") && streq(value, "mmap");
    stack->cut |= streq(key, "cut") && streq(value, "true");
}

static void read_calls(Parser *parser, ProtoBytes ids, SavedStack *stack)
{
    for (uint64_t id; parser->result == 0 && proto_next_varint(&ids, &id);) {
        const Entry *location = find_entry(parser, &parser->locations, id);

        for (uint32_t i = 0; location && parser->result == 0 && i < location->depth; i++) {
            if (++stack->depth > SAVED_MAX_DEPTH)
                FAIL(parser, -EFBIG, "a stack has more than the limit of %d frames", SAVED_MAX_DEPTH);
            APPEND(parser, parser->heap->calls, SAVED_MAX_FRAMES, "frames", location->first_frame + i);
        }
    }
}

static int find_site(const SavedHeap *heap, const SavedStack *stack)
{
    int site = -1;

    for (uint32_t i = 0; i < stack->depth; i++) {
        const SavedFrame *frame = saved_frame(heap, stack, i);

        if (!frame->library && site_consider(&site, (int)i, frame->file[0], !frame->language))
            break;
    }
    return site;
}

static void read_sample(Parser *parser, const ProtoField *sample)
{
    SavedHeap *heap = parser->heap;
    SavedStack stack = { .type = "", .first_call = (uint32_t)heap->calls.count };
    ProtoBytes fields = sample->contents;

    parser->has_samples = true;
    read_values(parser, fields, &stack);
    if (stack.bytes == 0)
        return;
    for (ProtoField field; parser->result == 0 && proto_next_field(&fields, &field);)
        if (field.number == SAMPLE_LOCATION_ID)
            read_calls(parser, field.contents, &stack);
        else if (field.number == SAMPLE_LABEL)
            read_label(parser, field.contents, &stack);
    count_name(parser, stack.type);
    if (parser->result < 0)
        return;
    stack.site = find_site(heap, &stack);
    APPEND(parser, heap->stacks, SAVED_MAX_ENTRIES, "stacks", stack);
}

static bool starts_as_text(const uint8_t *data, size_t length)
{
    for (size_t i = 0; i < MIN(length, TEXT_PROBE_BYTES); i++)
        if (data[i] < ' ' && !isspace(data[i]))
            return false;
    return true;
}

int saved_heap_parse(SavedHeap *heap, const void *data, size_t length, Error *error)
{
    CLEANUP(parser_done)
    Parser parser = { heap,
                      error,
                      .profile = { data, length, &parser.fault },
                      .mappings.kind = "mappings",
                      .functions.kind = "functions",
                      .locations.kind = "locations" };

    if (length == 0)
        return error_set(error, -EBADMSG, "it is empty; the command that was to save it may have failed");
    if (!(heap->text = malloc(length)))
        return error_set(error, -ENOMEM, "out of memory");
    read_each(&parser, parser.profile, PROFILE_STRING, read_string);
    if ((parser.fault || parser.strings.count == 0) && starts_as_text(data, length))
        return error_set(error, -EBADMSG,
                         "it is text, not a pprof profile; save one with memmon run --exit-profile, with "
                         "memmon heap --output pprof, or from Go without debug=1");
    if (parser.fault)
        return error_set(error, -EBADMSG, "it is %snot a pprof profile",
                         parser.fault == PROTO_CUT ? "cut short, or " : "");

    read_head(&parser);
    read_each(&parser, parser.profile, PROFILE_MAPPING, read_mapping);
    read_each(&parser, parser.profile, PROFILE_FUNCTION, read_function);
    read_each(&parser, parser.profile, PROFILE_LOCATION, read_location);
    read_each(&parser, parser.profile, PROFILE_SAMPLE, read_sample);
    if (parser.fault)
        return error_set(error, -EBADMSG, "it is damaged: one of its records is malformed");
    /* Then a comment says why the agent saw nothing. */
    heap->is_partial |= !parser.has_samples && heap->comment_count > 0;
    return parser.result;
}
