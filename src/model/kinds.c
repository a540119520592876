#include "model/kinds.h"

#include "model/host.h"
#include "model/pool.h"
#include "procfs/scan.h"

const SubjectType *const subject_types[SUBJECT_KIND_COUNT] = {
    [SUBJECT_HOST] = &host_type,       [SUBJECT_CGROUP] = &cgroup_type, [SUBJECT_GROUP] = &group_type,
    [SUBJECT_PROCESS] = &process_type, [SUBJECT_POOL] = &pool_type,
};

static const Pool *find_pool(const Model *model, const char *key)
{
    uint64_t pid;

    if (!scan_number(&key, &pid) || pid > INT32_MAX || *key != '/')
        return NULL;
    return pool_find(process_find(model, (pid_t)pid), key + 1);
}

const Subject *model_find(const Model *model, SubjectKind kind, const char *key)
{
    const Cgroup *cgroup;

    switch (kind) {
    case SUBJECT_CGROUP:
        cgroup = cgroup_find(model, key);
        return cgroup && !cgroup->subject.unlisted ? &cgroup->subject : NULL;
    case SUBJECT_PROCESS:
        return (const Subject *)process_find(model, proc_pid_from_name(key));
    case SUBJECT_POOL:
        return (const Subject *)find_pool(model, key);
    case SUBJECT_GROUP:
        return (const Subject *)group_find(model, key);
    default:
        return &model->host->subject;
    }
}

void subject_key(const Subject *subject, Buffer *key)
{
    Labels labels;

    subject_labels(subject, &labels);
    buffer_append_text(key, labels.count > 0 ? labels.items[0].value : "");
    if (subject->kind == SUBJECT_POOL)
        buffer_printf(key, "/%s", ((const Pool *)subject)->name);
}

int subject_label_index(SubjectKind kind, const char *name)
{
    const char *const *names = subject_types[kind]->label_names;

    for (int i = 0; i < MAX_LABELS && names[i]; i++)
        if (streq(names[i], name))
            return i;
    return -1;
}

PodNames subject_pod_names(const Subject *subject)
{
    if (subject->kind == SUBJECT_CGROUP)
        return ((const Cgroup *)subject)->placement->names;
    return placement_names(subject_process(subject) ? subject_process(subject)->placement : NULL);
}
