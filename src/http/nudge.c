#include "http/nudge.h"

#include <signal.h>
#include <sys/time.h>

#include "base/macros.h"

enum {
    PERIOD_US = 2000
};

static void on_alarm(UNUSED int number)
{
}

void nudge_set(bool on)
{
    static bool installed;
    struct timeval period = { .tv_usec = on ? PERIOD_US : 0 };

    if (!installed)
        installed = sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm, .sa_flags = SA_RESTART },
                              NULL) == 0;
    if (installed)
        setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL);
}
