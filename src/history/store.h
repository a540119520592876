/* The history on disk, as the loop sees it. Batches are written on a worker, one job at a time. While that
 * fails or hangs they wait in memory, up to a bound. */
#pragma once

#include "store/store.h"

typedef struct HistoryStore HistoryStore;

/* Returns NULL when out of memory. */
HistoryStore *history_store_new(Model *model, const Store *state);

/* Saves what is left, and waits a few seconds at most. */
void history_store_free(HistoryStore *store);

/* Call the first before each poll, with its times, and the second after store_save_if_due(). */
void history_store_begin_poll(HistoryStore *store, double time, double boot_unix_time);
void history_store_end_poll(HistoryStore *store);

/* Its context is the store. */
void history_store_on_event(const Event *event, void *context);

/* Has everything up to this many polls saved, as a reader wants. Returns true once that is done or has
 * failed.
 */
bool history_store_catch_up(HistoryStore *store, uint64_t polls);

/* Returns a descriptor of the folder for a reader to close, or a negative errno. */
int history_store_lend_folder(const HistoryStore *store);

/* Why the latest is not being saved, or NULL. */
const char *history_store_problem(const HistoryStore *store);

/* A reader has found the file damaged. */
void history_store_note_damage(HistoryStore *store, const char *cause);
