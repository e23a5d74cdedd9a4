"""A stand-in on loopback for the three calls of GitHub's issues API that the workflow makes."""

import json
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.adopt.github import BOT, REPOSITORY, TOKEN

ENDPOINT = f"/repos/{REPOSITORY}/issues"
BY_ID = "/repositories/1/issues"  # where GitHub's links to further pages lead


class Fault(NamedTuple):
    """The answer to the next request with this method. Status 0 drops the connection."""

    method: str
    status: int
    message: str = ""
    headers: tuple = ()
    takes_effect: bool = False


def add_issue(server, title, body, login=BOT, **fields):
    number = len(server.issues) + 1
    urls = {"url": f"{server.url}{ENDPOINT}/{number}", "html_url": f"{server.url}/issues/{number}"}
    server.issues.append({"title": title, "body": body, "state": "open", "user": {"login": login}, **urls, **fields})
    return server.issues[-1]


class Issues(BaseHTTPRequestHandler):
    def respond(self):
        server = self.server
        server.requests.append(self.command)
        fields = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if server.faults and server.faults[0].method == self.command:
            fault = server.faults.pop(0)
            if fault.takes_effect:
                self._act(fields)
            status, body, headers = fault.status, {"message": fault.message}, dict(fault.headers)
        else:
            status, body, headers = self._act(fields)
        if status:
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    do_GET = do_POST = do_PATCH = respond

    def _act(self, fields):
        address = urlsplit(self.path)
        folder, _, number = address.path.rpartition("/")
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}, {}
        if len(fields.get("title", "")) > 256 or len(fields.get("body", "")) > 65_536:
            return 422, {"message": "Validation Failed"}, {}
        if self.command == "GET" and address.path in (ENDPOINT, BY_ID):
            return self._page(dict(parse_qsl(address.query)))
        if self.command == "POST" and address.path == ENDPOINT:
            return 201, add_issue(self.server, **fields), {}
        if self.command == "PATCH" and folder == ENDPOINT:
            issue = self.server.issues[int(number) - 1]
            issue.update(fields)
            return 200, issue, {}
        return 404, {"message": "Not Found"}, {}

    def _page(self, query):
        issues = self.server.issues[:: 1 if query.get("direction") == "asc" else -1]
        issues = [each for each in issues if query.get("state", "open") in ("all", each["state"])]
        issues = [each for each in issues if query.get("creator") in (None, each["user"]["login"])]
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        pages = {"prev": page - 1} if page > 1 else {}
        pages |= {"next": page + 1} if size * page < len(issues) else {}
        links = [
            f'<{self.server.url}{BY_ID}?{urlencode(query | {"page": n})}>; rel="{rel}"' for rel, n in pages.items()
        ]
        return 200, issues[size * (page - 1) : size * page], {"Link": ", ".join(links)} if links else {}

    def log_message(self, *arguments):
        pass
