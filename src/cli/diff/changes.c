#include "cli/diff/changes.h"

#include <math.h>

#include "base/buffer.h"

/* The smaller stacks of a change are never its example. */
enum {
    MAX_CANDIDATES = 32
};

/* Two estimates that are closer than this allows may be of one line. */
#define PAIRING_RISK 0.001

typedef struct Search {
    Changes *changes;
    const SavedHeap *heaps;
    size_t sites;
} Search;

/* Neighbours in the sorted stacks. */
typedef struct Span {
    KeyedStack *first;
    KeyedStack *end;
} Span;

static Span next_span(KeyedStack *first, const KeyedStack *limit, bool whole_site)
{
    KeyedStack *end = first;

    while (end < limit && end->site_key == first->site_key && (whole_site || end->key == first->key))
        end++;
    return (Span){ first, end };
}

static Change sum_up(const Search *search, Span span)
{
    Change change = { .tallies = { { .sample_bytes = search->heaps[BEFORE].sample_bytes },
                                   { .sample_bytes = search->heaps[AFTER].sample_bytes } } };

    for (const KeyedStack *item = span.first; item < span.end; item++) {
        tally_add(&change.tallies[item->side], item->stack->bytes, item->stack->objects);
        change.stacks += item == span.first || item->key != item[-1].key;
    }
    return change;
}

/* Half of the risk is shared equally and half by size, so a thousand small stacks do not blur a large one. */
static double share_of_risk(const Search *search, const Change *change, size_t count)
{
    const Tally *totals = search->changes->totals, *own = change->tallies;

    return 0.5 / (double)count +
           0.5 * (own[BEFORE].bytes + own[AFTER].bytes) / (totals[BEFORE].bytes + totals[AFTER].bytes);
}

static int direction_of(const Change *change)
{
    return change_direction(&change->tallies[BEFORE], &change->tallies[AFTER], change->risk);
}

static int compare_sizes(const void *left, const void *right)
{
    double a = ((const KeyedStack *)left)->stack->bytes, b = ((const KeyedStack *)right)->stack->bytes;

    return (a < b) - (a > b);
}

/* A function may allocate on several lines, whose numbers cannot be matched. So their sizes are: the line to
 * show is the largest that has no equal in the other profile. This reorders the span. */
static const SavedStack *choose_example(const Search *search, Span span, Side side)
{
    KeyedStack *others[MAX_CANDIDATES];
    const SavedStack *largest = NULL;
    size_t count = 0, tried = 0;

    qsort(span.first, (size_t)(span.end - span.first), sizeof *span.first, compare_sizes);
    for (KeyedStack *item = span.first; item < span.end && count < MAX_CANDIDATES; item++)
        if (item->side != side)
            others[count++] = item;
    for (KeyedStack *item = span.first; item < span.end && tried < MAX_CANDIDATES; item++) {
        size_t equal = 0;

        if (item->side != side)
            continue;
        for (; equal < count; equal++) {
            KeyedStack pair[] = { *item, *others[equal] };
            Change difference = sum_up(search, (Span){ pair, pair + 2 });

            difference.risk = PAIRING_RISK;
            if (direction_of(&difference) == 0)
                break;
        }
        if (equal == count)
            return item->stack;
        for (count--; equal < count; equal++)
            others[equal] = others[equal + 1];
        largest = largest ?: item->stack;
        tried++;
    }
    return largest;
}

/* Returns 1 if it is a change and was added, or else 0 or -ENOMEM. */
static int add_if_changed(const Search *search, Span span, bool whole_site)
{
    Changes *changes = search->changes;
    Change change = sum_up(search, span);

    change.risk = whole_site ? SITES_RISK * share_of_risk(search, &change, search->sites)
                             : STACKS_RISK * share_of_risk(search, &change, changes->stacks_compared);
    if (direction_of(&change) == 0)
        return 0;
    if (array_reserve(&changes->found.items, &changes->found.capacity, changes->found.count + 1,
                      sizeof change) < 0)
        return -ENOMEM;

    Side side = change_bytes(change.tallies) > 0 ? AFTER : BEFORE;
    change.heap = &search->heaps[side];
    change.example = choose_example(search, span, side);
    changes->found.items[changes->found.count++] = change;
    return 1;
}

/* Each stack by itself, and then the rest of them together. */
static int search_site(const Search *search, Span site)
{
    Span rest = { site.first, site.first };

    for (Span stack = rest; stack.end < site.end;) {
        stack = next_span(stack.end, site.end, false);

        int r = add_if_changed(search, stack, false);

        if (r < 0)
            return r;
        for (const KeyedStack *item = stack.first; r == 0 && item < stack.end; item++)
            *rest.end++ = *item;
    }
    return rest.end > rest.first ? add_if_changed(search, rest, true) : 0;
}

static int compare_changes(const void *left, const void *right)
{
    double a = change_bytes(((const Change *)left)->tallies),
           b = change_bytes(((const Change *)right)->tallies);

    return (a < 0) - (b < 0) ?: (fabs(a) < fabs(b)) - (fabs(a) > fabs(b));
}

int changes_find(Changes *changes, const SavedHeap heaps[SIDES])
{
    Search search = { changes, heaps, 0 };
    KeyedStacks keyed;

    if (stacks_match(heaps, &keyed) < 0)
        return -ENOMEM;

    CLEANUP(freep) KeyedStack *items = keyed.items;
    Span all = { items, items + keyed.count };
    Change total = sum_up(&search, all);

    memcpy(changes->totals, total.tallies, sizeof changes->totals);
    changes->stacks_compared = total.stacks;
    for (const KeyedStack *item = all.first; item < all.end; item++) {
        changes->nameless_bytes[item->side] += item->is_nameless ? item->stack->bytes : 0;
        search.sites += item == all.first || item->site_key != item[-1].site_key;
    }
    for (Span site = { items, items }; site.end < all.end;) {
        site = next_span(site.end, all.end, true);
        if (search_site(&search, site) < 0)
            return -ENOMEM;
    }
    if (changes->found.count > 0)
        qsort(changes->found.items, changes->found.count, sizeof(Change), compare_changes);
    return 0;
}

void changes_done(Changes *changes)
{
    free(changes->found.items);
}

double changes_detectable_stack_bytes(const Changes *changes)
{
    return detectable_bytes(&(Tally){ .sample_bytes = changes->totals[BEFORE].sample_bytes },
                            &(Tally){ .sample_bytes = changes->totals[AFTER].sample_bytes },
                            STACKS_RISK * 0.5 / (double)(changes->stacks_compared + 1));
}
