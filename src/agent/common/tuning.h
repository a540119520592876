/* An agent's settings, as text. A bad or missing (NULL) value leaves the setting as it was; those that return
 * something then return false. */
#pragma once

#include <stdbool.h>

#include "wire/table.h"

/* "off", or a size such as "4096", "512K" or "1.5MiB". */
bool tuning_read_sample_bytes(const char *text, TableControl *control);

bool tuning_read_garbage(const char *text, TableControl *control);

/* "0" or "1". */
void tuning_read_switch(const char *text, bool *value);
