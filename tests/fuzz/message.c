/* Lines from agent.sock. */

#include "ingest/message.h"

#include "fuzz.h"
#include "render/json.h"
#include "runtime/runtimes.h"
#include "scene.h"

static void report(Scene *scene, const NamedReport *pool)
{
    const PoolReport *figures = &pool->report;

    require(pool->name[0] && is_utf8(pool->name) && !streq(pool->name, NATIVE_HEAP_POOL));
    require(figures->used_bytes >= 0 && is_figure(figures->used_bytes) && figures->limit_bytes != 0);
    require(is_figure(figures->consumption_bytes) && is_figure(figures->committed_bytes) &&
            is_figure(figures->limit_bytes));

    int r = pool_report(scene->model, scene->process, pool->name, figures);
    require(r == -EDQUOT || (r == 0 && pool_find(scene->process, pool->name)));
}

void fuzz_one(char *data, UNUSED size_t size)
{
    CLEANUP(scene_done) Scene scene = scene_new(NULL, 1);

    for (const char *line; (line = strsep(&data, "\n"));) {
        CLEANUP(buffer_done) Buffer reply = { 0 };
        Error error = { "" };
        Message message;

        if (message_parse(line, &message, &error) < 0) {
            json_error_line(&reply, error.message);
            require(error.message[0] && is_json(&reply));
            break;
        }
        if (message.kind >= 0 && !message.greeting && runtimes[message.kind]->hear)
            require(runtimes[message.kind]->hear(scene.model, scene.process, line, &error) >= 0 ||
                    error.message[0]);
        require(message.pool_count <= MAX_POOLS_PER_PROCESS);
        for (size_t i = 0; i < message.pool_count; i++)
            report(&scene, &message.pools[i]);
        scene_poll(&scene, 10);
    }
    scene_render_pools(&scene);
}
