#include "why/words.h"

#include "base/text.h"
#include "runtime/info.h"
#include "why/rise.h"

/* A cgroup is named as the holder of a part if it has this much of it. */
#define MAIN_SHARE 0.5

enum {
    MANY_DESCRIPTORS = 64
};

static const struct {
    const char *name;
    const char *noun;
    bool plural;
} kinds[] = {
    [KIND_HEAP] = { "heap", "The heap", false },
    [KIND_ALLOCATOR_FREE] = { "allocator-free", "Freed memory that the allocator keeps", false },
    [KIND_MAPPINGS] = { "mappings", "Anonymous mappings", true },
    [KIND_THREAD_STACKS] = { "thread-stacks", "Thread stacks", true },
    [KIND_COPY_ON_WRITE] = { "copy-on-write", "Copies of pages shared since a fork", true },
    [KIND_SHARED_MEMORY] = { "shared-memory", "Shared memory", false },
    [KIND_TMPFS] = { "tmpfs", "Files in tmpfs", true },
    [KIND_KERNEL] = { "kernel", "The kernel's own memory", false },
    [KIND_SOCKETS] = { "sockets", "Socket buffers", true },
    [KIND_PROCESSES] = { "processes", "Many processes together", true },
    [KIND_UNKNOWN] = { "unknown", "Memory of unknown kind", false },
};

const char *finding_part_name(const Finding *finding, PartKind kind)
{
    return kind < KIND_FIRST_POOL ? kinds[kind].name : finding->survey.pool_names[kind - KIND_FIRST_POOL];
}

static void append_subject(Buffer *text, const Subject *subject)
{
    char name[CGROUP_PATH_MAX + 16];

    subject->type->describe(subject, name, sizeof name);
    buffer_printf(text, "%s %s", subject->kind == SUBJECT_HOST ? "on" : "in", name);
}

static const Process *seen(const Viewer *viewer, const Process *process)
{
    return process && viewer_sees_stacks_of(viewer, process->status.owner) ? process : NULL;
}

/* The process that the cause is in, or NULL. */
static const Process *culprit(const Model *model, const Finding *finding, const Viewer *viewer)
{
    const Holdings *holdings = finding->holdings;
    PartKind cause = finding->cause;

    if (finding->subject->kind == SUBJECT_PROCESS || part_is_anonymous(cause))
        return finding->process;
    if (cause == KIND_KERNEL || cause == KIND_SOCKETS)
        return holdings && (holdings->of_descriptors.descriptors.count >= MANY_DESCRIPTORS ||
                            (cause == KIND_SOCKETS && holdings->of_descriptors.descriptors.sockets > 0))
                   ? seen(viewer, hashmap_get(&model->by_serial, holdings->of_descriptors.serial))
                   : NULL;

    const Descriptors *files = holdings ? &holdings->of_files.descriptors : NULL;
    const Process *sharer = finding->largest_sharer;
    double enough = MAIN_SHARE * finding->bytes.of[cause];
    if (cause == KIND_PROCESSES)
        return NULL;
    if (files && files->nameless_bytes + files->tmpfs_bytes >= enough)
        return seen(viewer, hashmap_get(&model->by_serial, holdings->of_files.serial));
    return sharer && sharer->status.shmem_bytes >= enough ? seen(viewer, sharer) : NULL;
}

static double share_of(const Cgroup *cgroup, PartKind kind)
{
    const MemoryKinds *own = &cgroup->usage.kinds;

    return kind == KIND_KERNEL      ? own->kernel_bytes
           : kind == KIND_SOCKETS   ? own->socket_bytes
           : kind == KIND_PROCESSES ? own->anon_bytes
                                    : own->shmem_bytes;
}

/* The deepest cgroup below the subject that is charged for most of the cause, or NULL. */
static const Cgroup *main_cgroup(const Model *model, const Finding *finding)
{
    const Cgroup *cgroup,
        *found = NULL,
        *top = finding->subject->kind == SUBJECT_CGROUP ? (const Cgroup *)finding->subject : NULL;

    if (finding->subject->kind == SUBJECT_PROCESS || part_is_anonymous(finding->cause))
        return NULL;
    SUBJECT_FOREACH (cgroup, model, SUBJECT_CGROUP)
        if (cgroup != top && !cgroup->subject.unlisted && cgroup_is_within(cgroup, found ?: top) &&
            share_of(cgroup, finding->cause) > MAIN_SHARE * finding->bytes.of[finding->cause])
            found = cgroup;
    return found;
}

static void describe_mount(Buffer *text, const Holdings *holdings, const Viewer *viewer)
{
    const TmpfsMount *mount = &holdings->mounts.items[0];

    buffer_printf(text, ": %s has %s", mount->point, format_size(mount->used_bytes).text);
    if (!viewer->all_stacks)
        return;
    if (mount->listed_bytes < mount->used_bytes / 2)
        buffer_append_text(text, ", mostly in deleted files that are still open");
    else if (mount->largest_bytes > 0)
        buffer_printf(text, ", and its largest file, of %s, belongs to the user %s",
                      format_size(mount->largest_bytes).text, holdings->owner);
}

static void describe_unknown(Buffer *text, const Finding *finding, const Viewer *viewer)
{
    if (!finding->process)
        buffer_append_text(text,
                           ": no process or cache accounts for it, so it may be a driver's, or huge pages");
    else if (!seen(viewer, finding->process))
        buffer_append_text(text, ": only the process's owner may see more");
    else if (procfs_denied(finding->survey.error))
        buffer_append_text(text, ": without memmond-helper, another user's mappings cannot be read");
    else if (survey_shows_growth(&finding->survey))
        buffer_printf(text, ": no one part has risen in the %s for which they were watched",
                      format_duration(round(finding->survey.latest.time - finding->survey.older.time)).text);
    else
        buffer_append_text(text, ": there was no time to read its mappings");
}

static void describe_threads(Buffer *text, const Survey *survey)
{
    const Pages *latest = &survey->latest.pages;

    buffer_printf(text, ": %.0f %s", latest->threads, plural(latest->threads, "thread", "threads"));
    if (survey->older.pages.threads < latest->threads)
        buffer_printf(text, ", up from %.0f", survey->older.pages.threads);
    if (latest->counts[MAPPING_STACK] > 2 * latest->threads)
        buffer_printf(text, " but %.0f stacks, as when threads end and are never joined",
                      latest->counts[MAPPING_STACK]);
}

static void describe_pool(Buffer *text, const Finding *finding)
{
    const Pool *pool = pool_find(finding->process, finding_part_name(finding, finding->cause));

    if (pool && !isnan(pool->report.limit_bytes))
        buffer_printf(text, ": %s is in use, under a limit of %s", format_size(pool_consumption(pool)).text,
                      format_size(pool->report.limit_bytes).text);
}

static void describe_cause(Buffer *text, const Finding *finding, const Viewer *viewer)
{
    PartKind cause = finding->cause;

    if (cause == KIND_ALLOCATOR_FREE)
        buffer_append_text(
            text, ": the program has freed it, but the heap is too fragmented to reuse or return it");
    else if (cause == KIND_MAPPINGS && !(finding->process && finding->process->agents))
        buffer_append_text(text,
                           ": from mmap, from an interpreter's own heap, or from malloc in large blocks");
    else if (cause == KIND_THREAD_STACKS)
        describe_threads(text, &finding->survey);
    else if (cause == KIND_COPY_ON_WRITE)
        buffer_append_text(
            text, ": a write to such a page copies it, as even an interpreter's counting of references does");
    else if (cause == KIND_TMPFS && finding->holdings && finding->holdings->mounts.items[0].used_bytes > 0)
        describe_mount(text, finding->holdings, viewer);
    else if (cause == KIND_PROCESSES)
        buffer_printf(text, ": there are %zu, of which %zu are new", finding->processes,
                      finding->new_processes);
    else if (cause == KIND_UNKNOWN)
        describe_unknown(text, finding, viewer);
    else if (cause >= KIND_FIRST_POOL)
        describe_pool(text, finding);
}

static void describe_holder(Buffer *text, const Model *model, const Finding *finding, const Viewer *viewer)
{
    const Process *process = culprit(model, finding, viewer);
    const Cgroup *cgroup = main_cgroup(model, finding);

    if (finding->subject->kind == SUBJECT_PROCESS || part_is_anonymous(finding->cause))
        return;
    if (cgroup)
        buffer_printf(text, "; most is charged to %s", cgroup->placement->path);
    if (process && (finding->cause == KIND_KERNEL || finding->cause == KIND_SOCKETS))
        buffer_printf(text, "; %s (PID %d) has %.0f descriptors open, %.0f of them sockets",
                      process_program(process), process->pid,
                      finding->holdings->of_descriptors.descriptors.count,
                      finding->holdings->of_descriptors.descriptors.sockets);
    else if (process)
        buffer_printf(text, "; %s (PID %d) has most of it open or mapped", process_program(process),
                      process->pid);
}

static const Process *rising_child(const Model *model, const Finding *finding, const Viewer *viewer)
{
    return finding->cause == KIND_NONE && finding->subject->kind == SUBJECT_PROCESS
               ? process_find_rising_child(model, finding->process, viewer)
               : NULL;
}

static void summarize_calm(Buffer *text, const Model *model, const Finding *finding, const Viewer *viewer)
{
    const Process *child = rising_child(model, finding, viewer);
    const Estimator *estimator = &finding->subject->estimator;

    if (subject_outlook(finding->subject).trend == TREND_LEARNING)
        buffer_printf(text, "In the %s that it has been watched, no lasting rise has shown ",
                      format_duration(round(model->time - estimator->first_time)).text);
    else
        buffer_append_text(text, "Nothing is growing ");
    append_subject(text, finding->subject);
    buffer_printf(text, ", which holds %s.", format_size(parts_sum(&finding->bytes)).text);
    if (child)
        buffer_printf(text, " But its child %d is rising.", child->pid);
}

void words_summarize(Buffer *text, const Model *model, const Finding *finding, const Viewer *viewer)
{
    PartKind cause = finding->cause;

    if (cause == KIND_NONE) {
        summarize_calm(text, model, finding, viewer);
        return;
    }
    const char *ending = cause < KIND_FIRST_POOL && kinds[cause].plural ? "" : "s";
    if (cause < KIND_FIRST_POOL)
        buffer_append_text(text, kinds[cause].noun);
    else
        buffer_printf(text, "The pool %s", finding_part_name(finding, cause));
    if (finding->subject->kind != SUBJECT_PROCESS && finding->process && part_is_anonymous(cause))
        buffer_printf(text, " in %s (PID %d)", process_program(finding->process), finding->process->pid);
    if (finding->rises)
        buffer_printf(text, " grow%s by %s a minute and", ending,
                      format_size(finding->growth.of[cause] * MINUTE_SECONDS).text);
    buffer_printf(text, " hold%s %s of the %s ", ending, format_size(finding->bytes.of[cause]).text,
                  format_size(parts_sum(&finding->bytes)).text);
    append_subject(text, finding->subject);
    describe_cause(text, finding, viewer);
    describe_holder(text, model, finding, viewer);
    buffer_append_text(text, ".");
}

void words_clear_bystander(Buffer *text, const Finding *finding)
{
    buffer_printf(text, "This %s holds %s and is not growing, but its limit is filling. ",
                  subject_names[finding->subject->kind].singular,
                  format_size(parts_sum(&finding->bytes)).text);
}

static void advise_on_tmpfs(Buffer *command, const Holdings *holdings)
{
    if (!holdings || holdings->mounts.items[0].used_bytes == 0) {
        buffer_append_text(command, "df -h -t tmpfs");
        return;
    }
    buffer_append_text(command, "du -ahx ");
    if (holdings->mounts_pid > 1)
        buffer_printf(command, "/proc/%d/root", holdings->mounts_pid);
    buffer_append_shell_word(command, holdings->mounts.items[0].point);
    buffer_append_text(command, " | sort -h | tail");
}

/* A runtime's pools need its own agent. While they are not known, any kind of memory may be theirs. */
static AgentKind agent_for(const Process *process, PartKind cause)
{
    AgentKind own = runtime_infos[process_runtime(process)]->agent;

    return !process->runtime || cause >= KIND_FIRST_POOL || cause == KIND_UNKNOWN ||
                   !runtime_infos[own]->library
               ? own
               : AGENT_NATIVE;
}

/* Shared memory that is only written through a descriptor has no stack. */
static bool has_stacks(const Process *process, PartKind cause)
{
    return cause == KIND_SHARED_MEMORY
               ? process->status.shmem_bytes >= MIN_RISE_BYTES
               : cause == KIND_UNKNOWN || (part_is_anonymous(cause) && cause != KIND_COPY_ON_WRITE);
}

const Process *words_find_unattached(const Model *model, const Finding *finding, const Viewer *viewer)
{
    PartKind cause = finding->cause;
    const Process *process = cause == KIND_NONE ? NULL : culprit(model, finding, viewer);

    if (!process || !has_stacks(process, cause))
        return NULL;

    /* Where it takes a restart, memmon heap says how. */
    AgentKind agent = agent_for(process, cause);
    return process->agents & 1U << agent || runtime_infos[agent]->needs_restart ? NULL : process;
}

void words_advise(Buffer *command, const Model *model, const Finding *finding, const Viewer *viewer)
{
    PartKind cause = finding->cause;
    const Process *process = cause == KIND_NONE ? NULL : culprit(model, finding, viewer);
    const Process *child = rising_child(model, finding, viewer);

    if (child)
        buffer_printf(command, "memmon why %d", child->pid);
    else if (words_find_unattached(model, finding, viewer))
        buffer_printf(command, "memmon attach %s%d",
                      process->runtime && agent_for(process, cause) == AGENT_NATIVE ? "--agent native " : "",
                      process->pid);
    else if (cause == KIND_TMPFS)
        advise_on_tmpfs(command, finding->holdings);
    else if (cause == KIND_SOCKETS ||
             (cause == KIND_KERNEL && process &&
              finding->holdings->of_descriptors.descriptors.sockets >= MANY_DESCRIPTORS / 2.0))
        buffer_printf(command, "ss -%smp", cause == KIND_SOCKETS ? "tun" : "x");
    else if (cause == KIND_KERNEL || (cause == KIND_UNKNOWN && !process))
        buffer_append_text(command,
                           cause == KIND_KERNEL ? "slabtop -o -s c | head -20" : "cat /proc/meminfo");
    else if (cause == KIND_PROCESSES || (cause == KIND_COPY_ON_WRITE && !process))
        buffer_append_text(command, "memmon list --groups");
    else if (cause == KIND_SHARED_MEMORY && !process)
        buffer_append_text(command, "ipcs -m");
    else if (cause == KIND_SHARED_MEMORY && !has_stacks(process, cause))
        buffer_printf(command, "ls -lL /proc/%d/fd /proc/%d/map_files", process->pid, process->pid);
    else if (cause == KIND_COPY_ON_WRITE)
        buffer_printf(command, "grep -E 'Shared|Private' /proc/%d/smaps_rollup", process->pid);
    else if (process)
        buffer_printf(command, "memmon heap --view %s %d",
                      cause == KIND_ALLOCATOR_FREE ? "frequent-garbage"
                      : finding->rises             ? "growth"
                                                   : "live",
                      process->pid);
}
