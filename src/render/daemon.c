#include "render/daemon.h"

#include <sys/utsname.h>

#include "runtime/jvm/state.h"

void render_daemon(Json *json, const Model *model, UNUSED const Viewer *viewer)
{
    struct utsname system;

    json_string(json, "version", PACKAGE_VERSION);
    json_string(json, "hostname", uname(&system) == 0 ? system.nodename : NULL);
    json_number(json, "interval_seconds", model->settings->interval_seconds, 3);
    json_number(json, "horizon_seconds", model->settings->forecast.horizon_seconds, 3);
    json_string(json, "native_agent_path", LIBDIR "/libmemmon.so");
    json_string(json, "jvm_agent_path", JVM_AGENT_PATH);
}
