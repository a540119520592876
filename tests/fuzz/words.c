/* The parsers of a word or a line, and both directions of the symbolizer's protocol. */

#include <math.h>

#include "agent/common/tuning.h"
#include "agent/jvm/names.h"
#include "agent/jvm/options.h"
#include "base/address.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/client/endpoint.h"
#include "fuzz.h"
#include "http/negotiate.h"
#include "ingest/symbolizer.h"
#include "ingest/symbols.h"
#include "model/selection.h"
#include "symbolize/queries.h"

static void fuzz_units(char *text, UNUSED size_t size)
{
    uint64_t count;
    double value, again;

    if (parse_unsigned(text, INT32_MAX, &count) == 0)
        require(parse_decimal(text, &value) == 0 && value == (double)count);
    if (parse_size(text, &value) == 0 && value < 1000 * 1024 * GIB)
        require(parse_size(format_size(value).text, &again) == 0 && fabs(again - value) <= value / 10);
    if (parse_duration(text, &value) == 0)
        require(parse_duration(format_duration(value).text, &again) == 0 &&
                fabs(again - value) <= value / 10 + 0.5);
}

static void fuzz_address(char *text, UNUSED size_t size)
{
    Address address, again;
    Endpoint endpoint;
    Error error;

    if (address_parse(text, &address, &error) == 0)
        require(address_parse(address_format(&address).text, &again, &error) == 0 &&
                address_equal(&address, &again));
    if (endpoint_parse(text, &endpoint, &error) == 0)
        require(skip_prefix(endpoint.url, "http") && endpoint.name[0]);
}

static void fuzz_accept(char *text, UNUSED size_t size)
{
    require(negotiate_format(text) == FORMAT_PROMETHEUS || strcasestr(text, "openmetrics"));
    require(!negotiate_gzip(text) || strcasestr(text, "gzip") || strchr(text, '*'));
}

static void fuzz_agent_options(char *text, UNUSED size_t size)
{
    AgentOptions options = { 0 };
    char problem[OPTIONS_PROBLEM_SIZE];

    require(options_read(text, "/srv/", &options, problem) || is_printable(problem, ""));
    tuning_read_sample_bytes(text, &options.control);
    tuning_read_garbage(text, &options.control);
    require(options.control.sample_bytes <= TABLE_MAX_SAMPLE_BYTES);
    require(options.control.garbage <= TABLE_MAX_GARBAGE);
}

static void fuzz_java_name(char *text, UNUSED size_t size)
{
    Name name = { 0 };

    name_add_type(&name, text);
    name_add_text(&name, text);
    require(name.length == strlen(name.text));
}

static void fuzz_text(char *text, size_t size)
{
    char output[64];

    text_make_valid(output, sizeof output, text);
    require(is_utf8(output) && (size >= sizeof output || is_utf8(text) == streq(output, text)));
    text_make_printable(output, sizeof output, text);
    require(is_printable(output, ""));
    text_resembles(text, "max_interval");
    require(strlen(text_trim(text)) <= size);
}

static void fuzz_queries(char *data, size_t size)
{
    FILE *input = fmemopen(data, size, "r");
    Queries queries = { 0 };

    if (queries_read(&queries, input, &(Error){ "" }) == 0)
        for (size_t i = 0; i < queries.count; i++)
            require(queries_find(&queries, queries.items[i].address) == i);
    free(queries.items);
    fclose(input);
}

/* These two take the place of ingest/symbolizer.c, so that the input can be the program's answer. */
static Symbolizer *running;

int symbolizer_start(Symbolizer *symbolizer, UNUSED sd_event *event, UNUSED const char *procfs_path,
                     UNUSED const Module *module, UNUSED const Buffer *input)
{
    running = symbolizer;
    running->child = (sd_event_source *)symbolizer;
    return 0;
}

void symbolizer_stop(Symbolizer *symbolizer)
{
    symbolizer->child = NULL;
}

static void fuzz_answers(char *data, size_t size)
{
    CLEANUP(profile_freep) Profile *profile = profile_new();
    Symbols *symbols = symbols_new(NULL, "/proc");
    uint32_t module = (uint32_t)profile_module(profile, &(Module){ .path = "/a" }), node = 0;

    for (uint64_t address = 0; address < 3; address++)
        node = (uint32_t)profile_node(profile, node, module, address);
    profile_stack(profile, node, 0)->born = (Amount){ 1, 1 };
    profile_narrow(profile, VIEW_ALL, 1);

    uint64_t ticket = symbols_request(symbols, profile);
    symbolizer_stop(running);
    running->done(&(Buffer){ data, .length = size }, running->context);
    require(symbols_are_ready(symbols, ticket));
    symbols_attach(symbols, profile);
    for (size_t i = 0; i < profile->locations.count; i++) {
        const Symbol *symbol = profile->locations.items[i].symbol;

        for (size_t line = 0; symbol && line < symbol->count; line++)
            require(!strpbrk(symbol->lines[line].function, "\t\n") &&
                    !strpbrk(symbol->lines[line].file, "\t\n"));
    }
    symbols_free(symbols);
}

void fuzz_one(char *data, size_t size)
{
    static FuzzPart *const parts[] = { fuzz_units,     fuzz_address, fuzz_accept,  fuzz_agent_options,
                                       fuzz_java_name, fuzz_text,    fuzz_queries, fuzz_answers };

    fuzz_choose(parts, ARRAY_SIZE(parts), data, size);
}
