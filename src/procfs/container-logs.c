#include "procfs/container-logs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"

enum {
    /* As many digits as the runtimes show. Fewer might fit another container of the pod. */
    SHORTEST_ID = 12
};

typedef struct Reader {
    int folder_fd;
    size_t entries;
    ContainerLogs logs;
} Reader;

bool pod_names_describe(const PodNames *names, const char *before, Buffer *output)
{
    if (!names->pod_name || !names->pod_name[0])
        return false;
    buffer_append_text(output, before);
    if (names->container_name && names->container_name[0])
        buffer_printf(output, "container %s of ", names->container_name);
    buffer_printf(output, "pod %s/%s", names->pod_namespace ?: "", names->pod_name);
    return true;
}

bool kubernetes_name_take(const char **cursor, char *output, size_t size)
{
    size_t length = strspn(*cursor, "abcdefghijklmnopqrstuvwxyz0123456789-.");

    if (length == 0 || length >= size)
        return false;
    *(char *)mempcpy(output, *cursor, length) = '\0';
    *cursor += length;
    return true;
}

static bool take_name_before(const char **cursor, char separator, char *output, size_t size)
{
    return kubernetes_name_take(cursor, output, size) && *(*cursor)++ == separator;
}

/* The kubelet cuts a link's name to 255 bytes, which costs the end of the ID or all of it. */
static void read_id(const char *name, ContainerLog *log)
{
    char start[sizeof *log];

    snprintf(start, sizeof start, "%s_%s_%s-", log->pod_name, log->pod_namespace, log->container_name);
    const char *id = skip_prefix(name, start) ?: "";
    size_t length = strspn(id, "0123456789abcdef");
    if (length >= SHORTEST_ID && length < sizeof log->container_id && streq(id + length, ".log"))
        memcpy(log->container_id, id, length);
}

bool container_log_parse(const char *name, const char *target, ContainerLog *ret)
{
    const char *cursor = target + strlen(target);
    ContainerLog log = { 0 };

    /* The folder of the logs is a setting of the kubelet, so only the last three components count. */
    for (int slashes = 0; cursor > target && (cursor[-1] != '/' || ++slashes < 3);)
        cursor--;
    if (!take_name_before(&cursor, '_', log.pod_namespace, sizeof log.pod_namespace) ||
        !take_name_before(&cursor, '_', log.pod_name, sizeof log.pod_name) ||
        !take_name_before(&cursor, '/', log.pod_uid, sizeof log.pod_uid) ||
        !take_name_before(&cursor, '/', log.container_name, sizeof log.container_name))
        return false;
    read_id(name, &log);
    *ret = log;
    return true;
}

static int read_entry(const struct dirent64 *entry, void *context)
{
    Reader *reader = context;
    ContainerLogs *logs = &reader->logs;
    char target[PATH_MAX];
    ssize_t length = readlinkat(reader->folder_fd, entry->d_name, target, sizeof target - 1);

    if (array_reserve(&logs->items, &logs->capacity, logs->count + 1, sizeof(ContainerLog)) < 0)
        return -ENOMEM;
    target[MAX(length, 0)] = '\0';
    logs->count += container_log_parse(entry->d_name, target, &logs->items[logs->count]);
    return ++reader->entries == MAX_CONTAINER_LOGS;
}

static int compare_pods(const void *left, const void *right)
{
    return strcmp(((const ContainerLog *)left)->pod_uid, ((const ContainerLog *)right)->pod_uid);
}

int container_logs_read(const char *folder, ContainerLogs *ret)
{
    CLEANUP(closep) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    Reader reader = { .folder_fd = fd };
    int r = fd < 0 ? -errno : directory_list(fd, read_entry, &reader);

    if (r < 0) {
        container_logs_done(&reader.logs);
        return r;
    }
    if (reader.logs.count > 0)
        qsort(reader.logs.items, reader.logs.count, sizeof(ContainerLog), compare_pods);
    *ret = reader.logs;
    return 0;
}

void container_logs_done(ContainerLogs *logs)
{
    free(logs->items);
    *logs = (ContainerLogs){ 0 };
}

static size_t find_first(const ContainerLogs *logs, const char *pod_uid)
{
    size_t low = 0, high = logs->count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (strcmp(logs->items[middle].pod_uid, pod_uid) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

PodNames container_logs_find(const ContainerLogs *logs, const Workload *workload)
{
    PodNames names = { 0 };

    for (size_t i = find_first(logs, workload->pod_uid);
         i < logs->count && streq(logs->items[i].pod_uid, workload->pod_uid) && !names.container_name; i++) {
        const ContainerLog *log = &logs->items[i];
        bool fits = log->container_id[0] && skip_prefix(workload->container_id, log->container_id);

        names = (PodNames){ log->pod_namespace, log->pod_name, fits ? log->container_name : NULL };
    }
    return names;
}
