#include "cli/client/endpoint.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>
#include <strings.h>
#include <sys/un.h>

#include "base/log.h"
#include "base/paths.h"

#define MAX_SOCKET_PATH_BYTES (sizeof((struct sockaddr_un){ 0 }.sun_path) - 1)

DEFINE_CLEANUP(CURLU *, curl_url_cleanup)
DEFINE_CLEANUP(char *, curl_free)

static int from_socket(const char *path, const char *suffix, Endpoint *ret, Error *error)
{
    if (strlen(path) + strlen(suffix) > MAX_SOCKET_PATH_BYTES)
        return error_set(error, -ENAMETOOLONG, "the socket path %.200s%s is longer than %zu bytes", path,
                         suffix, MAX_SOCKET_PATH_BYTES);
    *ret = (Endpoint){ .url = "http://localhost", .is_socket = true, .is_local = true };
    snprintf(ret->name, sizeof ret->name, "%.*s%s", (int)MAX_SOCKET_PATH_BYTES, path, suffix);
    return 0;
}

/* Returns NULL if the URL has no such part. */
static char *url_part(CURLU *url, CURLUPart part)
{
    char *text;

    return curl_url_get(url, part, &text, 0) == CURLUE_OK ? text : NULL;
}

/* The unspecified addresses count: memmond logs one when it listens everywhere, and they lead here too. */
static bool host_is_local(const char *host)
{
    char bare[INET6_ADDRSTRLEN];
    struct in6_addr v6;
    struct in_addr v4;

    if (inet_aton(host, &v4))
        return v4.s_addr == INADDR_ANY || ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (host[0] != '[')
        return strcasecmp(host, "localhost") == 0;
    snprintf(bare, sizeof bare, "%.*s", (int)strcspn(host + 1, "]"), host + 1);
    return inet_pton(AF_INET6, bare, &v6) == 1 &&
           (IN6_IS_ADDR_LOOPBACK(&v6) || IN6_IS_ADDR_UNSPECIFIED(&v6) ||
            (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == IN_LOOPBACKNET));
}

static void copy_without_final_slashes(char output[static ENDPOINT_URL_SIZE], const char *url)
{
    size_t length = strlen(url);

    while (length > 0 && url[length - 1] == '/')
        length--;
    snprintf(output, ENDPOINT_URL_SIZE, "%.*s", (int)length, url);
}

/* Errors do not repeat the URL, which may hold a password. */
static int from_url(const char *text, Endpoint *ret, Error *error)
{
    CLEANUP(curl_url_cleanupp) CURLU *url = curl_url();

    if (strlen(text) >= ENDPOINT_URL_SIZE)
        return error_set(error, -EINVAL, "the URL is longer than %d bytes", ENDPOINT_URL_SIZE - 1);
    if (strpbrk(text, "?#"))
        return error_set(error, -EINVAL, "the URL must not have a query or a fragment");
    if (url && curl_url_set(url, CURLUPART_URL, text, 0) != CURLUE_OK)
        return error_set(error, -EINVAL, "the URL is malformed; it should be like http://127.0.0.1:10466");

    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
    CLEANUP(curl_freep) char *host = url_part(url, CURLUPART_HOST);
    CLEANUP(curl_freep) char *name = url_part(url, CURLUPART_URL);
    if (!host || !name)
        return error_set(error, -ENOMEM, "out of memory");

    *ret = (Endpoint){ .is_local = host_is_local(host) };
    copy_without_final_slashes(ret->url, text);
    copy_without_final_slashes(ret->name, name);
    return 0;
}

int endpoint_parse(const char *text, Endpoint *ret, Error *error)
{
    const char *path = skip_prefix(text, "unix:");

    if (path && *path)
        return from_socket(path, "", ret, error) < 0 ? -EINVAL : 0;
    if (skip_prefix(text, "http://") || skip_prefix(text, "https://"))
        return from_url(text, ret, error);
    return error_set(error, -EINVAL, "--url takes http://HOST:PORT, https://HOST:PORT or unix:PATH");
}

int endpoint_list_defaults(Endpoint ret[static MAX_ENDPOINTS], Error *error)
{
    const char *chosen = getenv("MEMMON_RUNTIME_DIR");
    char own[PATH_MAX];
    int count = 0, r;

    if (chosen && *chosen) {
        r = from_socket(chosen, "/" API_SOCKET_NAME, ret, error);
        return r < 0 ? error_prefix(error, r, "MEMMON_RUNTIME_DIR: ") : 1;
    }

    runtime_directory_default(own);
    if (!streq(own, SYSTEM_RUNTIME_DIRECTORY)) {
        r = runtime_directory_check_owner(own, error);
        if (r == 0)
            r = from_socket(own, "/" API_SOCKET_NAME, &ret[count], error);
        if (r == 0)
            count++;
        else if (r != -ENOENT)
            log_warning("%s", error->message);
    }
    r = from_socket(SYSTEM_RUNTIME_DIRECTORY, "/" API_SOCKET_NAME, &ret[count], error);
    return r < 0 ? r : count + 1;
}
