// One card for each commit: what changed or began to fail there, and what to run next.

const CHANGES_PER_CARD = 3; // as in overview.py
const NAMED_CASES = 5;
const MOSTLY_THERE = 0.9; // of a regression; with less of it left at the tip, its row says how much

/** Of different benchmarks where possible, which says more about the commit. */
function cardChanges(changes) {
  const names = new Set();
  const firsts = changes.filter(({ name }) => !names.has(name) && names.add(name));
  const chosen = new Set(unique([...firsts, ...changes]).slice(0, CHANGES_PER_CARD));
  return changes.filter((change) => chosen.has(change));
}

function changeCard({ commit, previous, count, changes }) {
  const shown = cardChanges(changes);
  const [lead] = shown;
  const oneLane = shown.every(({ lane }) => lane === lead.lane);
  function row(change) {
    const place = change.previous !== lead.previous && (placeText(change) || `at ${commitName(commit)}`);
    return changeRow(oneLane ? { ...change, lane: null } : change, changeLink(change, commit), place, leftNote(change));
  }
  const why = shown.find((change) => change.why)?.why;
  const more = count > shown.length && `${(count - shown.length).toLocaleString("en")} more here`;
  return h(
    "article.card.rows",
    placeHeading(lead, previous, commit, oneLane && laneNote(lead.lane)),
    shown.map(row),
    present([why, more]).map((text) => h("a.rest", { href: commitLink(commit) }, text)),
    lead.section === "regressions" && nextStep(lead, previous, commit),
  );
}

function leftNote({ section, remaining = 1, speedup }) {
  if (section !== "regressions" || remaining >= MOSTLY_THERE) return null;
  return remaining ? `${formatFactor(speedup ** remaining)}× of it is left at the tip` : "not seen at the tip";
}

function nextStep(change, previous, commit) {
  const bisect = change.status === "candidate" && bisectCommand(previous, commit, [change]);
  const unexplained = change.status === "confirmed" && change.why == null;
  const explain = unexplained && measuringCommand(["explain", revision(commit)], [commit], [change]);
  const accept = change.section === "regressions" && trackCommand(["triage", "accept", commit.hash.slice(0, 12)]);
  return (
    step(placeText(change) ? "Find the commit" : "Confirm it", bisect) ||
    step("See why", explain) ||
    step("Fix it, or accept it", accept)
  );
}

function failureCard(failure) {
  const { since, previous, cases, lane } = failure;
  const heading = previous
    ? placeHeading(failure, previous, since, "where the failure began", laneNote(lane))
    : h(
        "header",
        h("a.commit-title", { href: commitLink(since) }, "At or before ", h("span.commit-chip", commitName(since))),
        remarks("no earlier value is stored", formatDate(since.date), laneNote(lane)),
      );
  const next =
    previous && placeText(failure)
      ? step("Find the commit", bisectCommand(previous, since, cases.slice(0, 1)))
      : step("Run it again", runCommand(since, cases.slice(0, 1), "--retry", "-v"));
  return h("article.card.rows.failure", heading, casesRow({ ...failure, lane: null }, lane), next);
}

/** Some cases, and why they failed, were skipped or were muted. */
function casesRow({ cases, count, lane, reason }, linkedLane = lane) {
  const named = cases.slice(0, NAMED_CASES);
  return h(
    ".trouble",
    named.map((one) => h("div", h("a", { href: seriesLink({ ...one, lane: linkedLane }) }, caseName(one)))),
    remarks(
      count > named.length && `and ${counted(count - named.length, "more case")}`,
      laneNote(lane),
      !reason && "no reason was recorded",
    ),
    reasonText(reason),
  );
}

/** A reason is a summary line, then any detail, such as a traceback. */
function reasonText(reason) {
  const [summary, ...detail] = reason.trim().split("\n");
  if (!detail.length) return summary && h(".reason", summary);
  return h("details.reason", h("summary", summary), h("pre", { tabindex: 0 }, detail.join("\n")));
}

function watchRow(item) {
  return findingRow({
    title: changeLink(item, item.commit),
    notes: [laneNote(item.lane), h("span", "since ", commitChip(item.commit))],
    spark: sparkline(item.spark),
    levels: formatLevels(item),
    size: sizePill("neutral", shownValue(item.after, item) / shownValue(item.before, item), "so far"),
  });
}

function noisyRow(item) {
  return findingRow({
    title: h("a", { href: seriesLink(item) }, caseName(item)),
    notes: laneNote(item.lane),
    spark: sparkline(item.spark),
    levels: item.smallest == null ? "can show no change" : `shows ${formatPercent(item.smallest)} or more`,
  });
}

function comparedRow({ commit, verdicts }) {
  const counts = Object.entries(verdicts).map(([verdict, count]) => `${count} ${verdict}`);
  return placeHeading({ unmeasured: 0 }, commit, commit, counts);
}
