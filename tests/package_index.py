"""A package index on loopback, with real wheels, that speaks PEP 691 or plain PEP 503."""

import hashlib
import html
import json
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

JSON_TYPE = "application/vnd.pypi.simple.v1+json"


def wheel_bytes(name, version, files, requires=(), metadata=""):
    from mlperf_track.measure.envs.wheels import write_wheel

    info = f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {line}\n" for line in requires)
    files = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}{metadata}",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    with tempfile.TemporaryDirectory() as folder:
        write_wheel(Path(folder, "wheel"), {path: text.encode() for path, text in files.items()})
        return Path(folder, "wheel").read_bytes()


class Index:
    def __init__(self, plain):
        self.plain = plain
        self.packages = {}
        self.wheels = {}
        self.refusals = iter(())  # statuses to answer with first
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.index = self
        self.url = f"http://127.0.0.1:{self.server.server_port}/simple"

    def publish(
        self, name, version, source="", *, requires=(), day=1, tag="py3-none-any", files=None, metadata="", **fields
    ):
        """`fields` are PEP 691's, such as `yanked` or `requires_python`. Publishing again replaces the file."""
        filename = f"{name}-{version}-{tag}.whl"
        sources = {f"{name}/__init__.py": f"VERSION = {version!r}\n{source}", **(files or {})}
        self.wheels[filename] = wheel_bytes(name, version, sources, requires, metadata)
        self.packages.setdefault(name, {})[filename] = {
            "filename": filename,
            "url": f"/files/{filename}",
            "hashes": {"sha256": hashlib.sha256(self.wheels[filename]).hexdigest()},
            "upload-time": f"2024-01-{day:02}T12:00:00.75Z",
            **{key.replace("_", "-"): value for key, value in fields.items()},
        }

    def page(self, name):
        files = list(self.packages[name].values())
        if not self.plain:
            return JSON_TYPE, json.dumps({"meta": {"api-version": "1.0"}, "name": name, "files": files}).encode()
        links = []
        for file in files:
            shown = [key for key in ("yanked", "requires-python") if file.get(key)]
            attributes = "".join(f' data-{key}="{html.escape(str(file[key]))}"' for key in shown)
            links.append(f'<a href="{file["url"]}"{attributes}>{file["filename"]}</a>')
        return "text/html", f"<html><body>{''.join(links)}</body></html>".encode()

    def stop(self):
        self.server.shutdown()
        self.server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        index, name = self.server.index, unquote(self.path).strip("/").rpartition("/")[2]
        kind, body = index.page(name) if name in index.packages else ("application/zip", index.wheels.get(name, b""))
        self.send_response(next(index.refusals, 200 if body else 404))
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-cache" if name in index.packages else "max-age=3600")
        self.end_headers()
        return body

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(monkeypatch, plain=False):
    """Start an empty index, and make it uv's only one."""
    index = Index(plain)
    threading.Thread(target=index.server.serve_forever, args=(0.01,), daemon=True).start()
    for name in ("UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    try:
        yield index
    finally:
        index.stop()
