#include "cli/output/why.h"

#include "base/cjson.h"
#include "base/text.h"

static const Columns columns = {
    { { "kind", "kind", COLUMN_TEXT },
      { "bytes", "size", COLUMN_BYTES },
      { "growth_bytes_per_second", "growth", COLUMN_BYTES_PER_SECOND } },
    3,
};

static void write_line(Buffer *text, const char *lead, const char *sentence)
{
    char printable[CELL_SIZE];

    text_make_printable(printable, sizeof printable, sentence);
    buffer_printf(text, "%s%s\n", lead, printable);
}

void why_write_parts(Buffer *text, const cJSON *why)
{
    write_line(text, "", member_or_empty(why, "summary"));
    buffer_append_text(text, "\n");
    table_writer.write_list(text, &columns, why, member(why, "parts"));
}

void why_write(Buffer *text, const Writer *writer, const cJSON *why)
{
    if (!writer->abridged) {
        writer->write_list(text, &columns, why, member(why, "parts"));
        return;
    }
    why_write_parts(text, why);
    if (member_text(why, "next"))
        write_line(text, "\nNext: ", member_text(why, "next"));
}
