"""nginx in the foreground, with all of its files in one folder."""

import os
import shutil

# Debian keeps it off an ordinary user's PATH.
NGINX = shutil.which("nginx") or "/usr/sbin/nginx"

SETTINGS = """
daemon off;
{user}
worker_processes {workers};
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{ {server} }}
}}
"""


def configure_nginx(folder, *server, workers=1, as_this_user=False):
    """Write settings with these directives for the one server, and return the command that starts it."""
    # Started by root, its workers would run as nobody.
    user = "user root;" if as_this_user and os.geteuid() == 0 else ""
    (folder / "nginx.conf").write_text(SETTINGS.format(user=user, workers=workers, server="\n".join(server)))
    return [NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
