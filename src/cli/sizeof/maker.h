/* The command that makes the objects for memmon sizeof. `words` is its argv, in which {} is the count. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

bool maker_takes_count(char *const *words);

/* Runs it to its end, with its standard output on our standard error. Fails unless its status is 0. */
int maker_run(char *const *words, int count, Error *error);
