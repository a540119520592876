/* Split DWARF, where the binary keeps the lines, and the functions and inlined calls are in .dwo files. */
#pragma once

#include "symbolize/module.h"
#include "symbolize/queries.h"

/* Joins each unit that holds a wanted address to its other half. Returns false if one was not found. */
bool split_units_load(Module *module, const Queries *queries);
