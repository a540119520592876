#include "cli/diff/document.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "base/units.h"

/* Less than this share of a heap without names is not worth a note. */
#define MIN_NAMELESS_SHARE 0.01

static const char *const side_names[SIDES] = { "before", "after" };

/* cJSON takes NULL for a parent, so a lack of memory is noted and the writing goes on. */
typedef struct Builder {
    const DiffResult *result;
    bool failed;
} Builder;

/* With no key, the parent is an array. */
static cJSON *add(Builder *builder, cJSON *parent, const char *key, cJSON *item)
{
    if (key ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item))
        return item;
    cJSON_Delete(item);
    builder->failed = true;
    return NULL;
}

/* These two write null for an empty text and for NAN. */
static void add_text(Builder *builder, cJSON *parent, const char *key, const char *text)
{
    add(builder, parent, key, text[0] ? cJSON_CreateString(text) : cJSON_CreateNull());
}

static void add_whole(Builder *builder, cJSON *parent, const char *key, double number)
{
    add(builder, parent, key, isnan(number) ? cJSON_CreateNull() : cJSON_CreateNumber(round(number) + 0.0));
}

static void add_figures(Builder *builder, cJSON *object, const Tally tallies[SIDES], double risk)
{
    ChangeRange range = change_range(&tallies[BEFORE], &tallies[AFTER], risk);

    add(builder, object, "changed", cJSON_CreateBool(range.low_bytes > 0 || range.high_bytes < 0));
    add_whole(builder, object, "before_bytes", tallies[BEFORE].bytes);
    add_whole(builder, object, "after_bytes", tallies[AFTER].bytes);
    add_whole(builder, object, "change_bytes", change_bytes(tallies));
    add_whole(builder, object, "change_low_bytes", range.low_bytes);
    add_whole(builder, object, "change_high_bytes", range.high_bytes);
}

static void add_frame(Builder *builder, cJSON *frames, const SavedFrame *frame)
{
    cJSON *object = add(builder, frames, NULL, cJSON_CreateObject());
    char offset[24];

    snprintf(offset, sizeof offset, "0x%" PRIx64, frame->offset);
    add_text(builder, object, "function", frame->function);
    add_text(builder, object, "file", frame->file);
    add_whole(builder, object, "line", frame->line > 0 ? (double)frame->line : NAN);
    add_text(builder, object, "module", path_last_component(frame->module));
    add_text(builder, object, "offset", frame->language ? "" : offset);
    add_text(builder, object, "build_id", frame->build_id);
    add(builder, object, "inlined", cJSON_CreateBool(frame->inlined));
    add_text(builder, object, "language", frame->language ?: "native");
    add(builder, object, "library", cJSON_CreateBool(frame->library));
}

static void add_change(Builder *builder, cJSON *list, const Change *change)
{
    cJSON *object = add(builder, list, NULL, cJSON_CreateObject());
    const SavedStack *stack = change->example;
    bool is_sum = change->stacks > 1;

    /* The stacks of a site have only that and what it called in common. */
    uint32_t depth = is_sum ? MIN((uint32_t)MAX(stack->site, 0) + 1, stack->depth) : stack->depth;

    add_text(builder, object, "scope", is_sum ? "site" : "stack");
    add_whole(builder, object, "stacks", (double)change->stacks);
    add_figures(builder, object, change->tallies, change->risk);
    add_text(builder, object, "type", is_sum ? "" : stack->type);
    add_text(builder, object, "source", stack->mapped ? "mmap" : "heap");
    add(builder, object, "cut", cJSON_CreateBool(stack->cut && !is_sum));
    add_whole(builder, object, "site", stack->site >= 0 ? (double)stack->site : NAN);

    cJSON *frames = add(builder, object, "frames", cJSON_CreateArray());
    for (uint32_t i = 0; i < depth; i++)
        add_frame(builder, frames, saved_frame(change->heap, stack, i));
}

static void add_note(Builder *builder, cJSON *notes, Buffer *note)
{
    builder->failed |= note->failed;
    add_text(builder, notes, NULL, buffer_text(note));
    buffer_clear(note);
}

static void add_notes(Builder *builder, cJSON *notes)
{
    const DiffResult *result = builder->result;
    const char *runtimes[SIDES];
    CLEANUP(buffer_done) Buffer note = { 0 };
    bool lacks_names = false;

    for (Side side = BEFORE; side < SIDES; side++) {
        const SavedHeap *heap = &result->heaps[side];

        for (size_t i = 0; i < heap->comment_count; i++) {
            buffer_printf(&note, "%s: %s", result->paths[side], heap->comments[i]);
            add_note(builder, notes, &note);
        }
        runtimes[side] = heap->stacks.count == 0 ? NULL : heap->language ?: "native";
        lacks_names |=
            result->changes->nameless_bytes[side] > MIN_NAMELESS_SHARE * result->changes->totals[side].bytes;
    }
    if (runtimes[BEFORE] && runtimes[AFTER] && !streq(runtimes[BEFORE], runtimes[AFTER])) {
        buffer_printf(&note, "These may not be the same heap: the first has %s code, and the second %s code.",
                      runtimes[BEFORE], runtimes[AFTER]);
        add_note(builder, notes, &note);
    }
    if (lacks_names) {
        buffer_printf(&note,
                      "Functions without names hold %s before and %s after. They cannot be told apart across "
                      "builds, so they count as one. memmon run and memmon heap say why names are missing.",
                      format_size(result->changes->nameless_bytes[BEFORE]).text,
                      format_size(result->changes->nameless_bytes[AFTER]).text);
        add_note(builder, notes, &note);
    }
}

static void add_gate(Builder *builder, cJSON *root)
{
    const Gate *gate = builder->result->gate;
    cJSON *object = add(builder, root, "gate", gate ? cJSON_CreateObject() : cJSON_CreateNull());
    CLEANUP(buffer_done) Buffer message = { 0 };

    if (!gate)
        return;
    gate_explain(&message, gate, builder->result->changes->totals);
    builder->failed |= message.failed;
    add_text(builder, object, "verdict", gate_verdict_names[gate->verdict]);
    add_whole(builder, object, "max_growth_bytes", gate->allowed_bytes);
    add_whole(builder, object, "needed_sample_bytes", gate->needed_sample_bytes);
    add_text(builder, object, "message", buffer_text(&message));
}

cJSON *diff_document(const DiffResult *result)
{
    CLEANUP(cJSON_Deletep) cJSON *root = cJSON_CreateObject();
    const Changes *changes = result->changes;
    Builder builder = { result, false };

    for (Side side = BEFORE; side < SIDES; side++) {
        cJSON *profile = add(&builder, root, side_names[side], cJSON_CreateObject());

        add_text(&builder, profile, "file", result->paths[side]);
        add_whole(&builder, profile, "live_bytes", changes->totals[side].bytes);
        add_whole(&builder, profile, "sample_bytes", changes->totals[side].sample_bytes);
    }

    cJSON *total = add(&builder, root, "total", cJSON_CreateObject());
    add_text(&builder, total, "scope", "total");
    add_whole(&builder, total, "stacks", (double)changes->stacks_compared);
    add_figures(&builder, total, changes->totals, TOTAL_RISK);
    add_whole(&builder, total, "detectable_bytes",
              detectable_bytes(&changes->totals[BEFORE], &changes->totals[AFTER], TOTAL_RISK));
    add_whole(&builder, total, "detectable_stack_bytes", changes_detectable_stack_bytes(changes));
    add_whole(&builder, root, "changes_found", (double)changes->found.count);

    cJSON *list = add(&builder, root, "changes", cJSON_CreateArray());
    for (size_t i = 0; i < MIN(changes->found.count, result->limit); i++)
        add_change(&builder, list, &changes->found.items[i]);
    add_gate(&builder, root);
    add_notes(&builder, add(&builder, root, "notes", cJSON_CreateArray()));
    return builder.failed ? NULL : TAKE_POINTER(root);
}
