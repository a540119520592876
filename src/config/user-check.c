#include "config/user-check.h"

#include <pthread.h>
#include <pwd.h>
#include <time.h>

#include "base/log.h"

static atomic_bool running;

static void check_user(const char *name)
{
    struct passwd entry, *found;
    char strings[4096];

    /* A number needs no account, and a failed look-up proves nothing. */
    if (name[0] && !name[strspn(name, "0123456789")])
        return;
    int r = getpwnam_r(name, &entry, strings, sizeof strings, &found);
    if (!found && (r == 0 || r == ENOENT))
        log_warning("user \"%.80s\" is not known on this host, so it matches nothing; %s", name,
                    strchr(name, ' ') ? "write several as [a, b]" : "a container's user needs its number");
}

static void *check_users(void *argument)
{
    Rules *rules = argument;

    for (size_t i = 0; i < rules->count; i++)
        for (size_t user = 0; user < rules->items[i].user.count; user++)
            check_user(rules->items[i].user.items[user]);
    rules_unref(rules);
    running = false;
    return NULL;
}

static bool names_users(const Rules *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].user.count > 0)
            return true;
    return false;
}

void rules_check_users(Rules *rules, unsigned wait_seconds)
{
    struct timespec deadline;
    pthread_t thread;

    if (!names_users(rules) || atomic_exchange(&running, true))
        return;
    if (pthread_create(&thread, NULL, check_users, rules_ref(rules)) != 0) {
        rules_unref(rules);
        running = false;
        return;
    }
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += wait_seconds;
    if (wait_seconds > 0) {
        if (pthread_timedjoin_np(thread, NULL, &deadline) == 0)
            return;
        log_warning("the users in the rules were not checked, since looking them up takes too long");
    }
    pthread_detach(thread);
}
