#include "ingest/message.h"

#include <math.h>

#include "base/cjson.h"
#include "base/text.h"
#include "runtime/info.h"

/* An exbibyte. */
#define MAX_BYTES 0x1p60

static int parse_bytes(const cJSON *pool, const char *key, double *ret, Error *error)
{
    const cJSON *item = member(pool, key);

    *ret = cJSON_GetNumberValue(item);
    if (item && !cJSON_IsNull(item) && !(*ret >= 0 && *ret <= MAX_BYTES))
        return error_set(error, -EINVAL, "\"%s\" must be a number from 0 to 2^60.", key);
    return 0;
}

static int parse_pool(const cJSON *pool, NamedReport *ret, Error *error)
{
    const char *name = member_text(pool, "name");
    PoolReport *report = &ret->report;

    *report = (PoolReport){ 0 };
    text_make_valid(ret->name, sizeof ret->name, name ? name : "");
    if (!name || !name[0] || !streq(name, ret->name))
        return error_set(error, -EINVAL, "A pool needs a \"name\" of 1 to %d bytes of UTF-8.",
                         POOL_NAME_SIZE - 1);
    if (pool_name_is_native(name))
        return error_set(error, -EINVAL, "The name %s is the native agent's.", name);
    if (parse_bytes(pool, "used_bytes", &report->used_bytes, error) < 0 ||
        parse_bytes(pool, "consumption_bytes", &report->consumption_bytes, error) < 0 ||
        parse_bytes(pool, "committed_bytes", &report->committed_bytes, error) < 0 ||
        parse_bytes(pool, "limit_bytes", &report->limit_bytes, error) < 0)
        return -EINVAL;
    if (isnan(report->used_bytes))
        return error_set(error, -EINVAL, "The pool \"%s\" has no \"used_bytes\".", name);
    if (report->limit_bytes == 0)
        report->limit_bytes = NAN;
    return 0;
}

int message_parse(const char *line, Message *ret, Error *error)
{
    errno = 0; /* cJSON tells a failed allocation from bad text in no other way */
    CLEANUP(cJSON_Deletep) cJSON *root = cJSON_ParseWithOpts(line, NULL, true);
    const cJSON *pools = member(root, "pools"), *pool;
    const cJSON *agent = member(root, "agent");
    int kind = agent_kind_from_name(member_or_empty(root, agent || pools ? "agent" : "runtime"));

    if (!root && errno == ENOMEM)
        return error_set(error, -ENOMEM, "The daemon is out of memory.");
    if (!cJSON_IsObject(root))
        return error_set(error, -EINVAL, "The line is not one JSON object.");
    if (json_escapes_nul(line))
        return error_set(error, -EINVAL, "A string holds a NUL character.");
    if (member_number(root, "version") != MESSAGE_VERSION)
        return error_set(error, -EINVAL, "\"version\" must be %d.", MESSAGE_VERSION);
    if (agent && kind < 0)
        return error_set(error, -EINVAL, "\"agent\" must be one of %s.", agent_kind_choices());
    if (pools ? !cJSON_IsArray(pools) || cJSON_GetArraySize(pools) > MAX_POOLS_PER_PROCESS : kind < 0)
        return error_set(error, -EINVAL, "\"pools\" must be a list of at most %d.", MAX_POOLS_PER_PROCESS);

    double pid = member(root, "for_pid") ? member_number(root, "for_pid") : 0;
    if (!(pid >= 0 && pid <= INT32_MAX) || (pid > 0 && (!agent || pools)))
        return error_set(error, -EINVAL, "\"for_pid\" must be a PID, and goes only with an agent's table.");

    ret->greeting = agent;
    ret->kind = kind;
    ret->for_pid = (pid_t)pid;
    ret->start_ticks = member_number(root, "start_ticks");
    ret->pool_count = 0;
    cJSON_ArrayForEach (pool, pools)
        if (parse_pool(pool, &ret->pools[ret->pool_count++], error) < 0)
            return -EINVAL;
    return 0;
}
