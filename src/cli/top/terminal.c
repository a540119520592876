#include "cli/top/terminal.h"

#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <term.h>
#include <wchar.h>

#include "base/text.h"

enum {
    ESCAPE_DELAY_MS = 50,
    TEXT_SIZE = 4096, /* holds any path */
};

typedef struct WideText {
    wchar_t characters[TEXT_SIZE];
    int count;
    int width;
} WideText;

static const int ending_signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2 };

static volatile sig_atomic_t ending_signal;
static SCREEN *screen;
static bool is_utf8;
static attr_t attributes[STYLE_CRITICAL + 1] = {
    [STYLE_STRONG] = A_BOLD,
    [STYLE_CHOSEN] = A_REVERSE,
    [STYLE_WARNING] = A_BOLD,
    [STYLE_CRITICAL] = A_BOLD,
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value && value[0] ? value : NULL;
}

/* ssh passes on locales that the host lacks. The name still tells what the terminal takes. */
static void choose_locale(void)
{
    const char *name = variable("LC_ALL") ?: variable("LC_CTYPE") ?: variable("LANG") ?: "C";

    if (!setlocale(LC_CTYPE, ""))
        setlocale(LC_CTYPE, strcasestr(name, "UTF-8") || strcasestr(name, "UTF8") ? "C.UTF-8" : "C");
    is_utf8 = streq(nl_langinfo(CODESET), "UTF-8");
}

static void choose_colors(void)
{
    static const short colors[] = {
        [STYLE_ACCENT] = COLOR_CYAN, [STYLE_WARNING] = COLOR_YELLOW, [STYLE_CRITICAL] = COLOR_RED
    };

    if (variable("NO_COLOR") || !has_colors() || start_color() == ERR)
        return;
    short background = use_default_colors() == OK ? -1 : COLOR_BLACK;
    for (Style style = STYLE_ACCENT; style <= STYLE_CRITICAL; style++)
        if (init_pair((short)style, colors[style], background) == OK)
            attributes[style] |= COLOR_PAIR(style);
}

static void note_signal(int number)
{
    ending_signal = number;
}

int terminal_check(Error *error)
{
    if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
        return 0;
    return error_set(error, -ENOTTY,
                     "top needs a terminal, and standard %s is not one; use \"memmon list\" in a script, "
                     "or \"ssh -t\" from afar",
                     isatty(STDOUT_FILENO) ? "input" : "output");
}

static bool can_move_cursor(void)
{
    int status;

    if (setupterm(NULL, STDOUT_FILENO, &status) != OK)
        return false;
    bool can = tigetstr("cup");
    del_curterm(cur_term);
    return can;
}

int terminal_open(Error *error)
{
    if (!can_move_cursor())
        return error_set(error, -ENOTTY,
                         "TERM is \"%.80s\", which is unknown or cannot move the cursor; try TERM=xterm",
                         variable("TERM") ?: "");
    choose_locale();
    for (size_t i = 0; i < ARRAY_SIZE(ending_signals); i++)
        if (signal(ending_signals[i], note_signal) == SIG_IGN)
            signal(ending_signals[i], SIG_IGN);

    screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return error_set(error, -ENOTTY, "cannot set up the terminal");
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    choose_colors();
    return 0;
}

void terminal_close(void)
{
    endwin();
    delscreen(TAKE_POINTER(screen));
    if (ending_signal) {
        signal(ending_signal, SIG_DFL);
        raise(ending_signal);
    }
}

bool terminal_is_utf8(void)
{
    return is_utf8;
}

bool terminal_wait(int milliseconds)
{
    struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

    if (!ending_signal)
        poll(&input, 1, milliseconds);
    return !ending_signal && !(input.revents & (POLLHUP | POLLERR | POLLNVAL));
}

bool terminal_read(Key *ret)
{
    wint_t value = 0;
    int r = get_wch(&value);

    *ret = r == KEY_CODE_YES ? (Key){ .code = value } : (Key){ .character = value };
    return r != ERR;
}

static void widen(WideText *wide, const char *text)
{
    char printable[TEXT_SIZE];
    uint32_t code_point;
    size_t length;

    text_make_printable(printable, sizeof printable, text);
    wide->count = wide->width = 0;
    for (text = printable; *text && (length = utf8_decode(text, &code_point)) > 0; text += length) {
        wchar_t character = (wchar_t)code_point;

        if ((code_point >= 0x80 && !is_utf8) || wcwidth(character) < 0)
            character = L'?';
        /* A leading accent would land on the cell before the text. */
        if (wide->count == 0 && wcwidth(character) == 0)
            continue;
        wide->characters[wide->count++] = character;
        wide->width += wcwidth(character);
    }
}

static void put_wide(int y, int x, int width, Fit fit, Style style, const WideText *text)
{
    const wchar_t *start = text->characters, *end = start + text->count, *mark = is_utf8 ? L"\u2026" : L"~";

    width = MIN(width, COLS - x);
    if (width <= 0 || y < 0 || y >= LINES)
        return;
    bool cut = text->width > width;
    int used = text->width + cut;
    while (used > width && start < end)
        used -= wcwidth(fit == FIT_TAIL ? *start++ : *--end);

    attrset(attributes[style]);
    mvprintw(y, x, "%*s", width, "");
    move(y, fit == FIT_RIGHT ? x + width - used : x);
    if (cut && fit == FIT_TAIL)
        addwstr(mark);
    if (start < end)
        addnwstr(start, (int)(end - start));
    if (cut && fit != FIT_TAIL)
        addwstr(mark);
}

void terminal_put(int y, int x, int width, Fit fit, Style style, const char *text)
{
    WideText wide;

    widen(&wide, text);
    put_wide(y, x, width, fit, style, &wide);
}

int terminal_write(int y, int x, Style style, const char *text)
{
    WideText wide;

    widen(&wide, text);
    put_wide(y, x, wide.width, FIT_LEFT, style, &wide);
    return x + wide.width;
}
