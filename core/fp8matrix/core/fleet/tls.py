"""Which certificate authorities HTTPS requests trust: the system's, as git and curl do."""

import os
import ssl
from pathlib import Path

import httpx

from fp8matrix.core.errors import UsageError

FILE_VARIABLE = "SSL_CERT_FILE"

# Python's own default will not do, since conda's and other portable builds bring their own authorities.
_SYSTEM_STORES = (
    "/etc/ssl/certs/ca-certificates.crt",  # Debian, Ubuntu, Alpine, Arch
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  # Fedora, RHEL
    "/etc/ssl/ca-bundle.pem",  # SUSE
)


def context() -> ssl.SSLContext:
    """OpenSSL's variables come first. A system with none of these stores gets httpx's own authorities."""
    file, folder = (os.environ.get(name) or None for name in (FILE_VARIABLE, "SSL_CERT_DIR"))
    if not (file or folder):
        file = next((store for store in _SYSTEM_STORES if Path(store).is_file()), None)
    try:
        if file or folder:
            return ssl.create_default_context(cafile=file, capath=folder)
    except OSError as error:
        raise UsageError(f"cannot read certificates from `{file}`: {error}. See {FILE_VARIABLE}.") from error
    return httpx.create_ssl_context()


def explained(error: httpx.HTTPError) -> str:
    """Why a request got no answer, with the next step if that is a certificate."""
    cause = str(error) or type(error).__name__
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return f"{cause}. A private authority belongs in the system's store, or in {FILE_VARIABLE}."
    return cause
