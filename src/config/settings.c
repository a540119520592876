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

static int parse_allowed_host(const Key *key, const char *text, void *target, Error *error)
{
    char name[HOST_NAME_SIZE];

    if (!host_name_parse(text, name) || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.*:")])
        return error_set(
            error, -EINVAL,
            "\"%.80s\" is not one host's name in ASCII, such as memory.example.org or *.example.org; "
            "write several as [one, other]",
            text);
    return key_parse_string(key, name, target, error);
}

static int parse_excluded_field(UNUSED const Key *key, const char *text, void *target, Error *error)
{
    int id = field_from_name(text);

    for (FieldId other = 0; id < 0 && other < FIELD_COUNT; other++)
        if (streq(text, field_metric_name(other)))
            id = (int)other;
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

static void *add_override(void *target)
{
    ForecastSettings *forecast = target;

    if (array_reserve(&forecast->overrides, &forecast->capacity, forecast->count + 1,
                      sizeof(ForecastOverride)) < 0)
        return NULL;
    forecast->overrides[forecast->count] = (ForecastOverride){ .alerts = true };
    return &forecast->overrides[forecast->count++];
}

static int check_override(void *target, Error *error)
{
    const ForecastOverride *override = target;

    if (!override->group.given && !override->unit.given)
        return error_set(error, -EINVAL, "this override has no selector: give group or unit");
    return 0;
}

static const Key override_keys[] = {
    STRING_LIST_KEY("group", ForecastOverride, group, key_parse_string),
    STRING_LIST_KEY("unit", ForecastOverride, unit, key_parse_string),
    { "warmup", offsetof(ForecastOverride, warmup_seconds), key_parse_duration, .max = 365 * DAY_SECONDS },
    { "alerts", offsetof(ForecastOverride, alerts), .parse = key_parse_bool },
    { 0 },
};

static const Key forecast_keys[] = {
    { "horizon", offsetof(ForecastSettings, horizon_seconds), key_parse_duration, .min = MIN_HORIZON_SECONDS,
      .max = MAX_HORIZON_SECONDS },
    { "overrides", 0, .keys = override_keys, .max_items = MAX_PATTERNS, .add = add_override,
      .check = check_override },
    { 0 },
};

static const Key incident_keys[] = {
    { "max_count", offsetof(IncidentSettings, max_count), key_parse_count, .min = 1, .max = 1000 },
    { "max_bytes", offsetof(IncidentSettings, max_bytes), key_parse_size, .min = MIB, .max = GIB },
    { 0 },
};

static int parse_keep(const Key *key, const char *text, void *target, Error *error)
{
    int r = key_parse_duration(key, text, target, error);

    if (r == 0 && *(double *)target > 0 && *(double *)target < HOUR_SECONDS)
        return error_set(error, -ERANGE, "%.80s is less than 1h; m means minutes, and 0 keeps no history",
                         text);
    return r;
}

static const Key history_keys[] = {
    { "keep", offsetof(HistorySettings, keep_seconds), parse_keep, .max = 3660 * DAY_SECONDS },
    { "max_bytes", offsetof(HistorySettings, max_bytes), key_parse_size, .min = 8 * MIB, .max = 64 * GIB },
    { 0 },
};

static const Key state_keys[] = {
    { "save_interval", offsetof(StateSettings, save_interval_seconds), key_parse_duration, .min = 0.01,
      .max = DAY_SECONDS },
    { 0 },
};

static const Key web_keys[] = {
    { "listen_addresses", offsetof(WebSettings, listen), parse_address, .max_items = MAX_LISTEN_ADDRESSES,
      .begin = begin_addresses },
    { "metrics_only", offsetof(WebSettings, metrics_only), .parse = key_parse_bool },
    STRING_LIST_KEY("allowed_hosts", WebSettings, allowed_hosts, parse_allowed_host),
    { 0 },
};

static const Key export_keys[] = {
    { "top_processes", offsetof(ExportSettings, top_processes), key_parse_count, .max = 10000 },
    { "max_groups", offsetof(ExportSettings, max_groups), key_parse_count, .max = 10000 },
    { "max_cgroups", offsetof(ExportSettings, max_cgroups), key_parse_count, .max = 10000 },
    { "max_pools", offsetof(ExportSettings, max_pools), key_parse_count, .max = 10000 },
    STRING_LIST_KEY("exclude_cgroups", ExportSettings, excluded_cgroups, key_parse_cgroup_pattern),
    { "process_exporter_names", offsetof(ExportSettings, process_exporter_names), .parse = key_parse_bool },
    { "exclude_fields", offsetof(ExportSettings, excluded_fields), parse_excluded_field, .max_items = 256 },
    { 0 },
};

static const Key pss_keys[] = {
    { "enabled", offsetof(PssSettings, enabled), .parse = key_parse_bool },
    { "interval", offsetof(PssSettings, interval_seconds), key_parse_duration, .min = 0.01,
      .max = DAY_SECONDS },
    { "budget", offsetof(PssSettings, budget_seconds), key_parse_duration, .min = 0.001, .max = 1 },
    { "max_resident", offsetof(PssSettings, max_resident_bytes), key_parse_size, .min = MIB,
      .max = 1024 * 1024 * GIB },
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
    { "forecast", offsetof(Settings, forecast), .keys = forecast_keys },
    { "state", offsetof(Settings, state), .keys = state_keys },
    { "incidents", offsetof(Settings, incidents), .keys = incident_keys },
    { "history", offsetof(Settings, history), .keys = history_keys },
    { "notify", offsetof(Settings, notify), .keys = receiver_keys, .max_items = MAX_RECEIVERS,
      .add = receivers_add, .check = receiver_check },
    { "web", offsetof(Settings, web), .keys = web_keys },
    { "export", offsetof(Settings, export), .keys = export_keys },
    { "pss", offsetof(Settings, pss), .keys = pss_keys },
    { "children", offsetof(Settings, children), .parse = key_parse_bool },
    { "process_names", offsetof(Settings, rules), .keys = rule_keys, .max_items = MAX_PATTERNS,
      .begin = rules_begin, .add = rules_add, .check = rule_check },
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

static int check_order(double interval, double max_interval, const char *prefix, const char *max_name,
                       Error *error)
{
    if (max_interval > 0 && max_interval < interval)
        return error_set(error, -EINVAL, "%s (%s) is shorter than %sinterval (%s)", max_name,
                         format_duration(max_interval).text, prefix, format_duration(interval).text);
    return 0;
}

static int check_settings(void *target, Error *error)
{
    const Settings *settings = target;

    return check_order(settings->interval_seconds, settings->max_interval_seconds, "", "max_interval", error);
}

int overrides_set_follow(Overrides *overrides, const char *text, Error *error)
{
    uint64_t pid = 0;

    if (parse_unsigned(text, INT32_MAX, &pid) < 0 || pid == 0)
        return error_set(error, -EINVAL, "\"%.80s\" is not a PID", text);
    overrides->policies = (Policies){ .root_pid = (pid_t)pid,
                                      .single_group = "followed",
                                      .keeps_exited_tables = true,
                                      .skips_recovery = true,
                                      .is_private = true,
                                      .skips_incidents = true };
    overrides->listen.given = true; /* so that it takes no port unless a flag names one */
    return 0;
}

int overrides_check(const Overrides *overrides, Error *error)
{
    return check_order(overrides->interval_seconds, overrides->max_interval_seconds, "--", "--max-interval",
                       error);
}

/* A flag wins, so the other interval gives way to it. */
static void apply_overrides(Settings *settings, const Overrides *overrides)
{
    settings->policies = overrides->policies;
    if (settings->policies.is_private) {
        settings->history.keep_seconds = 0;
        receivers_done(&settings->notify);
    }
    if (overrides->listen.given)
        settings->web.listen = overrides->listen;
    if (settings->max_interval_seconds == 0)
        settings->max_interval_seconds = DEFAULT_MAX_INTERVAL_SECONDS;
    if (overrides->interval_seconds > 0)
        settings->interval_seconds = overrides->interval_seconds;
    if (overrides->max_interval_seconds > 0) {
        settings->max_interval_seconds = overrides->max_interval_seconds;
        settings->interval_seconds = fmin(settings->interval_seconds, settings->max_interval_seconds);
    }
    settings->max_interval_seconds = fmax(settings->max_interval_seconds, settings->interval_seconds);
}

int settings_parse(const char *name, const char *text, size_t length, const Overrides *overrides,
                   Settings **ret, Error *error)
{
    bool flags_have_a_say = overrides->interval_seconds > 0 || overrides->max_interval_seconds > 0;
    const Key root = { "settings", .keys = top_keys, .check = flags_have_a_say ? NULL : check_settings };
    CLEANUP(settings_freep) Settings *settings = malloc(sizeof *settings);

    if (!settings)
        return error_set(error, -ENOMEM, "%s: out of memory", name);
    *settings = (Settings){
        .interval_seconds = 1,
        .averages = ESTIMATOR_DEFAULTS,
        .export = { .top_processes = 20, .max_groups = 200, .max_cgroups = 500, .max_pools = 200 },
        .pss = { .interval_seconds = 10, .budget_seconds = 0.01, .max_resident_bytes = 4 * GIB },
        .forecast.horizon_seconds = ESTIMATOR_DEFAULTS.horizon_seconds,
        .state.save_interval_seconds = 5 * MINUTE_SECONDS,
        .incidents = { .max_count = 100, .max_bytes = 32 * MIB },
        .history = { .keep_seconds = 30 * DAY_SECONDS, .max_bytes = 256 * MIB },
        .children = true,
        .rules = rules_new(),
    };
    if (!settings->rules)
        return error_set(error, -ENOMEM, "%s: out of memory", name);

    int r = schema_read(&root, name, text, length, settings, error);
    if (r < 0)
        return r;
    apply_overrides(settings, overrides);
    settings->averages.horizon_seconds = settings->forecast.horizon_seconds;
    *ret = TAKE_POINTER(settings);
    return 0;
}

int settings_load(const char *path, const Overrides *overrides, Settings **ret, Error *error)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    const char *name = path ? path : settings_default_path;

    /* Opening a FIFO with no writer would otherwise hang a reload. A pipe that has one is still read. */
    CLEANUP(closep) int fd = file_open_named(name);
    int r = fd < 0 ? fd : fcntl(fd, F_SETFL, 0) < 0 ? -errno : file_read_all(fd, DOCUMENT_MAX_BYTES, &text);

    if (r == -EFBIG)
        return error_set(error, r, "%s: larger than %s", name, format_size(DOCUMENT_MAX_BYTES).text);
    if (r < 0 && (path || r != -ENOENT))
        return error_set(error, r, "%s: %s", name, strerror(-r));

    CLEANUP(settings_freep) Settings *settings = NULL;
    if ((r = settings_parse(name, buffer_text(&text), text.length, overrides, &settings, error)) < 0 ||
        (r = receivers_read_files(&settings->notify, error)) < 0)
        return r;
    *ret = TAKE_POINTER(settings);
    return 0;
}

void settings_free(Settings *settings)
{
    if (!settings)
        return;
    string_list_done(&settings->web.allowed_hosts);
    string_list_done(&settings->export.excluded_cgroups);
    for (size_t i = 0; i < settings->forecast.count; i++) {
        string_list_done(&settings->forecast.overrides[i].group);
        string_list_done(&settings->forecast.overrides[i].unit);
    }
    free(settings->forecast.overrides);
    receivers_done(&settings->notify);
    rules_unref(settings->rules);
    free(settings);
}
