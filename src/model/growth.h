/* Keeps from the growth view the stacks that only take over from others, as where a cache is filled at one
 * site and refreshed at another. What is left explains the rise of the whole. */
#pragma once

#include "model/profile.h"

/* Takes each fall off the rise of the stack that has most likely replaced that memory. */
void growth_offset_falls(Profile *profile);
