#include "render/heap.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "model/group.h"

static void render_size_classes(Json *json, const Profile *profile)
{
    json_open_array(json, "size_classes");
    for (unsigned i = 0; i < TABLE_SIZE_CLASSES; i++) {
        const SizeClass *class = &profile->size_classes[i];

        if (class->births == 0)
            continue;
        json_open_object(json, NULL);
        json_number(json, "max_bytes", (double)table_size_class_max(i), 0);
        json_number(json, "live", fmax(round(class->births) - round(class->deaths), 0), 0);
        json_number(json, "births", class->births, 0);
        json_number(json, "deaths", class->deaths, 0);
        json_number(json, "demand_per_second", class->demand_per_second, 3);
        json_number(json, "desired", class->desired, 0);
        json_number(json, "surplus", class->surplus, 0);
        json_close_object(json);
    }
    json_close_array(json);
}

static void render_location(Json *json, const Profile *profile, const Location *location)
{
    static const SourceLine unknown = { "", "", 0 };
    const Module *module = &profile->modules.items[location->module];
    size_t count = location->symbol ? location->symbol->count : 1;
    char offset[24];

    snprintf(offset, sizeof offset, "0x%" PRIx64, location->offset);
    for (size_t i = 0; i < count; i++) {
        const SourceLine *line = location->symbol ? &location->symbol->lines[i] : &unknown;

        json_open_object(json, NULL);
        json_string(json, "function", line->function);
        json_string(json, "file", line->file);
        json_number(json, "line", line->line > 0 ? (double)line->line : NAN, 0);
        json_string(json, "module", path_last_component(module->path));
        json_string(json, "offset", module->named ? NULL : offset);
        json_string(json, "build_id", module->build_id);
        json_bool(json, "inlined", i + 1 < count);
        json_close_object(json);
    }
}

static void render_stack(Json *json, const Profile *profile, const Stack *stack)
{
    const Location *location;

    json_open_object(json, NULL);
    json_number(json, "bytes", stack->shown.bytes, 0);
    json_number(json, "objects", stack->shown.objects, 0);
    json_number(json, "growth_bytes_per_second", stack->growth_bytes_per_second, 3);
    json_string(json, "type", stack->type);
    json_open_array(json, "frames");
    STACK_FOREACH (location, profile, stack)
        render_location(json, profile, location);
    json_close_array(json);
    json_close_object(json);
}

void render_heap(Json *json, const Profile *profile, HeapView view, size_t max_bytes)
{
    size_t shown = 0, end = json->output->length + max_bytes;

    json_number(json, "time", profile->unix_time, 3);
    json_string(json, "view", heap_view_names[view]);
    json_number(json, "processes", profile->processes, 0);
    json_bool(json, "sampling", profile->sampling);
    json_string(json, "problem", profile->problem);
    json_number(json, "sample_bytes", profile->sample_bytes, 0);
    json_number(json, "garbage", profile->garbage, 0);
    json_number(json, "samples", profile->samples, 0);
    json_number(json, "dropped_samples", profile->dropped_samples, 0);
    json_number(json, "live_bytes", profile->live_bytes, 0);
    render_size_classes(json, profile);

    json_open_array(json, "stacks");
    for (; shown < profile->stacks.count && json->output->length < end; shown++)
        render_stack(json, profile, &profile->stacks.items[shown]);
    json_close_array(json);
    json_bool(json, "truncated", profile->truncated || shown < profile->stacks.count);
}

static void render_target(Json *json, const Process *process, const char *address)
{
    char path[64];
    Labels labels;

    json_open_object(json, NULL);
    json_open_array(json, "targets");
    json_string(json, NULL, address);
    json_close_array(json);

    json_open_object(json, "labels");
    snprintf(path, sizeof path, "/processes/%d", process->pid);
    json_string(json, "__profile_path_prefix__", path);
    subject_labels(&process->subject, &labels);
    for (size_t i = 0; i < labels.count; i++)
        if (labels.items[i].value[0])
            json_string(json, labels.items[i].name, labels.items[i].value);
    json_string(json, "service_name",
                process->group     ? process->group->name
                : process->comm[0] ? process->comm
                                   : "unnamed");
    json_close_object(json);
    json_close_object(json);
}

void render_profile_targets(Json *json, const Model *model, const char *address)
{
    const Process *process;

    json_open_array(json, NULL);
    SUBJECT_FOREACH (process, model, SUBJECT_PROCESS)
        if (process->agents)
            render_target(json, process, address);
    json_close_array(json);
}
