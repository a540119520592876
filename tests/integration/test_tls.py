"""TLS and client certificates, through --web.config.file."""

import contextlib
import shutil
import ssl
from urllib.parse import urlsplit

import pytest

from support import MEMMON, MEMMOND, wait_for
from support.access import WebSettings
from support.certificates import Certificate, bcrypt
from support.client import Client
from support.daemon import run

VERSIONS = [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3]
RELOADED = "memmond_config_last_reload_successful"


@pytest.fixture
def authority(tmp_path, require):
    require("openssl")
    return Certificate(tmp_path, "authority")


@pytest.fixture
def server(authority):
    return authority.issue("server")


@pytest.fixture
def web(tmp_path):
    return WebSettings(tmp_path)


def verifying(authority, kind="RequireAndVerifyClientCert"):
    return {"client_auth_type": kind, "client_ca_file": authority.path}


def is_served(daemon, context):
    try:
        return Client(daemon.url, context).request("/metrics").status == 200
    except (ssl.SSLError, ConnectionError):
        return False


def served_name(daemon, authority):
    with Client(daemon.url, authority.context()).connect() as connection:
        return connection.getpeercert()["subject"][0][0][1]


def scrape_health(start_prometheus, daemon, authority, client=None, **job):
    tls = {"ca_file": str(authority.path)}
    if client:
        tls |= {"cert_file": str(client.path), "key_file": str(client.key)}
    prometheus = start_prometheus(daemon, job={"scheme": "https", "tls_config": tls, **job})
    error = prometheus.wait_for_scrape()["lastError"]
    assert bool(prometheus.query("memmond_polls_total")) == (not error)
    return error


def test_prometheus_scrapes_with_a_password_and_not_without(start_daemon, start_prometheus, web, authority,
                                                            server):
    daemon = start_daemon(*web.write(server, {"prometheus": bcrypt("right")}).flags)

    def scrape(**job):
        return scrape_health(start_prometheus, daemon, authority, **job)

    assert scrape(basic_auth={"username": "prometheus", "password": "right"}) == ""
    assert "401" in scrape(basic_auth={"username": "prometheus", "password": "wrong"})
    assert "401" in scrape()


def test_prometheus_scrapes_with_a_certificate_and_not_without(start_daemon, start_prometheus, web, authority,
                                                               server):
    daemon = start_daemon(*web.write(server, **verifying(authority)).flags)

    assert scrape_health(start_prometheus, daemon, authority, authority.issue_to_client("scraper")) == ""
    assert scrape_health(start_prometheus, daemon, authority) != ""


@pytest.mark.parametrize("key", ["ec", "rsa:2048", "ed25519"])
def test_tcp_speaks_only_tls_and_the_unix_socket_none(start_daemon, web, authority, key):
    daemon = start_daemon(*web.write(authority.issue("server", key=key)).flags)

    assert daemon.url.startswith("https://")
    assert all(is_served(daemon, authority.context(version=version)) for version in VERSIONS)
    assert not is_served(daemon, None)
    assert daemon.host()["consumption_bytes"] > 0


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("kind, admitted", [
    ("RequireAndVerifyClientCert", {"good"}),
    ("VerifyClientCertIfGiven", {"good", "none"}),
    ("RequireAnyClientCert", {"good", "stranger", "server"}),
    ("RequestClientCert", {"good", "stranger", "server", "none"}),
])
def test_each_kind_of_client_auth_admits_whom_it_says(start_daemon, web, authority, server, tmp_path,
                                                      version, kind, admitted):
    clients = {"good": authority.issue_to_client("good"), "server": server, "none": None,
               "stranger": Certificate(tmp_path, "other").issue_to_client("stranger")}
    tls = verifying(authority, kind) if "Verify" in kind else {"client_auth_type": kind}
    daemon = start_daemon(*web.write(server, **tls).flags)

    assert {name for name, client in clients.items()
            if is_served(daemon, authority.context(client, version))} == admitted


def test_only_the_allowed_names_are_admitted(start_daemon, web, authority, server):
    allowed = ["DNS:a.test", "DNS:other.test,IP:10.0.0.1", "URI:spiffe://test/a", "email:a@a.test"]
    refused = ["DNS:b.test", "DNS:*.test", "DNS:a.test.test", "IP:10.0.0.2"]
    listed = ["a.test", "10.0.0.1", "spiffe://test/a", "a@a.test"]
    daemon = start_daemon(*web.write(server, **verifying(authority), client_allowed_sans=listed).flags)

    assert [names for names in allowed + refused
            if is_served(daemon, authority.context(authority.issue_to_client("client", names)))] == allowed


def test_versions_and_curves_can_be_restricted(start_daemon, web, authority, server):
    def with_curve(name):
        context = authority.context()
        context.set_ecdh_curve(name)
        return context

    daemon = start_daemon(*web.write(server, min_version="TLS13", curve_preferences=["CurveP384"]).flags)

    assert [is_served(daemon, authority.context(version=version)) for version in VERSIONS] == [False, True]
    assert is_served(daemon, with_curve("secp384r1")) and not is_served(daemon, with_curve("prime256v1"))


def test_a_renewed_certificate_is_served_and_open_connections_go_on(start_daemon, web, authority, server):
    daemon = start_daemon(*web.write(server).flags)
    renewed = authority.issue("renewed")

    with contextlib.closing(Client(daemon.url, authority.context()).connection()) as connection:
        connection.request("GET", "/-/ready")
        assert connection.getresponse().read()

        shutil.copy(renewed.path, server.path)
        wait_for(lambda: served_name(daemon, authority) == "server" and daemon.metric(RELOADED) == 0)
        assert "keeping the old certificates" in daemon.log

        shutil.copy(renewed.key, server.key)
        wait_for(lambda: served_name(daemon, authority) == "renewed", "the new certificate")
        assert daemon.metric(RELOADED) == 1

        connection.request("GET", "/-/ready")
        assert connection.getresponse().status == 200


def test_protection_is_lifted_only_by_a_reload_and_tls_not_even_then(start_daemon, web, authority, server):
    daemon = start_daemon(*web.write(server, **verifying(authority)).flags)

    web.write(server)
    wait_for(lambda: is_served(daemon, authority.context()) or "takes a reload" in daemon.log)
    assert not is_served(daemon, authority.context())
    daemon.reload()
    assert is_served(daemon, authority.context())

    web.write()
    assert "switching TLS off takes a restart" in daemon.reload()
    assert is_served(daemon, authority.context())


def test_memmon_takes_certificates_and_a_password(start_daemon, web, authority, server):
    daemon = start_daemon(*web.write(server, {"reader": bcrypt("right")}, **verifying(authority)).flags)
    client = authority.issue_to_client("reader")
    files = {"MEMMON_CA_FILE": authority.path, "MEMMON_CERT_FILE": client.path, "MEMMON_KEY_FILE": client.key}

    def ask(password, env):
        url = f"https://reader:{password}@{urlsplit(daemon.url).netloc}"
        return run(MEMMON, "list", "--url", url, env=env)

    assert "memmond" in ask("right", files).stdout
    assert "name and password" in ask("wrong", files).stderr
    assert "certificate" in ask("right", {}).stderr


@pytest.mark.parametrize("tls, cause", [
    ({"cipher_suites": ["TLS_AES_128_GCM_SHA256"]}, "cipher_suites is not implemented"),
    ({"client_crl_file": "revoked.crl"}, 'unknown key "client_crl_file"'),
    ({"cert_file": "absent.crt"}, "absent.crt: No such file"),
    ({"cert_file": "server.key"}, "holds no certificate"),
    ({"key_file": "server.crt"}, "holds no unencrypted private key"),
    ({"key_file": "authority.key"}, "do not match"),
    ({"key_file": "/dev/zero"}, "not a regular file"),
    ({"client_auth_type": "RequireAndVerifyClientCert", "client_ca_file": "server.key"}, "client_ca_file"),
])
@pytest.mark.parametrize("check", [(), ("--check-config",)])
def test_what_cannot_be_enforced_stops_the_start_by_name(start_daemon, web, server, tls, cause, check):
    daemon = start_daemon(*check, *web.write(server, **tls).flags, ready=False)

    assert daemon.wait_for_exit() == 1
    assert cause in daemon.log and "listening" not in daemon.log


def test_the_check_says_what_is_enforced(web, authority, server):
    def check():
        return run(MEMMOND, "--check-config", "--config.file", "/dev/null", *web.flags).stdout

    web.write()
    assert "no TLS, and needs no password" in check()
    web.write(server, {"a": bcrypt("b")}, **verifying(authority))
    assert "TLS with verified clients, and needs a password" in check()
