/* Under memmon run, keeps what a Python program holds just before the interpreter frees it all. */
#pragma once

/* Calls the loader. */
void python_shutdown_prepare(void);

/* Call once the interpreter has started. Later calls do nothing. */
void python_shutdown_watch(void);
