/* How far the killers' logs have been turned into incidents, so that no kill is recorded again after a
 * restart. It is the file "kills" in the state folder, of one line:
 *
 *     VERSION BOOT-ID KERNEL-POSITION JOURNAL-POSITION GUESSED-UNTIL */
#pragma once

#include <stdint.h>

#include "store/format.h"

typedef enum KillLog {
    LOG_OF_KERNEL,
    LOG_OF_JOURNAL,
    KILL_LOGS,
} KillLog;

typedef struct Ledger {
    char boot_id[BOOT_ID_LENGTH + 1];
    uint64_t positions[KILL_LOGS];
    uint64_t
        guessed_until_ms; /* Unix time; the kernel's kills until then were recorded without their reports */
} Ledger;

/* The ledger has the present boot's ID. Returns -ENOENT if nothing is stored for that boot. */
int ledger_load(Ledger *ledger, int folder_fd);

/* It waits for the disk. */
int ledger_save(const Ledger *ledger, int folder_fd);
