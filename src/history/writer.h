/* Writes batches to the history file. It waits for the disk, so it runs on a worker. */
#pragma once

#include "base/hashmap.h"
#include "config/settings.h"
#include "history/batch.h"

typedef struct HistoryWriter {
    int folder_fd;
    Database database;
    Hashmap id_by_serial;
    bool is_in_step; /* the file has what the batches so far have said */
} HistoryWriter;

/* Takes over the descriptor. Returns NULL when out of memory. */
HistoryWriter *history_writer_new(int folder_fd);
void history_writer_free(HistoryWriter *writer);

/* Returns 0, -ESTALE if the file is another than before and the batch does not restart, or an error of the
 * database. After those the same batch may be tried again. */
int history_write(HistoryWriter *writer, Batch *batch, const HistorySettings *settings, Error *error);

/* Renames the file to end in `suffix`, in place of an earlier one. */
int history_set_aside(HistoryWriter *writer, const char *suffix);
