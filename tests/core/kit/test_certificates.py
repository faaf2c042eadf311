"""A company's own authority is trusted once it is in the system's store."""

import asyncio
import ssl
import sys
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from rlm_core import Endpoint, UnavailableError
from rlm_core.testing import JsonServer

PEM = serialization.Encoding.PEM


@pytest.fixture
def server(tmp_path, monkeypatch):
    """HTTPS on loopback, with a certificate that is its own authority, in `server.certificate`."""
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=A company")
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1)
    ).add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    made = JsonServer(lambda path, body: {"ok": True})
    made.certificate = tmp_path / "company.pem"
    made.certificate.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(PEM))
    secret = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "key.pem").write_bytes(secret)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(made.certificate, tmp_path / "key.pem")
    made.socket = tls.wrap_socket(made.socket, server_side=True)
    with made:
        yield made


def get(server):
    async def once():
        async with aclosing(Endpoint(server.url.replace("http", "https"))) as endpoint:
            return (await endpoint.send("/")).body

    return asyncio.run(once())


def test_an_unknown_authority_is_refused_until_ssl_cert_file_names_it(server, monkeypatch):
    with pytest.raises(UnavailableError, match=r"(?i)certificate"):
        get(server)
    monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
    assert get(server) == {"ok": True}


@pytest.mark.skipif(sys.platform != "linux", reason="Only there is the system's store a file")
def test_the_systems_store_is_trusted(server, monkeypatch):
    paths = ssl.get_default_verify_paths()._replace(openssl_cafile=str(server.certificate))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: paths)
    assert get(server) == {"ok": True}
