#include "why/parts.h"

#include <math.h>

double parts_sum(const Parts *parts)
{
    double sum = 0;

    for (PartKind kind = 0; kind < KIND_COUNT; kind++)
        sum += parts->of[kind];
    return sum;
}

PartKind parts_largest(const Parts *parts)
{
    PartKind largest = KIND_NONE;

    for (PartKind kind = 0; kind < KIND_COUNT; kind++)
        if (parts->of[kind] > (largest == KIND_NONE ? 0 : parts->of[largest]))
            largest = kind;
    return largest;
}

double parts_move(Parts *parts, PartKind from, PartKind to, double bytes)
{
    double moved = fmax(fmin(bytes, parts->of[from]), 0);

    parts->of[from] -= moved;
    parts->of[to] += moved;
    return bytes - moved;
}

Parts parts_growth(const Parts *before, const Parts *after, double seconds)
{
    Parts growth = { { 0 } };

    for (PartKind kind = 0; seconds > 0 && kind < KIND_COUNT; kind++)
        growth.of[kind] = (after->of[kind] - before->of[kind]) / seconds;
    return growth;
}
