/* Keeps the state file. Nothing here can stop the daemon: every failure costs a warning. */
#pragma once

#include "model/model.h"

typedef struct Store Store;

/* A NULL directory means the default. Returns NULL when out of memory. */
Store *store_new(const char *directory, const char *procfs_path);
void store_free(Store *store);

/* Call after each poll. The first call loads the file; later ones save it now and then, off the loop. */
void store_tend(Store *store, Model *model);

/* Returns the state folder, or -1 while it is not ours. */
int store_directory_fd(const Store *store, const char **ret_path);

/* Saves at once, and waits for the disk. */
void store_save_now(Store *store, Model *model);
