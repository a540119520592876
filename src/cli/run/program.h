/* What the file of a program says about running it under the agents. */
#pragma once

typedef enum ProgramKind {
    PROGRAM_ORDINARY, /* or a script, or unknown */
    PROGRAM_SET_ID,
    PROGRAM_STATIC,
    PROGRAM_OTHER_PROCESSOR,
    PROGRAM_OTHER_LIBC,
    PROGRAM_SANITIZED,
} ProgramKind;

/* `name` is looked for as execvp() does. */
ProgramKind program_classify(const char *name);

/* Ends the sentence "There are no stacks, because". NULL for an ordinary program. */
const char *program_obstacle(ProgramKind kind);
