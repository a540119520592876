/* Keeps the agent's system calls away from a seccomp filter that the host installs, which may kill for any of
 * them. */
#pragma once

#include <stdbool.h>

/* Whether an earlier program installed a filter under the agent, and then executed this one. */
bool confinement_is_inherited(void);

/* Call once. Filters that are there already are the operator's, who chose the agent too. */
void confinement_init(void);

/* System calls after start-up go between these. If it returns false, make none and do not leave. */
bool confinement_enter(void);
void confinement_leave(void);

/* For a call that a filter is likelier to allow than the question whether there is one. */
bool confinement_enter_unasked(void);

/* Whether the host is known to have a filter. Unlike confinement_enter(), it does not ask the kernel. */
bool confinement_has_filter(void);

/* Call before the host's request goes to the kernel; these keep errno. Giving up new privileges is the step
 * before a filter, and often the only one that goes through the C library. */
void confinement_note_no_new_privileges(void);
void confinement_note_filter(void);

/* Call in the child of a fork. */
void confinement_in_child(void);
