/* The bytes that a client sends, through the real server and every route. The first byte chooses the socket.
 * The scene has a process with an agent, and an incident. */

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/un.h>

#include "base/address.h"
#include "base/clock.h"
#include "base/file.h"
#include "fuzz.h"
#include "http/server.h"
#include "scene.h"

#define PATIENCE_SECONDS 10
#define SILENCE_US 2000

#define INCIDENT \
    "{\"version\":1,\"id\":\"1\",\"time\":1,\"count\":1,\"kind\":\"oom-kill\",\"heap\":{\"stacks\":" \
    "[{\"bytes\":5,\"frames\":[{\"function\":\"f\"}]}]}}"

typedef struct Stage {
    Scene scene;
    ServerOptions options;
    Access access;
    Server *server;
    Store *store;
    struct sockaddr_un local;
    Address loopback;
} Stage;

static void attach_table(Agents *agents, Process *process)
{
    int fd = fuzz_file("", 0);
    Table *table = NULL;

    require(ftruncate(fd, sizeof *table) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0);
    table = mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    require(table != MAP_FAILED);
    table->header = (TableHeader){ TABLE_MAGIC, TABLE_VERSION, .nodes = 3, .sites = 1 };
    table->nodes[2] = (TableNode){ 2, .parent = 1 };
    table->sites[0] = (TableSite){ 2, .counts = { 4096, 2048, 1024, 1024 } };
    require(agents_attach(agents, process, fd, &(Error){ "" }) == 0);
}

static IncidentStore *load_incident_store(Stage *stage)
{
    Model *model = stage->scene.model;

    require(directory_create("state/incidents", 0700) == 0);
    require(file_replace(open("state/incidents", O_RDONLY | O_CLOEXEC), "1.json", INCIDENT,
                         strlen(INCIDENT)) == 0);
    require(store_new(model, "state", "/proc", &stage->store, &(Error){ "" }) == 0);
    store_save_if_due(stage->store);

    IncidentStore *incident_store = incident_store_new(model, stage->store);
    incident_store_update(incident_store);
    require(incident_store_at(incident_store, 0));
    return incident_store;
}

static void listen_on(Server *server, struct sockaddr *address, socklen_t length)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    require(bind(fd, address, length) == 0 && listen(fd, 16) == 0 && getsockname(fd, address, &length) == 0);
    require(server_add_listener(server, fd, 16, &(Error){ "" }) == 0);
}

static void set_up(Stage *stage)
{
    static const Addressee nobody;
    ServerOptions *options = &stage->options;

    stage->scene = scene_new(NULL, 1);
    *options = (ServerOptions){ .model = stage->scene.model,
                                .access = &stage->access,
                                .procfs_path = "/proc",
                                .addressee = &nobody,
                                .agent_folder = "" };
    require(sd_event_new(&options->event) >= 0);
    options->agents = agents_new(options->model, 8, "/proc");
    options->symbols = symbols_new(options->event, "/proc");
    options->incident_store = load_incident_store(stage);
    options->history = history_store_new(options->model, stage->store);
    attach_table(options->agents, stage->scene.process);
    agents_poll(options->agents);
    scene_poll(&stage->scene, 1);
}

static void start_server(Stage *stage)
{
    require((stage->server = server_new(&stage->options)));

    stage->local = (struct sockaddr_un){ AF_UNIX, "api.sock" };
    (void)unlink(stage->local.sun_path);
    listen_on(stage->server, (struct sockaddr *)&stage->local, sizeof stage->local);
    require(address_parse("127.0.0.1:0", &stage->loopback, &(Error){ "" }) == 0);
    listen_on(stage->server, &stage->loopback.any, address_length(&stage->loopback));
}

/* Returns false if the server has fallen silent without hanging up, as for a request that asks it to wait. */
static bool converse(Stage *stage, int fd, const char *data, size_t size, Buffer *reply)
{
    double deadline = clock_since_boot() + PATIENCE_SECONDS;
    char bytes[16 << 10];

    require(send(fd, data, size, MSG_NOSIGNAL) == (ssize_t)size && shutdown(fd, SHUT_WR) == 0);
    for (ssize_t length; (length = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT)) != 0;) {
        if (length > 0)
            buffer_append(reply, bytes, (size_t)length);
        else if (errno != EAGAIN)
            break;
        else if (sd_event_run(stage->options.event, SILENCE_US) == 0)
            return false;
        require(clock_since_boot() < deadline);
    }
    return true;
}

static void check_reply(const Buffer *reply)
{
    const char *text = buffer_text(reply), *body = strstr(text, "\r\n\r\n");

    require(reply->length == 0 || skip_prefix(text, "HTTP/1."));
    if (!body)
        return;
    size_t head = (size_t)(body - text);
    const char *length = memmem(text, head, "Content-Length: ", 16);
    size_t bytes = length ? strtoul(length + 16, NULL, 10) : 0;

    /* After HEAD, what follows is the next reply. */
    if (memmem(text, head, "application/json", 16) && body[4] == '{' && bytes > 0 &&
        bytes <= reply->length - head - 4) {
        CLEANUP(buffer_done) Buffer json = { 0 };

        buffer_append(&json, body + 4, bytes);
        require(is_json(&json));
    }
}

void fuzz_one(char *data, size_t size)
{
    static Stage stage;
    CLEANUP(buffer_done) Buffer reply = { 0 };
    bool local = data[0] % 2;

    if (!stage.store)
        set_up(&stage);
    if (!stage.server)
        start_server(&stage);
    if (size < 2)
        return;

    CLEANUP(closep) int fd = socket(local ? AF_UNIX : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(local ? connect(fd, (struct sockaddr *)&stage.local, sizeof stage.local) == 0
                  : connect(fd, &stage.loopback.any, address_length(&stage.loopback)) == 0);
    if (!converse(&stage, fd, data + 1, size - 1, &reply))
        server_free(TAKE_POINTER(stage.server));
    check_reply(&reply);

    /* Or the ports would run out, held by closed connections. */
    require(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 }, sizeof(struct linger)) ==
            0);
}
