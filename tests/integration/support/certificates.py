"""Certificates and password hashes, made by the programs that an operator would use."""

import ssl
import subprocess


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def bcrypt(password, cost=4):
    return output_of("htpasswd", "-nbBC", str(cost), "", password).strip().removeprefix(":")


class Certificate:
    """With no issuer, it is an authority."""

    def __init__(self, folder, name, issuer=None, names="IP:127.0.0.1", purpose="serverAuth", key="ec"):
        self.folder = folder
        self.path, self.key = folder / f"{name}.crt", folder / f"{name}.key"
        options = ["-pkeyopt", "ec_paramgen_curve:P-256"] if key == "ec" else []
        if issuer:
            options += ["-CA", issuer.path, "-CAkey", issuer.key, "-addext", f"subjectAltName={names}",
                        "-addext", f"extendedKeyUsage={purpose}", "-addext", "basicConstraints=CA:FALSE"]
        output_of("openssl", "req", "-x509", "-newkey", key, *options, "-noenc", "-days", "2",
                  "-subj", f"/CN={name}", "-out", self.path, "-keyout", self.key)

    def issue(self, name, **options):
        return Certificate(self.folder, name, self, **options)

    def issue_to_client(self, name, names="DNS:scraper.test"):
        return self.issue(name, names=names, purpose="clientAuth")

    def context(self, client=None, version=None):
        """For a client that trusts this authority."""
        context = ssl.create_default_context(cafile=self.path)
        if client:
            context.load_cert_chain(client.path, client.key)
        if version:
            context.minimum_version = context.maximum_version = version
        return context
