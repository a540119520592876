/* A flame graph in one SVG file. It has no script and no links, so it is safe to open and to attach; a
 * <title> in each box is its tooltip. */

#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/heap/formats.h"
#include "cli/output/writer.h"

/* In pixels. */
#define GRAPH_WIDTH 1180.0
#define MIN_BOX_WIDTH 0.3
#define LETTER_WIDTH 7.3 /* of a 12-pixel monospace font */
enum {
    MARGIN = 10,
    HEADING_HEIGHT = 54,
    ROW_HEIGHT = 18,
    TEXT_INSET = 3,
};

enum {
    MAX_ROWS = 1024
};

/* The bottom edge is at y = 0, since the height is not known until all is drawn. */
typedef struct Graph {
    Buffer boxes;
    const char *unit; /* after a size */
    double total_weight;
    int rows;
} Graph;

typedef struct Box {
    const char *name;
    size_t name_length;
    double weight_before; /* of all that lies to its left */
    double weight;
    int row;
} Box;

/* The text is printable already, which leaves markup and the two characters that XML forbids. */
static void append_escaped(Buffer *output, const char *text, size_t length)
{
    for (const char *end = text + length; text < end;) {
        uint32_t code_point = 0xfffe;
        size_t size = utf8_decode(text, &code_point);

        if (code_point == '<' || code_point == '>' || code_point == '&')
            buffer_append_text(output, code_point == '<' ? "&lt;" : code_point == '>' ? "&gt;" : "&amp;");
        else if (code_point == 0xfffe || code_point == 0xffff)
            buffer_append_text(output, "&#xfffd;");
        else
            buffer_append(output, text, size);
        text += MAX(size, 1);
    }
}

/* Bytes stand in for letters: a character of several bytes is at most that many letters wide. */
static void append_fitted(Buffer *output, const char *name, size_t length, double width)
{
    CLEANUP(buffer_done) Buffer abridged = { 0 };
    size_t room = (size_t)(width / LETTER_WIDTH), kept = 0;
    uint32_t code_point;

    append_abridged(&abridged, name, length, room);
    const char *text = buffer_text(&abridged);
    if (abridged.length <= room) {
        append_escaped(output, text, abridged.length);
        return;
    }
    for (size_t size; (size = utf8_decode(text + kept, &code_point)) > 0 && kept + size < room;)
        kept += size;
    append_escaped(output, text, kept);
    buffer_append_text(output, "&#x2026;");
}

/* Red to yellow, and the same for a name in every graph, which a seeded hash would not give. */
static unsigned colour_of(const Box *box)
{
    uint32_t hash = 0;

    for (size_t i = 0; i < box->name_length; i++)
        hash = (hash + (unsigned char)box->name[i]) * 2654435761U;
    return (235 + (hash >> 8) % 21) << 16 | (125 + (hash >> 24) % 100) << 8 | (70 + (hash >> 16) % 40);
}

static void draw_box(Graph *graph, const Box *box)
{
    double x = GRAPH_WIDTH * (box->weight_before / graph->total_weight),
           share = box->weight / graph->total_weight, width = GRAPH_WIDTH * share;
    int y = -(box->row + 1) * ROW_HEIGHT;
    Buffer *output = &graph->boxes;

    graph->rows = MAX(graph->rows, box->row + 1);
    buffer_append_text(output, "<g><title>");
    append_escaped(output, box->name, box->name_length);
    buffer_printf(output, " (%s%s, %.1f%%)</title>", format_size(box->weight).text, graph->unit, 100 * share);
    buffer_printf(output, "<rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"#%06x\"/>",
                  x, y, width > 2 ? width - 1 : width, ROW_HEIGHT - 1, colour_of(box));
    if (width >= 2 * TEXT_INSET + 3 * LETTER_WIDTH) {
        buffer_printf(output, "<text x=\"%.2f\" y=\"%d\">", x + TEXT_INSET, y + ROW_HEIGHT - 5);
        append_fitted(output, box->name, box->name_length, width - 2 * TEXT_INSET);
        buffer_append_text(output, "</text>");
    }
    buffer_append_text(output, "</g>\n");
}

/* The paths share their first `offset` bytes, which name the boxes below this row. */
static void draw_row(Graph *graph, const CallPath *paths, size_t count, size_t offset, double weight_before,
                     int row)
{
    for (size_t first = 0, end = 0; first < count && row < MAX_ROWS; first = end) {
        const char *name = paths[first].names + offset;
        Box box = { name, strcspn(name, "\n"), weight_before, 0, row };

        for (; end < count && strncmp(paths[end].names + offset, name, box.name_length + 1) == 0; end++)
            box.weight += paths[end].weight;
        weight_before += box.weight;

        /* A path that has ended leaves a gap: what the function below allocated itself. */
        if (name[0] && GRAPH_WIDTH * (box.weight / graph->total_weight) >= MIN_BOX_WIDTH) {
            draw_box(graph, &box);
            draw_row(graph, paths + first, end - first, offset + box.name_length + 1, box.weight_before,
                     row + 1);
        }
    }
}

/* Breaks it at spaces, and returns the number of rows. */
static int draw_remark(Buffer *output, const char *remark)
{
    CLEANUP(buffer_done) Buffer printable = { 0 };
    size_t room = (size_t)(GRAPH_WIDTH / LETTER_WIDTH);
    int rows = 0;

    append_printable(&printable, remark ?: "");
    for (const char *text = buffer_text(&printable); *text; rows++) {
        const char *space = strnlen(text, room + 1) > room ? memrchr(text, ' ', room + 1) : NULL;
        size_t length = space ? (size_t)(space - text) : strlen(text);

        buffer_printf(output, "<text x=\"%d\" y=\"%d\">", MARGIN,
                      HEADING_HEIGHT + TEXT_INSET + rows * ROW_HEIGHT);
        append_escaped(output, text, length);
        buffer_append_text(output, "</text>\n");
        text += length + (space != NULL);
    }
    output->failed |= printable.failed;
    return rows;
}

static void write_document(Buffer *output, const Graph *graph, const HeapReport *report)
{
    CLEANUP(buffer_done) Buffer remark = { 0 };
    const char *title = report->title;
    int rows = graph->rows + draw_remark(&remark, heap_remark(report));
    int width = (int)GRAPH_WIDTH + 2 * MARGIN, height = HEADING_HEIGHT + rows * ROW_HEIGHT + MARGIN;

    buffer_printf(output,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\""
                  " font-family=\"monospace\" font-size=\"12\">\n"
                  "<style>g>g:hover rect{stroke:#000}</style>\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                  "<text x=\"%d\" y=\"22\" font-weight=\"bold\">",
                  width, height, width, height, MARGIN);
    append_fitted(output, title, strlen(title), GRAPH_WIDTH);
    buffer_printf(output, "</text>\n<text x=\"%d\" y=\"40\" fill=\"#555\">", MARGIN);
    if (graph->rows > 0)
        buffer_printf(output,
                      "The full width is %s%s. Each function stands on its caller; point at one for figures.",
                      format_size(graph->total_weight).text, graph->unit);
    buffer_printf(output, "</text>\n%s<g transform=\"translate(%d %d)\">\n", buffer_text(&remark), MARGIN,
                  height - MARGIN);
    output->failed |= remark.failed;
    buffer_append_text(output, buffer_text(&graph->boxes));
    buffer_append_text(output, "</g>\n</svg>\n");
}

void heap_write_svg(Buffer *output, const HeapReport *report)
{
    CLEANUP(call_paths_done) CallPaths paths = { 0 };
    Graph graph = { .unit = report->is_growth ? "/s" : "" };

    if (call_paths_collect(&paths, report->heap, heap_weight_key(report), true) < 0)
        output->failed = true;
    for (size_t i = 0; i < paths.count; i++)
        graph.total_weight += paths.items[i].weight;
    if (paths.count > 0 && isfinite(graph.total_weight)) {
        draw_box(&graph, &(Box){ "all", strlen("all"), 0, graph.total_weight, 0 });
        draw_row(&graph, paths.items, paths.count, 0, 0, 1);
    }
    write_document(output, &graph, report);
    output->failed |= graph.boxes.failed;
    buffer_done(&graph.boxes);
}
