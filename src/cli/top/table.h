/* The list of memmon top. Columns come and go with the terminal's width. */
#pragma once

#include "cli/top/fetch.h"

/* The heading at `y`, and under it the rows in view. */
void top_draw_table(int y, const TopQuery *query, const cJSON *rows);

/* Sorts by the next column, or with a step of -1 the one before, with the worst figure first. */
void top_step_sort(TopQuery *query, int step);
