/* The state of memmon top: keys change it, the daemon's answers fill it, and the screen is drawn from it. */
#pragma once

#include "cli/top/fetch.h"
#include "cli/top/terminal.h"

enum {
    TOP_TAB_COUNT = 4
};

typedef struct Top {
    TopQuery query;
    unsigned question; /* changes with the query, whenever answers to the old one would mislead */
    bool wants_fetch;

    cJSON *host;
    TopSnapshot list;
    TopSnapshot detail;
    bool subject_gone; /* the detail is the last that was seen of it */
    Error problem;     /* empty while the daemon answers */

    int detail_skipped;
    bool typing; /* the filter */
} Top;

extern const SubjectKind top_tabs[TOP_TAB_COUNT];

/* Returns false to quit. */
bool top_press(Top *top, Key key);

/* Also fits the query to the terminal's size. */
void top_draw(Top *top);
