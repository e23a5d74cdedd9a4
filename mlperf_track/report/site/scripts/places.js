// Where a change or a failure began. Unless the commit before it was measured, no single commit is named.

/** Empty where it is one known commit. `place_of` in changes_digest.py agrees. */
function placeText({ unmeasured, drift }) {
  if (unmeasured === 0 && !drift) return "";
  const commits = unmeasured == null ? "this range" : `these ${counted(unmeasured + 1, commitNoun())}`;
  return `${drift ? "gradually over" : "somewhere in"} ${commits}`;
}

function commitNoun() {
  return SITE.releases ? "release" : "commit";
}

function rangeName(previous, commit) {
  return `${commitName(previous)}..${commitName(commit)}`;
}

/** A link to the commit's page, named after the commit or after the range that ends there. */
function placeTitle(finding, previous, commit) {
  const place = placeText(finding);
  const parts = place
    ? [capitalised(place), " ", h("span.commit-chip", rangeName(previous, commit))]
    : [h("span.commit-chip", commitName(commit)), " ", commit.subject];
  return h("a.commit-title", { href: commitLink(commit) }, parts);
}

function placeHeading(finding, previous, commit, ...extra) {
  const [from, to] = [previous, commit].map(({ date }) => formatDate(date));
  const about = placeText(finding)
    ? [from === to ? to : `${from} to ${to}`, rangeLink(previous, commit)]
    : [authorOf(commit), to];
  return h("header", placeTitle(finding, previous, commit), remarks(about, extra));
}

/** Only GitHub's address for a range is known from its address for a commit. */
function rangeLink(from, to) {
  const project = SITE.commitUrl.match(/^(https:\/\/github\.com\/.+\/)commit\/$/)?.[1];
  return (
    project && h("a", { href: `${project}compare/${from.hash}...${to.hash}`, rel: "noreferrer" }, "All its commits ↗")
  );
}

/** Says which of these values of the URL name no commit with results. */
function unknownCommitNotices(query, names, commits) {
  const unknown = unique(names.map((name) => query.get(name))).filter(
    (text) => text && commits.find(text)?.place == null,
  );
  return unknown.map((text) => notice(`No results are stored for the commit ${text}.`));
}
