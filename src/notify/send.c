/* memmond-notify. It is a process of its own so that name servers, TLS and whatever a receiver answers stay
 * out of the daemon. */

#include "notify/send.h"

#include <curl/curl.h>
#include <stdio.h>

#include "base/file.h"

enum {
    MAX_INPUT_BYTES = 4 << 20
};

static size_t discard(UNUSED char *data, size_t size, size_t count, UNUSED void *context)
{
    return size * count;
}

/* Neither libcurl's own message nor the reply is shown, since either may hold a part of the URL. */
static int judge(CURLcode code, long status)
{
    if (code != CURLE_OK)
        fprintf(stderr, "%s\n", curl_easy_strerror(code));
    else if (status / 100 != 2)
        fprintf(stderr, "HTTP status %ld%s\n", status,
                status / 100 == 3 ? ", and redirects are not followed" : "");
    else
        return SEND_DONE;
    return status == 400 || status == 413 || status == 422 ? SEND_REJECTED : SEND_FAILED;
}

static int post(const char *url, const char *body)
{
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    CURL *curl = curl_easy_init();
    CURLcode code = CURLE_OUT_OF_MEMORY;
    long status = 0;

    if (curl && headers && curl_slist_append(headers, "Expect:")) {
        curl_easy_setopt(curl, CURLOPT_URL, url);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
        curl_easy_setopt(curl, CURLOPT_USERAGENT, "memmond/" PACKAGE_VERSION);
        curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)SEND_SECONDS);
        curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
        code = curl_easy_perform(curl);
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    }
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return judge(code, status);
}

int main(void)
{
    CLEANUP(buffer_done) Buffer input = { 0 };
    char *newline =
        file_read_all(STDIN_FILENO, MAX_INPUT_BYTES, &input) < 0 ? NULL : strchr(buffer_text(&input), '\n');

    if (!newline) {
        fputs("memmond-notify is run by memmond; see memmond(8)\n", stderr);
        return SEND_FAILED;
    }
    *newline = '\0';
    return post(input.data, newline + 1);
}
