#include "ingest/sum.h"

#include <fcntl.h>

#include "model/group.h"
#include "runtime/info.h"
#include "runtime/runtimes.h"

/* Room for what the agents add between the estimate and the reading. */
enum {
    SLACK_BYTES = 128 << 10
};

static void let_go(Sum *sum)
{
    closep(&sum->file.fd);
    heap_trends_done(&sum->memory);
}

void sum_drop_baseline(Sum *sum)
{
    for (size_t i = 0; i < sum->count; i++)
        free(TAKE_POINTER(sum->parts[i].baseline.sites));
}

void sum_done(Sum *sum)
{
    let_go(sum);
    sum_drop_baseline(sum);
    free(sum->parts);
    profile_free(sum->profile);
    *sum = SUM_NONE;
}

static bool table_at(const Sum *sum, size_t index, AgentTable *ret)
{
    const Departed *departed = agents_departed(sum->agents);

    if (!sum->departed)
        return agents_table_at(sum->agents, index, ret);
    if (index >= departed->count)
        return false;
    *ret = (AgentTable){ .file = &departed->tables[index].file };
    return true;
}

static bool find_table(const Sum *sum, const SumPart *part, AgentTable *ret)
{
    for (size_t i = 0; table_at(sum, i, ret); i++)
        if (ret->file->serial == part->serial)
            return true;
    return false;
}

/* A member that has exited would be added to the one that has taken its place. */
static bool is_part_of(const Model *model, const Process *process, const Subject *subject)
{
    return process && (&process->subject == subject ||
                       ((const Subject *)process->group == subject && !process_has_exited(model, process)));
}

/* A family stays together, as model/family.h needs. */
static int compare_parts(const void *left, const void *right)
{
    const SumPart *a = left, *b = right;

    if (a->family != b->family)
        return a->family < b->family ? -1 : 1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

static SumPart describe(const Sum *sum, const TableFile *file, size_t index)
{
    const Departed *departed = agents_departed(sum->agents);
    TableAnnex annex = annex_read(file->fd);
    SumPart part = { file->serial, annex.family, file->pid, file->kind,
                     .peak_bytes = (double)annex.peak_bytes };
    TableHeader header;

    if (table_read_header(file->fd, &header) == 0)
        part.heap_bytes = table_live_total(&header, &annex);
    if (sum->departed) {
        part.was_replaced = departed_was_replaced(departed, &departed->tables[index]);
        part.left_bytes = departed->tables[index].live_bytes;
    }
    return part;
}

int sum_choose(Sum *sum, const Model *model, const Agents *agents, const Subject *subject, unsigned kinds,
               SumFilter *filter, const void *context)
{
    AgentTable table;

    sum->agents = agents;
    sum->departed = !subject;
    if (!(sum->profile = profile_new()))
        return -ENOMEM;
    sum->profile->is_of_exited = sum->departed;
    sum->profile->truncated = sum->departed && agents_departed(agents)->dropped_bytes > 0;

    for (size_t i = 0; table_at(sum, i, &table); i++) {
        if (!(kinds & 1U << table.file->kind) || (subject && !is_part_of(model, table.process, subject)))
            continue;
        if (!filter(table.process, context))
            sum->withheld++;
        else if (array_reserve(&sum->parts, &sum->capacity, sum->count + 1, sizeof(SumPart)) < 0)
            return -ENOMEM;
        else
            sum->parts[sum->count++] = describe(sum, table.file, i);
    }
    if (sum->count > 0)
        qsort(sum->parts, sum->count, sizeof(SumPart), compare_parts);
    return 0;
}

/* A runtime takes some memory from malloc() for itself. Beyond that, it is native code that holds it. */
static bool is_outweighed(const SumPart *part, const SumPart *other)
{
    if (other->pid != part->pid || (part->kind == AGENT_NATIVE) == (other->kind == AGENT_NATIVE))
        return false;

    const SumPart *native = part->kind == AGENT_NATIVE ? part : other,
                  *runtime = native == part ? other : part;
    return (native->heap_bytes < runtime->heap_bytes + runtime_infos[runtime->kind]->own_native_bytes) ==
           (native == part);
}

void sum_keep_main(Sum *sum, bool at_peak)
{
    SumPart *end = sum->parts + sum->count;

    for (SumPart *part = sum->parts; part < end; part++)
        part->is_unwanted = part->was_replaced && !at_peak;
    for (SumPart *part = sum->parts; part < end; part++)
        for (const SumPart *other = sum->parts; other < end; other++)
            part->is_unwanted |= !other->was_replaced && is_outweighed(part, other);

    sum->count = 0;
    sum->at_peak = at_peak;
    for (const SumPart *part = sum->parts; part < end; part++)
        if (!part->is_unwanted && (!at_peak || sum->count == 0))
            sum->parts[sum->count++] = *part;
        else if (!part->is_unwanted && part->peak_bytes > sum->parts[0].peak_bytes)
            sum->parts[0] = *part;
}

size_t sum_profile_bytes(const Sum *sum)
{
    size_t bytes = 0;
    AgentTable table;

    for (size_t i = 0; i < sum->count && bytes < PROFILE_MAX_BYTES; i++)
        if (find_table(sum, &sum->parts[i], &table))
            bytes += table_profile_bytes(table.file);
    return MIN(bytes + bytes / 4 + SLACK_BYTES, PROFILE_MAX_BYTES);
}

size_t sum_plan_baseline(Sum *sum)
{
    size_t sites = 0;
    TableHeader header;
    AgentTable table;

    for (SumPart *part = sum->parts; part < sum->parts + sum->count; part++)
        if (find_table(sum, part, &table) && table_read_header(table.file->fd, &header) == 0)
            sites += part->baseline.count = header.sites;
    return sites * sizeof(TableSite);
}

int sum_take_baseline(Sum *sum)
{
    AgentTable table;

    for (SumPart *part = sum->parts; part < sum->parts + sum->count; part++)
        if (find_table(sum, part, &table) &&
            !(part->baseline.sites = table_read_sites(table.file->fd, part->baseline.count)))
            return -ENOMEM;
    return 0;
}

/* A process with two agents counts once. */
static bool is_first_of_process(const Sum *sum, const SumPart *part)
{
    for (const SumPart *other = sum->parts; other < part; other++)
        if (other->added && other->pid == part->pid)
            return false;
    return true;
}

int sum_take_next(Sum *sum, const Model *model, double now)
{
    Profile *profile = sum->profile;
    AgentTable table;

    while (sum->next < sum->count && !find_table(sum, &sum->parts[sum->next], &table))
        sum->next++;
    if (sum->next >= sum->count)
        return 0;
    if (profile_is_full(profile)) {
        profile->truncated = true;
        return 0;
    }

    sum->file = *table.file;
    if ((sum->file.fd = fcntl(table.file->fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return -errno;
    if (table.memory && heap_trends_copy(table.memory, &sum->memory) < 0)
        return -ENOMEM;
    sum->settings = model->settings->averages;
    sum->time = now;

    SumPart *part = &sum->parts[sum->next++];
    part->added = true;
    profile->unix_time = model->boot_unix_time + now;
    profile->processes += is_first_of_process(sum, part);
    profile->growth_is_judged |= table.memory && table.memory->clock.counts[0] == CLIMB_MARKS;
    if (table.process && !profile->problem)
        profile->problem = runtime_problem(table.file->kind, table.process);
    return 1;
}

void sum_end(Sum *sum)
{
    if (!sum->departed || sum->at_peak)
        return;
    sum->profile->live_bytes += agents_departed(sum->agents)->dropped_bytes;
    for (const SumPart *part = sum->parts + sum->next; part < sum->parts + sum->count; part++)
        sum->profile->live_bytes += part->left_bytes;
}

int sum_add_taken(Sum *sum)
{
    const TableBaseline *baseline = &sum->parts[sum->next - 1].baseline;
    int r = sum->at_peak        ? table_add_peak_to_profile(&sum->file, sum->profile)
            : baseline->sites   ? table_add_change_to_profile(&sum->file, baseline, sum->profile)
            : sum->memory.sites ? heap_trends_add_to_profile(&sum->memory, &sum->settings, sum->time,
                                                             &sum->file, sum->profile)
                                : table_add_to_profile(&sum->file, sum->profile, NULL, NULL);

    let_go(sum);
    return r;
}
