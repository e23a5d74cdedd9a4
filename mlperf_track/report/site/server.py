"""A web server for looking at a published site."""

from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from mlperf_track.model.errors import TrackError
from mlperf_track.report.site.folder import INDEX, is_site_file

LOOPBACK = "127.0.0.1"


class SiteServer(ThreadingHTTPServer):
    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.server_port}/"


class _SiteFilesOnly(SimpleHTTPRequestHandler):
    """The folder may be a whole checkout, whose other files are nobody's business."""

    def send_head(self) -> Any:
        if is_site_file(urlsplit(self.path).path.removeprefix("/") or INDEX):
            return super().send_head()
        self.send_error(HTTPStatus.NOT_FOUND)
        return None

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")  # so that a reload shows a new publish
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


def site_server(folder: Path, port: int) -> SiteServer:
    if not (folder / INDEX).is_file():
        raise TrackError(f"there is no site in {folder}: run `mlperf-track publish` first")
    try:
        return SiteServer((LOOPBACK, port), partial(_SiteFilesOnly, directory=str(folder)))
    except OSError as error:
        raise TrackError(f"can't serve on port {port} ({error.strerror}): choose another with --port") from None
