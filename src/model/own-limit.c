#include "model/own-limit.h"

#include "model/kill.h"

static bool reached_rlimit(const Model *model, const Process *process, OwnLimit *ret)
{
    const MappedTrend *mapped = process->mapped;
    double address_space = process->limits.address_space_bytes, data = process->limits.data_bytes;

    if (!mapped || (!isfinite(address_space) && !isfinite(data)))
        return false;

    bool failed = kill_is_recent(model, mapped->failure_time, model->time);
    bool of_data = data - process->status.data_bytes < address_space - process->status.virtual_bytes;
    *ret = (OwnLimit){ of_data ? LIMIT_DATA : LIMIT_ADDRESS_SPACE, of_data ? data : address_space,
                       &process->subject, .is_sure = failed };
    return failed ||
           approach_reached(of_data ? &mapped->data : &mapped->address_space, ret->limit_bytes, model->time);
}

bool own_limit_was_reached(const Model *model, const Process *process, OwnLimit *ret)
{
    const Runtime *runtime = process->runtime ? process->runtime->type : NULL;

    return (runtime && runtime->ran_out && runtime->ran_out(model, process, ret)) ||
           reached_rlimit(model, process, ret);
}
