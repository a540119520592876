#include "cli/jvm/heap-columns.h"

#include <errno.h>

#include "base/cjson.h"

static const Column brief_columns[] = {
    { "jvm_heap.consumption_bytes", "heap after GC", COLUMN_BYTES },
    { "jvm_heap.used_bytes", "heap used", COLUMN_BYTES },
    { "jvm_heap.limit_bytes", "heap limit", COLUMN_BYTES },
};

static const Column other_columns[] = {
    { "jvm_heap.proven_bytes", "heap proven live", COLUMN_BYTES },
    { "jvm_heap.collections_total", "collections", COLUMN_NUMBER },
    { "jvm_heap.full_collections_total", "full collections", COLUMN_NUMBER },
    { "jvm_heap.committed_bytes", "heap committed", COLUMN_BYTES },
};

cJSON *jvm_find_heap(const cJSON *process)
{
    cJSON *pool;

    cJSON_ArrayForEach (pool, member(process, "pools"))
        if (streq(member_or_empty(pool, "pool"), "jvm-heap"))
            return pool;
    return NULL;
}

int jvm_expose_heap(cJSON *process)
{
    cJSON *pool = jvm_find_heap(process);

    return !pool ? 0 : cJSON_AddItemReferenceToObject(process, "jvm_heap", pool) ? 1 : -ENOMEM;
}

void jvm_add_brief_heap_columns(Columns *columns)
{
    columns_add_each(columns, brief_columns, ARRAY_SIZE(brief_columns));
}

void jvm_add_heap_columns(Columns *columns)
{
    jvm_add_brief_heap_columns(columns);
    columns_add_each(columns, other_columns, ARRAY_SIZE(other_columns));
}
