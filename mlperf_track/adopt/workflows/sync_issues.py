"""Open and close the GitHub issues that `mlperf-track issues` listed in issues.json."""

# The workflow holds a copy of this file, because its job installs nothing. So it uses only the standard library.
import itertools
import json
import os
import re
import sys
import time
from email.message import Message
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

AUTHOR = "github-actions[bot]"
CLOSED_MARK = "<!-- mlperf-track closed this -->"
ATTEMPTS = 4
LONGEST_WAIT = 900  # seconds; past that, the next run goes on
REMEDIES = {403: "The job needs the permission `issues: write`.", 410: "Turn on Issues in the repository's settings."}


class RequestFailed(Exception):
    """One request failed, and others may still work."""


def call(method: str, url: str, fields: dict[str, str] | None = None) -> tuple[Any, Message]:
    headers = {
        "Accept": "application/vnd.github+json",
        "Authorization": f"Bearer {os.environ['TOKEN']}",
        "Content-Type": "application/json",
        "X-GitHub-Api-Version": "2022-11-28",
    }
    request = Request(url, json.dumps(fields).encode() if fields else None, headers, method=method)
    for attempt in itertools.count(1):
        try:
            with urlopen(request, timeout=60) as response:
                return json.load(response), response.headers
        except HTTPError as error:
            text = error.read().decode(errors="replace")
            cause = f"GitHub answered {error.code} to {method} {url}: {text[:300]!r}"
            if (wait := rate_limit_wait(error, text, attempt)) is not None:
                if wait > LONGEST_WAIT or attempt == ATTEMPTS:
                    sys.exit(f"{cause} The rate limit is used up: the next run will go on.")
                time.sleep(wait)
                continue
            if error.code in (401, 403, 404, 410):
                sys.exit(f"{cause} {REMEDIES.get(error.code, '')}")
            may_pass = error.code >= 500
        except OSError as error:
            cause, may_pass = f"No answer to {method} {url}: {error}", True
        # A POST that failed may still have opened its issue. The next run will see whether it did.
        if method == "POST" or not may_pass or attempt == ATTEMPTS:
            break
        time.sleep(2**attempt)
    raise RequestFailed(cause)


def rate_limit_wait(error: HTTPError, text: str, attempt: int) -> float | None:
    """The seconds that GitHub's documentation asks for, or None if no rate limit was hit."""
    if error.code not in (403, 429):
        return None
    if "retry-after" in error.headers:
        return float(error.headers["retry-after"])
    if error.headers["x-ratelimit-remaining"] == "0":
        return max(0, float(error.headers["x-ratelimit-reset"]) - time.time()) + 1
    return 60 * 2.0 ** (attempt - 1) if error.code == 429 or "rate limit" in text.lower() else None


def our_issues(endpoint: str) -> list[dict[str, Any]]:
    """Closed ones too. They are listed and not searched for, since the search index lags."""
    query = {"state": "all", "creator": AUTHOR, "direction": "asc", "per_page": 100}
    url, issues = f"{endpoint}?{urlencode(query)}", []
    while url:
        page, headers = call("GET", url)
        issues += [issue for issue in page if "pull_request" not in issue]
        link = re.search(r'<([^>]+)>; rel="next"', headers.get("link", ""))
        url = link[1] if link else ""
    return issues


def is_about(issue: dict[str, Any], wanted: dict[str, str]) -> bool:
    """Either sign will do, since maintainers edit titles and bodies."""
    same_title = issue["title"].partition(":")[0] == wanted["title"].partition(":")[0]
    return same_title or mark_of(wanted) in (issue["body"] or "").splitlines()


def mark_of(wanted: dict[str, str]) -> str:
    return f"<!-- mlperf-track {wanted['commit']} -->"


def sync(wanted: dict[str, str], existing: list[dict[str, Any]], endpoint: str) -> None:
    issue = next((each for each in existing if is_about(each, wanted)), None)
    if issue is None and wanted["state"] == "open":
        method, url = "POST", endpoint
        fields = {"title": wanted["title"], "body": f"{mark_of(wanted)}\n\n{wanted['body']}"}
    elif issue is not None and issue["state"] == "open" and wanted["state"] != "open":
        body = issue["body"] or ""
        if CLOSED_MARK in body.splitlines():
            return  # a maintainer has reopened it
        method, url = "PATCH", issue["url"]
        fields = {
            "state": "closed",
            "state_reason": "completed" if wanted["state"] == "undone" else "not_planned",
            "body": f"{body}\n\n**Closed: the change was {wanted['state']}.**\n\n{CLOSED_MARK}",
        }
    else:
        return
    time.sleep(1)  # GitHub asks for this between writes
    written, _ = call(method, url, fields)
    print("Opened" if method == "POST" else "Closed", written["html_url"])


def main() -> None:
    endpoint = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/issues"
    try:
        existing = our_issues(endpoint)
    except RequestFailed as error:
        sys.exit(str(error))
    failures = []
    for wanted in json.loads(Path("issues.json").read_bytes())["issues"]:
        try:
            sync(wanted, existing, endpoint)
        except RequestFailed as error:
            failures.append(str(error))
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
