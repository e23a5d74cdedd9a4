"""Runs a workflow's shell steps as a hosted runner would, against a bare repository and an API on loopback."""

import contextlib
import json
import os
import re
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import yaml

from tests import toy

REPOSITORY = "someone/toy"
TOKEN = "the-token"
BOT = "github-actions[bot]"


def workflow(checkout, name):
    return yaml.safe_load((checkout / f".github/workflows/mlperf-track-{name}.yml").read_text())


class Runner:
    """A fresh machine for one job."""

    def __init__(self, server, flow, job, api_url="", **contexts):
        self.root = Path(tempfile.mkdtemp(dir=server.parent))
        self.workspace, self.temp = self.root / "workspace", self.root / "temp"
        self.summary = self.root / "summary.md"
        self.temp.mkdir()
        self.workspace.mkdir()
        self.steps = flow["jobs"][job]["steps"]
        self.contexts = {"github.token": TOKEN, "runner.temp": str(self.temp)}
        self.contexts |= {f"github.event.pull_request.{key.replace('_', '.')}": v for key, v in contexts.items()}
        for step in self.steps:
            if step.get("uses", "").startswith("actions/checkout"):
                toy.git(self.workspace, "clone", "--quiet", server / REPOSITORY, ".")
                toy.git(self.workspace, "checkout", "--quiet", self._evaluate(step["with"].get("ref", "main")))
        self.env = {
            **os.environ,
            **flow["env"],
            "PATH": f"{toy.BIN}{os.pathsep}{os.environ['PATH']}",
            "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),  # for uv's downloads
            "HOME": str(self.root),
            "RUNNER_TEMP": str(self.temp),
            "GITHUB_API_URL": api_url,
            "no_proxy": ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")])),
            "GITHUB_SERVER_URL": server.as_uri(),
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": "7",
            "GITHUB_SHA": toy.git(server / REPOSITORY, "rev-parse", "main"),
            "GITHUB_PATH": str(self.root / "path"),
            "GITHUB_STEP_SUMMARY": str(self.summary),
        }

    def run(self, *names, succeeds=True):
        for name in names:
            (step,) = (step for step in self.steps if step.get("name") == name)
            env = {key: self._evaluate(value) for key, value in step.get("env", {}).items()}
            script = self.root / "step"
            script.write_text(step["run"])
            shell = step.get("shell", "bash --noprofile --norc -eo pipefail {0}")
            done = subprocess.run(
                [word.format(script) for word in shell.split()],
                cwd=self.workspace / self._evaluate(step.get("working-directory", ".")),
                env=self.env | env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            assert (done.returncode == 0) == succeeds, f"{name}: {done.stderr}"
        return done

    def _evaluate(self, text):
        return re.sub(r"\$\{\{ (\S+) }}", lambda match: self.contexts[match[1]], text)


class Comments(BaseHTTPRequestHandler):
    """The three calls of GitHub's issue comments API, for pull request 5."""

    def do_GET(self):
        query = parse_qs(urlsplit(self.path).query)
        size, page = (int(query[key][0]) for key in ("per_page", "page"))
        self._answer("5/comments", lambda: self.server.comments[size * (page - 1) : size * page])

    def do_POST(self):
        comment = {"id": len(self.server.comments), "user": {"login": BOT}, **self._body()}
        self._answer("5/comments", lambda: self.server.comments.append(comment))

    def do_PATCH(self):
        number, body = int(self.path.rpartition("/")[2]), self._body()
        self._answer(f"comments/{number}", lambda: self.server.comments[number].update(body))

    def _body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def _answer(self, path, act):
        allowed = self.headers["Authorization"] == f"Bearer {TOKEN}"
        if not allowed or urlsplit(self.path).path != f"/repos/{REPOSITORY}/issues/{path}":
            self.send_error(404)
            return
        body = json.dumps(act()).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(handler, **state):
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        vars(server).update(state, url=f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
