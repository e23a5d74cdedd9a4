"""What `publish` writes, and what it leaves alone."""

import errno
import json
import re
import signal
import subprocess
import sys
import xml.etree.ElementTree as ET
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from mlperf_track.analysis.changes import analyse
from mlperf_track.model.benchmarks import Selection
from mlperf_track.model.errors import TrackError
from mlperf_track.project import Project, open_project
from mlperf_track.report.site.folder import FIXED_NAMES, PARTS
from mlperf_track.report.site.publish import publish_site
from tests.report.site import histories

ATOM = "{http://www.w3.org/2005/Atom}"
# Publishes in a process that dies, as under `kill -9`, just before its nth change to the folder.
KILLED_PUBLISHER = """
import itertools, os, pathlib, signal, sys
from mlperf_track.analysis.changes import analyse
from mlperf_track.project import open_project
from mlperf_track.report.site.publish import publish_site

project, folder = open_project(pathlib.Path(sys.argv[1])), pathlib.Path(sys.argv[2])
analysis = analyse(project)
for line in sys.stdin:
    if os.fork() == 0:
        changes = itertools.count()
        def die(event, arguments):
            if event in ("os.rename", "os.remove") and next(changes) == int(line):
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(die)
        publish_site(project, analysis, folder)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.fixture(scope="module")
def toy_project(tmp_path_factory):
    return histories.rates(tmp_path_factory.mktemp("rates"))


@pytest.fixture(scope="module")
def project(toy_project):
    return open_project(toy_project.config)


@pytest.fixture(scope="module")
def analyses(project):
    """Two that share no data."""
    return analyse(project, selection=Selection(("rising",))), analyse(project)


def files_in(folder):
    """Without the time of publishing."""
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {str(path.relative_to(folder)): re.sub(rb'"publishedAt":\d+', b"", path.read_bytes()) for path in paths}


def site_data(folder):
    return json.loads(re.search('type="application/json">(.*?)</script>', (folder / "index.html").read_text())[1])


@pytest.fixture(scope="module")
def whole_sites(project, analyses, tmp_path_factory):
    return [files_in(publish_site(project, one, tmp_path_factory.mktemp("site")).parent) for one in analyses]


def test_the_feed_the_badge_and_the_json_agree_with_detect(toy_project, tmp_path):
    assert toy_project.track("publish", "-o", tmp_path).stdout == f"{tmp_path / 'index.html'}\n"
    assert json.loads((tmp_path / "changes.json").read_text())["changes"] == toy_project.json("detect")["changes"]
    assert ET.parse(tmp_path / "badge.svg").getroot().get("aria-label") == "performance: 2 regressions"
    newest, older = ET.parse(tmp_path / "feed.xml").findall(f"{ATOM}entry")
    assert newest.findtext(f"{ATOM}title") == f"1 regression at {toy_project.hashes[8][:8]} Change 8"
    assert newest.find(f"{ATOM}link").get("href") == f"index.html#/commit?hash={toy_project.hashes[8]}"
    assert "suite.track_falling" in "".join(newest.itertext())
    assert newest.findtext(f"{ATOM}id") != older.findtext(f"{ATOM}id")


def test_a_subject_stays_text_in_the_feed(project, analyses, tmp_path):
    subject = f"{histories.HOSTILE} ]]>\x1b\uffff"
    changes = [replace(one, commit=replace(one.commit, subject=subject)) for one in analyses[1].changes]
    publish_site(project, replace(analyses[1], changes=changes), tmp_path)
    assert histories.HOSTILE in ET.parse(tmp_path / "feed.xml").findtext(f"{ATOM}entry/{ATOM}title")


@pytest.mark.parametrize(
    ("configured", "shown"),
    [
        ("javascript:alert(1)//https://example.org/", ""),
        ("#", ""),
        ("https://user:secret@example.org/commit/", "https://example.org/commit/"),
    ],
)
def test_only_a_web_address_becomes_a_link(project, analyses, tmp_path, configured, shown):
    publish_site(Project(replace(project.config, show_commit_url=configured)), analyses[0], tmp_path)
    assert site_data(tmp_path)["commitUrl"] == shown


def test_commands_select_the_project_in_any_clone_and_hold_no_secret(project, analyses, tmp_path, monkeypatch):
    monkeypatch.chdir(project.config.folder.parent)
    options = ["--config", str(project.config.path), "--repo", "https://user:secret@example.org/a b"]
    publish_site(Project(project.config, options), analyses[0], tmp_path)
    assert site_data(tmp_path)["projectOptions"] == "--config project/asv.conf.json --repo 'https://example.org/a b'"


def test_publishing_into_the_project_itself_touches_no_other_file(tmp_path):
    own = histories.rates(tmp_path)
    for name in (".git/HEAD", "CNAME", f"{PARTS}/notes.js"):
        (own.folder / name).parent.mkdir(exist_ok=True)
        (own.folder / name).write_text("mine")
    before = files_in(own.folder)
    own.track("publish", "-o", ".")
    own.track("publish", "-o", ".", "-b", "rising")
    assert before.items() <= files_in(own.folder).items()
    assert site_data(own.folder)["seriesCount"] == 1


@pytest.mark.parametrize("name", FIXED_NAMES)
def test_somebody_elses_file_is_never_replaced(project, analyses, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(TrackError, match=f"{name} was not written by mlperf-track"):
        publish_site(project, analyses[0], tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_a_file_is_no_folder(toy_project):
    assert "not a folder" in toy_project.track("publish", "-o", "asv.conf.json", code=2).stderr


def test_a_new_site_leaves_nothing_of_the_old_and_mends_an_emptied_file(project, analyses, whole_sites, tmp_path):
    publish_site(project, analyses[0], tmp_path)
    next((tmp_path / PARTS).glob("*.css")).write_text("")
    publish_site(project, analyses[1], tmp_path)
    assert files_in(tmp_path) == whole_sites[1]


def test_a_disk_that_fills_at_any_moment_leaves_the_old_site(project, analyses, whole_sites, tmp_path, monkeypatch):
    publish_site(project, analyses[0], tmp_path)
    write_bytes, room = Path.write_bytes, []

    def write_while_there_is_room(path, content):
        if not room:
            write_bytes(path, content[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        room.pop()
        write_bytes(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_while_there_is_room)
    for files in range(len(whole_sites[1].items() - whole_sites[0].items())):
        room[:] = range(files)
        with pytest.raises(OSError, match="No space"):
            publish_site(project, analyses[1], tmp_path)
        assert files_in(tmp_path) == whole_sites[0]


def test_a_kill_at_any_moment_leaves_a_whole_site(project, analyses, whole_sites, tmp_path):
    command = [sys.executable, "-c", KILLED_PUBLISHER, project.config.path, tmp_path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    seen = []
    with subprocess.Popen(command, **pipes) as publisher:
        while True:
            publish_site(project, analyses[0], tmp_path)
            assert files_in(tmp_path) == whole_sites[0]
            print(len(seen), file=publisher.stdin, flush=True)
            if (code := int(publisher.stdout.readline())) != -signal.SIGKILL:
                break
            left = files_in(tmp_path)
            seen.append([site["index.html"] for site in whole_sites].index(left["index.html"]))
            assert all(left[name] == content for name, content in whole_sites[seen[-1]].items() if PARTS in name)
            for name in FIXED_NAMES:
                assert left[name] in [site[name] for site in whole_sites]
    assert (code, set(seen)) == (0, {0, 1})


def test_publishers_at_once_leave_one_whole_site(project, analyses, whole_sites, tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda analysis: publish_site(project, analysis, tmp_path), analyses * 8))
    assert files_in(tmp_path) in whole_sites
