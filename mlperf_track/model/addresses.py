"""The addresses of git repositories."""

import re


def is_url(location: str) -> bool:
    """As git reads it: a colon before any slash makes `scheme://…` or `host:path`."""
    return re.match(r"[^/]+:", location) is not None


def address(url: str) -> str:
    """`host/path`, which is the same over HTTPS and SSH."""
    bare = re.sub(r"^(\w[\w+]*://)?([^/@]+@)?", "", url).replace(":", "/", 1)
    return bare.rstrip("/").removesuffix(".git")


def github_commit_url(location: str) -> str:
    """asv's `show_commit_url`; empty unless the repository is on GitHub."""
    on_github = is_url(location) and address(location).startswith("github.com/")
    return f"https://{address(location)}/commit/" if on_github else ""
