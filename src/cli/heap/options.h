/* --view, --output and --agent, for the commands that are about heap views. */
#pragma once

#include "base/error.h"
#include "cli/heap/formats.h"

typedef struct View {
    const char *name;
    const char *title;
} View;

typedef struct Format {
    const char *name;
    HeapFormat *write; /* NULL for pprof, which the daemon makes */
} Format;

/* The first of each is the default, which a NULL name stands for. */
extern const View heap_views[];
extern const Format heap_formats[];

int heap_parse_view(const char *name, const View **ret, Error *error);
int heap_parse_format(const char *name, const Format **ret, Error *error);

/* Refuses a terminal. */
int heap_check_pprof_output(Error *error);

/* Appends a view from the API, and warns of what it lacks. The title must be printable. */
int heap_write(Buffer *output, const cJSON *heap, const char *title, const View *view, const Format *format,
               bool all_frames, Error *error);

#define ALL_FRAMES_OPTION \
    { \
        "all-frames", NULL, "in a table, show every frame, with those of libraries" \
    }

/* Takes a runtime's name, or NULL for every agent. */
int heap_check_agent(const char *name, Error *error);
