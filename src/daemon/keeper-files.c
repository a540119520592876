#include "daemon/keeper-files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/text.h"
#include "config/access.h"
#include "config/document.h"
#include "config/settings.h"
#include "daemon/path-walk.h"
#include "daemon/socket-file.h"
#include "daemon/state-owner.h"
#include "procfs/elf.h"

static int open_regular(const KeeperFiles *files, const char *path, struct stat *ret_status)
{
    CLEANUP(closep) int fd = path_walk(path, files->user.uid, 0);

    if (fd < 0 || fstat(fd, ret_status) < 0)
        return fd < 0 ? fd : -errno;
    return S_ISREG(ret_status->st_mode) ? path_reopen(fd, O_RDONLY | O_NONBLOCK) : -EACCES;
}

/* Settings that the daemon could write might name any file at all. */
static bool read_trusted(const KeeperFiles *files, const char *path, Buffer *text)
{
    struct stat status = { 0 };
    CLEANUP(closep) int fd = open_regular(files, path, &status);

    if (fd < 0 || (status.st_uid == files->user.uid && status.st_uid != 0) || status.st_mode & S_IWOTH ||
        (status.st_mode & S_IWGRP && status.st_gid == files->user.gid && files->user.uid != 0))
        return false;
    return file_read_all(fd, DOCUMENT_MAX_BYTES, text) >= 0;
}

static bool is_named_for_tls(const KeeperFiles *files, const char *path)
{
    CLEANUP(access_settings_freep) AccessSettings *settings = NULL;
    CLEANUP(buffer_done) Buffer text = { 0 };
    Error error;

    return read_trusted(files, files->access_path, &text) &&
           access_settings_parse(files->access_path, buffer_text(&text), text.length, &settings, &error) >=
               0 &&
           access_settings_name_file(settings, files->access_path, path);
}

static bool is_named_for_receiver(const KeeperFiles *files, const char *path)
{
    CLEANUP(settings_freep) Settings *settings = NULL;
    CLEANUP(buffer_done) Buffer text = { 0 };
    /* The daemon's flags may allow intervals that the file alone would not. */
    Overrides overrides = { .interval_seconds = 1 };
    Error error;

    return read_trusted(files, files->settings_path, &text) &&
           settings_parse(files->settings_path, buffer_text(&text), text.length, &overrides, &settings,
                          &error) >= 0 &&
           receivers_name_file(&settings->notify, path);
}

static int open_program(const KeeperFiles *files, const char *path)
{
    CLEANUP(closep) int fd = open_regular(files, path, &(struct stat){ 0 });
    ElfSummary summary;

    return fd >= 0 && elf_summarize(fd, &summary) == 0 && summary.is_program ? TAKE_FD(fd) : -EACCES;
}

static int read_file(const KeeperFiles *files, const char *path)
{
    if (streq(path, files->settings_path) ||
        (files->access_path && (streq(path, files->access_path) || is_named_for_tls(files, path))) ||
        is_named_for_receiver(files, path))
        return open_regular(files, path, &(struct stat){ 0 });
    return files->gives_programs ? open_program(files, path) : -EACCES;
}

static int tend_socket(const KeeperFiles *files, uint32_t task, const char *name)
{
    bool for_agents = streq(name, AGENT_SOCKET_NAME);
    const char *last = path_last_component(name);
    char folder[PATH_MAX];

    if (!for_agents && !streq(name, API_SOCKET_NAME))
        return -EACCES;
    snprintf(folder, sizeof folder, "%s/%s", files->runtime_directory, for_agents ? AGENT_SOCKET_FOLDER : "");

    CLEANUP(closep) int folder_fd = path_walk(folder, files->user.uid, task == KEEPER_MAKE_SOCKET ? 0755 : 0);
    if (folder_fd < 0)
        return folder_fd;
    if (task == KEEPER_REMOVE_SOCKET)
        return unlinkat(folder_fd, last, 0) < 0 ? -errno : TAKE_FD(folder_fd);
    if (task == KEEPER_FIND_SOCKET) {
        int fd = openat(folder_fd, last, O_PATH | O_NOFOLLOW | O_CLOEXEC);

        return fd < 0 ? -errno : fd;
    }
    /* There is no bindat(). */
    snprintf(folder, sizeof folder, "/proc/self/fd/%d", folder_fd);
    return socket_file_listen(folder, last, &(SocketFile){ 0 }, &(Error){ "" });
}

int keeper_files_serve(const KeeperFiles *files, uint32_t task, const char *name)
{
    switch (task) {
    case KEEPER_READ_FILE:
        return read_file(files, name);
    case KEEPER_OPEN_STATE:
        return state_folder_hand_over(files->state_directory, &files->user);
    case KEEPER_FIND_SOCKET:
    case KEEPER_MAKE_SOCKET:
    case KEEPER_REMOVE_SOCKET:
        return tend_socket(files, task, name);
    default:
        return -EINVAL;
    }
}
