#include "render/heap-problem.h"

#include "base/text.h"
#include "base/units.h"
#include "runtime/info.h"
#include "runtime/runtimes.h"
#include "why/rise.h"
#include "why/words.h"

/* A difference between an estimate from samples and the truth counts from this many standard errors. */
#define SIGNIFICANT 2.5

/* Any program has some memory that is not from malloc, and any allocator keeps some that was freed. */
#define MIN_UNSEEN_BYTES (16 * MIB)
#define MIN_UNSEEN_SHARE 0.75

/* Of a rise. A part that makes less of it is not named beside the heap. */
#define MIN_RISE_SHARE 0.25

static const Pool *sampled_pool(const Process *process, unsigned kinds, AgentKind kind)
{
    const RuntimeInfo *info = runtime_infos[kind];

    return kinds & process->agents & 1U << info->agent ? pool_find(process, info->sampled_pool) : NULL;
}

/* A collected heap fills memory that holds nothing live, so its process's figures say nothing of the stacks.
 */
static bool sees_runtime(const Process *process, unsigned kinds)
{
    return kinds & process->agents & ~(1U << AGENT_NATIVE);
}

/* The agent that an answer is mostly about. */
static AgentKind main_agent(const HeapCase *asked)
{
    return asked->header && asked->header->agent < AGENT_KINDS ? asked->header->agent : AGENT_NATIVE;
}

/* A pool that is younger than that has gained all that it has. */
static double gain_of(const Pool *pool, double seconds)
{
    if (!pool)
        return 0;
    return subject_watched_seconds(&pool->subject) < seconds ? pool->report.used_bytes
                                                             : subject_gain_bytes(&pool->subject, seconds);
}

Shortfall heap_shortfall(const Model *model, const Process *process, unsigned kinds)
{
    const Pool *heap = sampled_pool(process, kinds, AGENT_NATIVE);
    const Pool *mappings = heap ? pool_find(process, NATIVE_MAPPINGS_POOL) : NULL;
    const Pool *objects = sampled_pool(process, kinds, AGENT_PYTHON);
    Rise rise = subject_rise(model, &process->subject);
    double mapped = mappings ? mappings->report.used_bytes : 0;
    Shortfall shortfall = { heap ? process->native_heap_bytes + mapped : 0,
                            .rise_per_second = rise.bytes_per_second };
    double own =
        process_consumption(process) - (process->sharing ? fmax(process->sharing->inherited_bytes, 0) : 0);

    if (sees_runtime(process, kinds))
        return shortfall;
    shortfall.is_mostly_mapped = mapped >= MIN_UNSEEN_BYTES && mapped > own / 2;
    if (own - shortfall.seen_bytes > MIN_UNSEEN_SHARE * own)
        shortfall.unseen_bytes = own - shortfall.seen_bytes;
    if (rise.bytes_per_second > 0) {
        /* An agent that came late answers only for the time since. */
        double seconds = heap && process->has_unsampled_heap
                             ? fmin(rise.seconds, subject_watched_seconds(&heap->subject))
                             : rise.seconds;
        double all = subject_gain_bytes(&process->subject, seconds),
               seen = gain_of(heap, seconds) + gain_of(mappings, seconds) + gain_of(objects, seconds),
               noise = heap ? SIGNIFICANT * sqrt(all * heap->report.sample_bytes) : 0;

        shortfall.rises_unseen = all > 0 && all - seen > fmax(all / 2, noise);
    }
    return shortfall;
}

bool shortfall_is_worse(const Shortfall *a, const Shortfall *b)
{
    if (a->rises_unseen != b->rises_unseen)
        return a->rises_unseen;
    if (!a->rises_unseen && shortfall_matters(a) != shortfall_matters(b))
        return shortfall_matters(a);
    return a->rise_per_second != b->rise_per_second ? a->rise_per_second > b->rise_per_second
                                                    : a->unseen_bytes > b->unseen_bytes;
}

bool shortfall_matters(const Shortfall *shortfall)
{
    return shortfall->rises_unseen || shortfall->is_mostly_mapped ||
           shortfall->unseen_bytes >= MIN_UNSEEN_BYTES;
}

/* Each of these returns whether it has said something. */

static bool explain_sampling(Buffer *text, const HeapCase *asked)
{
    pid_t pid = asked->diagnosis.process->pid;

    if (asked->header->control.enabled)
        return false;
    buffer_printf(
        text,
        "Sampling is off in the process %d, so what it allocates now is not seen. Switch it on" COMMAND_INTRO
        "memmon sampling %d on",
        pid, pid);
    return true;
}

static bool explain_allocator(Buffer *text, const HeapCase *asked, const Shortfall *shortfall)
{
    const Inspection *inspection = asked->diagnosis.inspection;

    if (!inspection || !inspection->program_defines_malloc || asked->header->agent != AGENT_NATIVE ||
        shortfall->is_mostly_mapped || (asked->header->samples > 0 && !shortfall_matters(shortfall)))
        return false;
    buffer_printf(text, "The agent does not see the heap of the process %d: " LINKED_ALLOCATOR,
                  asked->diagnosis.process->pid);
    return true;
}

static bool advise_on_own_heap(Buffer *text, const HeapCase *asked)
{
    const Diagnosis *diagnosis = &asked->diagnosis;
    Diagnosis of_any = *diagnosis;

    of_any.kinds = ALL_AGENTS;
    AgentKind kind = diagnosis_runtime(&of_any);
    if (kind != AGENT_NATIVE) {
        if (sees_runtime(diagnosis->process, diagnosis->kinds))
            return false;
        buffer_printf(text, " Only the %s agent sees into the %s heap.", runtime_infos[kind]->title,
                      runtime_infos[kind]->language);
        if (diagnosis->process->agents & 1U << kind)
            buffer_printf(text, " Ask that one, with --agent %s.", runtime_infos[kind]->name);
        else
            no_stacks_advise(text, diagnosis, kind);
        return true;
    }
    if (!diagnosis->inspection || !diagnosis->inspection->own_heap)
        return false;
    const OwnHeap *own = &own_heaps[diagnosis->inspection->own_heap];
    buffer_printf(text, " %s keeps its objects in a heap of its own. %s", own->title, own->remedy);
    return true;
}

static bool is_sampled(const HeapCase *asked, const Finding *finding, PartKind part)
{
    const Diagnosis *diagnosis = &asked->diagnosis;

    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++)
        if (sampled_pool(diagnosis->process, diagnosis->kinds, kind) &&
            (kind == AGENT_NATIVE
                 ? part == KIND_HEAP
                 : streq(finding_part_name(finding, part), runtime_infos[kind]->sampled_pool) ||
                       streq(finding_part_name(finding, part), runtime_infos[kind]->mapped_pool ?: "")))
            return true;
    return false;
}

/* What the native agent samples may show as these, so they count only if its own figures lag behind. */
static bool may_be_sampled(const Finding *finding, PartKind part)
{
    const Pool *pool =
        part >= KIND_FIRST_POOL ? pool_find(finding->process, finding_part_name(finding, part)) : NULL;

    return part <= KIND_THREAD_STACKS || part == KIND_SHARED_MEMORY || part == KIND_UNKNOWN ||
           (pool && !pool->report.runtime);
}

/* The fastest part that the stacks lack, or KIND_NONE. */
static PartKind find_unseen_rise(const HeapCase *asked, const Finding *finding, const Shortfall *shortfall)
{
    const Diagnosis *diagnosis = &asked->diagnosis;
    bool sees_malloc = sampled_pool(diagnosis->process, diagnosis->kinds, AGENT_NATIVE);
    Parts rates = { { 0 } };

    for (PartKind part = 0; finding->rises && part < KIND_COUNT; part++) {
        bool is_doubtful = !shortfall->rises_unseen &&
                           (part == KIND_UNKNOWN || (sees_malloc && may_be_sampled(finding, part)));

        /* Such a runtime's other memory follows the size of its heap, in steps. */
        is_doubtful |= runtime_infos[main_agent(asked)]->slowness && part != finding->cause;
        if (!is_doubtful && !is_sampled(asked, finding, part) &&
            finding->growth.of[part] >= MIN_RISE_SHARE * finding->growth.of[finding->cause])
            rates.of[part] = finding->growth.of[part];
    }
    return parts_largest(&rates);
}

static void advise_on_part(Buffer *text, const HeapCase *asked, const Finding *finding)
{
    PartKind part = finding->cause;
    pid_t pid = finding->process->pid;

    if ((part == KIND_MAPPINGS || part >= KIND_FIRST_POOL) && advise_on_own_heap(text, asked))
        return;
    if (part == KIND_ALLOCATOR_FREE) {
        buffer_append_text(text,
                           " The view frequent-garbage shows what was freed. Another allocator may keep "
                           "less, or malloc_trim(3) return some.");
    } else if (part <= KIND_THREAD_STACKS && !runtime_infos[main_agent(asked)]->library) {
        buffer_append_text(text, " If its C code holds that, start it with the native agent in LD_PRELOAD.");
    } else if (part <= KIND_THREAD_STACKS && !(finding->process->agents & 1U << AGENT_NATIVE)) {
        buffer_append_text(text, " The native agent would see that.");
        no_stacks_advise(text, &asked->diagnosis, AGENT_NATIVE);
    } else if (part == KIND_MAPPINGS || part == KIND_THREAD_STACKS) {
        buffer_printf(
            text,
            " They were mapped before the agent came, or past the C library, or the daemon lacks the "
            "helper that measures them. Watch the calls" COMMAND_INTRO "strace -f -k -e trace=mmap -p %d",
            pid);
    } else if (part == KIND_HEAP) {
        buffer_append_text(text, " Ask the native agent, which sees that, with --agent native.");
    } else if (part == KIND_SHARED_MEMORY) {
        buffer_printf(
            text, " Only what is mapped has a stack. See its files" COMMAND_INTRO "ls -lL /proc/%d/fd", pid);
    } else if (part >= KIND_FIRST_POOL) {
        buffer_append_text(text,
                           " No agent has stacks for that pool; the objects that keep it in use may show "
                           "in the view live.");
    } else {
        buffer_append_text(text, " Look further" COMMAND_INTRO);
        words_advise(text, asked->model, finding, asked->viewer);
    }
}

static void advise_on_unknown(Buffer *text, const HeapCase *asked)
{
    if (advise_on_own_heap(text, asked))
        return;
    buffer_append_text(text, " The rest may be freed memory that the allocator keeps, or memory that it "
                             "got past the C library.");
    if (asked->diagnosis.folder)
        buffer_printf(text, " See which" COMMAND_INTRO "memmon why %d", asked->diagnosis.process->pid);
}

static bool explain_rise(Buffer *text, const HeapCase *asked, const Shortfall *shortfall)
{
    const Process *process = asked->diagnosis.process;
    Finding finding;

    find_in_process(asked->model, process, &(Question){ .viewer = asked->viewer }, &finding);
    PartKind part = find_unseen_rise(asked, &finding, shortfall);
    if (part != KIND_NONE && part != KIND_UNKNOWN) {
        finding.cause = part;
        buffer_append_text(text, "Memory grows that this view cannot see. ");
        words_summarize(text, asked->model, &finding, asked->viewer);
        advise_on_part(text, asked, &finding);
    } else if (shortfall->rises_unseen) {
        buffer_printf(text, "The process %d grows by %s a minute, and this view sees less than half of that.",
                      process->pid, format_size(shortfall->rise_per_second * MINUTE_SECONDS).text);
        advise_on_unknown(text, asked);
    } else {
        return false;
    }
    return true;
}

static bool explain_no_growth(Buffer *text, const HeapCase *asked, const Shortfall *shortfall)
{
    double rise =
        fmax(subject_rise(asked->model, asked->subject).bytes_per_second, shortfall->rise_per_second);
    const char *slowness = runtime_infos[main_agent(asked)]->slowness;
    const Process *child;

    if (asked->view != VIEW_GROWTH || !asked->is_empty)
        return false;
    if (asked->profile->growth_is_in_doubt)
        buffer_printf(
            text,
            "Some stacks rise, but they also replace their objects, as a cache does. Only a collection of "
            "the whole heap tells a leak from old garbage, and you can force one" COMMAND_INTRO
            "memmon collect %d",
            asked->diagnosis.process->pid);
    else if (!asked->profile->growth_is_judged && slowness)
        buffer_printf(text, "No growth can be judged yet. %s", slowness);
    else if (!asked->profile->growth_is_judged)
        buffer_append_text(
            text, "It is too early to judge growth: a stack must be watched for at least 12 seconds. "
                  "Ask again, or see the view live.");
    else if (rise > 0 && slowness)
        buffer_printf(text, "Memory grows by %s a minute, but no stack has risen beyond doubt. %s",
                      format_size(rise * MINUTE_SECONDS).text, slowness);
    else if (rise > 0 && sees_runtime(asked->diagnosis.process, asked->diagnosis.kinds))
        buffer_printf(
            text,
            "Memory grows by %s a minute, but no stack has yet kept more after each collection, so it may "
            "be garbage. Ask again after a few collections, which you can force" COMMAND_INTRO
            "memmon collect %d",
            format_size(rise * MINUTE_SECONDS).text, asked->diagnosis.process->pid);
    else if (rise > 0)
        buffer_printf(
            text,
            "Memory grows by %s a minute, but no stack has risen beyond doubt. It may be spread over "
            "many stacks or processes, or be too slow for the samples so far. Ask again later, or take "
            "more samples" COMMAND_INTRO "memmon sampling %d on --sample-bytes 32K",
            format_size(rise * MINUTE_SECONDS).text, asked->diagnosis.process->pid);
    else if ((child = process_find_rising_child(asked->model, asked->diagnosis.process, asked->viewer)))
        buffer_printf(text,
                      "No stack has kept growing, but the child %d is rising. Look there" COMMAND_INTRO
                      "memmon heap --view growth %d",
                      child->pid, child->pid);
    else
        return false;
    return true;
}

/* Other stacks may show while a collected heap rises, with no collection to judge it by. */
static bool explain_uncollected(Buffer *text, const HeapCase *asked)
{
    const Process *process = asked->diagnosis.process;
    const Pool *pool = process->runtime && process->runtime->type->has_survivors
                           ? sampled_pool(process, asked->diagnosis.kinds, process->runtime->type->kind)
                           : NULL;
    const Stack *stacks = asked->profile->stacks.items;
    double bytes = pool ? pool->report.used_bytes - fmax(pool->report.consumption_bytes, 0) : 0;

    if (asked->view != VIEW_GROWTH || asked->is_empty || !(bytes >= MIN_UNSEEN_BYTES))
        return false;
    for (size_t i = 0; i < asked->profile->stacks.count; i++)
        if (stacks[i].type != 0 && !(stacks[i].marks & TABLE_MARK_MAPPED))
            return false;
    buffer_printf(
        text,
        "This leaves out the %s in %s that no collection has looked at yet. You can force one" COMMAND_INTRO
        "memmon collect %d",
        format_size(bytes).text, pool->name, process->pid);
    return true;
}

static void explain_size(Buffer *text, const HeapCase *asked, const Shortfall *shortfall)
{
    const Inspection *inspection = asked->diagnosis.inspection;

    if (shortfall->is_mostly_mapped && inspection && inspection->own_heap) {
        buffer_append_text(text, "Most of these stacks are the interpreter's, where it maps memory.");
        advise_on_own_heap(text, asked);
        return;
    }
    /* That an agent which came late sees only a part is no news. */
    if (asked->view == VIEW_GROWTH || shortfall->unseen_bytes < MIN_UNSEEN_BYTES ||
        asked->profile->attach_unix_time > 0)
        return;
    buffer_printf(text, "The stacks account for %s of the %s that the process %d holds.",
                  format_size(shortfall->seen_bytes).text,
                  format_size(shortfall->seen_bytes + shortfall->unseen_bytes).text,
                  asked->diagnosis.process->pid);
    advise_on_unknown(text, asked);
}

void heap_problem_write(Buffer *text, const HeapCase *asked)
{
    const Diagnosis *diagnosis = &asked->diagnosis;
    Shortfall shortfall = heap_shortfall(asked->model, diagnosis->process, diagnosis->kinds);

    /* Until the next poll, the model has no figure from an agent that has just come or been switched on. */
    bool is_new = asked->header && asked->header->agent == AGENT_NATIVE &&
                  !pool_find(diagnosis->process, NATIVE_HEAP_POOL);
    if (is_new)
        shortfall = (Shortfall){ .rise_per_second = shortfall.rise_per_second };

    if (!asked->header && shortfall_matters(&shortfall)) {
        buffer_printf(text, "A member that %s %s%s is left out. The process %d ",
                      shortfall.rises_unseen ? "grows by" : "holds",
                      format_size(shortfall.rises_unseen ? shortfall.rise_per_second * MINUTE_SECONDS
                                                         : shortfall.unseen_bytes)
                          .text,
                      shortfall.rises_unseen ? " a minute" : "", diagnosis->process->pid);
        no_stacks_explain(text, diagnosis);
    } else if (!asked->header) {
        explain_no_growth(text, asked, &shortfall);
    } else if (!explain_sampling(text, asked) && !explain_allocator(text, asked, &shortfall) &&
               (is_new || !explain_rise(text, asked, &shortfall)) &&
               !explain_no_growth(text, asked, &shortfall) && !explain_uncollected(text, asked)) {
        explain_size(text, asked, &shortfall);
    }
}
