#include "collect/match.h"

#include <stdio.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/users.h"
#include "model/group.h"
#include "procfs/program.h"

/* A command line is empty for a moment during exec. */
#define EXEC_SECONDS 2

typedef struct MatchJob {
    Job job;
    CollectContext *context; /* for finish() alone */
    uint64_t serial;
    unsigned rules_generation;
    Rules *rules;
    int procfs_fd;
    ProcIdentity identity;
    bool has_verdict;
    bool applies_rules;
    bool reads_program;
    ProcessFacts facts; /* its strings are in `strings`; `user` is empty if that must be looked up */

    int cmdline_error;
    Verdict verdict;
    bool gave_up;
    bool has_arguments;
    char program[PROGRAM_SIZE]; /* empty if they name none */
    char name[GROUP_NAME_SIZE];
    char strings[];
} MatchJob;

/* The facts that only the worker can gather. */
typedef struct SlowFacts {
    char user[USER_NAME_SIZE];
    char *exe;
    char *cmdline;
    Buffer cgroups;
} SlowFacts;

static void slow_facts_done(SlowFacts *slow)
{
    free(slow->exe);
    free(slow->cmdline);
    buffer_done(&slow->cgroups);
}

static char *valid_copy(const char *text)
{
    size_t size = 3 * strlen(text) + 1;
    char *copy = malloc(size);

    if (copy)
        text_make_valid(copy, size, text);
    return copy;
}

static int read_cmdline(int directory_fd, MatchJob *match, SlowFacts *slow)
{
    CLEANUP(buffer_done) Buffer arguments = { 0 };
    int r = proc_cmdline_read(directory_fd, &arguments);

    if (r < 0)
        return r;
    match->has_arguments = arguments.length > 0;
    if (match->reads_program)
        program_from_arguments(arguments.data, arguments.length, match->program);
    slow->exe = valid_copy(arguments.data);
    for (size_t i = 0; i < arguments.length; i++)
        if (arguments.data[i] == '\0')
            arguments.data[i] = ' ';
    slow->cmdline = valid_copy(arguments.data);
    return slow->exe && slow->cmdline ? 0 : -ENOMEM;
}

/* Fails only for a shortage. */
static int read_cgroups(int directory_fd, Buffer *paths)
{
    char text[8192], *cursor = text;
    const char *controllers, *path;

    int r =
        directory_fd < 0 ? directory_fd : (int)file_read_once_at(directory_fd, "cgroup", text, sizeof text);
    while (r > 0 && (path = cgroup_next_membership(&cursor, &controllers)))
        buffer_printf(paths, "%s\n", path);
    return paths->failed ? -ENOMEM : error_is_shortage(r) ? r : 0;
}

static void apply_rules(MatchJob *match, ProcessFacts facts)
{
    CLEANUP(buffer_done) Buffer name = { 0 };
    char number[16];

    snprintf(number, sizeof number, "%u", facts.uid);
    if (!facts.user[0])
        facts.user = number;
    match->verdict = rules_apply(match->rules, &facts, &name, &match->gave_up);
    text_make_valid(match->name, sizeof match->name, buffer_text(&name));
}

static void run(Job *job)
{
    MatchJob *match = (MatchJob *)job;
    CLEANUP(slow_facts_done) SlowFacts slow = { 0 };
    CLEANUP(closep) int fd = proc_open(match->procfs_fd, &match->identity);
    RuleNeeds needs = rules_needs(match->rules);
    ProcessFacts facts = match->facts;

    if (needs.cmdline || match->reads_program)
        match->cmdline_error = fd < 0 ? fd : read_cmdline(fd, match, &slow);
    if (!match->applies_rules)
        return;
    if (match->program[0])
        facts.program = match->program;
    /* A command line is empty for a moment during exec and exit, which must not undo a match. */
    if (needs.cmdline && (procfs_gone(match->cmdline_error) || error_is_shortage(match->cmdline_error) ||
                          (slow.cmdline && !slow.cmdline[0] && match->has_verdict)))
        return;
    if (slow.cmdline) {
        facts.exe = slow.exe;
        facts.cmdline = slow.cmdline;
    }
    if (needs.user && !facts.user[0]) {
        if (user_look_up(facts.uid, slow.user) < 0)
            return;
        facts.user = slow.user;
    }
    if (needs.cgroups && read_cgroups(fd, &slow.cgroups) < 0)
        return;
    facts.cgroups = buffer_text(&slow.cgroups);
    apply_rules(match, facts);
}

static void accept_verdict(Model *model, Process *process, const MatchJob *match)
{
    model->health.bound_hits[BOUND_REGEX] += match->gave_up;
    if (match->verdict == VERDICT_UNKNOWN)
        return;
    if (match->verdict == VERDICT_MATCHED) {
        Group *group = group_get(model, match->name);
        if (!group)
            return;
        process_set_group(process, group);
        group->claimed = true;
    } else if (match->verdict != process->match.verdict) {
        process_set_group(process, NULL);
        process->match.leader = process->parent;
    }
    process->match.verdict = match->verdict;
}

/* One that has replaced its arguments by a title keeps the program that it had. */
static void accept_program(Model *model, Process *process, const char *program)
{
    if (program[0] || (!process->program && program_is_in_arguments(process->comm)))
        process_set_program(process, program[0] ? program : process->comm);

    const char *name = group_name_without_rules(model, process_program(process));
    if (name) {
        process_set_group(process, group_get(model, name));
        process->match.verdict = VERDICT_MATCHED;
    }
}

static void finish(Job *job)
{
    MatchJob *match = (MatchJob *)job;
    Model *model = match->context->model;
    Process *process = hashmap_get(&model->by_serial, match->serial);

    if (match->cmdline_error < 0)
        health_count_failure(&model->health, SOURCE_CMDLINE, match->cmdline_error);
    if (!process)
        return;
    process->match.running = false;
    if (match->reads_program && streq(match->facts.comm, process->comm) &&
        !error_is_shortage(match->cmdline_error) &&
        (match->has_arguments || procfs_denied(match->cmdline_error) ||
         model->time - process->start_time > EXEC_SECONDS))
        accept_program(model, process, match->program);
    if (match->rules_generation == match->context->rules_generation)
        accept_verdict(model, process, match);
}

static void release(Job *job)
{
    rules_unref(((MatchJob *)job)->rules);
}

static const char *keep(char **cursor, const char *text)
{
    const char *copy = *cursor;

    *cursor = stpcpy(*cursor, text) + 1;
    return copy;
}

static MatchJob *job_new(CollectContext *context, const Process *process)
{
    const char *user = model_user_name(context->model, process->status.uid);
    const char *unit = process_unit(process);
    const char *cgroup = process_cgroup_path(process);

    user = user ? user : "";
    MatchJob *match = malloc(sizeof *match + strlen(process->comm) + strlen(process_program(process)) +
                             strlen(user) + strlen(unit) + strlen(cgroup) + 5);
    if (!match)
        return NULL;
    *match = (MatchJob){
        .job = { .run = run, .finish = finish, .release = release },
        .context = context,
        .serial = process->subject.serial,
        .rules_generation = context->rules_generation,
        .rules = rules_ref(context->model->settings->rules),
        .procfs_fd = context->procfs_fd,
        .identity = process_identity(process),
        .has_verdict = process->match.verdict != VERDICT_UNKNOWN,
        .applies_rules = !group_name_without_rules(context->model, process->comm),
        .reads_program = program_is_in_arguments(process->comm) && !(process->forked && process->program),
        .facts = { .pid = process->pid,
                   .uid = process->status.uid,
                   .start_unix_time = context->boot_unix_time + process->start_time,
                   .cgroups = "" },
    };

    char *cursor = match->strings;
    match->facts.exe = match->facts.cmdline = match->facts.comm = keep(&cursor, process->comm);
    match->facts.program = keep(&cursor, process_program(process));
    match->facts.user = keep(&cursor, user);
    match->facts.unit = keep(&cursor, unit);
    match->facts.cgroup = keep(&cursor, cgroup);
    return match;
}

bool match_submit(CollectContext *context, Process *process)
{
    MatchJob *match = worker_has_room(context->worker) ? job_new(context, process) : NULL;

    if (!match)
        return false;
    process->match.running = true;
    worker_submit(context->worker, &match->job);
    return true;
}

void match_without_cmdline(CollectContext *context, Process *process)
{
    MatchJob *match = job_new(context, process);

    if (!match)
        return;
    accept_program(context->model, process, "");
    if (match->applies_rules)
        apply_rules(match, match->facts);
    accept_verdict(context->model, process, match);
    job_free(&match->job);
}
