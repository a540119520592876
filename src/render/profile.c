#include "render/profile.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "model/group.h"
#include "model/site.h"

/* A client holds the reply whole, at several times its size. */
enum {
    MAX_STREAMED_BYTES = 16 << 20,
    MAX_MISSING = 16,
    MISSING_PATH_SIZE = 256,
};

typedef struct Cursor {
    const Profile *profile;
    size_t max_bytes;
    size_t bytes;
    size_t stacks; /* that have been begun */
    uint32_t node; /* whose frame is next, or 0 between stacks */
    uint32_t line;
    bool as_tree;
    uint32_t calls; /* nodes of the tree that have been written */
} Cursor;

typedef struct HeapStream {
    Stream stream;
    Cursor cursor;
    bool symbols_pending;
} HeapStream;

static void render_size_classes(Json *json, const Profile *profile)
{
    json_open_array(json, "size_classes");
    for (unsigned i = 0; i < TABLE_SIZE_CLASSES; i++) {
        const SizeClass *class = &profile->size_classes[i];

        if (class->births == 0)
            continue;
        json_open_object(json, NULL);
        json_number(json, "max_bytes", (double)table_size_class_max(i), 0);
        json_number(json, "live", fmax(round(class->births) - round(class->deaths), 0), 0);
        json_number(json, "births", class->births, 0);
        json_number(json, "deaths", class->deaths, 0);
        json_number(json, "demand_per_second", class->demand_per_second, 3);
        json_number(json, "desired", class->desired, 0);
        json_number(json, "surplus", class->surplus, 0);
        json_close_object(json);
    }
    json_close_array(json);
}

static void render_frame(Json *json, const Profile *profile, const Location *location, size_t index,
                         bool inlined)
{
    const Module *module = &profile->modules.items[location->module];
    const SourceLine *line = location_line(location, index);
    char offset[24];

    snprintf(offset, sizeof offset, "0x%" PRIx64, (uint64_t)location->offset);
    json_open_object(json, NULL);
    json_string(json, "function", line->function);
    json_string(json, "file", line->file);
    json_number(json, "line", line->line > 0 ? (double)line->line : NAN, 0);
    json_string(json, "module", path_last_component(module->path));
    json_string(json, "offset", module->named ? NULL : offset);
    json_string(json, "build_id", module->build_id);
    json_bool(json, "inlined", inlined);
    json_string(json, "language", module->named ? module->path : "native");
    json_bool(json, "library", line_is_library(module->path, line));
    json_close_object(json);
}

static void render_missing_names(Json *json, const Profile *profile)
{
    const Module *module = profile->modules.items;
    char path[MISSING_PATH_SIZE], name[MISSING_PATH_SIZE], message[2 * MISSING_PATH_SIZE];

    json_open_array(json, "missing_names");
    for (size_t i = 0, count = 0; i < profile->modules.count && count < MAX_MISSING; i++, module++) {
        if (module->missing == MISSING_NOTHING)
            continue;
        count++;
        text_make_valid(path, sizeof path, module->path);
        text_make_valid(name, sizeof name, path_last_component(module->path));
        snprintf(message, sizeof message, "%s %s", path, missing_names_sentences[module->missing]);
        json_open_object(json, NULL);
        json_string(json, "module", name);
        json_string(json, "build_id", module->build_id);
        json_string(json, "reason", missing_names_words[module->missing]);
        json_string(json, "message", message);
        json_close_object(json);
    }
    json_close_array(json);
}

static void begin_heap(Json *json, const Profile *profile, HeapView view)
{
    json_number(json, "time", profile->unix_time, 3);
    json_string(json, "view", heap_view_names[view]);
    json_number(json, "processes", profile->processes, 0);
    json_bool(json, "sampling", profile->sampling);
    json_string(json, "problem", profile->problem);
    json_number(json, "sample_bytes", profile->sample_bytes, 0);
    json_number(json, "garbage", profile->garbage, 0);
    json_number(json, "samples", profile->samples, 0);
    json_number(json, "dropped_samples", profile->dropped_samples, 0);
    if (profile->is_of_exited)
        json_number(json, "uncounted_samples", profile->uncounted_samples, 0);
    json_number(json, "live_bytes", profile->live_bytes, 0);
    json_number(json, "attach_time", profile->attach_unix_time > 0 ? profile->attach_unix_time : NAN, 0);
    json_number(json, "since", profile->since_time != 0 ? profile->unix_time - profile->since_seconds : NAN,
                3);
    render_size_classes(json, profile);
    render_missing_names(json, profile);
    json_open_array(json, "stacks");
}

static void begin_stack(Json *json, const Profile *profile, const Stack *stack)
{
    int site = stack_find_own_line(profile, stack);

    json_open_object(json, NULL);
    json_number(json, "bytes", stack->shown.bytes, 0);
    json_number(json, "objects",
                stack->born.objects > 0 || stack->born.bytes == 0 ? stack->shown.objects : NAN, 0);
    json_number(json, "growth_bytes_per_second", stack->growth_bytes_per_second, 3);
    json_string(json, "type", stack->type);
    json_string(json, "source", stack->marks & TABLE_MARK_MAPPED ? "mmap" : "heap");
    json_bool(json, "cut", stack->marks & TABLE_MARK_CUT);
    json_number(json, "site", site >= 0 ? (double)site : NAN, 0);
}

/* Its caller's index, and then its names from the outermost. Those of no stack only keep their place. */
static void render_call(Json *json, const Profile *profile, uint32_t index)
{
    const Node *node = &profile->nodes.items[index];

    if (!node->used) {
        json_string(json, NULL, NULL);
        return;
    }

    const Location *location = &profile->locations.items[node->location];
    const char *path = profile->modules.items[location->module].path;
    char nameless[NAME_MAX + 32];

    snprintf(nameless, sizeof nameless, "%.255s+0x%" PRIx64,
             path[0] ? path_last_component(path) : "[unknown]", (uint64_t)location->offset);
    json_open_array(json, NULL);
    json_number(json, NULL, node->parent, 0);
    for (size_t i = location->symbol ? location->symbol->count : 1; i > 0; i--) {
        const char *function = location_line(location, i - 1)->function;

        json_string(json, NULL,
                    function[0]                                      ? function
                    : profile->modules.items[location->module].named ? "[unknown]"
                                                                     : nameless);
    }
    json_close_array(json);
}

/* Stacks share most of their frames, so a tree has room for all where lists would not. */
static bool write_next_of_tree(Json *json, Cursor *cursor)
{
    const Profile *profile = cursor->profile;

    if (cursor->stacks < profile->stacks.count) {
        const Stack *stack = &profile->stacks.items[cursor->stacks++];

        begin_stack(json, profile, stack);
        json_number(json, "call", stack->node, 0);
        json_close_object(json);
        return true;
    }
    if (cursor->calls == 0) {
        json_close_array(json);
        json_open_array(json, "calls");
    }
    if (cursor->calls < profile->nodes.count) {
        render_call(json, profile, cursor->calls++);
        return true;
    }
    json_close_array(json);
    json_bool(json, "truncated", profile->truncated);
    return false;
}

/* Writes one frame, or the start of a stack. Returns false once it has ended the list of stacks instead. */
static bool write_next(Json *json, Cursor *cursor)
{
    const Profile *profile = cursor->profile;
    size_t before = json->output->length;

    if (cursor->node != 0) {
        const Node *node = &profile->nodes.items[cursor->node];
        const Location *location = &profile->locations.items[node->location];
        bool inlined = location->symbol && cursor->line + 1 < location->symbol->count;

        render_frame(json, profile, location, cursor->line, inlined);
        cursor->line = inlined ? cursor->line + 1 : 0;
        cursor->node = inlined ? cursor->node : node->parent;
    } else if (cursor->stacks < profile->stacks.count && cursor->bytes < cursor->max_bytes) {
        begin_stack(json, profile, &profile->stacks.items[cursor->stacks]);
        json_open_array(json, "frames");
        cursor->node = profile->stacks.items[cursor->stacks++].node;
    } else {
        json_close_array(json);
        json_bool(json, "truncated", profile->truncated || cursor->stacks < profile->stacks.count);
        return false;
    }
    if (cursor->node == 0) {
        json_close_array(json);
        json_close_object(json);
    }
    cursor->bytes += json->output->length - before;
    return true;
}

void render_heap(Json *json, const Profile *profile, HeapView view, size_t max_bytes)
{
    Cursor cursor = { profile, .max_bytes = max_bytes };

    begin_heap(json, profile, view);
    while (write_next(json, &cursor))
        ;
}

static bool write_piece(Stream *stream)
{
    HeapStream *heap = (HeapStream *)stream;

    if ((heap->cursor.as_tree ? write_next_of_tree : write_next)(&stream->json, &heap->cursor))
        return true;
    json_bool(&stream->json, "symbols_pending", heap->symbols_pending);
    json_close_object(&stream->json);
    buffer_append_text(&stream->pending, "\n");
    return false;
}

Stream *heap_stream_new(const Profile *profile, HeapView view, bool as_tree, bool symbols_pending,
                        const char *withheld)
{
    HeapStream *heap = stream_new(sizeof *heap, write_piece, HEAP_STREAM_BYTES);

    if (!heap)
        return NULL;
    heap->cursor = (Cursor){ profile, .max_bytes = MAX_STREAMED_BYTES, .as_tree = as_tree };
    heap->symbols_pending = symbols_pending;
    json_open_object(&heap->stream.json, NULL);
    if (withheld)
        json_string(&heap->stream.json, "withheld", withheld);
    begin_heap(&heap->stream.json, profile, view);
    return &heap->stream;
}

static void render_target(Json *json, const Process *process, const char *address)
{
    char path[64];
    Labels labels;

    json_open_object(json, NULL);
    json_open_array(json, "targets");
    json_string(json, NULL, address);
    json_close_array(json);

    json_open_object(json, "labels");
    snprintf(path, sizeof path, "/processes/%d", process->pid);
    json_string(json, "__profile_path_prefix__", path);
    subject_labels(&process->subject, &labels);
    for (size_t i = 0; i < labels.count; i++)
        if (labels.items[i].value[0])
            json_string(json, labels.items[i].name, labels.items[i].value);
    json_string(json, "service_name",
                process->group     ? process->group->name
                : process->comm[0] ? process->comm
                                   : "unnamed");
    json_close_object(json);
    json_close_object(json);
}

void render_profile_targets(Json *json, const Model *model, const Viewer *viewer, const char *address)
{
    const Process *process;

    json_open_array(json, NULL);
    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS)
        if (process->agents && viewer_sees(viewer, &process->subject))
            render_target(json, process, address);
    json_close_array(json);
}
