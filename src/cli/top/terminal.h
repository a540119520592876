/* The terminal of memmon top. All text reaches it through terminal_put(), which makes it printable. */
#pragma once

#define NCURSES_WIDECHAR 1
#include <curses.h>

#include "base/error.h"

typedef enum Style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_CHOSEN,
    STYLE_ACCENT,
    STYLE_WARNING,
    STYLE_CRITICAL,
} Style;

typedef enum Fit {
    FIT_LEFT,
    FIT_RIGHT,
    FIT_TAIL, /* at the left, but it is the start of a long text that is cut */
} Fit;

/* A character, or one of curses' KEY_ codes. */
typedef struct Key {
    wint_t character;
    wint_t code;
} Key;

int terminal_check(Error *error);
int terminal_open(Error *error);

/* Restores the terminal. If a signal asked for the end, it then takes its course. */
void terminal_close(void);

bool terminal_is_utf8(void);

/* Waits for a key, a signal or the time. Returns false if the program is to end. */
bool terminal_wait(int milliseconds);

/* Returns false if no key is waiting. */
bool terminal_read(Key *ret);

/* Fills `width` cells, or as many as the line has left. Text that does not fit is cut, and marked so. */
void terminal_put(int y, int x, int width, Fit fit, Style style, const char *text);

/* Returns the column that follows the text. */
int terminal_write(int y, int x, Style style, const char *text);
