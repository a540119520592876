/* What Enter shows in memmon top: one subject's figures, history and stacks. */
#pragma once

#include "cli/top/fetch.h"

/* Fills `height` lines from `y`, less the first `*skipped` of the text, which it keeps within bounds. Returns
 * whether more follows. */
bool top_draw_detail(int y, int height, SubjectKind kind, const TopSnapshot *snapshot, int *skipped);
