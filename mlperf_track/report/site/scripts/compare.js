// Any two commits side by side, from stored results. They were not measured in pairs, so this gives no verdicts.

const PAIR_FILTERS = new Map([
  ["worse", { title: "Slower or failing", test: (pair) => pair.kind === "regression" || pair.fails }],
  ["slower", { title: "Slower", test: (pair) => pair.kind === "regression" }],
  ["failing", { title: "Failing", test: (pair) => pair.fails }],
  ["faster", { title: "Faster", test: (pair) => pair.kind === "improvement" }],
  ["changed", { title: "With a detected change", test: (pair) => pair.stepped }],
]);

async function comparePage(query) {
  const [catalog, commits] = await Promise.all([loadCatalog(), loadHistory()]);
  if (commits.measured.length < 2) {
    return {
      title: "Compare",
      content: emptyState(
        "Nothing to compare yet",
        "It takes results at two commits:",
        commandBox(trackCommand(["walk"], SITE.runnerOptions)),
      ),
    };
  }
  const unknown = ["base", "head"]
    .map((name) => query.get(name))
    .find((text) => text && commits.find(text)?.place == null);
  if (unknown) return unmeasuredPage(unknown, query, commits);
  const head = commits.find(query.get("head")) ?? commits.measured.at(-1);
  const base = commits.find(query.get("base")) ?? commits.measured[previousPlace(catalog, head.place)];
  const pairs = (await Promise.all(Object.values(catalog.lanes).map((lane) => loadPairs(lane, base, head)))).flat();
  pairs.sort(
    (a, b) =>
      b.beginsToFail - a.beginsToFail || b.stepped - a.stepped || a.broken - b.broken || b.distance - a.distance,
  );

  const [list, count, more] = [h(".card.rows"), h("p.lead", { role: "status" }), h("div")];
  const passes = PAIR_FILTERS.get(query.get("show"))?.test ?? (() => true);
  function redraw(text) {
    const matches = searchFor(text);
    const found = pairs.filter((pair) => passes(pair) && matches(seriesText(pair.series)));
    const stepped = found.filter((pair) => pair.stepped).length;
    const order = stepped
      ? `${stepped.toLocaleString("en")} with a detected change between the two. New failures and those come first, then the largest differences.`
      : "none with a detected change between the two. New failures and the largest differences come first.";
    count.textContent = `${counted(found.length, "series", "series")}, ${order}`;
    if (!found.length)
      count.textContent = pairs.length ? "No series matches." : "No machine has results for both commits.";
    setChildren(
      more,
      fillInPages(list, found, (pair) => pairRow(pair, base, head)),
    );
  }
  redraw(query.get("q"));
  const swap = h(
    "button",
    { type: "button", "data-key": "swap", onclick: () => goHere({ base: head.hash, head: base.hash }) },
    "Swap",
  );
  const filters = [...PAIR_FILTERS].map(([name, { title }]) => [name, title]);
  const paired = (await loadFindings(head)).ranges.filter((comparison) => comparison.base === base.hash);
  return {
    title: `${commitName(base)} and ${commitName(head)}`,
    url: { base: query.get("base") || base.hash, head: query.get("head") || head.hash },
    content: [
      h(".page-head", h("h1", `${commitName(base)} → ${commitName(head)} `, tag("unpaired", null, "warning"))),
      h(".toolbar", endFields(commits, commitName(base), commitName(head)), swap),
      h("p.lead", "These values come from separate runs, so a difference may be noise."),
      step("For a verdict", measuringCommand(["compare", revision(base), revision(head)], [base, head])),
      comparisonsSection("Measured in pairs", "Across all the commits between the two.", paired, commits),
      h(".toolbar.spaced", searchField(query, redraw), filterField("Show", "show", filters, query)),
      count,
      list,
      more,
    ],
  };
}

function endFields(commits, base, head) {
  const unmeasured = commits.tagged.filter((commit) => commit.place == null).sort((a, b) => a.date - b.date);
  const choices = [...unmeasured, ...commits.measured];
  return [
    commitField("Base", choices, base, (text) => ({ base: text })),
    commitField("Head", choices, head, (text) => ({ head: text })),
  ];
}

function unmeasuredPage(text, query, commits) {
  const commit = commits.find(text);
  const title = commit?.unreached ? "Not reached" : commit ? "Not measured yet" : "Not found";
  return {
    title,
    content: [
      h(".page-head", h("h1", title)),
      unknownCommitNotices(query, ["base", "head"], commits),
      h(".toolbar", endFields(commits, query.get("base"), query.get("head"))),
      commit && step("Measure it", runCommand(commit, [])),
    ],
  };
}

/** The commit before this one on a machine that measured it. */
function previousPlace(catalog, place) {
  const before = Object.values(catalog.lanes).map(({ commits }) => commits[commits.indexOf(place) - 1] ?? -1);
  return Math.max(...before) >= 0 ? Math.max(...before) : Math.abs(place - 1);
}

async function loadPairs(lane, base, head) {
  const rows = [base, head].map((commit) => lane.commits.indexOf(commit.place));
  if (rows.includes(-1)) return [];
  const [before, after] = await Promise.all(rows.map((row) => loadRow(lane, lane.series, row)));
  const between = (row) => row > Math.min(...rows) && row <= Math.max(...rows);
  return lane.series
    .map((series, index) => {
      const cells = [before[index], after[index]];
      const broken = series.breaks.some(between);
      const [from, to] = cells.map(({ value }) => shownValue(value, series));
      const ratio = !broken && from > 0 && to > 0 ? to / from : NaN;
      const stepped = !broken && cells.every(({ value }) => value != null) && Boolean(series.steps?.some(between));
      const distance = Math.min(Math.abs(Math.log(ratio)), 1e3) || 0;
      const kind = broken ? null : kindOfDifference(series, ...cells.map(({ value }) => value));
      const fails = cells[1].state === State.FAILED;
      const beginsToFail = fails && cells[0].state === State.MEASURED;
      return { series, cells, ratio, broken, stepped, distance, kind, fails, beginsToFail };
    })
    .filter(
      ({ series, cells }) =>
        !series.muted && cells.some(({ state }) => state === State.MEASURED || state === State.FAILED),
    );
}

/** Null within the threshold. */
function kindOfDifference({ direction, threshold = SITE.threshold }, before, after) {
  if (before == null || after == null) return null;
  if (Math.abs(after - before) <= threshold * Math.min(Math.abs(before), Math.abs(after))) return null;
  if (direction === "unknown") return "changed";
  return after > before === (direction === "higher") ? "improvement" : "regression";
}

function pairRow({ series, cells, ratio, broken, stepped, kind, fails }, base, head) {
  const [before, after] = cells.map(({ value }) => value);
  const text = ({ state, value }) => (state === State.MEASURED ? formatValue(value, series) : STATE_NAMES[state]);
  const telling = stepped && kind;
  return findingRow({
    title: h("a", { href: seriesLink(series, { from: base.hash, to: head.hash }) }, caseName(series)),
    notes: laneNote(series.lane),
    spark: sparkline(series.spark),
    levels: before != null && after != null ? formatLevels({ ...series, before, after }) : cells.map(text).join(" → "),
    size: fails
      ? h("span.size.regression", "fails")
      : !Number.isNaN(ratio) &&
        (telling ? sizePill(kind, ratio, kindWord(kind, series.unit)) : sizePill("neutral", ratio, "")),
    status: broken
      ? tag("not comparable", "A break lies between the two")
      : stepped && tag("change found", "The history shows a change between the two"),
  });
}
