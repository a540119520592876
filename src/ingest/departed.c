#include "ingest/departed.h"

static DepartedTable describe(TableFile file)
{
    TableAnnex annex = annex_read(file.fd);
    TableHeader header;

    if (file.kind == AGENT_NATIVE)
        annex.unclassed = (TableCounts){ 0 };
    double heap_bytes = table_read_header(file.fd, &header) == 0 ? table_live_total(&header, &annex) : 0;
    return (DepartedTable){ file, heap_bytes + table_live_bytes(&annex.mapped), (double)annex.peak_bytes,
                            annex.flags & ANNEX_HAS_ENDED };
}

static void drop_smallest(Departed *departed)
{
    DepartedTable *end = departed->tables + departed->count, *highest = departed->tables, *smallest = NULL;

    for (DepartedTable *table = departed->tables; table < end; table++)
        if (table->peak_bytes > highest->peak_bytes)
            highest = table;
    for (DepartedTable *table = departed->tables; table < end; table++)
        if (table != highest && (!smallest || table->live_bytes < smallest->live_bytes))
            smallest = table;
    if (!smallest)
        return;
    departed->dropped_bytes += departed_was_replaced(departed, smallest) ? 0 : smallest->live_bytes;
    close(smallest->file.fd);
    *smallest = departed->tables[--departed->count];
}

/* A table that was found abandoned before its process was missed has been sealed. */
static void write_last_weights(TableFile *file)
{
    int copy = annex_write_last_weights(file->fd) == -EPERM ? table_copy_file(file->fd) : -1;

    if (copy < 0)
        return;
    close(file->fd);
    file->fd = copy;
    annex_write_last_weights(copy);
}

void departed_keep(Departed *departed, TableFile file)
{
    write_last_weights(&file);
    departed->tables[departed->count++] = describe(file);
    if (departed->count > MAX_DEPARTED)
        drop_smallest(departed);
}

void departed_done(Departed *departed)
{
    while (departed->count > 0)
        close(departed->tables[--departed->count].file.fd);
}

bool departed_was_replaced(const Departed *departed, const DepartedTable *table)
{
    for (const DepartedTable *other = departed->tables; other < departed->tables + departed->count; other++)
        if (other->has_ended && !table->has_ended && other->file.pid == table->file.pid &&
            other->file.kind == table->file.kind)
            return true;
    return false;
}
