/* A pool of memory inside a process, as a subject. It lasts as long as the process, or until it is withdrawn.
 */
#pragma once

#include "model/process.h"
#include "wire/pools.h"

enum {
    POOL_NAME_SIZE = 64,
    MAX_POOLS_PER_PROCESS = 32,
    MAX_POOLS_PER_USER = 1024,
    MAX_POOLS = 4096,
};

/* NAN where it was not reported. */
typedef struct PoolReport {
    double used_bytes;
    double consumption_bytes; /* if it differs from what is used */
    double committed_bytes;
    double limit_bytes;
    double unusable_bytes;  /* the part of the limit that must stay empty */
    const Runtime *runtime; /* NULL if it comes from the program, which may use the same names */
    double sample_bytes;    /* the mean distance between samples, if the use is estimated from them */
} PoolReport;

struct Pool {
    Subject subject;
    Process *process;
    Pool *next; /* of the same process */
    uid_t uid;
    PoolReport report;
    char name[POOL_NAME_SIZE];
};

extern const SubjectType pool_type;

/* Those of the native agent, which cut across the other pools, and which no program may report. */
static inline bool pool_name_is_native(const char *name)
{
    return streq(name, NATIVE_HEAP_POOL) || streq(name, NATIVE_MAPPINGS_POOL);
}

Pool *pool_find(const Process *process, const char *name);

/* `name` is valid UTF-8 and fits. Returns 0, -ENOMEM, -EDQUOT if a new pool would be one too many, or -EEXIST
 * for a runtime's pool whose name the program uses itself. */
int pool_report(Model *model, Process *process, const char *name, const PoolReport *report);
void pool_free(Model *model, Pool *pool);

/* Frees the pool of that name, if there is one. */
void pool_withdraw(Model *model, Process *process, const char *name);

void pools_withdraw_all(Model *model, Process *process, const Runtime *runtime);

/* Samples every pool, as it was last reported. */
void pools_sample(Model *model);

double pool_consumption(const Pool *pool);

/* Those that its runtime raised, by kind. */
OomErrors pool_oom_errors(const Pool *pool);

/* The process itself, or that of a pool; NULL for other subjects. */
static inline const Process *subject_process(const Subject *subject)
{
    return subject->kind == SUBJECT_POOL      ? ((const Pool *)subject)->process
           : subject->kind == SUBJECT_PROCESS ? (const Process *)subject
                                              : NULL;
}
