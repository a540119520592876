/* What stands between a file crafted to subvert libdw and the rest of the host. */
#pragma once

#include "base/error.h"

/* Gives up root and every capability, limits time, memory and output, and forbids all system calls but those
 * that read files and write the answer. On failure the caller must parse nothing. */
int sandbox_enter(Error *error);

/* Forbids opening files as well. That also stops libdw's own search for the files that DWARF names, which
 * checks neither their owner nor their type. */
int sandbox_seal(Error *error);
