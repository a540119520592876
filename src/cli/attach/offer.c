#include "cli/attach/offer.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/text.h"

enum {
    PATIENCE_SECONDS = 10,
    MAX_REPLY_BYTES = 4096,
};

static bool make_address(const char *folder, struct sockaddr_un *ret)
{
    *ret = (struct sockaddr_un){ .sun_family = AF_UNIX };
    return snprintf(ret->sun_path, sizeof ret->sun_path, "%s/" AGENT_SOCKET_NAME, folder) <
           (int)sizeof ret->sun_path;
}

static bool try_endpoint(const Endpoint *endpoint, char ret[static PATH_MAX])
{
    struct sockaddr_un address;

    if (!realpath(endpoint->name, ret))
        return false;
    *strrchr(ret, '/') = '\0';
    return make_address(ret, &address) && access(address.sun_path, W_OK) == 0;
}

int offer_find_folder(const Client *client, char ret[static PATH_MAX], Error *error)
{
    const Endpoint *endpoint = client_endpoint(client);
    Endpoint defaults[MAX_ENDPOINTS];

    if (endpoint->is_socket && try_endpoint(endpoint, ret))
        return 0;
    if (endpoint->is_socket)
        return error_set(error, -ENOENT,
                         "the daemon at %.200s has no " AGENT_SOCKET_NAME
                         " that you may use; see memmon doctor",
                         endpoint->name);
    for (int i = 0, count = endpoint->is_local ? endpoint_list_defaults(defaults, error) : 0; i < count; i++)
        if (try_endpoint(&defaults[i], ret))
            return 0;
    return error_set(error, -ENOENT,
                     "that takes the daemon's own socket; run memmon on its host, with no --url");
}

static ssize_t send_with_descriptor(int fd, const char *line, int table_fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
    struct msghdr message = { .msg_iov = &(struct iovec){ (void *)line, strlen(line) },
                              .msg_iovlen = 1,
                              .msg_control = control,
                              .msg_controllen = sizeof control };
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);

    *header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(int)),
                                .cmsg_level = SOL_SOCKET,
                                .cmsg_type = SCM_RIGHTS };
    memcpy(CMSG_DATA(header), &table_fd, sizeof table_fd);
    if (table_fd < 0)
        message.msg_controllen = 0;
    return sendmsg(fd, &message, MSG_NOSIGNAL);
}

int offer_table(const char *folder, const Target *target, AgentKind kind, int table_fd, Error *error)
{
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CLEANUP(buffer_done) Buffer reply = { 0 };
    struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
    struct sockaddr_un address;
    char line[256];

    make_address(folder, &address);
    snprintf(line, sizeof line,
             "{\"version\":1,\"agent\":\"%s\",\"for_pid\":%d,\"start_ticks\":%" PRIu64 "}\n",
             runtime_infos[kind]->name, target->pid, target->stat.start_ticks);
    if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0 ||
        connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        send_with_descriptor(fd, line, table_fd) < 0 || shutdown(fd, SHUT_WR) < 0)
        return error_set(error, -EIO, "%s: %s", address.sun_path, strerror(errno));

    int r = file_read_all(fd, MAX_REPLY_BYTES, &reply);
    if (reply.length == 0)
        return r < 0 ? error_set(error, -EIO, "%s: %s", address.sun_path, strerror(-r)) : 0;

    CLEANUP(cJSON_Deletep) cJSON *refusal = cJSON_Parse(reply.data);
    text_make_printable(line, sizeof line, member_or_empty(refusal, "error"));
    return error_set(error, -EPERM, "%s", line);
}
