#include "collect/grouping.h"

#include "base/units.h"
#include "collect/match.h"
#include "model/group.h"
#include "procfs/program.h"

/* A wrapper script may exec the real program, or a server set its title, without a change of name. After this
 * age a match stands, so that a title that shows the current query does not move a process about. */
#define YOUNG_SECONDS MINUTE_SECONDS

/* After this long the command line is taken to be stuck. */
#define PATIENCE_SECONDS 2

/* A fork has its parent's, whatever title it has given itself. Returns whether it took that. */
static bool inherit_program(const Model *model, Process *process)
{
    const Process *parent = process->forked ? process_find(model, process->parent) : NULL;

    if (!parent || !parent->program || !streq(parent->comm, process->comm))
        return false;
    if (!process->program)
        process_set_program(process, parent->program);
    return process->program;
}

void grouping_review(CollectContext *context, Process *process, bool changed)
{
    Model *model = context->model;
    bool unsettled = changed || model->time - process->start_time < YOUNG_SECONDS;
    bool reads_program = program_is_in_arguments(process->comm) && !inherit_program(model, process) &&
                         (unsettled || !process->program);
    const char *name = group_name_without_rules(model, process_program(process));

    /* It waits for its program, or it would leave an empty group "python3" behind. */
    if (name && (process->program || !reads_program))
        process_set_group(process, group_get(model, name));
    if (reads_program || (!name && (unsettled || process->match.verdict != VERDICT_MATCHED))) {
        if (!process->match.wanted && !process->match.running)
            process->match.asked_time = model->time;
        process->match.wanted = context->grouping_pending = true;
    }
}

void grouping_submit(CollectContext *context)
{
    Model *model = context->model;
    Process *process;

    if (!context->grouping_pending)
        return;
    /* One read at a time, or a stuck process would take every thread. */
    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS)
        if (process->match.wanted && !process->match.running && match_submit(context, process)) {
            process->match.wanted = false;
            process->match.asked_time = model->time;
        }
}

/* Waiting for a place in the queue is no sign of a hang, unless the queue has stopped. */
static bool is_stuck(const Model *model, const Match *match, bool worker_stuck)
{
    return match->verdict == VERDICT_UNKNOWN && (match->running || (match->wanted && worker_stuck)) &&
           model->time - match->asked_time > PATIENCE_SECONDS;
}

/* Returns the parent that an unmatched process follows, if that is still there. */
static Process *leader_of(const Model *model, const Process *process)
{
    Process *parent =
        process->match.verdict == VERDICT_UNMATCHED ? process_find(model, process->match.leader) : NULL;

    return parent && parent->start_ticks <= process->start_ticks ? parent : NULL;
}

/* An orphan keeps the group that it had. Marking each step keeps a long chain of descendants linear. */
static void follow_ancestors(Model *model, Process *process, uint64_t pass)
{
    Process *top = process, *leader;
    size_t steps = 0;

    for (; top->match.pass != pass && (leader = leader_of(model, top)); top = leader, steps++)
        top->match.pass = pass;
    for (; steps > 0; steps--, process = leader_of(model, process))
        process_set_group(process, top->group);
}

/* An orphan has no parent to follow to a new group, so it stays in its own for as long as the rules know
 * that. */
static void release_orphans(Model *model)
{
    Process *process;

    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS)
        if (process->group && !process->group->claimed)
            process_set_group(process, NULL);
}

void grouping_settle(CollectContext *context, bool worker_stuck)
{
    Model *model = context->model;
    Process *process;

    if (!context->grouping_pending)
        return;
    context->grouping_pending = false;
    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS)
        if (is_stuck(model, &process->match, worker_stuck))
            match_without_cmdline(context, process);
    context->grouping_pass++;
    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS) {
        context->grouping_pending |= process->match.wanted || process->match.running;
        if (model->settings->children)
            follow_ancestors(model, process, context->grouping_pass);
    }
    if (context->regrouping && !context->grouping_pending) {
        context->regrouping = false;
        release_orphans(model);
    }
}

void grouping_reconfigure(CollectContext *context)
{
    Model *model = context->model;
    const Rules *rules = model->settings->rules;
    Process *process;
    Group *group;

    context->rules_generation++;
    context->regrouping = rules->given;
    context->grouping_pending &= rules->given;
    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS) {
        bool orphan =
            process->group && process->match.verdict == VERDICT_UNMATCHED && !leader_of(model, process);

        if (!orphan || !rules->given || !model->settings->children)
            process->match = (Match){ .running = process->match.running, .asked_time = model->time };
    }

    SUBJECT_FOREACH (group, model, SUBJECT_GROUP)
        group->pinned = group->claimed = false;
    const char *single = model->settings->policies.single_group;
    if (single && (group = group_get(model, single)))
        group->pinned = group->claimed = true;
    for (size_t i = 0; i < rules->count; i++) {
        const char *name = template_fixed_text(&rules->items[i].name);
        if (name && (group = group_get(model, name)))
            group->pinned = group->claimed = true;
    }
}
