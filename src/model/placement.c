#include "model/placement.h"

#include "base/text.h"

Placement *placement_get(Model *model, const char *raw_path)
{
    char path[CGROUP_PATH_MAX], unit[sizeof((Workload *)NULL)->unit];

    text_make_printable(path, sizeof path, raw_path);
    Placement *placement = hashmap_get_name(&model->placement_by_path, path);
    if (!placement) {
        size_t size = strlen(path) + 1;
        if (!(placement = calloc(1, sizeof *placement + size)))
            return NULL;
        memcpy(placement->path, path, size);
        if (hashmap_put_name(&model->placement_by_path, placement->path, placement) < 0) {
            free(placement);
            return NULL;
        }
        workload_from_path(raw_path, &placement->workload);
        text_make_printable(unit, sizeof unit, placement->workload.unit);
        memcpy(placement->workload.unit, unit, sizeof unit);
        placement->names = container_logs_find(&model->container_logs, &placement->workload);
        model->pod_placements_made += placement->workload.pod_uid[0] != '\0';
    }
    placement->references++;
    return placement;
}

void placement_put(Model *model, Placement *placement)
{
    if (!placement || --placement->references > 0)
        return;
    hashmap_remove_name(&model->placement_by_path, placement->path);
    free(placement);
}

void placements_name(Model *model, ContainerLogs *logs)
{
    Placement *placement;

    container_logs_done(&model->container_logs);
    model->container_logs = *logs;
    *logs = (ContainerLogs){ 0 };
    HASHMAP_FOREACH (placement, &model->placement_by_path)
        placement->names = container_logs_find(&model->container_logs, &placement->workload);
}
