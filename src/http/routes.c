#include "http/routes.h"

#include "http/api.h"

/* The links are relative so that they work behind a proxy. */
static const char index_page[] =
    "<!doctype html>\n<title>memmond</title>\n<h1>memmond " PACKAGE_VERSION "</h1>\n"
    "<ul>\n"
    "<li><a href=\"metrics\">Metrics</a>\n"
    "<li><a href=\"api/v1/host\">Host</a>\n"
    "<li><a href=\"api/v1/cgroups\">Cgroups</a>\n"
    "<li><a href=\"api/v1/groups\">Groups</a>\n"
    "<li><a href=\"api/v1/processes?limit=20\">Largest processes</a>\n"
    "</ul>\n";

Outcome routes_reply(Routes *routes, Connection *connection, const char *method, const char *path)
{
    if (!streq(method, MHD_HTTP_METHOD_GET) && !streq(method, MHD_HTTP_METHOD_HEAD))
        return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
                     response_add_header(response_from_error("Only GET and HEAD are allowed."),
                                         MHD_HTTP_HEADER_ALLOW, "GET, HEAD"));
    if (streq(path, "/-/healthy"))
        return reply_text(connection, CONTENT_TYPE_TEXT, "memmond is healthy.\n");
    if (routes->model->health.polls == 0)
        return reply_error(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "The first poll has not finished.");

    if (streq(path, "/metrics"))
        return scrape_reply(&routes->scrapes, routes->model, connection);
    if (skip_prefix(path, API_PREFIX))
        return api_reply(routes->model, connection, method, skip_prefix(path, API_PREFIX));
    if (streq(path, "/-/ready"))
        return reply_text(connection, CONTENT_TYPE_TEXT, "memmond is ready.\n");
    if (streq(path, "/"))
        return reply_text(connection, "text/html; charset=utf-8", index_page);
    return reply_error(connection, MHD_HTTP_NOT_FOUND, "There is no route %.80s.", path);
}
