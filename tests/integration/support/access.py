"""The file of --web.config.file."""

import base64
import json


class WebSettings:
    def __init__(self, folder):
        self.path = folder / "web.yml"
        self.flags = ("--web.config.file", self.path)

    def write(self, server=None, users=None, **tls):
        """`server` is a Certificate; `tls` has further keys of tls_server_config."""
        settings = {"basic_auth_users": users}
        if server:
            settings["tls_server_config"] = {"cert_file": server.path.name, "key_file": server.key.name} | tls
        self.path.write_text(json.dumps(settings, default=str))
        return self


def basic(user, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}
