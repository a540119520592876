/* What the file of a program says about running it under the agents. */
#pragma once

#include "procfs/elf.h"

/* `name` is looked for as execvp() does. */
ElfProgram program_classify(const char *name);
