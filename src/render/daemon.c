#include "render/daemon.h"

#include <limits.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "helper/client.h"
#include "runtime/info.h"

static void render_runtimes(Json *json)
{
    char text[PATH_MAX];

    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++) {
        if (!runtime_infos[kind]->library)
            continue;
        snprintf(text, sizeof text, "%s_agent_path", runtime_infos[kind]->name);
        json_string(json, text, runtime_find_library(runtime_infos[kind]));
    }
    json_open_array(json, "runtimes");
    for (AgentKind kind = 0; kind < AGENT_KINDS; kind++) {
        const RuntimeInfo *info = runtime_infos[kind], *agent = runtime_infos[info->agent];

        if (agent->library)
            snprintf(text, sizeof text, "%s=%s%s", agent->variable, agent->prefix,
                     runtime_find_library(agent));
        json_open_object(json, NULL);
        json_string(json, "name", info->name);
        json_string(json, "language", info->language);
        json_string(json, "agent_environment", agent->library ? text : NULL);
        json_close_object(json);
    }
    json_close_array(json);
}

static void render_helper(Json *json)
{
    static const char *const needs[] = {
        "other users' PSS, mappings, JVM counters and Go profiles",
        "names from closed folders and containers",
        "the kernel's and the journal's reports of kills",
        "profiles after a restart without systemd",
    };
    bool present = helper_is_present();

    json_bool(json, "helper", present);
    json_open_array(json, "missing_without_helper");
    for (size_t i = 0; !present && i < ARRAY_SIZE(needs); i++)
        json_string(json, NULL, needs[i]);
    json_close_array(json);
}

void render_daemon(Json *json, const Model *model, UNUSED const Viewer *viewer)
{
    struct utsname system;

    json_string(json, "version", PACKAGE_VERSION);
    json_string(json, "hostname", uname(&system) == 0 ? system.nodename : NULL);
    json_number(json, "interval_seconds", model->settings->interval_seconds, 3);
    json_number(json, "horizon_seconds", model->settings->forecast.horizon_seconds, 3);
    json_number(json, "start_time_seconds", model->boot_unix_time + model->start_time, 3);
    json_number(json, "history_seconds", model->settings->history.keep_seconds, 0);
    render_helper(json);
    render_runtimes(json);
}
