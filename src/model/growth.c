#include "model/growth.h"

#include <math.h>

#include "model/site.h"

enum {
    /* The largest at each time scale. */
    MAX_FALLERS = 64,
    MAX_RISERS = 256,
};

/* Objects whose mean sizes differ by less than this factor may be of one kind. */
#define SIZE_TOLERANCE 1.25

/* In standard errors. A smaller fall may be chance, and counts only against close kin. */
#define SURE_FALL 2

/* A stack that has freed nothing is excused only if memory from before its agent has made room for this much.
 */
#define MIN_EXCUSED_SHARE 0.75

/* Chance may have made a fall look this many times too small. */
#define DOUBT_PER_BYTE 4

#define MAIN_SHARE 0.5

/* More than any other signs of kinship add up to. */
#define SAME_LINE_SCORE 1000

typedef struct Movers {
    Stack *items[MAX_RISERS];
    size_t count;
} Movers;

static double rise_of(const Stack *stack, int scale)
{
    return stack->climb.rises[scale];
}

/* Those that have moved furthest in the direction of `sign`, in that order. */
static void find_movers(const Profile *profile, int scale, double sign, size_t max, Movers *ret)
{
    ret->count = 0;
    for (Stack *stack = profile->stacks.items; stack < profile->stacks.items + profile->stacks.count;
         stack++) {
        double distance = sign * rise_of(stack, scale);

        if (distance <= 0 || (sign < 0 && !climb_never_rose(&stack->climb, scale)) ||
            (ret->count == max && distance <= sign * rise_of(ret->items[max - 1], scale)))
            continue;

        size_t place = ret->count < max ? ret->count++ : max - 1;
        for (; place > 0 && sign * rise_of(ret->items[place - 1], scale) < distance; place--)
            ret->items[place] = ret->items[place - 1];
        ret->items[place] = stack;
    }
}

/* Native frames have no names yet, so only an agent's own names can show that a line is the user's. */
static unsigned count_common_frames(const Profile *profile, const Stack *a, const Stack *b, bool *ret_has_own)
{
    const Node *nodes = profile->nodes.items;
    unsigned count = 0;

    *ret_has_own = false;
    for (uint32_t i = a->node, j = b->node; i != 0 && j != 0 && nodes[i].location == nodes[j].location;
         i = nodes[i].parent, j = nodes[j].parent, count++) {
        const Location *location = &profile->locations.items[nodes[i].location];
        const Module *module = &profile->modules.items[location->module];

        *ret_has_own =
            *ret_has_own || (module->named && !line_is_library(module->path, location_line(location, 0)));
    }
    return count;
}

static bool have_one_size(const Stack *a, const Stack *b)
{
    double first = a->born.bytes * b->born.objects, second = b->born.bytes * a->born.objects;

    return a->marks == b->marks && fmax(first, second) <= SIZE_TOLERANCE * fmin(first, second);
}

/* How much of its memory it has replaced. A leak replaces none. */
static double turnover(const Stack *stack)
{
    return stack->replaced_bytes / fmax(stack->born.bytes, 1);
}

/* 0 if there is too little to link them. Any one sign alone is common by chance. */
static double kinship(const Profile *profile, const Stack *faller, const Stack *riser, bool is_sure)
{
    bool share_line, frees = turnover(riser) > 0;
    unsigned frames = count_common_frames(profile, faller, riser, &share_line);

    /* V8 tells no sizes, and it counts a function under its caller once it has inlined it. So memory may move
     * between any two of its stacks. */
    if (faller->born.objects == 0 && riser->born.objects == 0)
        return 2 * frames + 1 + turnover(riser);

    /* One line of a script makes objects of many sizes. */
    if (share_line && faller->marks == riser->marks)
        return SAME_LINE_SCORE + 2 * frames + turnover(riser);

    bool is_like = have_one_size(faller, riser);

    return (is_like || frees) && is_like + frees + (frames > 0) + is_sure >= 2
               ? 2 * frames + is_like + turnover(riser)
               : 0;
}

/* Returns what it has used of the fall. The two were sampled apart, so their difference is uncertain. */
static double offset(const Profile *profile, Stack *riser, const ClimbEvidence *fall, int scale, double bytes)
{
    double used = fmin(bytes, rise_of(riser, scale)),
           doubted = fmin(DOUBT_PER_BYTE * used, rise_of(riser, scale));

    climb_add_share(&riser->climb, fall, 1U << scale, used / -fall->rises[scale]);
    riser->climb.variance =
        fmaxf(riser->climb.variance, (float)fmin(2 * profile->sample_bytes * doubted, 1e37));
    return used;
}

static void offset_faller(const Profile *profile, const Stack *faller, const Movers *risers, int scale)
{
    double left = -rise_of(faller, scale), scores[MAX_RISERS];
    bool is_sure = left > SURE_FALL * sqrtf(faller->climb.variance);

    for (size_t i = 0; i < risers->count; i++)
        scores[i] = kinship(profile, faller, risers->items[i], is_sure);
    /* If its own line has taken over from it, what is left of the fall is chance. */
    for (double least = 1e-9; left > 0;) {
        size_t best = 0;

        for (size_t i = 1; i < risers->count; i++)
            best = scores[i] > scores[best] ? i : best;
        if (scores[best] < least)
            break;
        least = scores[best] >= SAME_LINE_SCORE ? SAME_LINE_SCORE : least;
        scores[best] = 0;
        if (rise_of(risers->items[best], scale) > 0)
            left -= offset(profile, risers->items[best], &faller->climb, scale, left);
    }
}

static int compare_turnover(const void *left, const void *right)
{
    double a = turnover(*(Stack *const *)left), b = turnover(*(Stack *const *)right);

    return (a < b) - (a > b);
}

/* An agent that came late has no stack for the blocks that are being replaced. They show only as a fall in
 * the rest of the process. A block that is never touched is not resident either, hence the second figure. */
static void offset_unseen(const Profile *profile, Movers *risers, int scale)
{
    double left = -profile->unseen[0].rises[scale], left_mapped = -profile->unseen[1].rises[scale];

    qsort(risers->items, risers->count, sizeof(Stack *), compare_turnover);
    for (size_t i = 0; i < risers->count && left > 0; i++) {
        Stack *riser = risers->items[i];
        double rise = rise_of(riser, scale);

        if (rise <= 0 || (turnover(riser) == 0 && fmin(left, left_mapped) < MIN_EXCUSED_SHARE * rise))
            continue;

        double used = offset(profile, riser, &profile->unseen[0], scale, left);
        left -= used;
        left_mapped -= used;
    }
}

/* A stack that also holds a cache is too noisy to show a slow leak. But if the heap's exact size climbs, and
 * one stack has most of that rise, then that stack is why. */
static void lend_certainty(Profile *profile)
{
    for (int scale = CLIMB_SCALES - 1; scale >= 0; scale--) {
        ClimbEvidence whole = { .variance = profile->whole.variance };
        Stack *first = NULL;

        climb_add_share(&whole, &profile->whole, 1U << scale, 1);
        if (climb_rate(&whole) == 0)
            continue;
        for (Stack *stack = profile->stacks.items; stack < profile->stacks.items + profile->stacks.count;
             stack++)
            if (!(stack->marks & TABLE_MARK_MAPPED) &&
                (!first || rise_of(stack, scale) > rise_of(first, scale)))
                first = stack;
        if (first && climb_rate(&first->climb) == 0 &&
            rise_of(first, scale) >= MAIN_SHARE * whole.rises[scale]) {
            double share = fmin(rise_of(first, scale) / whole.rises[scale], 1);

            first->climb = (ClimbEvidence){ .variance = (float)(share * share * whole.variance) };
            climb_add_share(&first->climb, &whole, ~0U, share);
        }
        return;
    }
}

void growth_offset_falls(Profile *profile)
{
    Movers fallers, risers;

    for (int scale = 0; scale < CLIMB_SCALES && profile->stacks.count > 0; scale++) {
        find_movers(profile, scale, 1, MAX_RISERS, &risers);
        if (risers.count == 0)
            continue;
        find_movers(profile, scale, -1, MAX_FALLERS, &fallers);
        for (size_t i = 0; i < fallers.count; i++)
            offset_faller(profile, fallers.items[i], &risers, scale);
        offset_unseen(profile, &risers, scale);
    }
    if (profile->stacks.count > 0)
        lend_certainty(profile);
}
