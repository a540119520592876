/* The heap of one process, or the sum of several, at one moment. It is made for a request and owns all that
 * it points to, so any one thread may work on it. Only the loop may attach symbols to it, or free it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/hashmap.h"
#include "base/macros.h"
#include "model/missing-names.h"
#include "stats/climb.h"
#include "wire/table.h"

/* Holds a native table that is full, with no two frames alike. */
enum {
    PROFILE_MAX_BYTES = 19 << 20
};

typedef enum HeapView {
    VIEW_LIVE,
    VIEW_GROWTH,
    VIEW_RECENT_GARBAGE,
    VIEW_FREQUENT_GARBAGE,
    VIEW_COUNT,
    VIEW_ALL, /* every stack that has allocated */
} HeapView;

extern const char *const heap_view_names[VIEW_COUNT];

typedef struct SourceLine {
    const char *function; /* empty if unknown, as is the file */
    const char *file;
    unsigned line;
} SourceLine;

/* Inlined functions come first. */
typedef struct Symbol {
    uint32_t references;
    uint32_t count;
    SourceLine lines[];
} Symbol;

void symbol_unref(Symbol *symbol);

typedef struct Module {
    pid_t pid; /* of a process that has it mapped */
    uid_t uid;
    bool named;      /* its agent supplies the symbols, and its offsets are made up */
    uint8_t missing; /* a MissingNames, if a used location lacks its name or line */
    char build_id[2 * TABLE_BUILD_ID_SIZE + 1];
    const char *path; /* raw bytes; empty for code outside any module */
    char *key;        /* tells modules apart, also by user, so that a forged file cannot rename another user's
                         functions; ends in the path */
} Module;

typedef struct Location {
    uint64_t offset : 48;
    uint64_t module : 14;
    uint64_t used : 1;    /* by a selected stack */
    uint64_t is_type : 1; /* no line of code, but what the line before it allocated */
    Symbol *symbol;       /* a reference, or NULL */
} Location;

/* Node 0 is the root, and has no location. */
typedef struct Node {
    uint32_t parent;
    uint32_t location;
    uint32_t first_child; /* or 0; most nodes have no other, and only the others are in node_by_key */
    uint32_t stack : 31;  /* its index plus one, or 0 */
    uint32_t used : 1;    /* by a selected stack */
} Node;

typedef struct Amount {
    double bytes;
    double objects;
} Amount;

typedef struct Stack {
    uint32_t node;
    uint32_t marks : 8; /* TABLE_MARK_CUT and TABLE_MARK_MAPPED */
    uint32_t next : 24; /* the index plus one of another stack on this node, or 0 */
    const char *type;   /* raw bytes, or NULL */
    Amount born;
    Amount dead;
    Amount recent_garbage;
    ClimbEvidence climb;
    float replaced_bytes; /* that have died, but for temporaries; only with evidence */

    union {
        /* While the tables of a family are added; see model/family.h. */
        struct {
            double in_table; /* bytes that the table in hand has inherited or may have left to a child */
            double most;     /* of that, in any one table */
            double in_parents;
            double object_bytes;
        } shared;
        /* Once it has been chosen for a view. */
        struct {
            Amount shown;
            double growth_bytes_per_second;
            double rank;
        };
    };
} Stack;

/* Counts of objects. */
typedef struct SizeClass {
    double births;
    double deaths;
    double demand_per_second;
    double desired;
    double surplus;
} SizeClass;

#define PROFILE_ARRAY(type) \
    struct { \
        type *items; \
        size_t count; \
        size_t capacity; \
    }

typedef PROFILE_ARRAY(Stack) StackList;

typedef struct Profile {
    double unix_time;
    double duration_seconds; /* if not 0, the stacks hold only what happened in this time */
    double
        since_time; /* if not 0, they hold only what has been added since about then; in seconds since boot */
    double since_seconds; /* how long ago that was in fact */
    unsigned processes;
    bool sampling;           /* in any of them */
    bool truncated;          /* some processes or stacks were left out */
    bool growth_is_judged;   /* some table has been watched for long enough */
    bool growth_is_in_doubt; /* some stack rises, but only a collection can tell whether that is garbage */
    double attach_unix_time; /* since when the earliest of them counts, or 0 if all do from their start */
    const char *problem;     /* why stacks are missing, or NULL */
    double sample_bytes;
    unsigned garbage;
    double samples;
    double dropped_samples;
    double uncounted_samples; /* those of the dropped that are not even in the totals */
    double live_bytes;
    SizeClass size_classes[TABLE_SIZE_CLASSES];

    /* The rest of the memory of processes whose agents came late: resident, and as address space. */
    ClimbEvidence unseen[2];
    /* The heap's exact size after collections, where a runtime tells that. */
    ClimbEvidence whole;

    uint64_t family;   /* of the table that was added last */
    bool is_of_exited; /* processes, where what a child had inherited is its parent's to free */
    bool shares;       /* some stack has figures in `shared` */
    bool is_judged;    /* its stacks have been set against each other */
    size_t max_bytes;  /* past which it is full */
    size_t text_bytes; /* of texts, paths and symbols */
    PROFILE_ARRAY(Module) modules;
    PROFILE_ARRAY(Location) locations;
    PROFILE_ARRAY(Node) nodes;
    StackList stacks;
    PROFILE_ARRAY(char *) texts;
    Hashmap module_by_key; /* values are indexes plus one */
    Hashmap node_by_key;
    uint32_t *location_slots; /* likewise, in a quarter of a Hashmap's memory */
    size_t location_slot_count;
} Profile;

Profile *profile_new(void);
void profile_free(Profile *profile);
DEFINE_CLEANUP(Profile *, profile_free)

size_t profile_bytes(const Profile *profile);

/* The most that a table with these counts can add to that, but for its names. */
size_t profile_bytes_for(size_t nodes, size_t stacks);

/* Whether to add no further stack. */
bool profile_is_full(const Profile *profile);

/* Each finds or adds an entry, and returns its index or -ENOMEM. */
int profile_module(Profile *profile, const Module *module);
int profile_node(Profile *profile, uint32_t parent, uint32_t module, uint64_t offset);

/* Likewise in a named module. The line's strings must be in a text that the profile keeps. */
int profile_named_node(Profile *profile, uint32_t parent, uint32_t module, uint64_t offset,
                       const SourceLine *line, bool is_type);

/* Takes over a block from malloc(), and returns it. Passes NULL on, and returns it when out of memory. */
const char *profile_keep_text(Profile *profile, char *text, size_t size);

/* Returns NULL when out of memory. The pointer holds until the next call. */
Stack *profile_stack(Profile *profile, uint32_t node, unsigned marks);

/* Frees what only adding needs. */
void profile_drop_indexes(Profile *profile);

/* A made-up offset for a named module, which is the same in every process and run. The hash is of the line's
 * strings. */
uint64_t source_line_hash(const SourceLine *line);
uint64_t source_line_address(uint64_t hash, const SourceLine *line, bool is_type);

Amount stack_live(const Stack *stack);

/* Visits a stack's locations from the innermost outwards. */
#define STACK_FOREACH(variable, profile, stack) \
    for (uint32_t node_ = (stack)->node; \
         node_ != 0 && ((variable) = &(profile)->locations.items[(profile)->nodes.items[node_].location]); \
         node_ = (profile)->nodes.items[node_].parent)
