/* The daemon's answer to "why?". For people: its sentence, its parts and the next step. */
#pragma once

#include "cli/output/writer.h"

void why_write(Buffer *text, const Writer *writer, const cJSON *why);

/* For people, without the next step. */
void why_write_parts(Buffer *text, const cJSON *why);
