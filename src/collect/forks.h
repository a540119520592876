/* Reads how much a fork still has in common with others, so that its group counts those pages once. It is
 * read again only after page faults, which is how pages get copied. */
#pragma once

#include "collect/context.h"

void forks_poll(CollectContext *context);
