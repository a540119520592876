#include "agent/native/heritage.h"

#include <string.h>

#include "agent/native/mappings/ranges.h"

enum {
    REMEMBERED_SITES = 128
};

typedef struct Heir {
    Table *table;
    Table *parents;
    TableCapacity capacity;
    struct {
        uint32_t parents; /* plus one */
        uint32_t own;
    } remembered[REMEMBERED_SITES];
} Heir;

/* They keep their numbers, so the index of modules stays right. */
static void copy_modules(Heir *heir)
{
    TableHeader *header = &heir->table->header;
    uint32_t modules = LOAD(heir->parents->header.modules), start = header->path_bytes,
             end = LOAD(heir->parents->header.path_bytes);

    if (modules > TABLE_MAX_MODULES || end < start || end > heir->capacity.path_bytes)
        return;
    memcpy(heir->table->modules, heir->parents->modules, modules * sizeof(TableModule));
    memcpy(heir->table->paths + start, heir->parents->paths + start, end - start);
    header->modules = modules;
    header->path_bytes = end;
}

/* A named frame refers to nodes of its own table. */
static uint32_t copy_frame(Heir *heir, uint32_t parent, uint64_t frame)
{
    uint32_t function = table_frame_function(frame);

    if (table_frame_module(frame) != TABLE_MODULE_FUNCTION)
        return recorder_child(heir->table, parent, frame);
    if (function >= heir->capacity.nodes)
        return RECORDER_FULL;

    const char *text = (const char *)&heir->parents->nodes[function];
    size_t room = (heir->capacity.nodes - function) * sizeof(TableNode), length = 0;
    room = room < ANNEX_FUNCTION_BYTES ? room : ANNEX_FUNCTION_BYTES;
    for (int strings = 0; strings < 2 && length < room; length++)
        strings += text[length] == '\0';

    function = recorder_function(heir->table, text, length);
    return function == RECORDER_FULL
               ? RECORDER_FULL
               : recorder_child(heir->table, parent,
                                table_named_frame(TABLE_MODULE_FUNCTION, function, table_frame_line(frame)));
}

static uint32_t copy_site(Heir *heir, uint32_t site)
{
    uint32_t chain[TABLE_MAX_DEPTH + 1], length = 0, marks = TABLE_MARK_INHERITED, node = 0;

    for (uint32_t index = heir->parents->sites[site].node;
         index != 0 && index < heir->capacity.nodes && length <= TABLE_MAX_DEPTH;
         index = heir->parents->nodes[index].parent)
        chain[length++] = index;
    while (length > 0) {
        uint64_t frame = heir->parents->nodes[chain[--length]].frame;

        if (table_frame_module(frame) == TABLE_MODULE_MARKS)
            marks |= frame & TABLE_MARKS;
        else
            node = copy_frame(heir, node, frame);
    }
    return recorder_site(heir->table, node, marks);
}

static uint32_t find_site(Heir *heir, uint32_t site)
{
    typeof(heir->remembered[0]) *known = &heir->remembered[site % REMEMBERED_SITES];

    if (site >= heir->capacity.sites)
        return RECORDER_FULL;
    if (known->parents != site + 1) {
        known->parents = site + 1;
        known->own = copy_site(heir, site);
    }
    return known->own;
}

static bool take_sample(HeapSample *sample, void *context)
{
    Heir *heir = context;

    sample->site = find_site(heir, sample->site);
    sample->size_class = RECORDER_INHERITED;
    if (sample->site == RECORDER_FULL)
        return false;
    recorder_count_birth(heir->table, sample);
    return true;
}

void heritage_take(Table *table, Table *parents, Live *live)
{
    Heir heir = { table, parents, .capacity = recorder_get_capacity() };
    Range range;

    table_annex(table)->family = table_annex(parents)->family;
    table_annex(table)->python = table_annex(parents)->python;
    copy_modules(&heir);
    live_sweep(live, take_sample, &heir);
    for (uint32_t i = 0; ranges_read(parents, i, &range); i++)
        if (range.end != 0 && (range.site = find_site(&heir, range.site)) != RECORDER_FULL)
            ranges_append(table, range);
}
