/* What the keys of memmon top do. */

#include <limits.h>
#include <wchar.h>
#include <wctype.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/top/table.h"
#include "cli/top/top.h"

enum {
    ESCAPE = 0x1b,
    DELETE = 0x7f,
    CONTROL_L = 0x0c,
    CONTROL_U = 0x15,
};

const SubjectKind top_tabs[TOP_TAB_COUNT] = { SUBJECT_PROCESS, SUBJECT_GROUP, SUBJECT_CGROUP, SUBJECT_POOL };

static bool is_enter(Key key)
{
    return key.character == '\n' || key.character == '\r' || key.code == KEY_ENTER;
}

static bool is_backspace(Key key)
{
    return key.character == '\b' || key.character == DELETE || key.code == KEY_BACKSPACE;
}

/* How many lines the key moves by. */
static int motion_of(Key key, int page)
{
    if (key.code == KEY_DOWN || key.character == 'j')
        return 1;
    if (key.code == KEY_UP || key.character == 'k')
        return -1;
    if (key.code == KEY_NPAGE || key.character == ' ')
        return page;
    if (key.code == KEY_PPAGE)
        return -page;
    return key.code == KEY_END ? TOP_MAX_ROWS : key.code == KEY_HOME ? -TOP_MAX_ROWS : 0;
}

static void ask_anew(Top *top)
{
    top->question++;
    top->wants_fetch = true;
}

static void start_from_the_top(Top *top)
{
    top->query.first = top->query.selected = 0;
    top->query.followed.query[0] = '\0';
    ask_anew(top);
}

static void select_row(Top *top, int index)
{
    TopQuery *query = &top->query;
    int first = query->first, last = cJSON_GetArraySize(top->list.rows) - 1;

    query->selected = MAX(0, MIN(index, last));
    top_identify(query->kind, cJSON_GetArrayItem(top->list.rows, query->selected), &query->followed);
    top_settle(query, top->list.rows);
    top->wants_fetch |= query->first != first;
}

static void open_tab(Top *top, int index)
{
    TopQuery *query = &top->query;

    query->kind = top_tabs[(index + TOP_TAB_COUNT) % TOP_TAB_COUNT];
    if (!field_applies(query->sort, query->kind)) {
        query->sort = FIELD_CONSUMPTION;
        query->ascending = false;
    }
    top_snapshot_done(&top->list);
    start_from_the_top(top);
}

static void open_detail(Top *top)
{
    select_row(top, top->query.selected);
    if (!top->query.followed.query[0])
        return;
    top_snapshot_done(&top->detail);
    top->query.in_detail = true;
    top->subject_gone = false;
    top->detail_skipped = 0;
    ask_anew(top);
}

static void press_in_filter(Top *top, Key key)
{
    char *filter = top->query.filter;
    size_t length = strlen(filter);

    top->typing = !is_enter(key) && key.character != ESCAPE;
    if (key.character == ESCAPE || key.character == CONTROL_U) {
        length = 0;
    } else if (is_backspace(key)) {
        while (length > 0 && (filter[--length] & 0xc0) == 0x80)
            ;
    } else if (iswprint(key.character) && (key.character < 0x80 || terminal_is_utf8()) &&
               length + MB_LEN_MAX < TOP_FILTER_SIZE) {
        int added = wctomb(filter + length, (wchar_t)key.character);
        length += (size_t)MAX(added, 0);
    } else {
        return;
    }
    filter[length] = '\0';
    start_from_the_top(top);
}

/* Returns whether the key is one for that. */
static bool travel(Top *top, Key key)
{
    static const struct {
        unsigned character;
        double seconds;
    } steps[] = {
        { ',', -10 },           { '.', 10 },           { '[', -MINUTE_SECONDS }, { ']', MINUTE_SECONDS },
        { '{', -HOUR_SECONDS }, { '}', HOUR_SECONDS }, { 'n', INFINITY },
    };
    double now = clock_seconds(CLOCK_REALTIME);
    TopQuery *query = &top->query;

    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        if ((unsigned)key.character != steps[i].character)
            continue;

        double at = (query->at ?: floor(now)) + steps[i].seconds;
        query->at = at < now - 1 ? fmax(at, 1) : 0;
        query->sort = query->at > 0 ? FIELD_CONSUMPTION : query->sort;
        ask_anew(top);
        return true;
    }
    return false;
}

static void press_in_detail(Top *top, Key key)
{
    top->detail_skipped += motion_of(key, top->query.page);
    if (key.character == ESCAPE || key.code == KEY_LEFT || is_enter(key) || is_backspace(key)) {
        top->query.in_detail = false;
        ask_anew(top);
    }
}

static void press_in_list(Top *top, Key key)
{
    TopQuery *query = &top->query;
    int motion = motion_of(key, query->page), tab = 0;

    while (tab < TOP_TAB_COUNT - 1 && top_tabs[tab] != query->kind)
        tab++;
    if (key.code == KEY_HOME) {
        start_from_the_top(top);
    } else if (key.code == KEY_END) {
        /* The last row may not have been fetched yet. */
        start_from_the_top(top);
        query->selected = TOP_MAX_ROWS;
    } else if (motion != 0) {
        select_row(top, query->selected + motion);
    } else if (is_enter(key)) {
        open_detail(top);
    } else if (key.character == '\t' || key.code == KEY_RIGHT) {
        open_tab(top, tab + 1);
    } else if (key.code == KEY_BTAB || key.code == KEY_LEFT) {
        open_tab(top, tab - 1);
    } else if (key.character >= '1' && key.character < '1' + TOP_TAB_COUNT) {
        open_tab(top, (int)key.character - '1');
    } else if ((key.character == 's' || key.character == 'S') && query->at == 0) {
        top_step_sort(query, key.character == 's' ? 1 : -1);
        start_from_the_top(top);
    } else if (key.character == 'r') {
        query->ascending = !query->ascending;
        start_from_the_top(top);
    } else if (key.character == '/') {
        top->typing = true;
    } else if (key.character == ESCAPE && query->filter[0]) {
        query->filter[0] = '\0';
        start_from_the_top(top);
    }
}

bool top_press(Top *top, Key key)
{
    if (key.code == KEY_RESIZE || key.character == CONTROL_L)
        clearok(curscr, true);
    else if (top->typing)
        press_in_filter(top, key);
    else if (key.character == 'q')
        return false;
    else if (travel(top, key))
        return true;
    else if (top->query.in_detail)
        press_in_detail(top, key);
    else
        press_in_list(top, key);
    return true;
}
