// Measured comparisons of two commits: the verdict, its interval, and the rounds behind it.

const VERDICT_KINDS = { slower: "regression", faster: "improvement", changed: "changed" };
const VERDICT_ORDER = ["slower", "failed", "faster", "changed", "inconclusive", "added", "removed", "same"];

function verdictPill(comparison) {
  const kind = VERDICT_KINDS[comparison.verdict];
  const word = kind ? kindWord(kind, comparison.unit) : comparison.verdict;
  return sizePill(kind ?? "neutral", shownRatio(comparison.speedup, comparison), word);
}

function comparisonsSection(title, explanation, comparisons, commits) {
  if (!comparisons.length) return null;
  const ordered = [...comparisons].sort((a, b) => VERDICT_ORDER.indexOf(a.verdict) - VERDICT_ORDER.indexOf(b.verdict));
  function entry(comparison) {
    const row = findingRow({
      title: caseName(comparison),
      notes: [
        h(
          "span",
          comparison.adjacent ? "against " : "with every commit since ",
          commitChip(commits.find(comparison.base)),
        ),
        comparison.machine,
        comparison.reason.split("\n")[0],
      ],
      levels: formatLevels(comparison),
      size: verdictPill(comparison),
      status: tag(comparison.paired ? "paired" : "unpaired"),
    });
    return unfoldable(row, `Evidence for ${caseLabel(comparison)}`, () => evidence(comparison, commits), false);
  }
  return section(title, comparisons.length, explanation, pagedCard(ordered, entry, FIRST_FINDINGS));
}

function evidence(comparison, commits) {
  const { rounds, paired, reason } = comparison;
  const [base, head] = [comparison.base, comparison.head].map(commits.find);
  const interval = formatInterval(comparison);
  return h(
    ".evidence",
    h("h3", paired ? "Paired measurement" : "Unpaired comparison"),
    h("p", verdictPill(comparison), interval && ` interval ${interval}`),
    remarks(
      h("span", commitChip(head), comparison.adjacent ? " against its parent " : " against ", commitChip(base)),
      rounds.length > 0 && `${counted(rounds.length, "round")}, each in a fresh pair of processes`,
      comparison.machine,
      formatDate(comparison.measured_at),
    ),
    reasonText(reason),
    roundsPicture(comparison),
    rounds.length > 0 && h("details", h("summary", "Each round"), roundsTable(comparison, base, head)),
  );
}

function roundRatio([before, after], comparison) {
  return shownValue(after, comparison) / shownValue(before, comparison);
}

function roundsTable(comparison, base, head) {
  const row = (round, index) =>
    h(
      "tr",
      h("td", index + 1),
      round.map((value) => h("td", formatValue(value, comparison))),
      h("td", formatRatio(roundRatio(round, comparison))),
    );
  return table(["Round", commitName(base), commitName(head), "Change"], comparison.rounds.map(row));
}

/** Each round's ratio and the interval on a log axis, beside the band in which nothing counts as a change. */
function roundsPicture(comparison) {
  const usable = (ratio) => ratio > 0 && ratio < Infinity;
  const ratios = comparison.rounds.map((round) => roundRatio(round, comparison)).filter(usable);
  const ends = (comparison.interval ?? []).map((end) => shownRatio(end, comparison)).filter(usable);
  const estimate = shownRatio(comparison.speedup, comparison);
  if (!ratios.length || !usable(estimate)) return null;
  const band = [1 / (1 + comparison.threshold), 1 + comparison.threshold];
  const logs = [...ratios, ...ends, ...band, estimate].map(Math.log);
  const [low, high] = [Math.min(...logs), Math.max(...logs)];
  const place = (ratio) => 24 + (62 * (Math.log(ratio) - low)) / (high - low);
  const at = (ratio) => `${place(ratio)}%`;
  const label = (ratio, y, text) => svg("text", { x: at(ratio), y }, text);
  return svg(
    "svg",
    {
      class: `rounds ${VERDICT_KINDS[comparison.verdict] ?? "neutral"}`,
      role: "img",
      "aria-label": "The rounds and the interval, as in the table",
    },
    [
      ["rounds", 34],
      ["interval", 56],
    ].map(([name, y]) => [
      svg("text", { class: "caption", x: 0, y: y + 4 }, name),
      svg("line", { class: "guide", x1: 52, x2: "100%", y1: y, y2: y }),
    ]),
    svg("rect", { class: "band", x: at(band[0]), width: `${place(band[1]) - place(band[0])}%`, y: 18, height: 48 }),
    svg("line", { class: "zero", x1: at(1), x2: at(1), y1: 18, y2: 66 }),
    label(1, 12, `no change ±${formatPercent(comparison.threshold)}`),
    ratios.map((ratio, index) => svg("circle", { cx: at(ratio), cy: 26 + (16 * index) / ratios.length, r: 3 })),
    ends.length === 2 && svg("line", { class: "interval", x1: at(ends[0]), x2: at(ends[1]), y1: 56, y2: 56 }),
    svg("line", { class: "interval", x1: at(estimate), x2: at(estimate), y1: 50, y2: 62 }),
    label(estimate, 80, formatRatio(estimate)),
  );
}
