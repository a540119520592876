/* What a person calls a process whose name is only that of its runtime: a JVM's main class or jar, or an
 * interpreter's script or module. Other arguments may hold secrets, so in doubt there is no answer. No I/O.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    PROGRAM_SIZE = 128
};

/* Whether it is a name such as "java" or "python3.11". */
bool program_is_in_arguments(const char *comm);

/* `arguments` are separated by NUL, with one more at `length`. Returns false if they name no program, as
 * after
 * "-c", or have been replaced by a title. The name is valid UTF-8, and cut to fit. */
bool program_from_arguments(const char *arguments, size_t length, char ret[static PROGRAM_SIZE]);
