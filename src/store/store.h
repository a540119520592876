/* Keeps the state folder and the state file. A failure costs a warning, shows in the model's health, and is
 * tried again. A file that has not been loaded is never replaced. */
#pragma once

#include "model/model.h"
#include "store/folder.h"
#include "store/state.h"

typedef struct Store Store;

/* A NULL directory means the default. Fails only for lack of memory, or with -EWOULDBLOCK if another daemon
 * has the folder. */
int store_new(Model *model, const char *directory, const char *procfs_path, Store **ret, Error *error);
void store_free(Store *store);

/* Call after each poll. The first call loads the file; later ones save it now and then, off the loop. */
void store_save_if_due(Store *store);

/* Call every few seconds. Makes a removed folder again, and loads a file that could not be read. Returns
 * false if the folder is gone and only a restart of the unit can bring it back. */
bool store_repair(Store *store);

/* It is closed while it is not ours. */
const Folder *store_folder(const Store *store);
const char *store_path(const Store *store);

/* Empty if unknown. */
const char *store_boot_id(const Store *store);

/* The saved subjects that have not appeared yet. */
void store_visit_absent(const Store *store, AbsentVisitor *visit, void *context);

/* Saves at once, and waits for the disk. */
int store_save_now(Store *store, Error *error);

/* The folder that store_new() would use; empty if there is none. */
void store_locate(const char *directory, char ret[static PATH_MAX]);

/* Has another process make and open the folder. It returns a descriptor, or -ENOTCONN to leave that to us. */
typedef int StoreOpener(void);
void store_set_opener(StoreOpener *opener);
