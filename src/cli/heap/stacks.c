#include "cli/heap/stacks.h"

#include <ctype.h>
#include <errno.h>

#include "base/text.h"
#include "cli/output/writer.h"

enum {
    MAX_CALL_DEPTH = 256
};

/* A smaller remainder may be only the moment between two readings of a table. */
#define MIN_LEFT_OUT_SHARE 0.005

/* The tree of a reply that has one, by index. */
typedef struct Calls {
    const cJSON **items;
    size_t count;
} Calls;

void append_frame_name(Buffer *output, const cJSON *frame)
{
    const char *function = member_text(frame, "function"), *offset = member_text(frame, "offset");

    if (function || !offset) {
        append_printable(output, function ?: "[unknown]");
        return;
    }
    append_printable(output, member_text(frame, "module") ?: "[unknown]");
    buffer_append_text(output, "+");
    append_printable(output, offset);
}

/* The index of the bracket that closes the one at `start`, or 0 if there is none, as in "operator<". */
static size_t closing_bracket(const char *name, size_t start, size_t length)
{
    size_t depth = 1;

    for (size_t i = start + 1; i < length; i++)
        if (name[i] == '<')
            depth++;
        else if (name[i] == '>' && name[i - 1] != '-' && --depth == 0)
            return i;
    return 0;
}

void append_abridged(Buffer *output, const char *name, size_t length, size_t room)
{
    for (size_t i = 0, end; i < length; i++) {
        /* Rust's <Type as Trait>::method follows no word, and is the name itself. */
        bool has_arguments = length > room && i > 0 && name[i] == '<' && isalnum((unsigned char)name[i - 1]);

        if (has_arguments && (end = closing_bracket(name, i, length)) > i + strlen("<...")) {
            buffer_append_text(output, "<...>");
            i = end;
        } else {
            buffer_append(output, name + i, 1);
        }
    }
}

static void append_frame_names(Buffer *output, const cJSON *frames)
{
    const cJSON *first = cJSON_GetArrayItem(frames, 0);

    if (!first) {
        buffer_append_text(output, "[unknown]\n");
        return;
    }
    /* In cJSON the first item's `prev` is the last. */
    const cJSON *frame = first;
    do {
        frame = frame->prev;
        append_frame_name(output, frame);
        buffer_append_text(output, "\n");
    } while (frame != first);
}

/* Each call is its caller's index and then its names. A caller comes before what it calls. */
static void append_call_names(Buffer *output, const Calls *calls, double innermost)
{
    const cJSON *chain[MAX_CALL_DEPTH];
    size_t depth = 0;

    for (double index = innermost; index >= 1 && index < (double)calls->count && depth < MAX_CALL_DEPTH;) {
        const cJSON *caller = cJSON_GetArrayItem(calls->items[(size_t)index], 0);

        chain[depth++] = caller;
        index = cJSON_GetNumberValue(caller);
    }
    if (depth == 0)
        buffer_append_text(output, "[unknown]\n");
    while (depth-- > 0)
        for (const cJSON *name = chain[depth] ? chain[depth]->next : NULL; name; name = name->next) {
            append_printable(output, cJSON_GetStringValue(name) ?: "[unknown]");
            buffer_append_text(output, "\n");
        }
}

static void append_names(Buffer *output, const cJSON *stack, const Calls *calls)
{
    const char *type = member_text(stack, "type");

    if (cJSON_IsTrue(member(stack, "cut")))
        buffer_append_text(output, "[cut]\n");
    if (calls->items)
        append_call_names(output, calls, member_number(stack, "call"));
    else
        append_frame_names(output, member(stack, "frames"));
    if (type) {
        append_printable(output, type);
        buffer_append_text(output, "\n");
    }
}

void append_stack_names(Buffer *output, const cJSON *stack)
{
    append_names(output, stack, &(Calls){ 0 });
}

void append_folded_names(Buffer *output, const char *names)
{
    for (; names[0] && names[1]; names++)
        buffer_append(output, *names == '\n' ? ";" : *names == ';' ? ":" : names, 1);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const CallPath *)a)->names, ((const CallPath *)b)->names);
}

static void sort_and_merge(CallPaths *paths)
{
    size_t last = 0;

    if (paths->count == 0)
        return;
    qsort(paths->items, paths->count, sizeof(CallPath), compare_paths);
    for (size_t i = 1; i < paths->count; i++) {
        if (streq(paths->items[i].names, paths->items[last].names)) {
            paths->items[last].weight += paths->items[i].weight;
            free(paths->items[i].names);
        } else {
            paths->items[++last] = paths->items[i];
        }
    }
    paths->count = last + 1;
}

static void calls_done(Calls *calls)
{
    free(calls->items);
}

static int index_calls(const cJSON *list, Calls *calls)
{
    const cJSON *call;

    if (!cJSON_IsArray(list))
        return 0;
    if (!(calls->items = calloc((size_t)cJSON_GetArraySize(list) + 1, sizeof(cJSON *))))
        return -ENOMEM;
    cJSON_ArrayForEach (call, list)
        calls->items[calls->count++] = call;
    return 0;
}

/* Takes over the names. */
static int add_path(CallPaths *paths, Buffer *names, double weight)
{
    if (names->failed ||
        array_reserve(&paths->items, &paths->capacity, paths->count + 1, sizeof(CallPath)) < 0)
        return -ENOMEM;
    paths->items[paths->count++] = (CallPath){ TAKE_POINTER(names->data), weight };
    return 0;
}

int call_paths_collect(CallPaths *paths, const cJSON *heap, const char *weight_key, bool with_remainder)
{
    CLEANUP(calls_done) Calls calls = { 0 };
    double whole = member_or_zero(heap, "live_bytes"), left = whole;
    const cJSON *stack;

    if (index_calls(member(heap, "calls"), &calls) < 0)
        return -ENOMEM;
    cJSON_ArrayForEach (stack, member(heap, "stacks")) {
        CLEANUP(buffer_done) Buffer names = { 0 };
        double weight = member_or_zero(stack, weight_key);

        if (weight <= 0)
            continue;
        left -= weight;
        append_names(&names, stack, &calls);
        if (add_path(paths, &names, weight) < 0)
            return -ENOMEM;
    }
    if (with_remainder && streq(member_or_empty(heap, "view"), "live") && left > MIN_LEFT_OUT_SHARE * whole) {
        CLEANUP(buffer_done) Buffer names = { 0 };

        buffer_append_text(&names, "[other stacks]\n");
        if (add_path(paths, &names, left) < 0)
            return -ENOMEM;
    }
    sort_and_merge(paths);
    return 0;
}

void call_paths_done(CallPaths *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        free(paths->items[i].names);
    free(paths->items);
    *paths = (CallPaths){ 0 };
}
