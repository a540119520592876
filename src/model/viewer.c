#include "model/viewer.h"

#include <stdio.h>

#include "model/group.h"
#include "model/pool.h"

/* /sys/fs/cgroup and /proc/meminfo are open to everyone. */
bool viewer_sees(const Viewer *viewer, const Subject *subject)
{
    switch (subject->kind) {
    case SUBJECT_PROCESS:
        return viewer_sees_processes_of(viewer, ((const Process *)subject)->status.owner);
    case SUBJECT_POOL:
        return viewer_sees(viewer, &((const Pool *)subject)->process->subject);
    case SUBJECT_GROUP:
        return viewer_sees_processes_of(viewer, ((const Group *)subject)->owner);
    default:
        return true;
    }
}

static Refusal refuse(const Viewer *viewer, const char *rule)
{
    Refusal refusal;

    snprintf(refusal.text, sizeof refusal.text, "%s %s", rule, viewer->remedy);
    return refusal;
}

Refusal viewer_refuse_processes(const Viewer *viewer)
{
    return refuse(viewer, "This host mounts /proc with hidepid, so other users' processes are not shown.");
}

Refusal viewer_refuse_stacks(const Viewer *viewer)
{
    return refuse(viewer, "A process's stacks are shown only to a user who may read its /proc/PID/maps.");
}
