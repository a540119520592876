/* Loads one YAML document within fixed limits. This and schema.c are the only users of libyaml. */
#pragma once

#include <yaml.h>

#include "base/error.h"

enum {
    DOCUMENT_MAX_BYTES = 1 << 20,
    DOCUMENT_MAX_DEPTH = 16,
};

/* Errors start with "NAME:LINE: ". The caller deletes the document; an empty one has no root. */
int document_load(const char *name, const char *text, size_t length, yaml_document_t *ret, Error *error);
