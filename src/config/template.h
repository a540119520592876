/* Group names such as "{{.Comm}}:{{.Matches.port}}": the substitutions of a Go template, and nothing else of
 * that language. Start from `{ 0 }`. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "config/regex.h"

/* What rules and names can know of a process. No string is NULL. */
typedef struct ProcessFacts {
    pid_t pid;
    uid_t uid;
    double start_unix_time;
    const char *comm;
    const char *program;
    const char *user; /* its name, or else its number */
    const char *unit;
    const char *cgroup;
    const char *exe;     /* argv[0]; empty if there is no command line */
    const char *cmdline; /* joined by spaces */
    const char *cgroups; /* its path in every hierarchy, each ending in a newline */
} ProcessFacts;

typedef enum Variable {
    VARIABLE_TEXT, /* what stands between the others */
    VARIABLE_COMM,
    VARIABLE_PROGRAM,
    VARIABLE_EXE_BASE,
    VARIABLE_EXE_FULL,
    VARIABLE_USERNAME,
    VARIABLE_PID,
    VARIABLE_START_TIME,
    VARIABLE_CGROUPS,
    VARIABLE_MATCHES,
    VARIABLE_COUNT,
} Variable;

typedef struct TemplatePiece {
    Variable variable;
    char *text; /* the text itself, or the key into Matches or Cgroups; NULL for the whole variable */
} TemplatePiece;

typedef struct Template {
    TemplatePiece *pieces;
    size_t count;
    size_t capacity;
} Template;

void template_done(Template *template);
KeyParser key_parse_template;

bool template_uses(const Template *template, Variable variable);

/* Returns the name if it is the same for every process, else NULL. */
const char *template_fixed_text(const Template *template);

/* Checks that each capture that the template names is among these. */
int template_check_captures(const Template *template, const Captures *captures, Error *error);

void template_expand(const Template *template, const ProcessFacts *facts, const Captures *captures,
                     Buffer *output);
