/* Writes JSON straight into a buffer; a tree for 10,000 processes would be five times the size of the text.
 * Each call writes one member of an object, or with a NULL key one element, and the comma before it. Start
 * from `{ .output = buffer }`. */
#pragma once

#include "base/buffer.h"

typedef struct Json {
    Buffer *output;
    bool needs_comma;
} Json;

void json_open_object(Json *json, const char *key);
void json_close_object(Json *json);
void json_open_array(Json *json, const char *key);
void json_close_array(Json *json);

/* NULL and the empty string are null. Invalid UTF-8 is replaced. */
void json_string(Json *json, const char *key, const char *value);

void json_bool(Json *json, const char *key, bool value);

/* Appends {"error": SENTENCE} and a newline. */
void json_error_line(Buffer *output, const char *sentence);

/* Anything but a finite number is null. */
void json_number(Json *json, const char *key, double value, unsigned decimals);
