/* memmond-helper: does for the daemon the few things that take privilege. */
#include <fcntl.h>
#include <pwd.h>
#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "helper/server.h"

#define IDLE_SECONDS 60

int main(void)
{
    static const int on = 1;
    const struct passwd *user = getpwnam("memmond");

    log_open("memmond-helper");
    if (!user || sd_listen_fds(true) != 1 ||
        sd_is_socket(SD_LISTEN_FDS_START, AF_UNIX, SOCK_DGRAM, -1) <= 0) {
        log_error("this program is started by memmond-helper.socket, for the user memmond");
        return EXIT_FAILURE;
    }
    HelperServer server = { SD_LISTEN_FDS_START, open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC),
                            user->pw_uid, IDLE_SECONDS };
    setsockopt(server.socket_fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof on);

    int r = helper_server_run(&server);
    if (r < 0)
        log_error("cannot take requests: %s", strerror(-r));
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
