"""HTTP over TCP or a Unix socket, with no proxy, redirect or decoding in between."""

import contextlib
import http.client
import json
import socket
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from . import PATIENCE_SECONDS
from .metrics import Metrics

CONNECTION_LIMIT = 128


def reject_constant(name):
    raise ValueError(f"{name} is not JSON")


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body.decode(), parse_constant=reject_constant)


class Client:
    """`address` is a URL or the path of a socket. `tls` is an SSLContext, `source` our own address."""

    def __init__(self, address, tls=None, source=None):
        self.address = str(address)
        self.tls = tls
        self.source = source and (source, 0)

    def connect(self):
        if self.address.startswith(("http://", "https://")):
            url = urlsplit(self.address)
            tcp = socket.create_connection((url.hostname, url.port), PATIENCE_SECONDS, self.source)
            return self.tls.wrap_socket(tcp, server_hostname=url.hostname) if self.tls else tcp
        unix = socket.socket(socket.AF_UNIX)
        try:
            unix.connect(self.address)
        except OSError:
            unix.close()
            raise
        unix.settimeout(PATIENCE_SECONDS)
        return unix

    def connection(self):
        """A connection that fails, and does not quietly reconnect, once the server has closed it."""
        connection = http.client.HTTPConnection(urlsplit(self.address).netloc or "localhost")
        connection.auto_open = False
        connection.sock = self.connect()
        return connection

    def request(self, path, method="GET", headers=None, body=None):
        connection = self.connection()
        try:
            # A server may answer and hang up without waiting for the body.
            with contextlib.suppress(BrokenPipeError):
                connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())
        finally:
            connection.close()

    def json(self, path, **query):
        response = self.request(f"{path}?{urlencode(query)}" if query else path)
        assert response.status == 200, response.body
        return response.json()

    def metrics(self):
        response = self.request("/metrics")
        assert response.status == 200, response.body
        return Metrics(response.body)

    def ready(self):
        try:
            return self.request("/-/ready").status == 200
        except (ConnectionError, FileNotFoundError):
            return False


def listed_pids(client, **query):
    return [process["pid"] for process in client.json("/api/v1/processes", **query)["processes"]]


def assert_error(response, status, cause=""):
    assert response.status == status, response.body
    assert response.headers["Content-Type"].startswith("application/json")
    assert list(response.json()) == ["error"]
    assert cause in response.json()["error"]
