#include "render/exposition.h"

#include <math.h>

void exposition_family(Exposition *exposition, const char *name, const char *help)
{
    exposition->name = name;
    exposition->help = help;
}

static void write_header(Exposition *exposition)
{
    const char *name = exposition->name, *suffix = strrchr(name, '_');
    bool counter = suffix && streq(suffix, "_total");

    /* OpenMetrics names a counter's family without the suffix. */
    int length =
        counter && exposition->format == FORMAT_OPENMETRICS ? (int)(suffix - name) : (int)strlen(name);
    buffer_printf(exposition->output, "# HELP %.*s %s\n# TYPE %.*s %s\n", length, name, exposition->help,
                  length, name, counter ? "counter" : "gauge");
    exposition->help = NULL;
}

void exposition_sample(Exposition *exposition, const char *labels, double value, unsigned decimals)
{
    Buffer *output = exposition->output;

    if (!isfinite(value))
        return;
    if (exposition->help)
        write_header(exposition);
    buffer_append_text(output, exposition->name);
    if (labels[0]) {
        buffer_append_text(output, "{");
        buffer_append_text(output, labels);
        buffer_append_text(output, "}");
    }
    buffer_append_text(output, " ");
    buffer_append_number(output, value, decimals);
    buffer_append_text(output, "\n");
}

void exposition_end(Exposition *exposition)
{
    if (exposition->format == FORMAT_OPENMETRICS)
        buffer_append_text(exposition->output, "# EOF\n");
}

/* These three are the only escapes that the formats know; "\t" would fail the scrape. */
void exposition_append_label(Buffer *labels, size_t start, const char *name, const char *value)
{
    if (!value[0])
        return;
    buffer_printf(labels, "%s%s=\"", labels->length > start ? "," : "", name);
    for (;; value++) {
        size_t plain = strcspn(value, "\\\"\n");
        buffer_append(labels, value, plain);
        value += plain;
        if (!*value)
            break;
        buffer_append_text(labels, *value == '\n' ? "\\n" : *value == '"' ? "\\\"" : "\\\\");
    }
    buffer_append_text(labels, "\"");
}
