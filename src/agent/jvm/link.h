/* The table, and its passing to whichever daemon is running. */
#pragma once

#include "agent/jvm/options.h"
#include "wire/jvm.h"

/* Returns 0 or a negative errno. Once is enough. */
int link_open(JvmTable **ret_table);

/* The options in force, of which the daemon may have changed some; before link_open(), the defaults. */
void link_get_options(const char *folder, AgentOptions *ret_options);
void link_set_options(const AgentOptions *options);

/* Greets a daemon that has not had the table. Cheap to call often, from one thread at a time. */
void link_reconnect_if_due(void);

/* Marks the table as counting from now on. */
void link_note_attached(void);

/* Switches sampling off, and has the daemon drop the table. Returns 0 or one of the answers in wire/jvm.h. */
int link_detach(void);
bool link_is_detached(void);
