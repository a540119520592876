#include "cli/top/table.h"

#include <stdio.h>

#include "cli/top/figures.h"

typedef enum Content {
    CONTENT_FIELD,
    CONTENT_PID,
    CONTENT_USER,
    CONTENT_NAME,
    CONTENT_SPARKLINE,
} Content;

typedef struct TableColumn {
    const char *title;
    int width; /* with the gap before it, and room for the mark of the order; the name may get more */
    int rank;  /* the highest is the first to go on a narrow terminal */
    Content content;
    FieldId field;
} TableColumn;

static const TableColumn table[] = {
    { "PID", 8, 3, CONTENT_PID, 0 },
    { "USER", 10, 12, CONTENT_USER, 0 },
    { "NAME", 16, 0, CONTENT_NAME, 0 },
    { "CONSUMPTION", 13, 1, CONTENT_FIELD, FIELD_CONSUMPTION },
    { "HISTORY", 11, 6, CONTENT_SPARKLINE, 0 },
    { "PEAK", 11, 11, CONTENT_FIELD, FIELD_PEAK },
    { "PROCESSES", 11, 7, CONTENT_FIELD, FIELD_PROCESSES },
    { "GROWING", 9, 8, CONTENT_FIELD, FIELD_GROWING_PROCESSES },
    { "GROWTH", 13, 10, CONTENT_FIELD, FIELD_GROWTH },
    { "HEADROOM", 11, 4, CONTENT_FIELD, FIELD_HEADROOM },
    { "TO-LIMIT", 10, 5, CONTENT_FIELD, FIELD_TIME_TO_LIMIT },
    { "ALERT", 9, 2, CONTENT_FIELD, FIELD_ALERT },
};

enum {
    COLUMN_COUNT = ARRAY_SIZE(table),
    MAX_RANK = 12,
    PATH_EXTRA = 10, /* what the name of a cgroup has first claim to */
    MAX_NAME_EXTRA = 44,
    MAX_SPARKLINE_EXTRA = 30,
};

static bool applies(const TableColumn *column, SubjectKind kind)
{
    if (column->content == CONTENT_FIELD)
        return field_applies(column->field, kind);
    if (column->content == CONTENT_PID)
        return kind == SUBJECT_PROCESS || kind == SUBJECT_POOL;
    return column->content != CONTENT_USER || kind == SUBJECT_PROCESS;
}

static bool is_sorted_by(const TableColumn *column, const TopQuery *query)
{
    return column->content == CONTENT_FIELD && column->field == query->sort;
}

void top_step_sort(TopQuery *query, int step)
{
    int i = 0;

    while (i < COLUMN_COUNT - 1 && !is_sorted_by(&table[i], query))
        i++;
    do
        i = (i + step + COLUMN_COUNT) % COLUMN_COUNT;
    while (table[i].content != CONTENT_FIELD || !applies(&table[i], query->kind));
    query->sort = table[i].field;
    query->ascending = query->sort == FIELD_HEADROOM || query->sort == FIELD_TIME_TO_LIMIT;
}

/* A width of 0 leaves the column out. The name and the sorted column are always there. */
static void lay_out(const TopQuery *query, int *widths)
{
    int room = COLS, name = 0, sparkline = 0;

    for (int rank = 0; rank <= MAX_RANK; rank++)
        for (int i = 0; i < COLUMN_COUNT; i++) {
            const TableColumn *column = &table[i];
            bool is_path = column->content == CONTENT_NAME && query->kind == SUBJECT_CGROUP;

            name = column->content == CONTENT_NAME ? i : name;
            sparkline = column->content == CONTENT_SPARKLINE ? i : sparkline;
            if (rank == (is_sorted_by(column, query) ? 0 : column->rank) && applies(column, query->kind) &&
                (rank == 0 || column->width <= room)) {
                widths[i] = column->width + (is_path ? PATH_EXTRA : 0);
                room -= widths[i];
            }
        }

    int extra =
        widths[sparkline] > 0 && query->kind != SUBJECT_CGROUP ? MIN(room / 3, MAX_SPARKLINE_EXTRA) : 0;
    widths[sparkline] += extra;
    widths[name] = MAX(widths[name] + MIN(room - extra, MAX_NAME_EXTRA), 2);
}

static Fit fit_of(const TableColumn *column, SubjectKind kind)
{
    if (column->content == CONTENT_NAME && kind == SUBJECT_CGROUP)
        return FIT_TAIL;
    return column->content == CONTENT_FIELD || column->content == CONTENT_PID ? FIT_RIGHT : FIT_LEFT;
}

static void append_title(Buffer *text, const TableColumn *column, const TopQuery *query)
{
    if (is_sorted_by(column, query) && terminal_is_utf8())
        buffer_append_text(text, query->ascending ? "▲" : "▼");
    else if (is_sorted_by(column, query))
        buffer_append_text(text, query->ascending ? "^" : "v");
    buffer_append_text(text, column->title);
}

static void append_cell(Buffer *text, const TableColumn *column, int width, SubjectKind kind,
                        const cJSON *row)
{
    switch (column->content) {
    case CONTENT_FIELD:
        buffer_append_text(text, top_figure(row, column->field).text);
        break;
    case CONTENT_PID:
        buffer_printf(text, "%.0f", member_or_zero(row, "pid"));
        break;
    case CONTENT_USER:
        buffer_append_text(text, member_text(row, "user") ?: "-");
        break;
    case CONTENT_NAME:
        top_append_name(text, kind, row);
        break;
    case CONTENT_SPARKLINE:
        top_append_sparkline(text, row, width);
        break;
    }
}

/* A NULL row stands for the heading. */
static void draw_row(int y, const TopQuery *query, const int *widths, const cJSON *row, Style style)
{
    CLEANUP(buffer_done) Buffer text = { 0 };

    terminal_put(y, 0, COLS, FIT_LEFT, style, "");
    for (int i = 0, x = 1; i < COLUMN_COUNT; x += widths[i++]) {
        const TableColumn *column = &table[i];
        bool is_accented = column->content == CONTENT_SPARKLINE && style == STYLE_PLAIN;

        if (widths[i] == 0)
            continue;
        buffer_clear(&text);
        if (row)
            append_cell(&text, column, widths[i] - 1, query->kind, row);
        else
            append_title(&text, column, query);
        terminal_put(y, x, widths[i] - 1, fit_of(column, query->kind), is_accented ? STYLE_ACCENT : style,
                     buffer_text(&text));
    }
}

static void explain_emptiness(int y, const TopQuery *query)
{
    static const char *const reasons[SUBJECT_KIND_COUNT] = {
        [SUBJECT_CGROUP] = "; \"memmon doctor\" says why",
        [SUBJECT_POOL] = "; they come from JVMs and from programs that have an agent",
    };
    char text[128];

    snprintf(text, sizeof text, "There are no %s%s.", subject_names[query->kind].plural,
             query->filter[0] ? " that match the filter" : reasons[query->kind] ?: "");
    terminal_write(y, 1, STYLE_PLAIN, text);
}

void top_draw_table(int y, const TopQuery *query, const cJSON *rows)
{
    const cJSON *row = cJSON_GetArrayItem(rows, query->first);
    int widths[COLUMN_COUNT] = { 0 };

    lay_out(query, widths);
    draw_row(y, query, widths, NULL, STYLE_STRONG);
    if (rows && !row)
        explain_emptiness(y + 1, query);
    for (int i = 0; row && i < query->page; i++, row = row->next)
        draw_row(y + 1 + i, query, widths, row,
                 query->first + i == query->selected ? STYLE_CHOSEN : top_alert_style(row));
}
