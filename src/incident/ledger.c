#include "incident/ledger.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "procfs/scan.h"

#define FILE_NAME "kills"
#define VERSION_PREFIX "1 "

int ledger_load(Ledger *ledger, int folder_fd)
{
    char text[160];
    Ledger stored = *ledger;
    ssize_t length = file_read_once_at(folder_fd, FILE_NAME, text, sizeof text);

    if (length < 0)
        return (int)length;
    const char *cursor = skip_prefix(text, VERSION_PREFIX);
    if (!cursor)
        return -EBADMSG;
    if (!(cursor = skip_prefix(cursor, ledger->boot_id)))
        return -ENOENT;
    if (!scan_number(&cursor, &stored.positions[LOG_OF_KERNEL]) ||
        !scan_number(&cursor, &stored.positions[LOG_OF_JOURNAL]) ||
        !scan_number(&cursor, &stored.guessed_until_ms))
        return -EBADMSG;
    *ledger = stored;
    return 0;
}

int ledger_save(const Ledger *ledger, int folder_fd)
{
    char text[160];
    int length = snprintf(text, sizeof text, VERSION_PREFIX "%s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n",
                          ledger->boot_id, ledger->positions[LOG_OF_KERNEL],
                          ledger->positions[LOG_OF_JOURNAL], ledger->guessed_until_ms);

    return file_replace(folder_fd, FILE_NAME, text, (size_t)length);
}
