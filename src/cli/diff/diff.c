/* memmon diff: what differs between two saved heap profiles by more than sampling would. */

#include "base/log.h"
#include "cli/command.h"
#include "cli/diff/document.h"
#include "cli/diff/input.h"
#include "cli/diff/print.h"
#include "cli/heap/options.h"
#include "cli/output/output.h"

enum {
    DEFAULT_CHANGES = 10
};

typedef struct Diff {
    SavedHeap heaps[SIDES];
    Changes changes;
} Diff;

static void diff_done(Diff *diff)
{
    saved_heap_done(&diff->heaps[BEFORE]);
    saved_heap_done(&diff->heaps[AFTER]);
    changes_done(&diff->changes);
}

static int load(SavedHeap *heap, const char *path, Error *error)
{
    CLEANUP(buffer_done) Buffer contents = { 0 };
    int r = profile_file_read(path, &contents, error)
                ?: saved_heap_parse(heap, contents.data, contents.length, error);

    return r < 0 ? error_prefix(error, r, "%.200s: ", path) : 0;
}

static int print(const Invocation *invocation, const cJSON *document, Error *error)
{
    CLEANUP(buffer_done) Buffer output = { 0 };
    const cJSON *note;

    if (invocation->writer == &table_writer) {
        diff_print_table(&output, document, invocation_option(invocation, "all-frames"));
    } else if (invocation->writer == &csv_writer) {
        diff_print_csv(&output, document);
        cJSON_ArrayForEach (note, member(document, "notes"))
            log_warning("%s", cJSON_GetStringValue(note));
    } else {
        json_writer.write_one(&output, NULL, document);
    }
    return output_flush(&output, error);
}

static int run(const Invocation *invocation, Error *error)
{
    const char *max_growth = invocation_option(invocation, "max-growth");
    CLEANUP(diff_done) Diff diff = { 0 };
    Allowance allowance = { 0 };
    int limit;

    if (max_growth && allowance_parse(max_growth, &allowance) < 0)
        return error_set(error, -EINVAL,
                         "--max-growth takes a size such as 5M or a share such as 10%%, not \"%.80s\"",
                         max_growth);
    int r = invocation_count(invocation, "limit", &limit, error);
    for (Side side = BEFORE; r >= 0 && side < SIDES; side++)
        r = load(&diff.heaps[side], invocation->operands[side], error);
    if (r < 0)
        return r;
    if (changes_find(&diff.changes, diff.heaps) < 0)
        return error_set(error, -ENOMEM, "out of memory");

    /* What the earlier profile lacks can only make the growth look larger. */
    Gate gate = gate_judge(allowance, diff.changes.totals, diff.heaps[AFTER].is_partial);
    DiffResult result = { { invocation->operands[BEFORE], invocation->operands[AFTER] },
                          diff.heaps,
                          &diff.changes,
                          max_growth ? &gate : NULL,
                          (size_t)(limit ?: DEFAULT_CHANGES) };
    CLEANUP(cJSON_Deletep) cJSON *document = diff_document(&result);
    if (!document)
        return error_set(error, -ENOMEM, "out of memory");
    if ((r = print(invocation, document, error)) < 0 || !max_growth || gate.verdict == GATE_PASSED)
        return r;
    log_error("%s", member_or_empty(member(document, "gate"), "message"));
    return EXIT_FAILURE;
}

const Command diff_command = {
    .name = "diff",
    .operands = "BEFORE AFTER",
    .min_operands = 2,
    .max_operands = 2,
    .summary = "Show what differs between two pprof heap files by more than sampling would",
    .example = "memmon diff --max-growth 15% main.pb.gz branch.pb.gz",
    .prints_data = true,
    .options = {
        { "max-growth", "SIZE", "fail unless the heap grew by at most this, such as 5M or 15%" },
        { "limit", "N", "show N changes (default: 10)" },
        ALL_FRAMES_OPTION,
    },
    .run = run,
};
