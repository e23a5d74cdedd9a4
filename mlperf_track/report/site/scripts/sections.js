// The lists of the Changes view, and how they are searched, filtered and sorted.

const WATCH_LEAD = "The newest results left their level, too briefly to tell.";

/** In the order of the page. The `folded` ones start closed. */
const SECTIONS = new Map(
  Object.entries({
    regressions: { title: "Open regressions", draw: changeCard },
    failing: { title: "Failing", draw: failureCard },
    watch: { title: "To watch", draw: watchRow, lead: WATCH_LEAD },
    improvements: { title: "Improvements", draw: changeCard },
    changed: {
      title: "Changed",
      draw: changeCard,
      lead: "Their units don't say which way is better. Set higher_is_better to decide.",
    },
    comparisons: { title: "Other measured commits", draw: comparedRow, lead: "They led to no change in the history." },
    settled: {
      title: "Settled",
      draw: changeCard,
      lead: "Undone, accepted, or no longer on the branch.",
      folded: true,
    },
    refuted: { title: "Refuted", draw: changeCard, lead: "Paired measurement showed no such change.", folded: true },
    noisy: { title: "Too noisy", draw: noisyRow, lead: "They could hide a change at the threshold.", folded: true },
    skipped: { title: "Skipped", draw: (item) => casesRow(item), folded: true },
    failed: { title: "Failed long ago", draw: failureCard, lead: "Not measured near the tip.", folded: true },
    muted: { title: "Muted", draw: (item) => casesRow(item), lead: "They keep their charts.", folded: true },
  }),
);

const CARD_ORDERS = new Map([
  ["", { title: "Cost at the tip", key: (card) => [card.changes.some(isConfirmedCost), costOf(card.changes)] }],
  [
    "size",
    { title: "Largest change", key: (card) => [card.changes.reduce((most, one) => Math.max(most, logSize(one)), 0)] },
  ],
  ["count", { title: "Most cases", key: (card) => [card.count] }],
  ["newest", { title: "Newest", key: (card) => [card.commit.date] }],
  ["oldest", { title: "Oldest", key: (card) => [-card.commit.date] }],
]);

function isConfirmedCost(change) {
  return change.status === "confirmed" && change.cost > 0;
}

function logSize(change) {
  return Math.abs(Math.log(change.speedup ?? 1));
}

/** A benchmark counts once, as in ranking.py. */
function costOf(changes) {
  const costs = new Map();
  for (const { name, cost = 0 } of changes) {
    const benchmark = name.replace(/(::[^[]*)\[.*/s, "$1");
    costs.set(benchmark, Math.max(costs.get(benchmark) ?? 0, cost));
  }
  return [...costs.values()].reduce((sum, cost) => sum + cost, 0);
}

/** The items of a section that pass the URL's filters. */
async function findItems(name, query) {
  const commits = await loadHistory();
  const matches = searchFor(query.get("q"));
  const passes = (one, commit) =>
    ["lane", "status"].every((key) => !query.get(key) || query.get(key) === one[key]) &&
    (!query.get("q") || matches(one.name && seriesText(one, commits), commit && commitText(commit), one.reason));
  if (SECTIONS.get(name).draw === changeCard) return sortCards(await findCards(name, passes, commits), query);
  return (await loadJson(SITE.overview[name].all)).flatMap((item) => {
    if (!item.cases) return passes(item, item.commit) ? item : [];
    const cases = item.cases.filter((one) => passes({ ...item, ...one }, item.since));
    return cases.length ? { ...item, cases, count: cases.length } : [];
  });
}

async function findCards(name, passes, commits) {
  const ranked = commits.ranked.map(commits.find);
  const findings = await Promise.all(ranked.map(loadFindings));
  return ranked.flatMap((commit, index) => {
    const changes = findings[index].changes.filter((change) => change.section === name && passes(change, commit));
    return changes.length
      ? { commit, previous: commits.find(changes[0].previous), count: changes.length, changes }
      : [];
  });
}

/** Ties keep the order of `detect`. */
function sortCards(cards, query) {
  const order = query.get("sort");
  const { key } = CARD_ORDERS.get(order) ?? CARD_ORDERS.get("");
  if (order === "size") for (const card of cards) card.changes.sort((a, b) => logSize(b) - logSize(a));
  const keys = new Map(cards.map((card) => [card, key(card)]));
  const differences = (a, b) => keys.get(b).map((value, index) => value - keys.get(a)[index]);
  return cards.sort((a, b) => differences(a, b).find(Boolean) ?? 0);
}
