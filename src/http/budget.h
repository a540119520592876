/* One bound on the memory of all the replies that are being made or sent, however slowly they are read. Start
 * from `{ health }`. */
#pragma once

#include <stddef.h>

#include "model/health.h"

typedef enum Use {
    USE_PROFILE,  /* and incidents, which hold one */
    USE_BASELINE, /* for ?seconds= */
    USE_ANSWER,   /* any other reply */
    USE_SCRAPE,
    USE_COUNT,
} Use;

typedef struct Budget {
    Health *health;
    size_t held_bytes[USE_COUNT];
    double short_until;
} Budget;

/* One reply's share. Start from `{ budget }`. */
typedef struct Charge {
    Budget *budget;
    Use use;
    size_t bytes;
} Charge;

/* Replaces the charge if that fits, and else notes that the budget is short. */
bool charge_try(Charge *charge, Use use, size_t bytes);

/* Replaces it in any case, for memory that has been taken already. */
void charge_set(Charge *charge, Use use, size_t bytes);
void charge_release(Charge *charge);

/* While something has just had to wait or be refused, slow readers get less time. */
void budget_note_shortage(Budget *budget);
bool budget_is_short(const Budget *budget);
