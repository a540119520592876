#include "config/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "config/document.h"
#include "config/schema.h"

#define DEFAULT_MAX_INTERVAL_SECONDS 5

const char settings_default_path[] = SYSCONFDIR "/memmond/memmond.yml";

static void begin_addresses(void *target)
{
    ((AddressList *)target)->given = true;
}

static int parse_address(UNUSED const Key *key, const char *text, void *target, Error *error)
{
    AddressList *list = target;

    if (list->count == MAX_LISTEN_ADDRESSES)
        return error_set(error, -E2BIG, "more than %d addresses", MAX_LISTEN_ADDRESSES);
    int r = address_parse(text, &list->items[list->count], error);
    if (r < 0)
        return r;
    list->count++;
    return 0;
}

static int parse_excluded_field(UNUSED const Key *key, const char *text, void *target, Error *error)
{
    int id = field_from_name(text);

    if (id >= 0) {
        ((bool *)target)[id] = true;
        return 0;
    }
    for (id = 0; id < FIELD_COUNT; id++)
        if (text_resembles(text, fields[id].name) || (*text && skip_prefix(fields[id].name, text)))
            return error_set(error, -EINVAL, "unknown field \"%.80s\" (did you mean \"%s\"?)", text,
                             fields[id].name);
    return error_set(error, -EINVAL, "unknown field \"%.80s\" (see memmond-metrics(7))", text);
}

static const Key average_keys[] = {
    { "weight", offsetof(EstimatorSettings, weight_percent), key_parse_count, .min = 1, .max = 100 },
    { "padding", offsetof(EstimatorSettings, padding), key_parse_decimal, .max = 100 },
    { "threshold", offsetof(EstimatorSettings, threshold_seconds), key_parse_duration, .max = HOUR_SECONDS },
    { 0 },
};

static const Key web_keys[] = {
    { "listen_addresses", offsetof(WebSettings, listen), parse_address, .max_items = MAX_LISTEN_ADDRESSES,
      .begin = begin_addresses },
    { 0 },
};

static const Key export_keys[] = {
    { "top_processes", offsetof(ExportSettings, top_processes), key_parse_count, .max = 10000 },
    { "max_groups", offsetof(ExportSettings, max_groups), key_parse_count, .max = 10000 },
    { "exclude_fields", offsetof(ExportSettings, excluded_fields), parse_excluded_field, .max_items = 256 },
    { 0 },
};

#define INTERVAL_KEY(name, member) \
    { \
        name, offsetof(Settings, member), key_parse_duration, .min = 0.01, .max = HOUR_SECONDS \
    }

static const Key top_keys[] = {
    INTERVAL_KEY("interval", interval_seconds),
    INTERVAL_KEY("max_interval", max_interval_seconds),
    { "averages", offsetof(Settings, averages), .keys = average_keys },
    { "web", offsetof(Settings, web), .keys = web_keys },
    { "export", offsetof(Settings, export), .keys = export_keys },
    { 0 },
};

static const Key interval_flag = INTERVAL_KEY("", interval_seconds);

int overrides_set_interval(Overrides *overrides, const char *text, Error *error)
{
    return key_parse_duration(&interval_flag, text, &overrides->interval_seconds, error);
}

int overrides_set_max_interval(Overrides *overrides, const char *text, Error *error)
{
    return key_parse_duration(&interval_flag, text, &overrides->max_interval_seconds, error);
}

int overrides_add_listen_address(Overrides *overrides, const char *text, Error *error)
{
    begin_addresses(&overrides->listen);
    return parse_address(NULL, text, &overrides->listen, error);
}

static int check_intervals(void *target, Error *error)
{
    const Settings *settings = target;

    if (settings->max_interval_seconds > 0 && settings->max_interval_seconds < settings->interval_seconds)
        return error_set(error, -EINVAL, "max_interval (%s) is shorter than interval (%s)",
                         format_duration(settings->max_interval_seconds).text,
                         format_duration(settings->interval_seconds).text);
    return 0;
}

static int apply_overrides(Settings *settings, const Overrides *overrides, Error *error)
{
    if (overrides->listen.given)
        settings->web.listen = overrides->listen;
    if (overrides->interval_seconds > 0)
        settings->interval_seconds = overrides->interval_seconds;
    if (overrides->max_interval_seconds > 0)
        settings->max_interval_seconds = overrides->max_interval_seconds;
    if (settings->max_interval_seconds == 0)
        settings->max_interval_seconds = fmax(DEFAULT_MAX_INTERVAL_SECONDS, settings->interval_seconds);
    return check_intervals(settings, error);
}

int settings_parse(const char *name, const char *text, size_t length, const Overrides *overrides,
                   Settings **ret, Error *error)
{
    bool flags_have_a_say = overrides->interval_seconds > 0 || overrides->max_interval_seconds > 0;
    const Key root = { "settings", .keys = top_keys, .check = flags_have_a_say ? NULL : check_intervals };
    CLEANUP(settings_freep) Settings *settings = malloc(sizeof *settings);

    if (!settings)
        return error_set(error, -ENOMEM, "%s: out of memory", name);
    *settings = (Settings){
        .interval_seconds = 1,
        .averages = ESTIMATOR_DEFAULTS,
        .export = { .top_processes = 20, .max_groups = 200 },
    };

    int r = schema_read(&root, name, text, length, settings, error);
    if (r >= 0)
        r = apply_overrides(settings, overrides, error);
    if (r < 0)
        return r;
    *ret = TAKE_POINTER(settings);
    return 0;
}

int settings_load(const char *path, const Overrides *overrides, Settings **ret, Error *error)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    const char *name = path ? path : settings_default_path;

    /* Opening a FIFO with no writer would otherwise hang a reload. A pipe that has one is still read. */
    CLEANUP(closep) int fd = open(name, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    int r = fd < 0 || fcntl(fd, F_SETFL, 0) < 0 ? -errno : file_read_all(fd, DOCUMENT_MAX_BYTES, &text);

    if (r == -EFBIG)
        return error_set(error, r, "%s: larger than %s", name, format_size(DOCUMENT_MAX_BYTES).text);
    if (r < 0 && (path || r != -ENOENT))
        return error_set(error, r, "%s: %s", name, strerror(-r));
    return settings_parse(name, buffer_text(&text), text.length, overrides, ret, error);
}

void settings_free(Settings *settings)
{
    free(settings);
}
