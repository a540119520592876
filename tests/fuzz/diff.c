/* The input of memmon diff: two pprof profiles, from their bytes to each format. */

#include "cli/diff/document.h"
#include "cli/diff/print.h"
#include "cli/output/writer.h"
#include "fuzz.h"

static void check_formats(const SavedHeap heaps[SIDES], Allowance allowance)
{
    CLEANUP(changes_done) Changes changes = { 0 };
    CLEANUP(buffer_done) Buffer text = { 0 }, json = { 0 };

    require(changes_find(&changes, heaps) == 0);
    for (size_t i = 0; i < changes.found.count; i++)
        require(changes.found.items[i].example && change_bytes(changes.found.items[i].tallies) != 0);

    Gate gate = gate_judge(allowance, changes.totals, heaps[AFTER].is_partial);
    require(gate.verdict != GATE_PASSED || change_bytes(changes.totals) <= gate.allowed_bytes * (1 + 1e-9));
    require(gate.verdict != GATE_UNRESOLVED || gate.needed_sample_bytes >= 1);

    CLEANUP(cJSON_Deletep)
    cJSON *document = diff_document(&(DiffResult){ { "a", "b" }, heaps, &changes, &gate, 3 });
    require(document && isfinite(member_number(member(document, "total"), "detectable_bytes")));
    diff_print_table(&text, document, false);
    diff_print_csv(&text, document);
    json_writer.write_one(&json, NULL, document);
    require(is_printable(buffer_text(&text), "\n") && is_json(&json));
}

static bool parse(SavedHeap *heap, const char *data, size_t size)
{
    Error error = { "" };
    int r = saved_heap_parse(heap, data, size, &error);

    require(r == 0 || (r != -EINVAL && error.message[0]));
    return r == 0;
}

/* The two are divided by "||". Without that, the profile is compared with itself. */
void fuzz_one(char *data, size_t size)
{
    const char *divide = memmem(data, size, "||", 2), *second = divide ? divide + 2 : data;
    SavedHeap heaps[SIDES] = { 0 };

    if (parse(&heaps[BEFORE], data, divide ? (size_t)(divide - data) : size) &&
        parse(&heaps[AFTER], second, size - (size_t)(second - data)))
        check_formats(heaps, size % 2 ? (Allowance){ 0, 0.1 } : (Allowance){ 4096, 0 });
    saved_heap_done(&heaps[BEFORE]);
    saved_heap_done(&heaps[AFTER]);
}
