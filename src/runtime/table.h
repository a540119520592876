/* Reads an agent's table. Anything in it may be garbage or may change at any moment, so each part is copied
 * once, by pread() and never mmap(), and checked after the copy. Errors are negative errno. */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "model/profile.h"
#include "runtime/annex.h"

typedef struct TableFile {
    int fd;
    AgentKind kind; /* as it was when the table was checked */
    bool has_names; /* it is a NamedTable */
    pid_t pid;
    uid_t uid;
    uint64_t serial; /* tells it from every other that this daemon has had */
} TableFile;

/* A table's sites as they were at some moment. */
typedef struct TableBaseline {
    TableSite *sites;
    uint32_t count;
} TableBaseline;

/* Whether a descriptor is a table that can be read without blocking and cannot shrink. Fills in all that the
 * file itself says. */
int table_check(int fd, TableFile *ret, Error *error);
bool table_is_memfd(int fd);

/* Whether no process has it mapped any more, as after exec. If so, it cannot be written to from now on. */
bool table_is_abandoned(int fd);

/* Returns a descriptor for a copy that can be written to, or a negative errno. */
int table_copy_file(int fd);

/* The counts in it are cut to the table's capacities. */
int table_read_header(int fd, TableHeader *ret);

/* The bytes by which each site's growth is judged: all that are live, or where garbage lingers those that
 * have outlived a collection. Returns `count` of them, to be freed, or NULL. */
uint64_t *table_read_held(const TableFile *file, uint32_t count);

/* The module's path is `path`, and it has no key. Returns -EAGAIN if the agent has not finished the entry. */
int table_read_module(const TableFile *file, uint32_t index, Module *ret, char path[static PATH_MAX]);

int table_write_control(int fd, const TableControl *control);

double table_live_bytes(const TableCounts *counts);

/* Of the heap, without mappings. */
double table_live_total(const TableHeader *header, const TableAnnex *annex);

/* Called for each site as it is added to a stack. */
typedef void SiteVisitor(uint32_t index, const TableSite *site, double held_bytes, Stack *stack,
                         void *context);

/* Adds the totals to a profile, and the stacks until that is full. `visit` may be NULL. */
int table_add_to_profile(const TableFile *file, Profile *profile, SiteVisitor *visit, void *context);

/* Likewise, but a stack gets only what was allocated and freed since the baseline. */
int table_add_change_to_profile(const TableFile *file, const TableBaseline *baseline, Profile *profile);

/* Likewise, but with the heap as it was when it was largest, and without mappings. */
int table_add_peak_to_profile(const TableFile *file, Profile *profile);

/* Returns `count` of them, to be freed, or NULL. */
TableSite *table_read_sites(int fd, uint32_t count);

/* The most that the table, as it is now, can add to profile_bytes(). */
size_t table_profile_bytes(const TableFile *file);
