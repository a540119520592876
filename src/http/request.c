#include "http/request.h"

typedef struct Reading {
    Request *request;
    const char *problem;
} Reading;

const char *request_parameter(const Request *request, const char *name)
{
    for (size_t i = 0; i < request->count; i++)
        if (streq(request->parameters[i].name, name))
            return request->parameters[i].value;
    return NULL;
}

static Outcome add_parameter(void *context, UNUSED enum MHD_ValueKind kind, const char *name,
                             size_t name_length, const char *value, size_t value_length)
{
    Reading *reading = context;
    Request *request = reading->request;

    if (name_length == 0 && !value)
        return MHD_YES; /* a stray "&" */
    if (strlen(name) != name_length || (value && strlen(value) != value_length))
        reading->problem = "A parameter holds a NUL character.";
    else if (request_parameter(request, name))
        reading->problem = "A parameter is given twice.";
    else if (request->count == MAX_PARAMETERS)
        reading->problem = "There are more than 16 parameters.";
    else
        request->parameters[request->count++] = (Label){ name, value ? value : "" };
    return reading->problem ? MHD_NO : MHD_YES;
}

const char *request_read_parameters(Request *request)
{
    Reading reading = { request, NULL };

    MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, add_parameter, &reading);
    return reading.problem;
}

const char *request_stray_parameter(const Request *request, const char *const *known)
{
    for (size_t i = 0; i < request->count; i++) {
        const char *const *name = known;

        while (*name && !streq(*name, request->parameters[i].name))
            name++;
        if (!*name)
            return request->parameters[i].name;
    }
    return NULL;
}

const char *request_header(const Request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

bool request_has_body(const Request *request)
{
    const char *length = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);

    return request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING) || (length && !streq(length, "0"));
}
