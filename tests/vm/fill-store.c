/* Puts this many empty tables in the descriptor store of the service that runs it: fill-store COUNT */
#include <err.h>
#include <sys/mman.h>
#include <systemd/sd-daemon.h>

#include "base/macros.h"
#include "base/units.h"

enum {
    BATCH = 128
};

int main(int argc, char **argv)
{
    uint64_t left;

    if (argc != 2 || parse_unsigned(argv[1], UINT32_MAX, &left) < 0)
        errx(2, "usage: fill-store COUNT");
    for (unsigned count; (count = (unsigned)MIN(left, BATCH)) > 0; left -= count) {
        int fds[BATCH];

        for (unsigned i = 0; i < count; i++)
            if ((fds[i] = memfd_create("table", MFD_CLOEXEC)) < 0)
                err(1, "cannot make a table");
        if (sd_pid_notify_with_fds(0, 0, "FDSTORE=1\nFDPOLL=0\nFDNAME=table-0-0", fds, count) <= 0)
            errx(1, "cannot reach systemd");
        for (unsigned i = 0; i < count; i++)
            close(fds[i]);
    }
    /* systemd tells the service by the sender, who must still be there. */
    return sd_notify_barrier(0, UINT64_MAX) < 0;
}
