#ifdef __x86_64__

#include "cli/go/final-reading.h"

#include "base/clock.h"
#include "cli/attach/offer.h"

enum {
    PATIENCE_SECONDS = 60,
    RETRY_US = 5000,
};

/* Returns 1 once the daemon has moved the profile to those of the processes that have exited. */
static int check_reading(Client *daemon, pid_t pid, Error *error)
{
    CLEANUP(cJSON_Deletep) cJSON *process = NULL;
    int r = client_get_process(daemon, pid, &process, error);

    if (r < 0)
        return r;

    const char *status = member_or_empty(process, "go_status");
    if (streq(status, "profile"))
        return strstr(member_or_empty(process, "agent"), "go") == NULL; /* a list, as "native,go" */
    if (streq(status, "pending"))
        return 0;
    if (streq(status, "denied"))
        return error_set(error, -EPERM, "it may not read the program's memory");
    return error_set(error, -EIO, "%s", member_text(process, "go_problem") ?: "the program has ended");
}

/* A reading of a program that runs is not final, whatever the status says. */
int go_await_final_reading(Client *daemon, const GoHold *hold, const ProcStat *stat, Error *error)
{
    double deadline = clock_since_boot() + PATIENCE_SECONDS;
    char folder[PATH_MAX];
    int r = offer_find_folder(daemon, folder, error)
                ?: offer_table(folder, &(Target){ .pid = hold->pid, .stat = *stat }, AGENT_GO, -1, error);

    while (r == 0) {
        usleep(RETRY_US);
        r = check_reading(daemon, hold->pid, error);
        if (!go_hold_is_stopped(hold))
            return error_set(error, -EINTR, "a signal ended or continued it while its profile was read");
        if (r == 0 && clock_since_boot() > deadline)
            r = error_set(error, -ETIMEDOUT, "that took more than %d s", PATIENCE_SECONDS);
    }
    return r < 0 ? error_prefix(error, r, "the private daemon did not read its profile: ") : 0;
}

#endif
