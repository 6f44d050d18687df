"""A forge or a service whose certificate comes from a private authority."""

import shutil

import pytest

from fp8matrix.core.errors import UsageError
from fp8matrix.core.fleet import tls
from fp8matrix.core.fleet.client import Client, UnavailableError
from fp8matrix.service.ci.errors import GiveUpError, TryLaterError
from fp8matrix.service.ci.outgoing import http
from fp8matrix.service.ci.repository import addresses, mirror
from fp8matrix.service.ci.repository.repositories import Repository
from fp8matrix.worker.fleet.connection import Connection
from tests.service.authority import private_authority
from tests.service.ci.forge import TOKEN, GitHub, Server

pytestmark = pytest.mark.skipif(not (shutil.which("openssl") and shutil.which("git")), reason="needs both")


@pytest.fixture
def authority(tmp_path, monkeypatch):
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO"):
        monkeypatch.delenv(name, raising=False)
    http._client.cache_clear()
    yield private_authority(tmp_path)
    http._client.cache_clear()


def as_service(url):
    http._client.cache_clear()
    return http.request("GET", url, {}, "hush")


def as_command(url):
    with Client(url, None) as client:
        return client.send("GET", "/targets")


def as_worker(url):
    with Connection(url, "fp8m_token") as connection:
        return connection.send("POST", "/workers/greeting")


@pytest.mark.parametrize("ask", [as_service, as_command, as_worker])
def test_it_is_trusted_once_it_is_in_the_systems_store_and_not_before(ask, authority, monkeypatch, tmp_path):
    certificate, context = authority
    with Server(lambda request, body: (200, {}, b"hello"), context) as server:
        with pytest.raises((TryLaterError, UnavailableError), match="belongs in the system's store"):
            ask(server.url)
        monkeypatch.setattr(tls, "_SYSTEM_STORES", (tmp_path / "of another distribution", certificate))
        assert ask(server.url) == b"hello"
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "mistyped"))
        with pytest.raises((GiveUpError, UsageError), match=r"mistyped.*SSL_CERT_FILE"):
            ask(server.url)


def test_one_variable_serves_git_and_the_api(authority, monkeypatch, tmp_path):
    certificate, context = authority
    with (forge := GitHub(tmp_path / "forge", context)).server:
        commit = forge.repository.commit({"README": ""})
        place = addresses.place(forge.url, forge.NAME, None, None, "fp8matrix.toml")
        repository = Repository(**vars(place), project="mine", uid="", secret="", token=TOKEN)
        with pytest.raises(TryLaterError, match="certificate"):
            mirror.remote_refs(repository)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert mirror.remote_refs(repository).branch("main") == commit
        assert http.forge_api(repository)("GET", "/pulls?state=open&per_page=1", None) == []
