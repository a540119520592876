/* The screen of memmon top: the host, the tabs, the list or one subject, and the keys. */

#include <stdio.h>

#include "cli/output/writer.h"
#include "cli/top/detail.h"
#include "cli/top/figures.h"
#include "cli/top/table.h"
#include "cli/top/top.h"

enum {
    BODY_Y = 2,
    MIN_LINES = 5,
    MIN_COLUMNS = 20,
    TABS_WIDTH = 46,
};

/* Items that do not fit are left out whole. Returns where the next one goes. */
static int draw_item(int y, int x, Style style, const char *first, const char *second)
{
    if (x + (int)(strlen(first) + 1 + strlen(second)) > COLS)
        return COLS;
    x = terminal_write(y, x, style, first);
    return terminal_write(y, x + 1, style == STYLE_STRONG ? STYLE_PLAIN : style, second) + 2;
}

static void draw_host(const cJSON *host)
{
    Style alert = top_alert_style(host);
    char text[96];

    if (!host)
        return;
    snprintf(text, sizeof text, "%s of %s", top_figure(host, FIELD_CONSUMPTION).text,
             top_figure(host, FIELD_LIMIT).text);
    int x = draw_item(0, 0, STYLE_STRONG, "host",
                      COLS > (int)strlen(text) + 4 ? text : top_figure(host, FIELD_CONSUMPTION).text);
    if (alert != STYLE_PLAIN)
        x = draw_item(0, x, alert, "alert", top_figure(host, FIELD_ALERT).text);
    if (value_is_number(member(host, fields[FIELD_TIME_TO_LIMIT].name)))
        x = draw_item(0, x, STYLE_STRONG, "full in", top_figure(host, FIELD_TIME_TO_LIMIT).text);
    x = draw_item(0, x, STYLE_STRONG, "headroom", top_figure(host, FIELD_HEADROOM).text);
    x = draw_item(0, x, STYLE_STRONG, "processes", top_figure(host, FIELD_PROCESSES).text);
    x = draw_item(0, x, STYLE_STRONG, "swap", top_figure(host, FIELD_SWAP).text);

    ShortText time = format_local_time(member_or_zero(host, "time"), false);
    if (x + (int)strlen(time.text) <= COLS)
        terminal_put(0, x, COLS - x, FIT_RIGHT, STYLE_PLAIN, time.text);
}

static void draw_moment(const Top *top)
{
    int x = draw_item(0, 0, STYLE_WARNING, "PAST", format_local_time(top->query.at, true).text);

    if (top->host)
        x = draw_item(0, x, STYLE_STRONG, "host", top_figure(top->host, FIELD_CONSUMPTION).text);
    x = draw_item(0, draw_item(0, x, STYLE_STRONG, "n", "now"), STYLE_STRONG, ", .", "10 s");
    draw_item(0, draw_item(0, x, STYLE_STRONG, "[ ]", "minute"), STYLE_STRONG, "{ }", "hour");
}

static void draw_tabs(const TopQuery *query)
{
    char text[32];
    int x = 0;

    for (int i = 0; i < TOP_TAB_COUNT; i++) {
        bool is_open = top_tabs[i] == query->kind;

        snprintf(text, sizeof text, is_open ? "[%d %s]" : " %d %s ", i + 1,
                 subject_names[top_tabs[i]].plural);
        if (is_open || COLS >= TABS_WIDTH)
            x = terminal_write(1, x, is_open ? STYLE_CHOSEN : STYLE_PLAIN, text);
    }
    if (query->filter[0])
        terminal_write(1, terminal_write(1, x + 2, STYLE_STRONG, "filter "), STYLE_ACCENT, query->filter);
}

static void draw_title(const Top *top)
{
    const cJSON *row = cJSON_GetArrayItem(top->detail.rows, 0);
    CLEANUP(buffer_done) Buffer text = { 0 };
    SubjectKind kind = top->query.kind;

    row = row ?: cJSON_GetArrayItem(top->list.rows, top->query.selected);
    buffer_printf(&text, " %s%s ", top->subject_gone ? "(gone) " : "", subject_names[kind].singular);
    top_append_name(&text, kind, row);
    if (member(row, "pid"))
        buffer_printf(&text, ", PID %.0f", member_or_zero(row, "pid"));
    if (member_text(row, "user"))
        buffer_printf(&text, ", user %s", member_text(row, "user"));
    if (kind != SUBJECT_CGROUP && member_text(row, "unit"))
        buffer_printf(&text, ", in %s", member_text(row, "unit"));
    terminal_put(1, 0, COLS, FIT_LEFT, STYLE_CHOSEN, buffer_text(&text));
}

static void draw_keys(const Top *top, bool more)
{
    static const char *const in_list[][2] = {
        { "q", "quit" }, { "Enter", "details" }, { "Tab", "next tab" }, { "/", "filter" },
        { "s", "sort" }, { "r", "reverse" },     { "[", "past" },       { "Up/Dn", "move" },
    };
    int y = LINES - 1, x = 0;

    if (top->typing) {
        x = terminal_write(y, terminal_write(y, 0, STYLE_STRONG, "/"), STYLE_PLAIN, top->query.filter);
        x = terminal_write(y, x, STYLE_CHOSEN, " ");
        draw_item(y, draw_item(y, x + 2, STYLE_STRONG, "Enter", "keep"), STYLE_STRONG, "Esc", "clear");
    } else if (top->query.in_detail) {
        x = draw_item(y, draw_item(y, 0, STYLE_STRONG, "q", "quit"), STYLE_STRONG, "Esc", "back");
        draw_item(y, x, STYLE_STRONG, "Up/Dn", more ? "scroll (more below)" : "scroll");
    } else {
        for (size_t i = 0; i < ARRAY_SIZE(in_list); i++)
            x = draw_item(y, x, STYLE_STRONG, in_list[i][0], in_list[i][1]);
    }
}

static void draw_problem(const Top *top)
{
    char text[sizeof top->problem.message + 64];

    snprintf(text, sizeof text, "Stale since %s, retrying: %s",
             format_local_time(member_or_zero(top->host, "time"), false).text, top->problem.message);
    terminal_put(0, 0, COLS, FIT_LEFT, STYLE_CRITICAL, text);
}

void top_draw(Top *top)
{
    int height = LINES - BODY_Y - 1, page = MAX(height - 1, 1);
    bool more = false;

    if (top->query.page != page) {
        top->query.page = page;
        top->wants_fetch = true;
        top_settle(&top->query, top->list.rows);
    }
    erase();
    if (LINES < MIN_LINES || COLS < MIN_COLUMNS) {
        terminal_write(0, 0, STYLE_PLAIN, "Too small; q quits");
        refresh();
        return;
    }
    if (top->problem.message[0])
        draw_problem(top);
    else if (top->query.at > 0)
        draw_moment(top);
    else
        draw_host(top->host);
    if (top->query.in_detail) {
        draw_title(top);
        more = top_draw_detail(BODY_Y, height, top->query.kind, &top->detail, &top->detail_skipped);
    } else {
        draw_tabs(&top->query);
        top_draw_table(BODY_Y, &top->query, top->list.rows);
        terminal_write(BODY_Y + 1, 1, STYLE_PLAIN, top->list.gap.message);
    }
    draw_keys(top, more);
    refresh();
}
