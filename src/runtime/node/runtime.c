/* A Node.js process, as memmon.js reports it. JavaScript can share no memory, so that sends lines, each a
 * JSON object with "version": 1 and "runtime": "node". They are of two kinds.
 *
 * Figures: "heap" and perhaps "external", each with the members of a pool. "listed" says that the sender has
 * sent stacks before, "surging" that its memory is rising too fast for its usual reports, and "ending" that
 * it exits in order and waits for an answer.
 *
 * A part of a listing: "listing" tells it from others, "part" counts from 0, and "last" ends it. "source" is
 * "heap" or "buffers". "calls" is a tree in preorder. Each call is an array of its depth, function, file and
 * line, and perhaps of live bytes, new bytes, live objects and new objects. The last part has "samples",
 * which counts the new ones, and "sample_bytes"; and "more" if a listing of the same collection follows. */
#include <math.h>

#include "base/cjson.h"
#include "model/own-limit.h"
#include "model/pool.h"
#include "runtime/feed.h"
#include "runtime/info.h"
#include "runtime/runtimes.h"

/* V8 gives up when collections no longer help, which may be well before the limit. */
#define FULL_SHARE 0.9

/* A surge is reported each time that it has added half, but a fast one outruns its reports. */
#define SURGING_SHARE (1 / 3.0)
#define SURGE_SECONDS 30

#define MAX_BYTES 0x1p60

enum {
    CALL_DEPTH,
    CALL_FUNCTION,
    CALL_FILE,
    CALL_LINE,
    CALL_LIVE_BYTES,
    CALL_NEW_BYTES,
    CALL_LIVE_OBJECTS,
    CALL_NEW_OBJECTS,
};

typedef struct NodeState {
    RuntimeState state;
    Approach approach;
    double surge_time; /* 0 if the latest figures were of the usual kind */
    bool has_ended;
    bool has_heap; /* the feed has had a listing that is not just of Buffers */

    /* The listing in hand. */
    double listing;
    double next_part; /* 0 if there is none */
    uint32_t depth;
    uint32_t path[TABLE_MAX_DEPTH + 1]; /* the nodes from the root to the latest call */
} NodeState;

static NodeState *node_of(const Process *process)
{
    return process->runtime && process->runtime->type == &node_runtime ? (NodeState *)process->runtime : NULL;
}

static double bytes_in(const cJSON *object, const char *key)
{
    double bytes = member_figure(object, key);

    return bytes <= MAX_BYTES ? bytes : NAN;
}

static void report_pool(Model *model, Process *process, const char *name, const cJSON *figures)
{
    PoolReport report = { bytes_in(figures, "used_bytes"), bytes_in(figures, "consumption_bytes"),
                          bytes_in(figures, "committed_bytes"), bytes_in(figures, "limit_bytes"),
                          .runtime = &node_runtime };

    if (report.limit_bytes == 0)
        report.limit_bytes = NAN;
    if (!isnan(report.used_bytes))
        pool_report(model, process, name, &report);
}

static int hear_figures(Model *model, NodeState *node, const cJSON *root, Error *error)
{
    const cJSON *heap = member(root, "heap");

    report_pool(model, node->state.process, node_info.sampled_pool, heap);
    report_pool(model, node->state.process, node_info.mapped_pool, member(root, "external"));
    approach_sample(&node->approach, model->time, bytes_in(heap, "consumption_bytes"));
    node->surge_time = cJSON_IsTrue(member(root, "surging")) ? model->time : 0;
    node->has_ended = cJSON_IsTrue(member(root, "ending"));
    if (!node->has_ended && !(node->state.feed && node->has_heap) && cJSON_IsTrue(member(root, "listed")))
        return error_set(error, -ENOENT, "This daemon has none of your stacks; send them again.");
    return node->has_ended;
}

static double number_at(const cJSON *call, int index)
{
    double number = cJSON_GetNumberValue(cJSON_GetArrayItem(call, index));

    return number >= 0 && number <= MAX_BYTES ? number : 0;
}

static bool add_call(NodeState *node, const cJSON *call, unsigned marks)
{
    double depth = cJSON_GetNumberValue(cJSON_GetArrayItem(call, CALL_DEPTH));
    SourceLine line = { cJSON_GetStringValue(cJSON_GetArrayItem(call, CALL_FUNCTION)),
                        cJSON_GetStringValue(cJSON_GetArrayItem(call, CALL_FILE)),
                        (unsigned)fmin(number_at(call, CALL_LINE), INT32_MAX) };
    Feed *feed = node->state.feed;

    if (!cJSON_IsArray(call) || !(depth >= 0 && depth <= MIN(node->depth + 1, TABLE_MAX_DEPTH)) ||
        !line.function || !line.file)
        return false;
    if ((node->depth = (uint32_t)depth) > 0)
        node->path[node->depth] = feed_frame(feed, node->path[node->depth - 1], TABLE_MODULE_FUNCTION, &line);
    if (number_at(call, CALL_LIVE_BYTES) == 0)
        return true;

    /* The sender keeps no more frames than this. */
    marks |= node->depth == TABLE_MAX_DEPTH ? TABLE_MARK_CUT : 0;
    uint32_t innermost = node->path[node->depth];
    if (marks & TABLE_MARK_MAPPED)
        innermost = feed_frame(feed, innermost, TABLE_MODULE_TYPE, &(SourceLine){ "Buffer", "", 0 });
    feed_add(feed, feed_site(feed, innermost, marks),
             (Amount){ number_at(call, CALL_NEW_BYTES), number_at(call, CALL_NEW_OBJECTS) },
             (Amount){ number_at(call, CALL_LIVE_BYTES), number_at(call, CALL_LIVE_OBJECTS) });
    return true;
}

static int hear_listing(NodeState *node, const cJSON *root, Error *error)
{
    bool of_buffers = streq(member_or_empty(root, "source"), "buffers");
    double part = member_number(root, "part"), listing = member_number(root, "listing");
    const cJSON *call;

    node->has_heap &= node->state.feed != NULL;
    if (part == 0 && feed_get(&node->state)) {
        feed_begin(node->state.feed);
        node->listing = listing;
        node->next_part = node->depth = 0;
    }
    /* Another thread's listing has come between. */
    if (!node->state.feed || part != node->next_part || listing != node->listing)
        return 0;

    node->next_part = 0;
    cJSON_ArrayForEach (call, member(root, "calls"))
        if (!add_call(node, call, of_buffers ? TABLE_MARK_MAPPED : 0))
            return error_set(error, -EINVAL, "A call needs a depth that follows on, a function and a file.");
    node->has_heap |= !of_buffers && cJSON_IsTrue(member(root, "last"));
    if (cJSON_IsTrue(member(root, "last")))
        feed_end(node->state.feed, &(Listing){ of_buffers, false, !cJSON_IsTrue(member(root, "more")),
                                               member_or_zero(root, "samples"),
                                               .sample_bytes = member_or_zero(root, "sample_bytes") });
    else
        node->next_part = part + 1;
    return 0;
}

static int hear(Model *model, Process *process, const char *line, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *root = cJSON_Parse(line);
    NodeState *node = (NodeState *)process_recognise(model, process, &node_runtime);

    if (!node && process->runtime)
        return error_set(error, -EEXIST, "The process has another runtime.");
    if (!node || !root)
        return error_set(error, -ENOMEM, "The daemon is out of memory.");
    return member(root, "calls") ? hear_listing(node, root, error) : hear_figures(model, node, root, error);
}

/* Node.js has several threads, so it has been replaced by another program. */
static void consider(RuntimeContext *context, Process *process, uint64_t threads)
{
    if (threads == 1 && node_of(process)) {
        pools_withdraw_all(context->model, process, &node_runtime);
        process_forget_runtime(context->model, process);
    }
}

static double beyond_heap(const Process *process)
{
    const Pool *heap = pool_find(process, node_info.sampled_pool);

    return heap ? process_private_bytes(process) - heap->report.committed_bytes : NAN;
}

/* V8 aborts with no word to JavaScript, so this follows from the last figures. */
static bool ran_out(const Model *model, const Process *process, OwnLimit *ret)
{
    const NodeState *node = node_of(process);
    const Pool *heap = pool_find(process, node_info.sampled_pool);

    if (!heap || node->has_ended)
        return false;

    double share = pool_consumption(heap) / heap->report.limit_bytes;
    /* That is from the last full collection. What has come since may be garbage, so it counts as one step at
     * most. */
    double added_bytes = fmin(heap->report.used_bytes - pool_consumption(heap), node->approach.step_bytes);
    double full_bytes = FULL_SHARE * heap->report.limit_bytes - fmax(added_bytes, 0);

    *ret = (OwnLimit){ LIMIT_POOL, heap->report.limit_bytes, &heap->subject, "heap", false };
    return share >= FULL_SHARE || approach_reached(&node->approach, full_bytes, model->time) ||
           (node->surge_time > 0 && model->time - node->surge_time < SURGE_SECONDS && share >= SURGING_SHARE);
}

const Runtime node_runtime = {
    .kind = AGENT_NODE,
    .language = "javascript",
    .fixed_sampling = "memmon.js samples from the start. To change how finely, set MEMMON_SAMPLE_BYTES and "
                      "restart the program.",
    .hear = hear,
    .state_size = sizeof(NodeState),
    .release_state = feed_drop,
    .consider = consider,
    .beyond_heap = beyond_heap,
    .ran_out = ran_out,
};
