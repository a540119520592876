#include "cli/diff/print.h"

#include "base/text.h"
#include "cli/heap/formats.h"
#include "cli/output/writer.h"

static const Columns columns = {
    .items = {
        { .key = "scope" }, { .key = "stacks" }, { .key = "changed" }, { .key = "before_bytes" },
        { .key = "after_bytes" }, { .key = "change_bytes" }, { .key = "change_low_bytes" },
        { .key = "change_high_bytes" }, { .key = "detectable_bytes" }, { .key = "verdict" }, { .key = "type" },
        { .key = "source" }, { .key = "site_function" }, { .key = "site_file" }, { .key = "site_line" },
        { .key = "stack" },
    },
    .count = 16,
};

static ShortText size_in(const cJSON *object, const char *key)
{
    return format_size(member_or_zero(object, key));
}

static void print_profile(Buffer *output, const char *title, const cJSON *profile)
{
    buffer_printf(output, "%-7s %10s live in ", title, size_in(profile, "live_bytes").text);
    append_printable(output, member_or_empty(profile, "file"));
    if (member_or_zero(profile, "sample_bytes") > 0)
        buffer_printf(output, ", with a sample for each %s\n", size_in(profile, "sample_bytes").text);
    else
        buffer_append_text(output, ", with every allocation counted\n");
}

/* "+10.2 MiB (+10.1%), give or take 5.7 MiB" */
static void print_amount(Buffer *output, const cJSON *change)
{
    double bytes = member_or_zero(change, "change_bytes"), before = member_or_zero(change, "before_bytes");

    /* The side of the range that is towards no change at all. */
    double margin =
        fabs(bytes - member_or_zero(change, bytes > 0 ? "change_low_bytes" : "change_high_bytes"));

    buffer_printf(output, "%s%s", bytes > 0 ? "+" : "", format_size(bytes).text);
    if (before > 0 && bytes != 0)
        buffer_printf(output, " (%+.1f%%)", 100 * bytes / before);
    if (margin > 0)
        buffer_printf(output, ", give or take %s", format_size(margin).text);
}

static void print_change(Buffer *output, const cJSON *change, int rank, bool all_frames)
{
    const char *type = member_text(change, "type");

    buffer_printf(output, "\n#%d  ", rank);
    print_amount(output, change);
    buffer_printf(output, ": from %s to %s", size_in(change, "before_bytes").text,
                  size_in(change, "after_bytes").text);
    if (member_or_zero(change, "stacks") > 1)
        buffer_printf(output, ", over %.0f stacks", member_or_zero(change, "stacks"));
    if (type) {
        buffer_append_text(output, " of type ");
        append_printable(output, type);
    }
    buffer_append_text(output, "\n");
    if (cJSON_GetArraySize(member(change, "frames")) == 0)
        buffer_append_text(output, "    [no frames]\n");
    heap_write_frames(output, change, all_frames);
}

static void print_conclusion(Buffer *output, const cJSON *document, int shown)
{
    const cJSON *total = member(document, "total");
    double found = member_or_zero(document, "changes_found");
    bool is_exact = member_or_zero(member(document, "before"), "sample_bytes") == 0 &&
                    member_or_zero(member(document, "after"), "sample_bytes") == 0;

    buffer_append_text(output, found > 0 && found == shown && is_exact ? "" : "\n");
    if (found > shown)
        buffer_printf(output, "... and %.0f more; --limit %.0f shows all.\n", found - shown, found);
    else if (found == 0 && cJSON_IsTrue(member(total, "changed")))
        buffer_append_text(output, "The total has changed, but no one stack or function stands out.\n");
    else if (found == 0)
        buffer_append_text(output, is_exact ? "Nothing differs.\n"
                                            : "Nothing differs by more than sampling would.\n");
    if (!is_exact)
        buffer_printf(output, "These profiles can show a growth of %s in all, or of %s in a new stack.\n",
                      size_in(total, "detectable_bytes").text, size_in(total, "detectable_stack_bytes").text);
}

void diff_print_table(Buffer *output, const cJSON *document, bool all_frames)
{
    const cJSON *total = member(document, "total"), *gate = member(document, "gate"), *item;
    int rank = 0;

    print_profile(output, "Before:", member(document, "before"));
    print_profile(output, "After:", member(document, "after"));
    buffer_append_text(output, "Change: ");
    if (cJSON_IsTrue(member(total, "changed")))
        print_amount(output, total);
    else
        buffer_append_text(output, member_or_zero(total, "change_bytes") == 0
                                       ? "none in the total"
                                       : "none in the total, beyond sampling");
    buffer_append_text(output, "\n");
    cJSON_ArrayForEach (item, member(document, "changes"))
        print_change(output, item, ++rank, all_frames);
    print_conclusion(output, document, rank);
    cJSON_ArrayForEach (item, member(document, "notes")) {
        append_printable(output, cJSON_GetStringValue(item));
        buffer_append_text(output, "\n");
    }
    if (streq(member_or_empty(gate, "verdict"), "passed"))
        buffer_printf(output, "Passed: %s.\n", member_or_empty(gate, "message"));
}

static void print_row(Buffer *output, const cJSON *change, const cJSON *gate)
{
    const cJSON *frames = member(change, "frames");
    double index = member_figure(change, "site");
    const cJSON *site = isnan(index) ? NULL : cJSON_GetArrayItem(frames, (int)index);
    CLEANUP(buffer_done) Buffer names = { 0 }, folded = { 0 };
    CLEANUP(cJSON_Deletep) cJSON *row = cJSON_CreateObject();

    for (size_t i = 0; i < columns.count; i++) {
        const char *key = columns.items[i].key, *of_site = skip_prefix(key, "site_");
        cJSON *value = of_site ? member(site, of_site) : member(change, key) ?: member(gate, key);

        output->failed |= value && !cJSON_AddItemReferenceToObject(row, key, value);
    }
    if (frames)
        append_stack_names(&names, change);
    append_folded_names(&folded, buffer_text(&names));
    output->failed |=
        names.failed || folded.failed || !cJSON_AddStringToObject(row, "stack", buffer_text(&folded));
    csv_writer.write_next(output, &columns, row, !frames);
}

void diff_print_csv(Buffer *output, const cJSON *document)
{
    const cJSON *change;

    print_row(output, member(document, "total"), member(document, "gate"));
    cJSON_ArrayForEach (change, member(document, "changes"))
        print_row(output, change, NULL);
}
