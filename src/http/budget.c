#include "http/budget.h"

#include "base/clock.h"
#include "model/profile.h"

#define SHORT_SECONDS 1

/* Each use has a share of its own, so that readers of one cannot starve another. One reply by itself always
 * fits, since the size of a scrape or of a list is the operator's choice. */
static const size_t limits[USE_COUNT] = {
    [USE_PROFILE] = PROFILE_MAX_BYTES,
    [USE_BASELINE] = 2 << 20,
    [USE_ANSWER] = 8 << 20,
    [USE_SCRAPE] = 4 << 20,
};

void charge_set(Charge *charge, Use use, size_t bytes)
{
    Budget *budget = charge->budget;

    budget->held_bytes[charge->use] -= charge->bytes;
    budget->held_bytes[use] += bytes;
    budget->health->reply_bytes += bytes - charge->bytes;
    *charge = (Charge){ budget, use, bytes };
}

void charge_release(Charge *charge)
{
    charge_set(charge, charge->use, 0);
}

bool charge_try(Charge *charge, Use use, size_t bytes)
{
    Budget *budget = charge->budget;
    size_t others = budget->held_bytes[use] - (charge->use == use ? charge->bytes : 0);
    bool fits = others + bytes <= limits[use] || (use != USE_BASELINE && others == 0);

    if (fits)
        charge_set(charge, use, bytes);
    else
        budget_note_shortage(budget);
    return fits;
}

void budget_note_shortage(Budget *budget)
{
    budget->short_until = clock_seconds(CLOCK_MONOTONIC) + SHORT_SECONDS;
}

bool budget_is_short(const Budget *budget)
{
    return clock_seconds(CLOCK_MONOTONIC) < budget->short_until;
}
