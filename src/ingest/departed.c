#include "ingest/departed.h"

void departed_keep(Departed *departed, TableFile file)
{
    TableHeader header;
    TableAnnex annex = file.kind == AGENT_NATIVE ? (TableAnnex){ 0 } : annex_read(file.fd);
    double bytes = table_read_header(file.fd, &header) == 0 ? table_live_total(&header, &annex) : 0;
    size_t place = departed->count;

    /* Largest first, so that a profile which is cut short loses the smallest. */
    if (place == MAX_DEPARTED) {
        bool is_kept = bytes > departed->live_bytes[--place];

        departed->truncated |= (is_kept ? departed->live_bytes[place] : bytes) > 0;
        close(is_kept ? departed->files[place].fd : file.fd);
        if (!is_kept)
            return;
    }
    departed->count = place + 1;
    for (; place > 0 && departed->live_bytes[place - 1] < bytes; place--) {
        departed->files[place] = departed->files[place - 1];
        departed->live_bytes[place] = departed->live_bytes[place - 1];
    }
    departed->files[place] = file;
    departed->live_bytes[place] = bytes;
}

void departed_done(Departed *departed)
{
    while (departed->count > 0)
        close(departed->files[--departed->count].fd);
}
