#include "daemon/login.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/log.h"

enum {
    /* Neither distributions nor systemd hand these out, and a container's 65,536 IDs include them. */
    LAST_SPARE_ID = 65530,
    FIRST_SPARE_ID = 65520,
    PATIENCE_MS = 2000,
};

typedef struct Answer {
    int result;
    FullLogin login;
    Error error;
} Answer;

/* Not nobody, whose other processes could signal the daemon and would be shown every stack. */
static Login spare_user(void)
{
    uid_t id = LAST_SPARE_ID;

    while (id > FIRST_SPARE_ID && (getpwuid(id) || getgrgid(id)))
        id--;
    return (Login){ id, id, "" };
}

static void answer_and_exit(const char *wanted, int fd)
{
    Answer answer = { .login.group_count = LOGIN_MAX_GROUPS };
    FullLogin *login = &answer.login;

    answer.result = user_parse(wanted ?: DAEMON_USER, &login->user, &answer.error);
    if (answer.result < 0 && !wanted) {
        answer.result = 0;
        login->user = spare_user();
    }
    if (!login->user.name[0] ||
        getgrouplist(login->user.name, login->user.gid, login->groups, &login->group_count) < 0)
        login->group_count = 0;
    _exit(write(fd, &answer, sizeof answer) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

int login_find(const char *wanted, FullLogin *ret, Error *error)
{
    int ends[2] = { -1, -1 };
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    CLEANUP(closep) int reader = ends[0];
    CLEANUP(closep) int writer = ends[1];
    Answer answer;

    if (child < 0)
        return error_set(error, -errno, "cannot look the user up: %m");
    if (child == 0)
        answer_and_exit(wanted, writer);

    bool answered = poll(&(struct pollfd){ reader, POLLIN, 0 }, 1, PATIENCE_MS) > 0 &&
                    read(reader, &answer, sizeof answer) == sizeof answer;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    if (answered) {
        *ret = answer.login;
        *error = answer.error;
        return answer.result;
    }
    if (wanted)
        return error_set(error, -ETIMEDOUT, "the user database does not answer");
    log_info("the user database does not answer, so the daemon becomes user %d", LAST_SPARE_ID);
    *ret = (FullLogin){ .user = { LAST_SPARE_ID, LAST_SPARE_ID, "" } };
    return 0;
}
