"""Downloading, against a local stand-in for the hub that serves mini's files."""

import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support import MINI, run_vevo2
from vevo2.checkpoint import layout

PINNED, LATEST = "2674843cbaa50aa89ee7ccaf5bb15d6ccf46c6c8", "1" * 40


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        repository, _, rest = self.path[1:].partition("/resolve/")
        revision, _, name = rest.partition("/")
        if repository not in ("RMSnow/Vevo2", "someone/tuned") or not (MINI / name).is_file():
            self.send_error(403)
            return None
        self.server.requests.append((self.command, revision, name))
        content = (MINI / name).read_bytes()
        self.send_response(200)
        self.send_header("X-Repo-Commit", LATEST if revision == "main" else revision)
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        if content := self.do_HEAD():
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        for name in "HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN":
            monkeypatch.delenv(name, raising=False)
        yield server
        server.shutdown()


def downloads(hub):
    return {name for method, _, name in hub.requests if method == "GET"}


def test_the_default_model_comes_from_its_pinned_revision_after_its_licence(hub, tmp_path):
    result = run_vevo2("tokens", "Hello.", "--seed", 1, TQDM_POSITION="-1")  # forces the bar
    assert result.stdout == run_vevo2("tokens", "Hello.", "--seed", 1, "--model", "mini").stdout
    first_line, _, rest = result.stderr.decode().partition("\n")
    assert "CC BY-NC-ND 4.0" in first_line
    assert "100%" in rest
    assert {revision for _, revision, _ in hub.requests} == {PINNED}
    names = "config.json", "generation_config.json", "tokenizer.json", "model.safetensors"
    assert downloads(hub) == {f"{layout.AR}/{name}" for name in names}

    hub.requests.clear()
    assert run_vevo2("synthesize", "Hello.", "--steps", 1, "-o", tmp_path / "a.wav").returncode == 0
    assert downloads(hub) == {
        *(f"{folder}/config.json" for folder in (layout.FLOW, layout.VOCODER)),
        *(f"{f}/model.safetensors" for f in (layout.FLOW, layout.VOCODER, layout.CONTENT_STYLE)),
        layout.WHISPER_STATS,
    }

    hub.requests.clear()
    again = run_vevo2("tokens", "Hello.", "--seed", 1)
    assert (again.stdout, again.stderr, hub.requests) == (result.stdout, b"", [])


def test_another_repository_stays_at_its_first_revision(hub):
    assert run_vevo2("tokens", "Hello.", "--model", "someone/tuned").returncode == 0
    assert {r for _, r, name in hub.requests if not name.endswith("/config.json")} == {LATEST}


@pytest.mark.parametrize("cause", ["refused", "offline mode", "unreachable"])
def test_a_failed_download_is_one_line_with_the_ways_out(hub, cause):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        environment = {
            "refused": {"VEVO2_MODEL": "someone/private"},
            "offline mode": {"HF_HUB_OFFLINE": "1"},
            "unreachable": {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"},
        }[cause]
        result = run_vevo2("tokens", "Hello.", **environment)
    (line,) = result.stderr.decode().splitlines()
    assert result.returncode == 1
    assert "--model mini" in line
    assert "--model DIR" in line
