/* The description of the API: src/web/openapi.json, completed with what the code knows already.
 *
 * - Each field becomes a schema under its own name, which the file may refer to.
 * - A string with "x-fields-of": KIND gets the names of that kind's labels and fields as its values.
 * - An object with it gets the fields as properties. Those in the schema Room are left out, since the process
 *   in an incident lacks them.
 * - A schema that has properties and no "required" requires them all. */
#pragma once

#include "http/reply.h"

Outcome openapi_reply(Connection *connection);
