import errno
import hashlib
import logging
import os
import shutil
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import huggingface_hub as hub
import pytest
from support import raises_input_error

from symptrace.encoders.download import fetch_encoder_file, install_encoder_file
from symptrace.encoders.spec import MINILM_L6, MULTILINGUAL_MINILM_L12
from symptrace.utils import progress

TOKENIZER_FILE = MINILM_L6.tokenizer_file


class MockHubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.path, self.headers["User-Agent"]))
        self.send_response(self.server.status)
        self.send_header("X-Repo-Commit", MINILM_L6.revision)
        self.send_header("ETag", hashlib.sha256(self.server.content).hexdigest())
        self.send_header("Content-Length", str(len(self.server.content)))
        self.end_headers()

    def do_GET(self):
        self.server.download_count += 1
        self.do_HEAD()
        self.wfile.write(self.server.content)

    def log_message(self, *_):
        pass


def read_tokenizer_file():
    return fetch_encoder_file(MINILM_L6, TOKENIZER_FILE).read_bytes()


def set_endpoint(monkeypatch, endpoint):
    monkeypatch.setattr(hub.constants, "ENDPOINT", endpoint)
    template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A mock hub on loopback that serves the tokenizer, and an empty hub cache."""
    with HTTPServer(("127.0.0.1", 0), MockHubHandler) as server:
        server.status = 200
        server.content = read_tokenizer_file()
        server.requests = []
        server.download_count = 0
        for name in list(os.environ):
            if name.lower().endswith("_proxy") or name == "SYMPTRACE_ENCODER":
                monkeypatch.delenv(name)
        set_endpoint(monkeypatch, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(hub.constants, "HF_HUB_DISABLE_TELEMETRY", False)
        monkeypatch.setattr(hub.constants, "HF_HUB_ETAG_TIMEOUT", 10**9)  # too large for the system's poll
        hub.close_session()  # a session reads the proxy variables when it is created
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
        hub.close_session()


@pytest.fixture
def closed_port_url():
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound_socket.getsockname()[1]}"


def assert_download_fails(cause):
    with raises_input_error(f"could not be downloaded: .*{cause}.*SYMPTRACE_ENCODER"):
        read_tokenizer_file()


@pytest.mark.parametrize("change", [{"revision": "main"}, {"repository": "example/encoder"}])
def test_encoder_outside_the_allowlist_is_not_downloaded(server, change):
    with raises_input_error("Revision '.*' of .* is unknown"):
        fetch_encoder_file(replace(MINILM_L6, **change), TOKENIZER_FILE)
    assert server.requests == []


def test_download_sends_no_telemetry(server):
    assert read_tokenizer_file() == server.content
    assert hub.constants.HF_HUB_DISABLE_TELEMETRY
    for path, user_agent in server.requests:
        assert path.endswith(TOKENIZER_FILE.name)
        assert [product.partition("/")[0] for product in user_agent.split("; ")] == ["unknown", "hf_hub", "python"]


def test_download_reports_its_size_and_progress_within_another_task(server, caplog, monkeypatch):
    monkeypatch.setattr(progress, "_LOG_INTERVAL_SECONDS", 0)
    with caplog.at_level(logging.INFO, "symptrace"), progress.track_progress("Reading sentences", 1):
        read_tokenizer_file()
    assert "Downloading tokenizer.json (0.7 MB)" in caplog.text
    assert "Downloading tokenizer.json: 100%" in caplog.text


def test_concurrent_callers_share_one_download(server):
    with ThreadPoolExecutor(4) as pool:
        contents = list(pool.map(lambda _: read_tokenizer_file(), range(4)))
    assert contents == [server.content] * 4
    assert server.download_count == 1


def test_missing_or_damaged_file_is_downloaded_into_the_local_directory(server, tmp_path, monkeypatch):
    directory = tmp_path / "encoders"
    monkeypatch.setenv("SYMPTRACE_ENCODER", str(directory))
    for _ in ("missing", "damaged"):
        with raises_input_error(r"no intact tokenizer\.json of Xenova/.*symptrace download"):
            read_tokenizer_file()
        path = install_encoder_file(MINILM_L6, TOKENIZER_FILE, directory)
        assert read_tokenizer_file() == server.content
        path.write_text("{}")
    assert server.download_count == 1


@pytest.mark.parametrize("weights_name", ["model.onnx", "onnx/model.onnx"])
def test_directory_with_one_encoder_at_its_top_level_accepts_a_second(tmp_path, monkeypatch, weights_name):
    specs = (MINILM_L6, MULTILINGUAL_MINILM_L12)
    english_path, multilingual_path = (fetch_encoder_file(spec, spec.tokenizer_file) for spec in specs)
    (tmp_path / "onnx").mkdir()
    shutil.copy(english_path, tmp_path)
    shutil.copy(fetch_encoder_file(MINILM_L6, MINILM_L6.weights_file), tmp_path / weights_name)
    install_encoder_file(MULTILINGUAL_MINILM_L12, MULTILINGUAL_MINILM_L12.tokenizer_file, tmp_path)
    monkeypatch.setenv("SYMPTRACE_ENCODER", str(tmp_path))
    assert fetch_encoder_file(MINILM_L6, MINILM_L6.weights_file) == tmp_path / weights_name
    for spec, expected_path in zip(specs, (english_path, multilingual_path), strict=True):
        path = fetch_encoder_file(spec, spec.tokenizer_file)
        assert path.is_relative_to(tmp_path)
        assert path.read_bytes() == expected_path.read_bytes()


def test_damaged_copy_in_the_hub_cache_is_downloaded_again(server, tmp_path):
    read_tokenizer_file()
    [path] = tmp_path.rglob(TOKENIZER_FILE.name)
    for damaged in (b"", server.content[:1000], server.content.replace(b"sad", b"mad")):
        path.resolve().chmod(0o600)
        path.write_bytes(damaged)
        assert read_tokenizer_file() == server.content == path.read_bytes()


@pytest.mark.parametrize("status", [403, 404, 429, 503])
def test_http_status_is_reported(server, status):
    server.status = status
    assert_download_fails(f"answered HTTP {status}")


def test_wrong_content_is_reported(server):
    server.content = b"{}"
    assert_download_fails("wrong checksum")


def test_missing_connection_is_reported(server, closed_port_url, monkeypatch):
    set_endpoint(monkeypatch, closed_port_url)
    assert_download_fails("no network connection to 127.0.0.1")


def test_failing_proxy_is_reported(server, closed_port_url, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", closed_port_url)
    assert_download_fails("through the proxy failed.*HTTP_PROXY")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to create a certificate")
def test_untrusted_certificate_is_reported(server, tmp_path, monkeypatch):
    pem_path = tmp_path / "server.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    subprocess.run([*command, "-keyout", pem_path, "-out", pem_path], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem_path)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    set_endpoint(monkeypatch, f"https://127.0.0.1:{server.server_port}")
    assert_download_fails("TLS certificate.*SSL_CERT_FILE")


def test_offline_mode_is_reported(server, monkeypatch):
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)
    assert_download_fails("offline mode")
    assert server.requests == []


@pytest.mark.parametrize(("code", "cause"), [(errno.ENOSPC, "no space left"), (errno.EACCES, "Permission denied")])
def test_file_system_error_is_reported(server, monkeypatch, code, cause):
    def raise_os_error(path, *_, **__):
        raise OSError(code, os.strerror(code), str(path))

    monkeypatch.setattr(os, "makedirs", raise_os_error)
    assert_download_fails(cause)
