#include "cli/client/client.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>

#include "base/clock.h"
#include "cli/client/endpoint.h"
#include "procfs/process.h"

/* Three polls at the default interval. */
#define NEWBORN_SECONDS 3

#define GZIP_MAGIC "\x1f\x8b"

enum {
    CONNECT_TIMEOUT_SECONDS = 5,
    REQUEST_TIMEOUT_SECONDS = 30,
    MAX_REPLY_MIB = 128, /* a listing takes under 1 KiB for each process */
    HTTP_OK = 200,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
};

struct Client {
    CURL *curl;
    Endpoint endpoints[MAX_ENDPOINTS];
    int endpoint_count;
    int current;
    bool answered; /* from then on no other endpoint is tried */
    Buffer reply;
    bool reply_too_large;
    Error withheld;
    char curl_message[CURL_ERROR_SIZE];
};

static size_t receive(char *data, UNUSED size_t one, size_t length, void *context)
{
    Client *client = context;

    client->reply_too_large = client->reply.length + length > (size_t)MAX_REPLY_MIB << 20;
    if (!client->reply_too_large)
        buffer_append(&client->reply, data, length);
    return client->reply_too_large || client->reply.failed ? 0 : length;
}

static void set_from_environment(CURL *curl, CURLoption option, const char *variable)
{
    const char *value = getenv(variable);

    if (value && value[0])
        curl_easy_setopt(curl, option, value);
}

static int client_of(const Endpoint *endpoints, int count, Client **ret, Error *error)
{
    CLEANUP(client_freep) Client *client = calloc(1, sizeof *client);

    if (!client)
        return error_set(error, -ENOMEM, "out of memory");
    memcpy(client->endpoints, endpoints, (size_t)count * sizeof *endpoints);
    client->endpoint_count = count;

    CURL *curl = client->curl = curl_easy_init();
    if (!curl)
        return error_set(error, -ENOMEM, "cannot start libcurl");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "memmon/" PACKAGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)REQUEST_TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L); /* a group may be named ".." */
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->curl_message);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, client);
    set_from_environment(curl, CURLOPT_CAINFO, "MEMMON_CA_FILE");
    set_from_environment(curl, CURLOPT_SSLCERT, "MEMMON_CERT_FILE");
    set_from_environment(curl, CURLOPT_SSLKEY, "MEMMON_KEY_FILE");
    *ret = TAKE_POINTER(client);
    return 0;
}

int client_new(const char *url, Client **ret, Error *error)
{
    Endpoint endpoints[MAX_ENDPOINTS] = { 0 };
    int r = url ? endpoint_parse(url, endpoints, error) : endpoint_list_defaults(endpoints, error);

    return r < 0 ? r : client_of(endpoints, url ? 1 : r, ret, error);
}

int client_copy(const Client *client, Client **ret, Error *error)
{
    return client_of(&client->endpoints[client->current], 1, ret, error);
}

void client_free(Client *client)
{
    if (!client)
        return;
    curl_easy_cleanup(client->curl);
    buffer_done(&client->reply);
    free(client);
}

static CURLcode transfer(Client *client, const char *route)
{
    const Endpoint *endpoint = &client->endpoints[client->current];
    CLEANUP(buffer_done) Buffer url = { 0 };

    buffer_clear(&client->reply);
    client->reply_too_large = false;
    client->curl_message[0] = '\0';
    buffer_printf(&url, "%s%s", endpoint->url, route);
    if (url.failed)
        return CURLE_OUT_OF_MEMORY;

    /* An empty proxy overrides the environment's. */
    CURLcode code = curl_easy_setopt(client->curl, CURLOPT_PROXY, endpoint->is_local ? "" : NULL);
    if (code == CURLE_OK && endpoint->is_socket)
        code = curl_easy_setopt(client->curl, CURLOPT_UNIX_SOCKET_PATH, endpoint->name);
    if (code == CURLE_OK)
        code = curl_easy_setopt(client->curl, CURLOPT_URL, url.data);
    return code == CURLE_OK ? curl_easy_perform(client->curl) : code;
}

const Endpoint *client_endpoint(const Client *client)
{
    return &client->endpoints[client->current];
}

const char *client_withheld(const Client *client)
{
    return client->withheld.message[0] ? client->withheld.message : NULL;
}

int client_connect_errno(const Client *client)
{
    long cause = 0;

    curl_easy_getinfo(client->curl, CURLINFO_OS_ERRNO, &cause);
    return (int)cause;
}

static int explain_no_connection(const Client *client, Error *error)
{
    const char *name = client->endpoints[client->current].name;
    int cause = client_connect_errno(client);

    if (cause != 0 && cause != ENOENT && cause != ECONNREFUSED)
        return error_set(error, -ECONNREFUSED, "cannot connect to %.200s: %s", name, strerror(cause));
    return error_set(
        error, -ECONNREFUSED,
        "no daemon is listening at %.110s%s%.200s. Start one with \"systemctl start memmond\" or "
        "by running \"memmond\", or name another with --url",
        client->current > 0 ? client->endpoints[0].name : "", client->current > 0 ? " or " : "", name);
}

static int errno_of_failure(const Client *client, CURLcode code)
{
    switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
        return -ETIMEDOUT;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CONNECT_ERROR:
        return -EPROTO;
    /* Under TLS 1.3 a client's certificate is refused only after the client has ended its handshake. */
    case CURLE_GOT_NOTHING:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
        return skip_prefix(client_endpoint(client)->url, "https:") ? -EPROTO : -EIO;
    default:
        return -EIO;
    }
}

static int explain_failure(const Client *client, CURLcode code, Error *error)
{
    const char *name = client->endpoints[client->current].name;

    if (code == CURLE_COULDNT_CONNECT)
        return explain_no_connection(client, error);
    if (client->reply_too_large)
        return error_set(error, -EFBIG, "the reply from %.200s is larger than %d MiB", name, MAX_REPLY_MIB);
    if (client->reply.failed)
        return error_set(error, -ENOMEM, "out of memory");
    return error_set(error, errno_of_failure(client, code), "no answer from %.200s: %s", name,
                     client->curl_message[0] ? client->curl_message : curl_easy_strerror(code));
}

static cJSON *parse_reply(const Client *client)
{
    /* cJSON refuses trailing junk only if the terminator is counted. */
    return cJSON_ParseWithLengthOpts(buffer_text(&client->reply), client->reply.length + 1, NULL, true);
}

static int check_status(const Client *client, Error *error)
{
    long status = 0;

    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status == HTTP_OK)
        return 0;

    CLEANUP(cJSON_Deletep) cJSON *document = parse_reply(client);
    const char *sentence = member_text(document, "error");
    int r = status == HTTP_UNAUTHORIZED ? -EACCES : status == HTTP_FORBIDDEN ? -EPERM : -EREMOTEIO;
    if (sentence)
        return error_set(error, status == HTTP_NOT_FOUND ? -ENOENT : r, "%s", sentence);
    return error_set(error, r, "%.200s answered with HTTP status %ld",
                     client->endpoints[client->current].name, status);
}

static int request(Client *client, const char *route, bool post, Error *error)
{
    CURLcode code;

    if (post)
        curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, "");
    else
        curl_easy_setopt(client->curl, CURLOPT_HTTPGET, 1L);

    /* A killed daemon leaves its socket behind, so only an attempt tells which one is live. */
    while ((code = transfer(client, route)) == CURLE_COULDNT_CONNECT && !client->answered &&
           client->current + 1 < client->endpoint_count)
        client->current++;
    if (code != CURLE_OK)
        return explain_failure(client, code, error);
    client->answered = true;
    return check_status(client, error);
}

static int explain_wrong_reply(const Client *client, const char *expected, Error *error)
{
    return error_set(error, -EBADMSG, "the reply from %.200s is not %s; is that memmond?",
                     client->endpoints[client->current].name, expected);
}

static int request_object(Client *client, const char *route, bool post, cJSON **ret, Error *error)
{
    int r = request(client, route, post, error);
    if (r < 0)
        return r;

    CLEANUP(cJSON_Deletep) cJSON *document = parse_reply(client);
    if (!cJSON_IsObject(document))
        return explain_wrong_reply(client, "a JSON object", error);
    if (member_text(document, "withheld"))
        error_set(&client->withheld, 0, "%s", member_text(document, "withheld"));
    *ret = TAKE_POINTER(document);
    return 0;
}

int client_get(Client *client, const char *route, cJSON **ret, Error *error)
{
    return request_object(client, route, false, ret, error);
}

int client_post(Client *client, const char *route, cJSON **ret, Error *error)
{
    return request_object(client, route, true, ret, error);
}

int client_post_slow(Client *client, const char *route, double seconds, cJSON **ret, Error *error)
{
    curl_easy_setopt(client->curl, CURLOPT_TIMEOUT, REQUEST_TIMEOUT_SECONDS + (long)seconds);
    int r = client_post(client, route, ret, error);
    curl_easy_setopt(client->curl, CURLOPT_TIMEOUT, (long)REQUEST_TIMEOUT_SECONDS);
    return r;
}

int client_get_gzip(Client *client, const char *route, Buffer *output, Error *error)
{
    int r = request(client, route, false, error);
    if (r < 0)
        return r;
    if (!skip_prefix(buffer_text(&client->reply), GZIP_MAGIC))
        return explain_wrong_reply(client, "gzipped", error);
    buffer_append(output, client->reply.data, client->reply.length);
    return 0;
}

int client_get_text(Client *client, const char *route, int seconds, Buffer *output, Error *error)
{
    curl_easy_setopt(client->curl, CURLOPT_TIMEOUT, (long)seconds);
    int r = request(client, route, false, error);
    curl_easy_setopt(client->curl, CURLOPT_TIMEOUT, (long)REQUEST_TIMEOUT_SECONDS);
    if (r < 0)
        return r;
    buffer_append_text(output, buffer_text(&client->reply));
    return output->failed ? error_set(error, -ENOMEM, "out of memory") : 0;
}

int client_get_list(Client *client, const char *route, const char *name, cJSON **ret, const cJSON **ret_list,
                    Error *error)
{
    int r = client_get(client, route, ret, error);

    if (r < 0)
        return r;
    *ret_list = member(*ret, name);
    return cJSON_IsArray(*ret_list)
               ? 0
               : error_set(error, -EBADMSG, "the reply has no list of %s; is that memmond?", name);
}

int client_get_process(Client *client, pid_t pid, cJSON **ret, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *process = NULL;
    char route[64];

    snprintf(route, sizeof route, "/api/v1/processes/%d", pid);
    int r = client_get(client, route, &process, error);
    if (r < 0)
        return r;
    if (member_number(process, "pid") != pid)
        return error_set(error, -EBADMSG, "the reply is not about process %d; is that memmond?", pid);
    *ret = TAKE_POINTER(process);
    return 0;
}

static bool is_newborn(pid_t pid)
{
    CLEANUP(closep) int fd = proc_open_local(pid);
    ProcStat stat = { 0 };

    return fd >= 0 && proc_stat_read(fd, &stat) == 0 &&
           clock_since_boot() - proc_start_time(&stat) < NEWBORN_SECONDS;
}

bool client_wait_for_newborn(int result, pid_t pid)
{
    if (result != -ENOENT || !is_newborn(pid))
        return false;
    usleep(100000);
    return true;
}

int client_await_process(Client *client, pid_t pid, cJSON **ret, Error *error)
{
    int r;

    do
        r = client_get_process(client, pid, ret, error);
    while (client_wait_for_newborn(r, pid));
    return r;
}

static void append_escaped(Buffer *route, const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);

    if (escaped)
        buffer_append_text(route, escaped);
    else
        route->failed = true;
    curl_free(escaped);
}

void route_add_segment(Buffer *route, const char *name)
{
    buffer_append_text(route, "/");
    append_escaped(route, name);
}

void route_add_parameter(Buffer *route, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_printf(route, "%c%s=", strchr(buffer_text(route), '?') ? '&' : '?', name);
    append_escaped(route, value);
}
