/* What a job's earlier runs say about this one. A climb like theirs is no leak, if they ended well. Start
 * from
 * `{ 0 }`. */
#pragma once

#include <stdbool.h>

typedef struct Precedent {
    unsigned runs;
    float peak_bytes; /* the most of any run, like the next */
    float seconds;
} Precedent;

void precedent_add(Precedent *precedent, double peak_bytes, double seconds);

/* Whether a run of this age and size is like them, and has room to go on as they did. */
bool precedent_covers(const Precedent *precedent, double seconds, double bytes, double headroom_bytes);
