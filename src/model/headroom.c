#include "model/headroom.h"

#include "base/macros.h"

void headroom_offer(Headroom *least, Headroom room)
{
    if (isinf(room.limit_bytes) || isnan(least->headroom_bytes))
        return;
    if (isnan(room.headroom_bytes)) {
        *least = HEADROOM_UNKNOWN;
        return;
    }
    room.headroom_bytes = MAX(room.headroom_bytes, 0);
    room.swap_bytes = MIN(room.swap_bytes, room.headroom_bytes);
    if (room.headroom_bytes < least->headroom_bytes)
        *least = room;
}
