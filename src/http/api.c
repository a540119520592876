#include "http/api.h"

#include <errno.h>

#include "base/error.h"
#include "base/units.h"
#include "procfs/process.h"
#include "render/listing.h"
#include "render/subject.h"

enum {
    MAX_PARAMETERS = 16,
    LISTING_BLOCK_BYTES = 16 << 10,
};

typedef struct Parameters {
    Label items[MAX_PARAMETERS];
    size_t count;
    const char *problem;
} Parameters;

typedef void SubjectRenderer(Json *json, const Model *model, const Subject *subject);

static const char *parameter(const Parameters *parameters, const char *name)
{
    for (size_t i = 0; i < parameters->count; i++)
        if (streq(parameters->items[i].name, name))
            return parameters->items[i].value;
    return NULL;
}

static Outcome add_parameter(void *context, UNUSED enum MHD_ValueKind kind, const char *name,
                             size_t name_length, const char *value, size_t value_length)
{
    Parameters *parameters = context;

    if (name_length == 0 && !value)
        return MHD_YES; /* a stray "&" */
    if (strlen(name) != name_length || (value && strlen(value) != value_length))
        parameters->problem = "A parameter holds a NUL character.";
    else if (parameter(parameters, name))
        parameters->problem = "A parameter is given twice.";
    else if (parameters->count == MAX_PARAMETERS)
        parameters->problem = "There are more than 16 parameters.";
    else
        parameters->items[parameters->count++] = (Label){ name, value ? value : "" };
    return parameters->problem ? MHD_NO : MHD_YES;
}

static int parse_listing_parameter(ListingQuery *query, const Label *given, Error *error)
{
    const char *plural = subject_names[query->kind].plural;

    if (streq(given->name, "sort")) {
        int id = field_from_name(given->value);
        if (id < 0 || !field_applies(id, query->kind))
            return error_set(error, -EINVAL, "\"%.80s\" is not a field of %s.", given->value, plural);
        query->sort = id;
    } else if (streq(given->name, "limit")) {
        uint64_t limit;
        if (parse_unsigned(given->value, UINT32_MAX, &limit) < 0)
            return error_set(error, -EINVAL, "The limit \"%.80s\" is not a whole number from 0 to %u.",
                             given->value, UINT32_MAX);
        query->limit = limit;
    } else {
        int index = subject_label_index(query->kind, given->name);
        if (index < 0)
            return error_set(error, -EINVAL, "The parameter \"%.80s\" is not sort, limit or a label of %s.",
                             given->name, plural);
        query->labels[index] = given->value;
    }
    return 0;
}

static ssize_t read_listing(void *listing, UNUSED uint64_t position, char *output, size_t size)
{
    ssize_t length = listing_read(listing, output, size);

    return length > 0    ? length
           : length == 0 ? MHD_CONTENT_READER_END_OF_STREAM
                         : MHD_CONTENT_READER_END_WITH_ERROR;
}

static void free_listing(void *listing)
{
    listing_free(listing);
}

static Outcome reply_listing(const Model *model, Connection *connection, const char *method, SubjectKind kind,
                             const Parameters *parameters)
{
    ListingQuery query = { .kind = kind, .sort = FIELD_CONSUMPTION, .limit = SIZE_MAX };
    Error error;

    for (size_t i = 0; i < parameters->count; i++)
        if (parse_listing_parameter(&query, &parameters->items[i], &error) < 0)
            return reply_error(connection, MHD_HTTP_BAD_REQUEST, "%s", error.message);

    Listing *listing = listing_new(model, &query);
    if (!listing)
        return MHD_NO;
    Response *response = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, LISTING_BLOCK_BYTES,
                                                           read_listing, listing, free_listing);
    if (!response)
        listing_free(listing);
    /* libmicrohttpd 0.9.75 sends a closing chunk even after HEAD, so that reply must not be chunked. */
    else if (streq(method, MHD_HTTP_METHOD_HEAD))
        MHD_set_response_options(response, MHD_RF_HTTP_VERSION_1_0_ONLY, MHD_RO_END);
    return reply(connection, MHD_HTTP_OK, response_set_type(response, CONTENT_TYPE_JSON));
}

static Outcome reply_subject(const Model *model, Connection *connection, SubjectKind kind, const char *key,
                             SubjectRenderer *render)
{
    CLEANUP(buffer_done) Buffer body = { 0 };
    Json json = { .output = &body };

    if (kind == SUBJECT_PROCESS && proc_pid_from_name(key) == 0)
        return reply_error(connection, MHD_HTTP_BAD_REQUEST, "\"%.80s\" is not a PID.", key);
    const Subject *subject = model_find(model, kind, key);
    if (!subject)
        return reply_error(connection, MHD_HTTP_NOT_FOUND, "There is no %s %.200s.",
                           subject_names[kind].singular, key);

    json_open_object(&json, NULL);
    render_time(&json, model);
    render(&json, model, subject);
    json_close_object(&json);
    buffer_append_text(&body, "\n");
    return reply(connection, MHD_HTTP_OK, response_from_buffer(&body, CONTENT_TYPE_JSON));
}

static Outcome reply_history(const Model *model, Connection *connection, const Parameters *parameters)
{
    const char *name = parameter(parameters, "subject");
    int kind = name ? subject_kind_from_name(name) : -1;

    if (kind < 0)
        return reply_error(connection, MHD_HTTP_BAD_REQUEST,
                           "The parameter \"subject\" must be process, group, cgroup or host.");

    /* All of a subject's labels may be passed back, though the first is enough. */
    for (size_t i = 0; i < parameters->count; i++) {
        const char *label = parameters->items[i].name;
        if (!streq(label, "subject") && subject_label_index(kind, label) < 0)
            return reply_error(connection, MHD_HTTP_BAD_REQUEST,
                               "The parameter \"%.80s\" is not a label of a %s.", label, name);
    }
    const char *key_name = subject_types[kind]->label_names[0];
    const char *key = key_name ? parameter(parameters, key_name) : "";
    if (!key)
        return reply_error(connection, MHD_HTTP_BAD_REQUEST,
                           "The history of a %s needs the parameter \"%s\".", name, key_name);
    return reply_subject(model, connection, kind, key, render_history);
}

static Outcome reply_one(const Model *model, Connection *connection, SubjectKind kind, const char *key,
                         const Parameters *parameters)
{
    if (parameters->count > 0)
        return reply_error(connection, MHD_HTTP_BAD_REQUEST, "This route takes no parameter \"%.80s\".",
                           parameters->items[0].name);
    return reply_subject(model, connection, kind, key, render_subject);
}

Outcome api_reply(const Model *model, Connection *connection, const char *method, const char *path)
{
    Parameters parameters = { 0 };

    MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, add_parameter, &parameters);
    if (parameters.problem)
        return reply_error(connection, MHD_HTTP_BAD_REQUEST, "%s", parameters.problem);

    if (streq(path, "history"))
        return reply_history(model, connection, &parameters);
    if (streq(path, "host"))
        return reply_one(model, connection, SUBJECT_HOST, "", &parameters);
    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        if (subject_names[kind].plural && streq(path, subject_names[kind].plural))
            return reply_listing(model, connection, method, kind, &parameters);

    const char *pid = skip_prefix(path, "processes/");
    if (pid && *pid && !strchr(pid, '/'))
        return reply_one(model, connection, SUBJECT_PROCESS, pid, &parameters);
    return reply_error(connection, MHD_HTTP_NOT_FOUND, "There is no route " API_PREFIX "%.80s.", path);
}
