// One commit: all that moved there, the evidence, and the explanations.

const FIRST_FINDINGS = 12;
const OPEN_EXPLANATIONS = 3;
const CHANGE_SECTIONS = {
  regression: ["Regressions"],
  improvement: ["Improvements"],
  changed: ["Changed", "Their units don't say which way is better."],
  refuted: ["Refuted", "The history suggested these, and paired measurement showed otherwise."],
};

async function commitPage(query) {
  const commits = await loadHistory();
  const commit = commits.find(query.get("hash"));
  if (!commit) return missingPage(`No results are stored for the commit ${query.get("hash") ?? ""}.`);
  const { changes, failures, watch, comparisons, explanations } = await loadFindings(commit);
  const findings = h("div");
  function redraw(text) {
    const matches = searchFor(text);
    const found = (list) => list.filter((one) => matches(seriesText(one, commits)));
    const failing = failures.filter(({ cases, lane }) => found(cases.map((one) => ({ ...one, lane }))).length);
    const beganHere = (failure) => failure.since.hash === commit.hash && failure.previous;
    const watched = found(watch);
    const sections = present([
      failuresSection("Began to fail", failing.filter(beganHere)),
      Object.keys(CHANGE_SECTIONS).map((name) => changesAtSection(name, found(changes), commit, commits)),
      watched.length > 0 &&
        section("To watch", watched.length, WATCH_LEAD, pagedCard(watched, watchRow, FIRST_FINDINGS)),
      explanationsSection(found(explanations), commits),
      failuresSection(
        "Failing",
        failing.filter((failure) => !beganHere(failure)),
      ),
      comparisonsSection("Other comparisons", "They belong to no change in the history.", found(comparisons), commits),
    ]);
    const calm =
      commit.place != null
        ? `No change of ${formatPercent(SITE.threshold)} or more was found here.`
        : commit.unreached
          ? `This commit can't reach ${counted(commit.unreached, "case")}, so no value was needed.`
          : "No values are stored for this commit.";
    const nothing = text ? "No series matches." : calm;
    setChildren(findings, sections.length ? sections : h("p.card.blank", nothing));
  }
  redraw(query.get("q"));
  const many = changes.length + comparisons.length > FIRST_FINDINGS || query.has("q");
  const search = many && h(".toolbar", searchField(query, redraw));
  return { title: commitName(commit), content: [commitHeader(commit, commits), search, findings] };
}

function failuresSection(title, failures) {
  const [list, count] = [h(".groups"), failures.reduce((sum, failure) => sum + failure.count, 0)];
  return count > 0 && section(title, count, null, list, fillInPages(list, failures, failureCard, FIRST_FINDINGS));
}

function changesAtSection(name, changes, commit, commits) {
  const [title, explanation] = CHANGE_SECTIONS[name];
  const own = changes.filter((change) => (change.status === "refuted" ? "refuted" : change.kind) === name);
  const draw = (change) => changeEntry(change, commit, commits, change === own[0] && Boolean(change.evidence));
  return own.length > 0 && section(title, own.length, explanation, pagedCard(own, draw, FIRST_FINDINGS));
}

function explanationsSection(explanations, commits) {
  const list = h(".groups");
  const draw = (one) => explanationCard(one, commits, explanations.indexOf(one) < OPEN_EXPLANATIONS);
  const more = fillInPages(list, explanations, draw, FIRST_FINDINGS);
  return explanations.length > 0 && section("Why", explanations.length, null, list, more);
}

function commitHeader(commit, { measured }) {
  const [older, newer] = [measured[commit.place - 1], measured[commit.place + 1]];
  const button = (href, text) => h("a.button", { href }, text);
  return h(
    ".page-head",
    h("h1", commit.subject || commitName(commit)),
    remarks(
      h("code", { title: commit.hash }, commit.hash.slice(0, 12)),
      commit.tags.map((name) => tag(name)),
      authorOf(commit),
      formatDate(commit.date),
      commit.unreached && `not reached: ${counted(commit.unreached, "case")}`,
    ),
    h(
      ".toolbar",
      SITE.commitUrl &&
        h("a.button", { href: SITE.commitUrl + encodeURIComponent(commit.hash), rel: "noreferrer" }, "View the diff ↗"),
      older && button(link("compare", { base: older.hash, head: commit.hash }), "Compare all values"),
      h(
        ".last",
        older && button(commitLink(older), `← ${commitName(older)}`),
        newer && button(commitLink(newer), `${commitName(newer)} →`),
      ),
    ),
  );
}

/** A row that unfolds. Its detail is built only then, since a commit can move thousands of series. */
function unfoldable(row, title, detail, open) {
  const body = h(".detail");
  const toggle = h("button.unfold", { type: "button", "aria-label": title, onclick: () => set(body.hidden) });
  function set(shown) {
    if (shown && !body.hasChildNodes()) setChildren(body, detail());
    body.hidden = !shown;
    toggle.ariaExpanded = String(shown);
  }
  set(open);
  return h(".entry", toggle, row, body);
}

function changeEntry(change, commit, commits, open) {
  const previous = commits.find(change.previous);
  const place = placeText(change) && `${placeText(change)}, ${rangeName(previous, commit)}`;
  const row = changeRow(change, changeLink(change, commit), place, leftNote(change));
  const detail = () => [
    changeFacts(change, previous, commit),
    change.evidence && evidence(change.evidence, commits),
    nextStep(change, previous, commit),
  ];
  return unfoldable(row, `Evidence for ${caseLabel(change)}`, detail, open);
}

function changeFacts(change, previous, commit) {
  const { confidence, before, after } = change;
  const facts = {
    [change.drift ? "Drifted since" : "Last at the old level"]: [commitChip(previous), " ", previous.subject],
    Range: placeText(change) && rangeLink(previous, commit),
    Interval: formatInterval(change),
    Confidence: confidence != null && (confidence > 0.99 ? "over 99%" : formatPercent(confidence)),
    "Time for one call": change.unit === "seconds" && `${formatDuration(before)} → ${formatDuration(after)}`,
    Machine: SITE.lanes[change.lane],
    ...change.details,
  };
  const rows = Object.entries(facts).map(([name, value]) => value && [h("dt", name), h("dd", value)]);
  return h("dl.facts", rows);
}
