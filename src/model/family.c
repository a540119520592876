#include "model/family.h"

#include <math.h>

static void end_table(Profile *profile)
{
    for (size_t i = 0; profile->shares && i < profile->stacks.count; i++) {
        Stack *stack = &profile->stacks.items[i];

        stack->shared.most = fmax(stack->shared.most, stack->shared.in_table);
        stack->shared.in_table = 0;
    }
}

void family_end(Profile *profile)
{
    end_table(profile);
    for (size_t i = 0; profile->shares && i < profile->stacks.count; i++) {
        Stack *stack = &profile->stacks.items[i];
        double bytes = fmax(stack->shared.most - stack->shared.in_parents, 0);

        if (bytes > 0 && stack->shared.object_bytes > 0) {
            stack->born.bytes += bytes;
            stack->born.objects += bytes / stack->shared.object_bytes;
            profile->live_bytes += bytes;
        }
        memset(&stack->shared, 0, sizeof stack->shared);
    }
    profile->shares = false;
}

void family_begin_table(Profile *profile, uint64_t family)
{
    (family == profile->family ? end_table : family_end)(profile);
    profile->family = family;
}

void family_add_inherited(Profile *profile, Stack *stack, Amount live)
{
    if (live.bytes == 0)
        return;
    profile->live_bytes = fmax(profile->live_bytes - live.bytes, 0);
    if (profile->is_of_exited)
        return;
    profile->shares = true;
    stack->shared.in_table += live.bytes;
    stack->shared.object_bytes = live.bytes / fmax(live.objects, 1);
}

void family_add_parents(Profile *profile, Stack *stack, Amount live)
{
    profile->shares = true;
    stack->shared.in_table += live.bytes;
    stack->shared.in_parents += live.bytes;
}
