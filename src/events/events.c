#include "events/events.h"

#include <assert.h>

void events_subscribe(Events *events, Subscriber *call, void *context)
{
    assert(events->count < MAX_SUBSCRIBERS);
    events->subscribers[events->count].call = call;
    events->subscribers[events->count++].context = context;
}

void events_publish(const Events *events, const Event *event)
{
    for (size_t i = 0; i < events->count; i++)
        events->subscribers[i].call(event, events->subscribers[i].context);
}
