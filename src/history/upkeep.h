/* Keeps the history small: sorts the journal into blocks, thins what is old, and deletes what is older. */
#pragma once

#include "config/settings.h"
#include "history/database.h"

/* Each step is a transaction of its own. */
void history_upkeep(Database *database, const HistorySettings *settings);
