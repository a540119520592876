/* What memmond.yml and the flags that override it can say. A Settings does not change once loaded; a reload
 * makes another. */
#pragma once

#include "base/address.h"
#include "config/receivers.h"
#include "config/rules.h"
#include "fields/fields.h"
#include "stats/estimator.h"

enum {
    MAX_LISTEN_ADDRESSES = 8
};

#define DEFAULT_LISTEN_ADDRESS "127.0.0.1:10466"

typedef struct AddressList {
    bool given; /* if not, the default applies unless systemd passed a TCP socket */
    size_t count;
    Address items[MAX_LISTEN_ADDRESSES];
} AddressList;

typedef struct WebSettings {
    AddressList listen;
    bool metrics_only;
    StringList allowed_hosts; /* patterns, in lower case */
} WebSettings;

typedef struct ExportSettings {
    unsigned top_processes;
    unsigned max_groups;
    unsigned max_cgroups;
    unsigned max_pools;
    bool excluded_fields[FIELD_COUNT];
    StringList excluded_cgroups;
    bool process_exporter_names;
} ExportSettings;

typedef struct PssSettings {
    bool enabled;
    double interval_seconds;
    double budget_seconds; /* of CPU time in each second */
    double max_resident_bytes;
} PssSettings;

typedef struct ForecastOverride {
    StringList group;
    StringList unit;
    double warmup_seconds;
    bool alerts;
} ForecastOverride;

typedef struct ForecastSettings {
    double horizon_seconds;
    ForecastOverride *overrides;
    size_t count;
    size_t capacity;
} ForecastSettings;

typedef struct StateSettings {
    double save_interval_seconds;
} StateSettings;

typedef struct IncidentSettings {
    unsigned max_count;
    double max_bytes;
} IncidentSettings;

typedef struct HistorySettings {
    double keep_seconds; /* 0 for no history on disk */
    double max_bytes;
} HistorySettings;

/* How a daemon that follows one program differs from a host's, which has all of these at zero. */
typedef struct Policies {
    pid_t root_pid;           /* only its descendants are tracked */
    const char *single_group; /* every process is in this one, whatever the rules say */
    bool keeps_exited_tables; /* so that what a process never freed can be asked for */
    bool skips_recovery;      /* no agent can be older than the daemon */
    bool is_private;          /* it keeps no history, and tells no receiver */
    bool skips_incidents;     /* it would hear of kills in the whole host, and know none of the victims */
} Policies;

typedef struct Settings {
    double interval_seconds;
    double max_interval_seconds;
    EstimatorSettings averages;
    ForecastSettings forecast;
    StateSettings state;
    IncidentSettings incidents;
    HistorySettings history;
    Receivers notify;
    WebSettings web;
    ExportSettings export;
    PssSettings pss;
    bool children;
    Rules *rules;
    Policies policies; /* from the command line alone */
} Settings;

/* Settings from the command line. Start from `{ 0 }`, which overrides nothing. */
typedef struct Overrides {
    double interval_seconds;
    double max_interval_seconds;
    AddressList listen;
    Policies policies;
} Overrides;

int overrides_set_interval(Overrides *overrides, const char *text, Error *error);
int overrides_set_max_interval(Overrides *overrides, const char *text, Error *error);
int overrides_add_listen_address(Overrides *overrides, const char *text, Error *error);
int overrides_set_follow(Overrides *overrides, const char *text, Error *error);
int overrides_check(const Overrides *overrides, Error *error);

/* `name` is the file's, for messages. */
int settings_parse(const char *name, const char *text, size_t length, const Overrides *overrides,
                   Settings **ret, Error *error);

/* A NULL path means the default file, which need not exist. */
int settings_load(const char *path, const Overrides *overrides, Settings **ret, Error *error);

extern const char settings_default_path[];

void settings_free(Settings *settings);
DEFINE_CLEANUP(Settings *, settings_free)
