#include "daemon/step-down.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/mount.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/log.h"
#include "base/notify.h"
#include "base/paths.h"
#include "collect/visibility.h"
#include "daemon/keeper.h"
#include "daemon/login.h"
#include "daemon/path-walk.h"
#include "helper/client.h"
#include "store/store.h"

enum {
    FD_PATH_SIZE = 32,
};

static FullLogin login;
static KeeperFiles files;

/* The capability may be missing, or the user namespace may not map the IDs. */
static bool can_become(const Login *user)
{
    int uid = setfsuid(user->uid), gid = setfsgid(user->gid);
    bool has_gid = (gid_t)setfsgid((gid_t)gid) == user->gid;

    return (uid_t)setfsuid((uid_t)uid) == user->uid && has_gid;
}

static bool can_hand_over_files(void)
{
    uint64_t needed = CAPABILITY(CAP_CHOWN) | CAPABILITY(CAP_DAC_OVERRIDE);

    return (capabilities_held() & needed) == needed;
}

static int choose_user(const char *wanted, Login *ret, Error *error)
{
    if (!wanted && geteuid() != 0)
        return 0;

    int r = login_find(wanted, &login, error);
    if (r < 0)
        return wanted ? error_prefix(error, r, "--user: ") : r;
    *ret = login.user;
    if (wanted && ret->uid != geteuid() && (geteuid() != 0 || !can_become(ret)))
        return error_set(error, -EPERM,
                         "cannot become user %s: that takes root with CAP_SETUID and CAP_SETGID, "
                         "in a user namespace that has this user",
                         wanted);
    if (!wanted && (!can_become(ret) || !can_hand_over_files())) {
        log_info("cannot become user %u here, so staying user 0, without any capability", ret->uid);
        *ret = (Login){ 0, getegid(), "" };
    }
    return 0;
}

int step_down_prepare(const Options *options, Error *error)
{
    char path[PATH_MAX];
    int r = choose_user(options->user, &files.user, error);

    if (r < 0 || geteuid() != 0)
        return r;
    files.settings_path = options->config_path ?: settings_default_path;
    files.access_path = options->access_path;
    files.gives_programs = options->overrides.policies.keeps_exited_tables;
    files.runtime_directory = options->runtime_directory ?: SYSTEM_RUNTIME_DIRECTORY;
    store_locate(options->state_directory, files.state_directory);

    snprintf(path, sizeof path, "%s/" AGENT_SOCKET_FOLDER, files.runtime_directory);
    CLEANUP(closep) int fd = path_walk(path, files.user.uid, 0);
    if (fd == -ELOOP)
        return error_set(error, fd, "%.300s leads through a link that user %u could have made", path,
                         files.user.uid);
    return 0;
}

/* Root sees past hidepid, whenever that is set. So does a /proc of our own, such as the unit has, which is
 * mounted nowhere. It would lack what a container has laid over its /proc, such as its own meminfo. Children
 * inherit it, so that its path works for them too. */
static int open_own_procfs(int usual_fd)
{
    if (!procfs_is_ours(usual_fd) || procfs_is_overlaid(usual_fd))
        return -1;

    CLEANUP(closep) int fd = (int)syscall(SYS_fsopen, "proc", FSOPEN_CLOEXEC);
    if (fd < 0 || syscall(SYS_fsconfig, fd, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, fd, 0, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
}

/* Without a /proc of our own, the group that the mount exempts gets past hidepid. */
static int become(const Login *user, int procfs_fd)
{
    Hidepid hidepid = procfs_hidepid(procfs_fd);
    gid_t *groups = login.groups;
    int count = login.group_count;

    if (hidepid.on)
        groups[count++] = hidepid.exempt_group;
    /* A user namespace may forbid setgroups() altogether. */
    if ((setgroups((size_t)count, groups) < 0 && setgroups(0, NULL) < 0 && errno != EPERM) ||
        setresgid(user->gid, user->gid, user->gid) < 0 || setresuid(user->uid, user->uid, user->uid) < 0)
        return -errno;
    return 0;
}

/* Takes over the descriptor, which root opened at that path, if it has one. */
static void keep_within_reach(const char **path, int fd, char spare[static FD_PATH_SIZE])
{
    if (fd >= 0 && (!*path || access(*path, X_OK) < 0)) {
        snprintf(spare, FD_PATH_SIZE, "/proc/self/fd/%d", fd);
        *path = spare;
    } else {
        closep(&fd);
    }
}

static int open_file(const char *path)
{
    int fd = keeper_ask(KEEPER_READ_FILE, path);

    return fd == -ENOTCONN ? -EACCES : fd;
}

static int open_state(void)
{
    return keeper_ask(KEEPER_OPEN_STATE, "");
}

static int give_up_capabilities(Error *error)
{
    int r = capabilities_keep(0);

    return r < 0 ? error_set(error, r,
                             "cannot give up capabilities: %s; the daemon needs none, so grant it none",
                             strerror(-r))
                 : 0;
}

static int leave_root(Options *options, Error *error)
{
    static char procfs_path[FD_PATH_SIZE], cgroupfs_path[FD_PATH_SIZE];
    int r = keeper_start(&files, options->procfs_path);

    if (r < 0)
        return error_set(error, r, "cannot start memmond-keeper: %s", strerror(-r));
    file_set_opener(open_file);
    store_set_opener(open_state);
    notify_connect();
    product_hold("memmond-symbolize", PKGLIBEXECDIR);
    product_hold("memmond-notify", PKGLIBEXECDIR);
    if (getenv("DEBUGINFOD_URLS"))
        product_hold("memmond-debuginfod", PKGLIBEXECDIR);

    int procfs_fd = open(options->procfs_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int own_fd = streq(options->procfs_path, "/proc") ? open_own_procfs(procfs_fd) : -1;
    if (own_fd >= 0) {
        close(procfs_fd);
        procfs_fd = own_fd;
        options->procfs_path = NULL;
    }
    int cgroupfs_fd = options->cgroupfs_path ? open(options->cgroupfs_path, O_PATH | O_CLOEXEC) : -1;
    if ((r = capabilities_bound(0)) < 0 || (files.user.uid != 0 && (r = become(&files.user, procfs_fd)) < 0))
        error_set(error, r, "cannot become user %u: %s", files.user.uid, strerror(-r));
    else
        r = give_up_capabilities(error);
    keep_within_reach(&options->procfs_path, procfs_fd, procfs_path);
    keep_within_reach(&options->cgroupfs_path, cgroupfs_fd, cgroupfs_path);
    return r;
}

int step_down(Options *options, Error *error)
{
    char directory[PATH_MAX];

    if (geteuid() == 0)
        return leave_root(options, error);
    runtime_directory_default(directory);
    helper_use_folder(options->runtime_directory ?: directory);
    if (capabilities_held() != 0) {
        log_info("giving up the capabilities that were granted, since the daemon needs none");
        (void)capabilities_bound(0); /* only a program's own file could bring one back */
    }
    return give_up_capabilities(error);
}
