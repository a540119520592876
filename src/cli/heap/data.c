/* A heap view for other programs: JSON, CSV and folded stacks. */

#include <math.h>

#include "cli/heap/formats.h"
#include "cli/output/writer.h"

/* The stack's own keys, then those of its innermost frame, the whole stack, and the user's own line. */
static const Columns columns = {
    .items = {
        { .key = "bytes" }, { .key = "objects" }, { .key = "growth_bytes_per_second" }, { .key = "type" },
        { .key = "function" }, { .key = "file" }, { .key = "line" }, { .key = "module" }, { .key = "offset" },
        { .key = "build_id" }, { .key = "stack" }, { .key = "source" }, { .key = "cut" }, { .key = "site_function" },
        { .key = "site_file" }, { .key = "site_line" },
    },
    .count = 16,
};

void heap_write_json(Buffer *output, const HeapReport *report)
{
    json_writer.write_one(output, NULL, report->heap);
}

static void write_csv_row(Buffer *output, const cJSON *stack)
{
    const cJSON *frames = member(stack, "frames"), *innermost = cJSON_GetArrayItem(frames, 0);
    double index = member_figure(stack, "site");
    const cJSON *site = index <= INT32_MAX ? cJSON_GetArrayItem(frames, (int)index) : NULL;
    CLEANUP(buffer_done) Buffer names = { 0 }, folded = { 0 };
    cJSON *row = cJSON_CreateObject();
    bool complete = true;

    append_stack_names(&names, stack);
    append_folded_names(&folded, buffer_text(&names));
    for (size_t i = 0; i < columns.count; i++) {
        const char *key = columns.items[i].key;
        const char *of_site = skip_prefix(key, "site_");
        const cJSON *value = of_site ? member(site, of_site) : member(stack, key) ?: member(innermost, key);

        if (value)
            complete &= cJSON_AddItemReferenceToObject(row, key, (cJSON *)value) != 0;
    }
    if (!complete || names.failed || folded.failed ||
        !cJSON_AddStringToObject(row, "stack", buffer_text(&folded)))
        output->failed = true;
    csv_writer.write_next(output, &columns, row, false);
    cJSON_Delete(row);
}

void heap_write_csv(Buffer *output, const HeapReport *report)
{
    const cJSON *stack;

    csv_writer.write_list(output, &columns, NULL, NULL); /* the header */
    cJSON_ArrayForEach (stack, member(report->heap, "stacks"))
        write_csv_row(output, stack);
}

void heap_write_folded(Buffer *output, const HeapReport *report)
{
    CLEANUP(call_paths_done) CallPaths paths = { 0 };

    if (call_paths_collect(&paths, report->heap, heap_weight_key(report),
                           cJSON_IsTrue(member(report->heap, "truncated"))) < 0)
        output->failed = true;
    for (size_t i = 0; i < paths.count; i++) {
        append_folded_names(output, paths.items[i].names);
        buffer_printf(output, " %.0f\n", ceil(paths.items[i].weight));
    }
}
