/* Reads an agent's table. Anything in it may be garbage or may change at any moment, so each part is copied
 * once, by pread() and never mmap(), and checked after the copy. Errors are negative errno. */
#pragma once

#include "base/error.h"
#include "model/profile.h"

/* Whether a descriptor is a table that can be read without blocking and cannot shrink. */
int table_check(int fd, Error *error);
bool table_is_memfd(int fd);

/* Whether no process has it mapped any more, as after exec. */
bool table_is_abandoned(int fd);

/* The counts in it are cut to the table's capacities. */
int table_read_header(int fd, TableHeader *ret);

/* Returns `header->sites` of them, to be freed, or NULL. */
TableSite *table_read_sites(int fd, const TableHeader *header);

int table_write_control(int fd, const TableControl *control);

double table_live_bytes(const TableCounts *counts);

/* Called for each site as it is added to a stack. */
typedef void SiteVisitor(uint32_t index, const TableSite *site, Stack *stack, void *context);

/* Adds the stacks and totals to a profile. */
int table_add_to_profile(int fd, pid_t pid, uid_t uid, Profile *profile, SiteVisitor *visit, void *context);
