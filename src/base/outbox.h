/* Passes messages, in order, to a thread that may wait for ever on whoever receives them. The sender never
 * waits, and never allocates. An outbox lasts until the process exits. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Outbox Outbox;

/* Both run on the outbox's thread. The second is optional, and is called where the messages that found no
 * room would have come. */
typedef void OutboxDeliver(const char *message, size_t length);
typedef void OutboxGap(uint64_t count);

/* Returns 0 or a negative errno. */
int outbox_new(OutboxDeliver *deliver, OutboxGap *gap, Outbox **ret);

/* From any thread. Returns false if there is no room, which is after 256 KiB at least. */
bool outbox_put(Outbox *outbox, const void *message, size_t length);

/* Waits until all has been delivered, but no longer than this. */
void outbox_flush(Outbox *outbox, unsigned seconds);
