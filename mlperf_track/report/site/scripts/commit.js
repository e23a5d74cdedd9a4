// One commit: all that moved there, the evidence, and the explanations.

const OPEN_DETAILS = 3; // how many explanations start unfolded

async function commitPage(query) {
  const commits = await loadHistory();
  const commit = commits.find(query.get("hash"));
  if (!commit) return missingPage(`No results are stored for the commit ${query.get("hash") ?? ""}.`);
  const { changes, comparisons, explanations } = await loadFindings(commit);
  const changeSection = (title, explanation, test) => {
    const found = changes.filter(test);
    const draw = (change) =>
      changeEntry(change, commit, commits, Boolean(change.evidence) && found.indexOf(change) === 0);
    return found.length > 0 && section(title, found.length, explanation, pagedCard(found, draw, 12));
  };
  const standing = (kind) => (change) => change.kind === kind && change.status !== "refuted";
  const why = h(".groups");
  const moreWhy = fillInPages(
    why,
    explanations,
    (one) => explanationCard(one, commits, explanations.indexOf(one) < OPEN_DETAILS),
    10,
  );
  const findings = present([
    changeSection("Regressions", null, standing("regression")),
    changeSection("Improvements", null, standing("improvement")),
    changeSection("Changed", "Their units don't say which way is better.", standing("changed")),
    explanations.length > 0 && section("Why", explanations.length, null, why, moreWhy),
    changeSection(
      "Refuted",
      "The history suggested these, and paired measurement showed otherwise.",
      (change) => change.status === "refuted",
    ),
    comparisons.length > 0 && comparisonsSection(comparisons, commits),
  ]);
  const nothing = h("p.card.blank", `No change of ${formatPercent(SITE.threshold)} or more was found here.`);
  return { title: commitName(commit), content: [commitHeader(commit, commits), findings.length ? findings : nothing] };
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
      commit.author,
      formatDate(commit.date),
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
  const gap = change.unmeasured > 0 && !change.drift && `after ${counted(change.unmeasured, "unmeasured commit")}`;
  const row = changeRow(change, changeLink(change, commit), gap);
  function detail() {
    const facts = [
      [change.drift ? "Drifted since" : "Last at the old level", [commitChip(previous), " ", previous.subject]],
      ["Size, with its interval", formatInterval(change)],
      [
        "Confidence",
        change.confidence != null && (change.confidence > 0.995 ? "over 99%" : formatPercent(change.confidence)),
      ],
      [
        "Time for one call",
        change.unit === "seconds" &&
          change.before != null &&
          change.after != null &&
          `${formatDuration(change.before)} → ${formatDuration(change.after)}`,
      ],
      ["Machine", SITE.lanes[change.lane]],
      ...Object.entries(change.details ?? {}),
    ];
    const nextStep =
      change.status === "candidate"
        ? ["To find the commit and confirm the change:", bisectCommand(previous, commit, [change])]
        : change.status === "confirmed" &&
          !change.explained && ["To see why:", trackCommand(["explain", revision(commit)], [change])];
    return [
      factList(facts),
      change.evidence && evidence(change.evidence, commits),
      nextStep && h(".next", h("p.lead", nextStep[0]), commandBox(nextStep[1])),
    ];
  }
  return unfoldable(row, `Evidence for ${caseLabel(change)}`, detail, open);
}

function factList(facts) {
  return h(
    "dl.facts",
    facts.map(([name, value]) => value && [h("dt", name), h("dd", value)]),
  );
}
