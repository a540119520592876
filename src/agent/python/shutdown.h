/* Keeps what a Python program holds just before the interpreter frees it all; see ending.h. */
#pragma once

/* Only under memmon run, since it adds an exit function to the program. Calls the loader. */
void python_shutdown_prepare(void);

/* Call once the interpreter has started. Later calls do nothing. */
void python_shutdown_watch(void);
