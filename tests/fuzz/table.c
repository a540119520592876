/* An agent's table, native or JVM, on through the pools and the profile that are made of it. A table has
 * megabytes, so the input is a byte that chooses the kind and the view, and then a list of steps. */

#include "runtime/table.h"

#include <fcntl.h>
#include <math.h>

#include "fuzz.h"
#include "model/selection.h"
#include "render/pprof.h"
#include "render/profile.h"
#include "runtime/runtimes.h"
#include "runtime/trends.h"
#include "scene.h"
#include "wire/jvm.h"

enum {
    MAX_POLLS = 40
};

/* Writes the `length` bytes that follow it at `offset` in a part. With none, polls `offset` seconds later. */
typedef struct Step {
    uint8_t part;
    uint8_t length;
    uint16_t offset;
} Step;

static const size_t parts[] = {
    offsetof(Table, header),
    offsetof(Table, modules),
    offsetof(Table, paths),
    ANNEX_OFFSET,
    ANNEX_MEMORY_OFFSET,
    offsetof(Table, garbage),
    offsetof(Table, sites),
    offsetof(Table, nodes),
    offsetof(JvmTable, header),
    offsetof(JvmTable, named.survivor_bytes),
    offsetof(JvmTable, named.functions),
    offsetof(JvmTable, named.names),
};

static size_t table_size(AgentKind kind)
{
    return kind == AGENT_JVM ? sizeof(JvmTable) : sizeof(Table);
}

static int make_table(AgentKind kind)
{
    TableHeader header = { TABLE_MAGIC, TABLE_VERSION, .agent = kind };
    int fd = fuzz_file(&header, sizeof header);

    require(ftruncate(fd, (off_t)table_size(kind)) == 0);
    require(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0);
    return fd;
}

static void shrink_count(int fd, size_t offset, uint32_t bound)
{
    uint32_t count;

    if (pread(fd, &count, sizeof count, (off_t)offset) == sizeof count && count >= bound)
        require(pwrite(fd, &(uint32_t){ count % bound }, sizeof count, (off_t)offset) > 0);
}

/* Megabytes of zeros would take nearly all the time. The unit tests try counts beyond the capacities. */
static void shrink_counts(int fd)
{
    shrink_count(fd, offsetof(Table, header.sites), 600); /* more than are followed */
    shrink_count(fd, offsetof(Table, header.nodes), 600);
    shrink_count(fd, offsetof(Table, header.path_bytes), 8192);
    shrink_count(fd, offsetof(JvmTable, header.methods), 600);
    shrink_count(fd, offsetof(JvmTable, header.name_bytes), 8192);
}

static void poll_table(Scene *scene, HeapTrends *memory, const TableFile *file, double seconds_later)
{
    Model *model = scene->model;
    TableHeader header;

    shrink_counts(file->fd);
    require(table_read_header(file->fd, &header) == 0);
    if (!memory->started)
        heap_trends_restore(memory, file, model->time);
    runtimes[file->kind]->read_table(model, scene->process, file->fd, &header);
    scene_poll(scene, seconds_later);
    heap_trends_sample(memory, &model->settings->averages, model->time, scene->process, file, &header);
}

static void check_stack(const Profile *profile, const Stack *stack)
{
    const Location *location;
    int depth = 0;

    require(isfinite(stack->shown.bytes) && stack->shown.bytes >= 0 && is_figure(stack->shown.objects));
    STACK_FOREACH (location, profile, stack)
        require(++depth <= TABLE_MAX_DEPTH && location->module < profile->modules.count);
}

static void render_profile(const Model *model, const HeapTrends *memory, const TableFile *file, HeapView view)
{
    CLEANUP(profile_freep) Profile *profile = profile_new();
    CLEANUP(buffer_done) Buffer output = { 0 };
    Json json = { .output = &output };

    shrink_counts(file->fd);
    require(heap_trends_add_to_profile(memory, &model->settings->averages, model->time, file, profile) == 0);
    profile_narrow(profile, view, 20);
    require(profile_select(profile, view, 20) == 0);
    for (size_t i = 0; i < profile->stacks.count; i++)
        check_stack(profile, &profile->stacks.items[i]);
    if (view != VIEW_ALL) {
        json_open_object(&json, NULL);
        render_heap(&json, profile, view, 8 << 10);
        json_close_object(&json);
        require(is_json(&output));
    }
    require(pprof_render(profile, (PprofOptions){ .view = view }, &output) == 0);
}

void fuzz_one(char *data, size_t size)
{
    uint8_t choice = (uint8_t)data[0];
    HeapView view = choice / 2 % (VIEW_COUNT + 1);
    CLEANUP(closep) int fd = make_table(choice % 2);
    CLEANUP(scene_done) Scene scene = scene_new(NULL, 1);
    CLEANUP(heap_trends_done) HeapTrends memory = { 0 };
    TableFile file = { fd, choice % 2, choice % 2, 7, .uid = 0 };
    Step step;

    for (size_t next = 1, polls = 0; next + sizeof step <= size; next += step.length) {
        memcpy(&step, data + next, sizeof step);
        next += sizeof step;

        size_t offset = parts[step.part % ARRAY_SIZE(parts)] + step.offset;
        if (step.length == 0 && polls++ < MAX_POLLS)
            poll_table(&scene, &memory, &file, step.offset + 0.1);
        else if (step.length > 0 && offset < table_size(file.kind))
            require(pwrite(fd, data + next, MIN(step.length, size - next), (off_t)offset) >= 0);
    }

    /* The agent can spoil a table after it has passed, so it is read whatever this says. */
    TableFile checked;
    require(table_check(fd, &checked, &(Error){ "" }) < 0 || checked.has_names == file.has_names);
    render_profile(scene.model, &memory, &file, view == VIEW_COUNT ? VIEW_ALL : view);
    scene_render_pools(&scene);
}
