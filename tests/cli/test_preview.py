import signal
import subprocess
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests import toy


def test_preview_serves_only_the_site_and_only_on_loopback(tmp_path):
    project = toy.project(tmp_path, [""])
    assert "run `mlperf-track publish` first" in project.track("preview", code=2).stderr
    project.track("publish", "-o", ".")

    command = [toy.BIN / "mlperf-track", "preview", "-o", ".", "--port", "0"]
    with subprocess.Popen(command, cwd=project.folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = urlsplit(server.stdout.readline().strip())
            assert address.hostname == "127.0.0.1"

            def status(path):
                connection = HTTPConnection(address.netloc)
                connection.request("GET", path)
                with connection.getresponse() as response:
                    return response.status

            assert [status(path) for path in ("/", "/feed.xml?v=1")] == [200, 200]
            others = ("/asv.conf.json", "/benchmarks/", "/mlperf-track-site/../asv.conf.json")
            assert {status(path) for path in others} == {404}
            assert "--port" in project.track("preview", "-o", ".", "--port", address.port, code=2).stderr
        finally:
            server.send_signal(signal.SIGTERM)
