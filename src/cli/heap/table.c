/* The top stacks, for people: a line of figures for each, and under it the calls that led there. */

#include "base/text.h"
#include "base/units.h"
#include "cli/heap/formats.h"
#include "cli/output/writer.h"

enum {
    MAX_FRAMES = 16,      /* the outer ones seldom tell stacks apart */
    MAX_NAME_COLUMN = 56, /* a longer name pushes its own place aside, and no other */
};

static void write_summary(Buffer *output, const HeapReport *report)
{
    const cJSON *heap = report->heap;
    double processes = member_or_zero(heap, "processes"), samples = member_or_zero(heap, "samples"),
           dropped = member_or_zero(heap, "dropped_samples"), interval = member_or_zero(heap, "sample_bytes");
    double attach_time = member_or_zero(heap, "attach_time");

    buffer_printf(output, "%s\n%s live", report->title, format_size(member_or_zero(heap, "live_bytes")).text);
    if (processes > 1)
        buffer_printf(output, " in %.0f processes", processes);
    buffer_printf(output, "; %.0f %s", samples, plural(samples, "sample", "samples"));
    if (dropped > 0)
        buffer_printf(output, " and %.0f dropped", dropped);
    if (!cJSON_IsTrue(member(heap, "sampling")))
        buffer_append_text(output, "; sampling is off\n");
    else if (interval > 0)
        buffer_printf(output, ", one for each %s allocated\n", format_size(interval).text);
    else
        buffer_append_text(output, ", one for each allocation\n");
    if (attach_time > 0)
        buffer_printf(output, "This counts only what was allocated in the %s since memmon attach.\n",
                      format_duration(fmax(member_or_zero(heap, "time") - attach_time, 1)).text);
}

static void write_figures(Buffer *output, const cJSON *stack, int rank, double whole_bytes)
{
    double bytes = member_or_zero(stack, "bytes"), objects = member_or_zero(stack, "objects"),
           growth = member_or_zero(stack, "growth_bytes_per_second");
    const char *type = member_text(stack, "type");

    buffer_printf(output, "\n#%d  %s", rank, format_size(bytes).text);
    if (whole_bytes > 0)
        buffer_printf(output, " (%.1f%%)", 100 * bytes / whole_bytes);
    if (objects > 0)
        buffer_printf(output, " in %.0f %s", objects,
                      streq(member_or_empty(stack, "source"), "mmap") && !type
                          ? plural(objects, "mapping", "mappings")
                          : plural(objects, "object", "objects"));
    if (type) {
        buffer_append_text(output, " of type ");
        append_printable(output, type);
    }
    if (growth > 0)
        buffer_printf(output, ", growing by %s/s", format_size(growth).text);
    buffer_append_text(output, "\n");
}

static void write_name(Buffer *output, const cJSON *frame)
{
    CLEANUP(buffer_done) Buffer name = { 0 };

    append_frame_name(&name, frame);
    append_abridged(output, buffer_text(&name), name.length, MAX_NAME_COLUMN);
    output->failed |= name.failed;
}

static int name_length(const cJSON *frame)
{
    CLEANUP(buffer_done) Buffer name = { 0 };

    write_name(&name, frame);
    return (int)name.length;
}

static void write_frame(Buffer *output, const cJSON *frame, int column)
{
    const char *file = member_text(frame, "file");
    const char *place = file ?: member_text(frame, "function") ? member_text(frame, "module") : NULL;
    int spare = column - name_length(frame);

    buffer_append_text(output, "    ");
    write_name(output, frame);
    if (place) {
        buffer_printf(output, "%*s  %s", MAX(spare, 0), "", file ? "" : "in ");
        append_printable(output, place);
    }
    if (file && member_or_zero(frame, "line") > 0)
        buffer_printf(output, ":%.0f", member_or_zero(frame, "line"));
    buffer_append_text(output, cJSON_IsTrue(member(frame, "inlined")) ? " (inlined)\n" : "\n");
}

static bool is_folded(const cJSON *frame, bool folds)
{
    return folds && cJSON_IsTrue(member(frame, "library"));
}

static int name_column(const cJSON *frame, int lines, bool folds)
{
    int column = 0;

    for (; frame && lines > 0; frame = frame->next)
        if (!is_folded(frame, folds)) {
            int length = name_length(frame);

            column = length <= MAX_NAME_COLUMN ? MAX(column, length) : column;
            lines--;
        }
    return column;
}

/* From `frame` outwards. The library frames that every thread starts in are left out. */
static void write_callers(Buffer *output, const cJSON *frame, int count, int max, bool folds)
{
    int lines = count <= max + 1 ? count : max, column = name_column(frame, lines, folds), folded = 0;

    for (; frame && (lines > 0 || is_folded(frame, folds)); frame = frame->next, count--) {
        if (is_folded(frame, folds)) {
            folded++;
            continue;
        }
        if (folded > 0)
            buffer_printf(output, "    [%d library %s]\n", folded, plural(folded, "frame", "frames"));
        write_frame(output, frame, column);
        folded = 0;
        lines--;
    }
    if (frame)
        buffer_printf(output, "    ... and %d more frames\n", count + folded);
}

void heap_write_frames(Buffer *output, const cJSON *stack, bool all_frames)
{
    const cJSON *frames = member(stack, "frames");
    int count = cJSON_GetArraySize(frames);
    bool folds = !all_frames && member_figure(stack, "site") < count;
    int site = folds ? (int)member_figure(stack, "site") : 0;

    write_callers(output, cJSON_GetArrayItem(frames, site), count - site, all_frames ? count : MAX_FRAMES,
                  folds);
    if (cJSON_IsTrue(member(stack, "cut")))
        buffer_append_text(output, "    [outer frames are missing]\n");
    if (site == 0)
        return;
    buffer_append_text(output, "    [through ");
    write_name(output, cJSON_GetArrayItem(frames, site - 1));
    if (site > 1)
        buffer_printf(output, " and %d more library %s", site - 1, plural(site - 1, "frame", "frames"));
    buffer_append_text(output, "]\n");
}

bool heap_module_is_runtime(const char *module)
{
    static const char *const prefixes[] = { "libc.so",    "libc-2.",    "ld-",
                                            "libpthread", "libstdc++.", "libgcc_s." };

    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (skip_prefix(module, prefixes[i]))
            return true;
    return false;
}

static void write_missing_names(Buffer *output, const HeapReport *report)
{
    const char *heading = "\nSome names or lines are missing:\n";
    const cJSON *entry;

    cJSON_ArrayForEach (entry, member(report->heap, "missing_names")) {
        if (!report->all_frames && heap_module_is_runtime(member_or_empty(entry, "module")))
            continue;
        buffer_printf(output, "%s  ", heading);
        append_printable(output, member_or_empty(entry, "message"));
        buffer_append_text(output, "\n");
        heading = "";
    }
}

const char *heap_remark(const HeapReport *report)
{
    const cJSON *heap = report->heap;
    const char *problem = member_text(heap, "problem");
    bool is_live = streq(member_or_empty(heap, "view"), "live");

    if (problem || cJSON_GetArraySize(member(heap, "stacks")) > 0)
        return problem;
    if (report->is_growth)
        return "No stack has kept growing.";
    if (member_or_zero(heap, "samples") == 0)
        return "There are no stacks in this view: too little has been allocated for a sample. A smaller "
               "MEMMON_SAMPLE_BYTES takes more.";
    if (is_live)
        return member_or_zero(heap, "live_bytes") > 0
                   ? NULL
                   : "There are no stacks in this view: every sampled allocation has been freed.";
    return member_number(heap, "garbage") == 0
               ? "There are no stacks in this view: the agent keeps no garbage. Raise MEMMON_GARBAGE."
               : "There are no stacks in this view: no sampled allocation has been freed.";
}

void heap_write_table(Buffer *output, const HeapReport *report)
{
    /* Garbage is no part of the live heap. */
    bool is_live = report->is_growth || streq(member_or_empty(report->heap, "view"), "live");
    const char *remark = heap_remark(report);
    const cJSON *stack;
    int rank = 0;

    write_summary(output, report);
    cJSON_ArrayForEach (stack, member(report->heap, "stacks")) {
        write_figures(output, stack, ++rank, is_live ? member_or_zero(report->heap, "live_bytes") : 0);
        heap_write_frames(output, stack, report->all_frames);
    }
    write_missing_names(output, report);
    if (remark) {
        buffer_append_text(output, "\n");
        append_printable(output, remark);
        buffer_append_text(output, "\n");
    }
}
