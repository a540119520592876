#include "config/receivers.h"

#include <stdio.h>
#include <strings.h>

#include "base/file.h"
#include "base/hashmap.h"
#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    MAX_ARGUMENTS = 64
};

static const char *const format_names[] = { "json", "slack", "alertmanager" };

static int parse_url(UNUSED const Key *key, const char *text, void *target, Error *error)
{
    size_t scheme = strncasecmp(text, "http://", 7) == 0 ? 7 : strncasecmp(text, "https://", 8) == 0 ? 8 : 0;

    if (scheme == 0 || text[scheme] == '\0' || text[scheme] == '/')
        return error_set(error, -EINVAL, "the URL does not start with http:// or https:// and a host");
    for (const char *c = text; *c; c++)
        if (*c <= ' ' || *c > '~')
            return error_set(error, -EINVAL,
                             "the URL has a space, a line break or a character outside ASCII at position %td",
                             c - text + 1);
    if (strlen(text) > MAX_URL_BYTES)
        return error_set(error, -EINVAL, "the URL is longer than %d bytes", MAX_URL_BYTES);
    return (*(char **)target = strdup(text)) ? 0 : error_set(error, -ENOMEM, "out of memory");
}

static int parse_path(UNUSED const Key *key, const char *text, void *target, Error *error)
{
    if (text[0] != '/')
        return error_set(error, -EINVAL, "this must be a path that starts with /");
    return (*(char **)target = strdup(text)) ? 0 : error_set(error, -ENOMEM, "out of memory");
}

static int parse_argument(UNUSED const Key *key, const char *text, void *target, Error *error)
{
    StringList *list = target;

    if (array_reserve(&list->items, &list->capacity, list->count + 2, sizeof(char *)) < 0 ||
        !(list->items[list->count] = strdup(text)))
        return error_set(error, -ENOMEM, "out of memory");
    list->items[++list->count] = NULL;
    return 0;
}

static int parse_format(UNUSED const Key *key, const char *text, void *target, Error *error)
{
    int format = text_find(text, format_names, ARRAY_SIZE(format_names));

    if (format < 0)
        return error_set(error, -EINVAL, "\"%.80s\" is not json, slack or alertmanager", text);
    *(ReceiverFormat *)target = (ReceiverFormat)format;
    return 0;
}

static int parse_level(UNUSED const Key *key, const char *text, void *target, Error *error)
{
    if (!streq(text, "warning") && !streq(text, "critical"))
        return error_set(error, -EINVAL, "\"%.80s\" is neither warning nor critical", text);
    *(Alert *)target = streq(text, "warning") ? ALERT_WARNING : ALERT_CRITICAL;
    return 0;
}

const Key receiver_keys[] = {
    { "url", offsetof(Receiver, url), .parse = parse_url },
    { "url_file", offsetof(Receiver, url_file), .parse = parse_path },
    { "command", offsetof(Receiver, command), parse_argument, .max_items = MAX_ARGUMENTS,
      .begin = key_begin_strings },
    { "format", offsetof(Receiver, format), .parse = parse_format },
    { "level", offsetof(Receiver, level), .parse = parse_level },
    { 0 },
};

void *receivers_add(void *target)
{
    Receivers *receivers = target;

    receivers->items[receivers->count] = (Receiver){ .level = ALERT_WARNING };
    return &receivers->items[receivers->count++];
}

int receiver_check(void *target, Error *error)
{
    const Receiver *receiver = target;
    const StringList *command = &receiver->command;

    if ((receiver->url != NULL) + (receiver->url_file != NULL) + command->given != 1)
        return error_set(error, -EINVAL, "a receiver needs exactly one of url, url_file and command");
    if (command->given && (command->count == 0 || command->items[0][0] != '/' ||
                           (strchr(command->items[0], ' ') && access(command->items[0], F_OK) < 0)))
        return error_set(
            error, -EINVAL,
            "command: no shell reads this; write the program's full path and each argument as a list, "
            "such as [/usr/bin/logger, -t, memory]");
    return 0;
}

static int read_url(Receiver *receiver, Error *error)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    CLEANUP(closep) int fd = file_open_named(receiver->url_file);

    int r = fd < 0 ? fd : file_read_all(fd, (size_t)2 * MAX_URL_BYTES, &text);
    if (r < 0)
        return error_set(error, r, "%s", strerror(-r));
    if (text.length == 0)
        return error_set(error, -EINVAL, "the file is empty");
    if (strlen(text.data) != text.length)
        return error_set(error, -EINVAL, "it holds a NUL character (save the file as UTF-8 text)");

    char *url = text.data + (skip_prefix(text.data, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    r = parse_url(NULL, text_trim(url), &receiver->url, error);
    return r < 0 ? error_prefix(error, r, "the file must hold one URL, without quotes or comments, but ") : 0;
}

int receivers_read_files(Receivers *receivers, Error *error)
{
    for (Receiver *receiver = receivers->items; receiver < receivers->items + receivers->count; receiver++) {
        int r = receiver->url_file ? read_url(receiver, error) : 0;

        if (r < 0)
            return error_prefix(error, r, "%.200s: ", receiver->url_file);
    }
    return 0;
}

bool receivers_name_file(const Receivers *receivers, const char *path)
{
    for (size_t i = 0; i < receivers->count; i++)
        if (receivers->items[i].url_file && streq(receivers->items[i].url_file, path))
            return true;
    return false;
}

void receivers_done(Receivers *receivers)
{
    while (receivers->count > 0) {
        Receiver *receiver = &receivers->items[--receivers->count];

        free(receiver->url);
        free(receiver->url_file);
        string_list_done(&receiver->command);
    }
}

uint64_t receiver_identity(const Receiver *receiver)
{
    uint64_t hash = hash_stable(receiver->url_file ?: receiver->url ?: "", 0);

    for (size_t i = 0; i < receiver->command.count; i++)
        hash = hash_stable(receiver->command.items[i], hash);
    return hash_stable(format_names[receiver->format], hash);
}

ShortText receiver_name(const Receivers *receivers, size_t index)
{
    const Receiver *receiver = &receivers->items[index];
    ShortText name;

    snprintf(name.text, sizeof name.text, "receiver %u (%s)", (unsigned)(index % MAX_RECEIVERS) + 1,
             receiver->command.given ? "command" : format_names[receiver->format]);
    return name;
}
