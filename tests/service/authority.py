"""A private certificate authority, as a company has one."""

import ssl
import subprocess

from fp8matrix.service.web.listener import LOOPBACK


def private_authority(folder):
    """Returns its certificate's file, and the context of a server on loopback that it vouches for."""

    def make(name, *options):
        files = "-keyout", f"{name}.key", "-out", f"{name}.crt", "-subj", f"/CN={name}"
        command = "openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"
        subprocess.run([*command, *files, *options], cwd=folder, check=True, capture_output=True)

    make("authority", "-addext", "keyUsage=keyCertSign")
    signed = "-CA", "authority.crt", "-CAkey", "authority.key"
    make(
        "server", *signed, "-addext", f"subjectAltName=IP:{LOOPBACK}", "-addext", "basicConstraints=CA:FALSE"
    )
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(folder / "server.crt", folder / "server.key")
    return folder / "authority.crt", server
