#include "helper/operations/tables.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/file.h"
#include "procfs/authority.h"
#include "procfs/memfd.h"
#include "wire/table.h"

enum {
    /* Two agents have tables, and each has two for a moment while it reconnects. */
    MAX_MEMFDS = 4
};

/* The agent would take the first socket that is there. */
static int comes_first(const Addressee *addressee, TableSockets *sockets, int process_fd)
{
    for (size_t i = 0; i < TABLE_MAX_SOCKETS; i++) {
        struct stat status;

        sockets->paths[i][TABLE_SOCKET_PATH_SIZE - 1] = '\0';
        int r = sockets->paths[i][0] ? proc_stat_path(process_fd, sockets->paths[i], &status) : -ENOENT;
        if (error_is_shortage(r))
            return r;
        if (r == 0 && S_ISSOCK(status.st_mode))
            return status.st_dev == addressee->device && status.st_ino == addressee->inode;
    }
    return 0;
}

int addressee_owns_table(const Addressee *addressee, int table_fd, int procfs_fd,
                         const ProcIdentity *identity)
{
    TableSockets sockets;
    uint64_t stamp;

    if (file_read_exactly(table_fd, &stamp, sizeof stamp, STAMP_OFFSET) < 0 ||
        file_read_exactly(table_fd, &sockets, sizeof sockets, offsetof(Table, paths)) < 0)
        return 0;
    if (stamp == addressee->stamp)
        return 1;
    if (memcmp(sockets.mark, TABLE_SOCKETS_MARK, sizeof sockets.mark) != 0)
        return stamp == 0 && addressee->takes_unnamed;

    CLEANUP(closep) int process_fd = proc_open(procfs_fd, identity);
    if (process_fd < 0)
        return error_is_shortage(process_fd) ? process_fd : 0;
    return comes_first(addressee, &sockets, process_fd);
}

/* So that no other shared memory is handed out. The daemon checks the rest. */
static bool is_table(int fd)
{
    int seals = fcntl(fd, F_GET_SEALS);
    TableHeader header;

    return seals >= 0 && seals & F_SEAL_SHRINK && seals & F_SEAL_GROW &&
           file_read_exactly(fd, &header, sizeof header, 0) == 0 && header.magic == TABLE_MAGIC;
}

/* A server may map a memfd that its client made, as those of displays do. That is no table of the server's.
 */
static bool is_own(const HelperCall *call, int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 &&
           (status.st_uid == 0 || proc_is_under_user(call->procfs_fd, &call->process, status.st_uid));
}

static_assert((int)MAX_MEMFDS <= (int)HELPER_MAX_FDS, "a reply has room for them all");

static int open_tables(HelperCall *call)
{
    int fds[MAX_MEMFDS];
    int count = proc_memfds_open(call->procfs_fd, &call->process, TABLE_MEMFD_NAME, fds, MAX_MEMFDS);
    int result = MIN(count, 0);

    for (int i = 0; i < count; i++) {
        int r = is_table(fds[i]) && is_own(call, fds[i])
                    ? addressee_owns_table(call->arguments, fds[i], call->procfs_fd, &call->process)
                    : 0;

        if (r < 0)
            result = r;
        if (r > 0)
            call->fds[call->fd_count++] = fds[i];
        else
            close(fds[i]);
    }
    return result;
}

static int screen(HelperCall *call)
{
    const TableScreening *screening = call->arguments;
    uint64_t *possible = call->result;

    for (int i = 0; i < MAX_SCREENED && screening->processes[i].pid > 0; i++) {
        int r = proc_maps_memfd(call->procfs_fd, &screening->processes[i], TABLE_MEMFD_NAME);

        *possible |= (uint64_t)(r > 0 || error_is_shortage(r)) << i;
    }
    return 0;
}

const HelperOperation tables_operation = { "tables", sizeof(Addressee), 0, open_tables };
const HelperOperation table_screening_operation = { "table-screening", sizeof(TableScreening),
                                                    sizeof(uint64_t), screen };
