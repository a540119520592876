/* The document of memmon diff, for people and for spreadsheets. Like a Writer, these do no I/O. */
#pragma once

#include "base/buffer.h"
#include "base/cjson.h"

void diff_print_table(Buffer *output, const cJSON *document, bool all_frames);

/* A row for the total, and one for each change. */
void diff_print_csv(Buffer *output, const cJSON *document);
