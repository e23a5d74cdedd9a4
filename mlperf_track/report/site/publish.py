"""Write the site for an analysis."""

import re
import time
from pathlib import Path

from packaging.utils import canonicalize_name

from mlperf_track.model.series import Analysis
from mlperf_track.project import Project
from mlperf_track.report.site import exports, rendering
from mlperf_track.report.site.catalog import write_catalog
from mlperf_track.report.site.command_options import command_options, without_tokens
from mlperf_track.report.site.commits import write_commits
from mlperf_track.report.site.contents import Contents
from mlperf_track.report.site.folder import BADGE, CHANGES, FEED, INDEX, SiteFolder, open_site
from mlperf_track.report.site.known_commits import KnownCommits
from mlperf_track.report.site.listing import listed_entries
from mlperf_track.report.site.overview import write_overview
from mlperf_track.report.site.records import Record, to_json
from mlperf_track.store.triage import load_decisions

SHOWN_WARNINGS = 50
_WEB_ADDRESS = re.compile(r"https?://\S+", re.IGNORECASE)


def publish_site(project: Project, analysis: Analysis, folder: Path) -> Path:
    """Replace the site in `folder`, whole or not at all, and return its front page."""
    files = {
        FEED: exports.feed(project.name, analysis),
        BADGE: exports.badge(analysis),
        CHANGES: exports.changes_file(analysis),
    }
    contents = Contents(analysis, load_decisions(project.config), listed_entries(project))
    known = KnownCommits(contents, project.find_repository())
    with open_site(folder) as site:
        data = _describe(project, contents) | {
            "overview": write_overview(contents, known, site),
            "catalog": write_catalog(contents, known.unreached, site),
            "commits": write_commits(contents, known, site),
            "flameLibrary": site.add_asset(rendering.flame_library(), ".js"),
        }
        site.replace(files | {INDEX: _front_page(data, site)})
    return folder / INDEX


def _front_page(data: Record, site: SiteFolder) -> bytes:
    return rendering.render(
        INDEX,
        project=data["project"],
        data=to_json(data).decode(),
        style_sheet=site.add_asset(rendering.style_sheet(), ".css"),
        scripts=[site.add_asset(script, ".js") for script in (rendering.chart_library(), rendering.script())],
    )


def _describe(project: Project, contents: Contents) -> Record:
    analysis, commit_url = contents.analysis, project.config.show_commit_url
    warnings = [without_tokens(warning) for warning in analysis.warnings[:SHOWN_WARNINGS]]
    if omitted := len(analysis.warnings) - len(warnings):
        warnings.append(f"{omitted:,} more: `mlperf-track detect` lists them all")
    names = dict.fromkeys(series.case.name for lane in analysis.timeline.lanes for series in lane.series)
    return {
        "project": project.name,
        "publishedAt": int(time.time()),
        "threshold": analysis.threshold,
        "releases": project.releases is not None,
        **command_options(project, contents.entries, names),
        "commitUrl": without_tokens(commit_url) if _WEB_ADDRESS.fullmatch(commit_url) else "",
        "sourceUrl": _source_url(project),
        "fileUrl": _file_url(project),
        "lanes": {lane.id: lane.label for lane in analysis.timeline.lanes},
        "setups": {lane.id: lane.setup for lane in analysis.timeline.lanes},
        "seriesCount": sum(len(lane.series) for lane in analysis.timeline.lanes),
        "commitCount": len(contents.commits),
        "newest": contents.commits[-1] if contents.commits else None,
        "unfinished": analysis.unfinished is not None,
        "valuesRead": analysis.timeline.values_read,
        "leftOut": analysis.timeline.left_out,
        "warnings": warnings,
    }


def _source_url(project: Project) -> str:
    """The start of a link to a commit behind a release. GitHub, GitLab and Gitea all answer at this address."""
    repo = project.source_repo(project.name) if project.releases else None
    if repo is None or not _WEB_ADDRESS.fullmatch(repo):
        return ""
    return without_tokens(repo).rstrip("/").removesuffix(".git") + "/commit/"


def _file_url(project: Project) -> str:
    """With `{path}`, and `{commit}` or `{version}`. GitHub and GitLab keep files beside commits."""
    if project.releases:
        links = {canonicalize_name(name): url for name, url in project.config.settings.source_links.items()}
        url = links.get(canonicalize_name(project.name), "")
    else:
        start, found, rest = project.config.show_commit_url.rpartition("/commit/")
        url = f"{start}/blob/{{commit}}/{{path}}" if found and not rest else ""
    return without_tokens(url) if _WEB_ADDRESS.fullmatch(url) else ""
