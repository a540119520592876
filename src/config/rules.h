/* process_names: the rules that sort processes into groups, with process-exporter's meaning. They do not
 * change once loaded, and are counted by reference because a stuck worker may hold them past a reload. */
#pragma once

#include <stdatomic.h>

#include "config/pattern.h"
#include "config/template.h"

typedef struct Rule {
    Template name;
    StringList comm;
    StringList exe;
    RegexList cmdline;
    StringList user;
    StringList unit;
    StringList cgroup;
    bool exclude;
} Rule;

typedef struct Rules {
    atomic_uint references;
    bool given; /* if not, every process is grouped by its program */
    Rule *items;
    size_t count;
    size_t capacity;
} Rules;

typedef enum Verdict {
    VERDICT_UNKNOWN, /* not matched yet, or out of memory */
    VERDICT_UNMATCHED,
    VERDICT_EXCLUDED,
    VERDICT_MATCHED,
} Verdict;

/* For the schema, which reads the list into a `Rules *`. */
extern const Key rule_keys[];
void rules_begin(void *rules_pointer);
void *rules_add(void *rules_pointer);
int rule_check(void *target, Error *error);

Rules *rules_new(void);
Rules *rules_ref(Rules *rules);
void rules_unref(Rules *rules);

/* Facts that cost something are gathered only if a rule asks for them. */
typedef struct RuleNeeds {
    bool cmdline;
    bool user;
    bool cgroups;
} RuleNeeds;

RuleNeeds rules_needs(const Rules *rules);

/* The first rule that matches decides, and appends the group's name. An expression that takes too long does
 * not match, and sets `*gave_up`. */
Verdict rules_apply(const Rules *rules, const ProcessFacts *facts, Buffer *name, bool *gave_up);
