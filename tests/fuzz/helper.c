/* Requests to the helper, for each operation that it has. They can name no process but this one. */

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "fuzz.h"
#include "helper/operations.h"
#include "helper/server.h"

/* A folder like /proc that holds only this process. */
static int open_procfs(void)
{
    char name[16];

    snprintf(name, sizeof name, "proc-%d", getpid());
    require(mkdir(name, 0700) == 0 || errno == EEXIST);
    int fd = open(name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    require(symlinkat("/proc/self", fd, "self") == 0 || errno == EEXIST);
    require(symlinkat("/proc/self", fd, name + strlen("proc-")) == 0 || errno == EEXIST);
    return fd;
}

static void run(const HelperOperation *operation, ProcIdentity process, const char *data, size_t size)
{
    static int procfs_fd = -1;
    /* In blocks of their own, so that the sanitizer sees a step beyond them. */
    CLEANUP(freep) void *arguments = calloc(1, MAX(operation->argument_bytes, 1));
    CLEANUP(freep) void *result = malloc(MAX(operation->result_bytes, 1));

    if (procfs_fd < 0)
        procfs_fd = open_procfs();
    require(arguments && result);
    memcpy(arguments, data, MIN(size, operation->argument_bytes));

    HelperCall call = { procfs_fd, process, arguments, .result = result };
    int r = helper_operation_run(operation, &call);
    require(call.fd_count <= (r < 0 ? 0 : HELPER_MAX_FDS));
    for (size_t i = 0; i < call.fd_count; i++)
        require(fcntl(call.fds[i], F_GETFD) == FD_CLOEXEC);
    helper_call_close_fds(&call);
}

/* Any bytes, as the server receives them. */
static void fuzz_datagram(char *data, size_t size)
{
    static char arguments[HELPER_MAX_ARGUMENT_BYTES];
    RequestHeader header;
    Packet packet = { { &header, sizeof header }, .body = { arguments, sizeof arguments } };
    int ends[2];

    require(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends) == 0);
    bool whole = send(ends[0], data, size, 0) >= 0 && packet_receive(ends[1], &packet) == 0;
    close(ends[0]);
    close(ends[1]);

    const HelperOperation *operation = whole ? request_operation(&header, packet.body.iov_len) : NULL;
    if (operation)
        run(operation, (ProcIdentity){ header.pid, header.thread, header.start_ticks }, arguments,
            packet.body.iov_len);
}

/* The first byte chooses the operation, and the rest are its arguments. */
static void fuzz_operation(char *data, size_t size)
{
    CLEANUP(closep) int self_fd = open("/proc/self", O_PATH | O_DIRECTORY | O_CLOEXEC);
    size_t count = 0;
    ProcStat self;

    while (helper_operations[count])
        count++;
    require(count > 0 && proc_stat_read(self_fd, &self) == 0);

    const HelperOperation *operation = helper_operations[(uint8_t)data[0] % count];
    RequestHeader header = { HELPER_PROTOCOL_VERSION, .result_bytes = (uint32_t)operation->result_bytes };
    snprintf(header.operation, sizeof header.operation, "%s", operation->name);
    require(request_operation(&header, operation->argument_bytes) == operation);
    require(operation->argument_bytes <= HELPER_MAX_ARGUMENT_BYTES &&
            operation->result_bytes <= HELPER_MAX_RESULT_BYTES);
    if (size > 0)
        run(operation, (ProcIdentity){ getpid(), 0, self.start_ticks }, data + 1, size - 1);
}

void fuzz_one(char *data, size_t size)
{
    static FuzzPart *const parts[] = { fuzz_datagram, fuzz_operation };

    fuzz_choose(parts, ARRAY_SIZE(parts), data, size);
}
