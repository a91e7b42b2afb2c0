"""Networks that stand between a user and the services: those that inspect TLS, and SOCKS proxies."""

import os
import socketserver
import ssl
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from helpers import numbered_questions

from paperscope.errors import ServiceError
from paperscope.fetch.http import host
from paperscope.fetch.http.host import Blocked, Host, Unavailable
from paperscope.hub import Repository


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("PAPERSCOPE_OFFLINE")


@contextmanager
def running(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}"
        server.shutdown()


@pytest.fixture
def untrusted():
    """The address of a server whose certificate, in `ca.pem`, is signed by itself."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=Inspector")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    Path("ca.pem").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    Path("key.pem").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("ca.pem", "key.pem")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nhello")

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with running(server) as address:
        yield f"https://{address}"


@pytest.mark.parametrize("model", ["openai/m", "anthropic/claude-x", "gemini/gemini-x", "hosted_vllm/m"])
def test_a_model_behind_an_untrusted_certificate_stops_the_run_with_the_remedy(cli, untrusted, model):
    command = ("eval", "--data", numbered_questions(Path("data"), 1), "--task", "reasoning")
    flags = ("--baseline", "closed-book", "--model", model, "--api-base", untrusted, "--api-key-env", "OPENAI_API_KEY")
    assert "set SSL_CERT_FILE" in cli(*command, *flags, status=1).err


def test_a_source_of_papers_is_given_up_at_once_and_the_remedy_works(untrusted, monkeypatch):
    with closing(Host("arXiv", httpx.URL(untrusted))) as site, pytest.raises(Blocked, match="set SSL_CERT_FILE"):
        site.get(site.url("/a"), lambda reply: None)
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    monkeypatch.setattr(host, "_ssl_context", host._ssl_context.__wrapped__)
    with closing(Host("arXiv", httpx.URL(untrusted))) as site:
        assert site.get(site.url("/a"), lambda reply: None).body == b"hello"


def test_another_sites_certificate_does_not_end_the_use_of_a_source(untrusted, serve):
    with closing(Host("arXiv", httpx.URL(serve("x").url))) as site, pytest.raises(Unavailable, match="SSL_CERT_FILE"):
        site.get(httpx.URL(untrusted), lambda reply: None)
    assert site.blocked is None


def test_the_hub_behind_an_untrusted_certificate_names_the_remedy(untrusted, monkeypatch):
    monkeypatch.setenv("PAPERSCOPE_HUB_URL", untrusted)
    with pytest.raises(ServiceError, match="set SSL_CERT_FILE"):
        Repository("some/data", "dataset").listing()


def test_papers_are_fetched_through_a_socks_proxy(monkeypatch, serve):
    class Proxy(socketserver.StreamRequestHandler):
        """It accepts a SOCKS 5 connection to an IPv4 address, and then answers in the site's place."""

        def handle(self):
            self.rfile.read(3)
            self.wfile.write(b"\x05\x00")
            self.rfile.read(10)
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nby proxy")

    with running(socketserver.TCPServer(("127.0.0.1", 0), Proxy)) as address:
        monkeypatch.setenv("ALL_PROXY", f"socks5://{address}")
        with closing(Host("arXiv", httpx.URL(serve("x").url))) as site:
            assert site.get(site.url("/a"), lambda reply: None).body == b"by proxy"


@pytest.mark.parametrize("module", ["paperscope.index.encoder", "paperscope.parse.ocr.engine"])
def test_onnx_runtime_keeps_no_telemetry(module, tmp_path):
    (home := tmp_path / "user").mkdir()
    variables = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "PATH": os.environ["PATH"]}
    subprocess.run([sys.executable, "-c", f"import {module}, onnxruntime"], env=variables, check=True)
    assert list(home.rglob("*")) == []
