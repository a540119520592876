/* The parts of a cgroup or the host, and which of them is the cause. */
#include "model/host.h"
#include "why/finding.h"
#include "why/rise.h"

/* At a limit, a rise of this much of the whole is the cause, however abrupt it was. */
#define LARGE_RISE_SHARE 0.2

/* A process is the cause if it has this much of what the processes have, or have gained. */
#define LEADING_SHARE (1.0 / 3)

typedef struct Members {
    size_t count;
    size_t newborn;
    double fork_bytes; /* no more than this can have been copied */
    double anon_bytes;
    double swap_bytes;
    double gain_bytes;
    const Process *largest, *fastest, *largest_sharer;
    double fastest_gain_bytes;
} Members;

static const Breakdowns *breakdowns_of(const Model *model, const Subject *scope)
{
    return scope->kind == SUBJECT_HOST ? &model->host->breakdowns : &((const Cgroup *)scope)->breakdowns;
}

/* What a child of fork() starts with is its parent's. */
static double gain_since(const Model *model, const Process *process, double time)
{
    if (process->start_time > time && !process->forked)
        return fmax(process_consumption(process), 0);
    return subject_gain_bytes(&process->subject, model->time - time);
}

static Members list_members(const Model *model, const Subject *scope)
{
    double since = breakdowns_of(model, scope)->older.time;
    Members members = { 0 };
    const Process *process;

    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS) {
        if (scope->kind == SUBJECT_CGROUP && !cgroup_is_within(process->cgroup, (const Cgroup *)scope))
            continue;
        double gain = gain_since(model, process, since);

        members.count++;
        members.newborn += process->start_time > since;
        members.fork_bytes += process->forked ? fmax(process_private_bytes(process), 0) : 0;
        members.anon_bytes += fmax(process->status.anon_bytes, 0);
        members.swap_bytes += fmax(process->status.swap_bytes, 0);
        members.gain_bytes += gain;
        if (gain > members.fastest_gain_bytes) {
            members.fastest = process;
            members.fastest_gain_bytes = gain;
        }
        if (process_consumption(process) > (members.largest ? process_consumption(members.largest) : 0))
            members.largest = process;
        if (process->status.shmem_bytes >
            (members.largest_sharer ? members.largest_sharer->status.shmem_bytes : 0))
            members.largest_sharer = process;
    }
    return members;
}

/* A kill comes between two polls, and its victim has most likely taken what the polls have missed. Returns
 * how much that is. */
static double credit_victim(const Model *model, const Subject *scope, const Process *victim, Members *members)
{
    const Breakdowns *breakdowns = breakdowns_of(model, scope);
    double unread = fmax(breakdowns->peak.anon_bytes - members->anon_bytes, 0);
    double gain = gain_since(model, victim, breakdowns->older.time) + unread;

    members->gain_bytes += unread;
    if (gain > members->fastest_gain_bytes) {
        members->fastest = victim;
        members->fastest_gain_bytes = gain;
    }
    if (!members->largest || process_consumption(victim) + unread > process_consumption(members->largest))
        members->largest = victim;
    return unread;
}

double scope_peak_bytes(const Model *model, const Subject *scope)
{
    return breakdowns_of(model, scope)->peak.consumption_bytes;
}

const Process *scope_find_leader(const Model *model, const Subject *scope)
{
    Members members = list_members(model, scope);

    return members.fastest && subject_rise(model, scope).bytes_per_second > 0 ? members.fastest
                                                                              : members.largest;
}

/* The kernel counts tmpfs and other shared memory as one. It is not in a tmpfs if a process holds it without
 * a name, or if the mounts do not have that much. */
static double shared_share(const Finding *finding, double shmem_bytes)
{
    const Holdings *holdings = finding->holdings;
    double mapped = finding->largest_sharer ? finding->largest_sharer->status.shmem_bytes : 0;

    return fmin(shmem_bytes,
                holdings ? fmax(mapped + holdings->nameless_bytes, shmem_bytes - holdings->mounts.used_bytes)
                         : mapped);
}

/* Swap that no process has is shared memory's. All of that counts as tmpfs here. */
static Parts divide(const Breakdown *breakdown, double swap_of_processes)
{
    Parts parts = { .of = {
                        [KIND_PROCESSES] = breakdown->anon_bytes + breakdown->swap_bytes * swap_of_processes,
                        [KIND_TMPFS] =
                            breakdown->shmem_bytes + breakdown->swap_bytes * (1 - swap_of_processes),
                        [KIND_KERNEL] = breakdown->kernel_bytes,
                        [KIND_SOCKETS] = breakdown->socket_bytes,
                    } };

    parts.of[KIND_UNKNOWN] = fmax(breakdown->consumption_bytes - parts_sum(&parts), 0);
    return parts;
}

/* The growth goes to whichever of the two is large enough to hold it, and else to the larger. */
static void split_shared(Finding *finding, double seconds)
{
    double *bytes = finding->bytes.of, gain = finding->growth.of[KIND_TMPFS] * seconds;
    const Survey *survey = &finding->survey;

    parts_move(&finding->bytes, KIND_TMPFS, KIND_SHARED_MEMORY, shared_share(finding, bytes[KIND_TMPFS]));
    if (bytes[KIND_SHARED_MEMORY] > gain / 2 &&
        (bytes[KIND_SHARED_MEMORY] > bytes[KIND_TMPFS] ||
         survey->latest.bytes.of[KIND_SHARED_MEMORY] > survey->older.bytes.of[KIND_SHARED_MEMORY]))
        parts_move(&finding->growth, KIND_TMPFS, KIND_SHARED_MEMORY, INFINITY);
}

/* Gives the leader's anonymous parts their own kinds, and leaves the other processes' as `processes`. */
static PartKind take_leader(const Model *model, const Process *leader, const Question *question,
                            Finding *finding)
{
    Finding own;

    find_in_process(model, leader, question, &own);
    finding->process = leader;
    finding->survey = own.survey;
    for (PartKind kind = 0; kind < KIND_COUNT; kind++) {
        if (part_is_anonymous(kind))
            parts_move(&finding->bytes, KIND_PROCESSES, kind, own.bytes.of[kind]);
        else
            own.bytes.of[kind] = 0;
    }
    return own.rises && part_is_anonymous(own.cause) ? own.cause : parts_largest(&own.bytes);
}

/* Where the kernel's count rises and the processes' own figures do not, they are copying what they shared. */
static PartKind explain_anonymous_rise(Finding *finding, const Members *members, PartKind of_leader,
                                       double seconds)
{
    double gain = finding->growth.of[KIND_PROCESSES] * seconds;
    bool leads = members->fastest_gain_bytes >= LEADING_SHARE * gain;

    if (of_leader != KIND_NONE && (leads || (members->newborn < 2 && members->gain_bytes >= gain / 2))) {
        parts_move(&finding->growth, KIND_PROCESSES, of_leader, members->fastest_gain_bytes / seconds);
        return of_leader;
    }
    if (members->gain_bytes >= gain / 2 || members->newborn >= 2 || members->fork_bytes < gain / 2)
        return KIND_PROCESSES;
    parts_move(&finding->growth, KIND_PROCESSES, KIND_COPY_ON_WRITE, (gain - members->gain_bytes) / seconds);
    parts_move(&finding->bytes, KIND_PROCESSES, KIND_COPY_ON_WRITE,
               gain - members->gain_bytes - finding->bytes.of[KIND_COPY_ON_WRITE]);
    return KIND_COPY_ON_WRITE;
}

void find_in_scope(const Model *model, const Subject *scope, const Question *question, Finding *ret)
{
    const Breakdowns *breakdowns = breakdowns_of(model, scope);
    const Breakdown *now = question->at_limit ? &breakdowns->peak : &breakdowns->latest;
    const Survey *survey = survey_of(model, scope);
    Members members = list_members(model, scope);
    double unread = question->victim ? credit_victim(model, scope, question->victim, &members) : 0;
    double seconds = now->time - breakdowns->older.time;
    double swap_of_processes = now->shmem_bytes > 0 && now->swap_bytes > members.swap_bytes
                                   ? members.swap_bytes / now->swap_bytes
                                   : 1;
    Parts before = divide(&breakdowns->older, swap_of_processes);

    *ret = (Finding){ scope,
                      divide(now, swap_of_processes),
                      .has_growth = seconds > 0,
                      .cause = KIND_NONE,
                      .holdings = survey && survey->first_time > 0 ? &survey->holdings : NULL,
                      .processes = members.count,
                      .new_processes = members.newborn,
                      .largest_sharer = members.largest_sharer };
    ret->growth = parts_growth(&before, &ret->bytes, seconds);

    bool is_full = question->at_limit ||
                   (subject_is_near_limit(model, scope) && subject_limit_owner(model, scope) == scope);
    double whole = parts_sum(&ret->bytes), anonymous = ret->bytes.of[KIND_PROCESSES];
    ret->rises = parts_largest(&ret->growth) != KIND_NONE &&
                 (subject_rise(model, scope).bytes_per_second > 0 ||
                  (is_full && whole - parts_sum(&before) >= LARGE_RISE_SHARE * whole));
    ret->cause = ret->rises ? parts_largest(&ret->growth) : is_full ? parts_largest(&ret->bytes) : KIND_NONE;

    const Process *leader =
        ret->cause == KIND_PROCESSES && ret->rises && members.fastest ? members.fastest : members.largest;
    Question about_leader = { question->viewer, true,
                              .unread_bytes = leader == question->victim ? unread : 0 };
    PartKind of_leader = leader && viewer_sees(question->viewer, &leader->subject)
                             ? take_leader(model, leader, &about_leader, ret)
                             : KIND_NONE;
    split_shared(ret, seconds);

    const Parts *deciding = ret->rises ? &ret->growth : &ret->bytes;
    if (ret->cause == KIND_TMPFS && deciding->of[KIND_SHARED_MEMORY] > deciding->of[KIND_TMPFS])
        ret->cause = KIND_SHARED_MEMORY;
    else if (ret->cause == KIND_PROCESSES && ret->rises)
        ret->cause = explain_anonymous_rise(ret, &members, of_leader, seconds);
    else if (ret->cause == KIND_PROCESSES && of_leader != KIND_NONE &&
             process_consumption(leader) + about_leader.unread_bytes >= LEADING_SHARE * anonymous)
        ret->cause = of_leader;
    else if (ret->cause == KIND_UNKNOWN)
        ret->process = NULL; /* it is none of that process's */

    /* The leader's part has its own growth also when the cause is elsewhere. */
    if (of_leader != KIND_NONE && ret->has_growth && ret->growth.of[of_leader] == 0) {
        ret->growth.of[of_leader] = gain_since(model, leader, breakdowns->older.time) / seconds;
        ret->growth.of[KIND_PROCESSES] -= ret->growth.of[of_leader];
    }
}
