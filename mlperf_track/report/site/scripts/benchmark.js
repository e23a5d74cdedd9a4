// One benchmark: its chart, the cases to overlay, its changes and its source.

async function benchmarkPage(query) {
  const [catalog, commits] = await Promise.all([loadCatalog(), loadHistory()]);
  const asked = query.get("name");
  const name = catalog.series.find((series) => series.name === asked)?.sweep?.name ?? asked;
  const family = catalog.series.filter((series) => (series.sweep?.name ?? series.name) === name);
  if (!family.length) return missingPage(`No results are stored for ${name}.`);
  const choice = chooseCases(family, query, catalog);
  const sweepable = choice.axes.filter((axis) => axis.isParameter && axis.values.length > 1);
  const sweeping = query.get("view") === "sweep" && sweepable.length > 0;
  const view = await (sweeping ? sweepView(choice, sweepable, query, commits) : historyView(choice, query, commits));
  const { code } = await loadDetails(family[0]);
  const { unit, direction } = choice.matching()[0] ?? family[0];
  const better =
    direction === "unknown"
      ? "neither way is known to be better"
      : `${unit === "seconds" ? "higher" : direction} is better`;
  const views =
    sweepable.length > 0 &&
    switchGroup("View", "view", { history: "History", sweep: "Sweep" }, sweeping ? "sweep" : "history");
  return {
    ...view,
    title: name,
    content: [
      h(
        ".page-head",
        h("h1.case", breakable(name)),
        remarks(
          shownUnit(unit),
          better,
          family.every((series) => series.removed) && "no longer in the suite",
          family.every((series) => series.muted) && "muted",
        ),
      ),
      unknownCommitNotices(query, ["at", "from", "to"], commits),
      casePicker(choice, view.sweptAxis),
      h(".card.chart-card", h(".toolbar", views, view.tools), view.chart),
      view.content,
      machinesSection(choice.matching()),
      code && section("Source", null, null, h("pre.card", { tabindex: 0 }, code)),
    ],
  };
}

async function historyView(choice, query, commits) {
  const matching = choice.matching();
  const lines = await Promise.all(matching.slice(0, MAX_LINES).map((series) => loadLine(series, choice)));
  const all = unique(lines.flatMap((line) => line.points.map((point) => point.commit))).sort(oldestFirst);
  if (!all.length) return { chart: h("p.blank", "No result has this combination of values.") };

  const ends = [commits.find(query.get("from"))?.place ?? -Infinity, commits.find(query.get("to"))?.place ?? Infinity];
  const isInRange = ({ place }) => place >= Math.min(...ends) && place <= Math.max(...ends);
  const inRange = all.filter(isInRange);
  const shown = inRange.length ? inRange : all;
  const byDate = query.get("x") === "date";
  const scale = scaleOf(
    query,
    lines.map((line) => line.points.map((point) => point.y)),
  );
  const marked = commits.find(query.get("at"));
  const unreached = marked && !all.includes(marked) && lines.every((line) => isUnreached(line, marked));
  const unshown = !unreached && marked?.place != null && !shown.includes(marked);
  const chart = historyChart({ lines, commits: shown, byDate, scale, marked });
  return {
    mounted: chart.mounted,
    leave: chart.leave,
    tools: [
      switchGroup(
        "Horizontal axis",
        "x",
        { commit: SITE.releases ? "Releases" : "Commits", date: "Dates" },
        byDate ? "date" : "commit",
      ),
      scaleSwitch(scale),
      commitField("Go to", all, marked && commitName(marked), (at) => ({
        at,
        ...(shown.includes(commits.find(at)) ? {} : { from: null, to: null }),
      })),
      csvButton(matching, inRange.length ? isInRange : () => true),
    ],
    chart: [
      unreached && notice(`${commitName(marked)} can't reach these cases, so they weren't measured there.`),
      unshown && notice(`These lines have no result at ${commitName(marked)} in this range.`),
      chart.element,
      overlayNote(matching.length),
    ],
    content: [
      rangePanel(all, shown, matching, query),
      troubleSection(lines),
      changesSection(lines, commits),
      breaksSection(lines),
    ],
  };
}

async function loadLine(series, choice) {
  const [stored, details] = await Promise.all([loadPoints(series), loadDetails(series)]);
  const points = stored.map((point) => ({
    ...point,
    y: shownValue(point.value, series),
    stretch: series.breaks.filter((row) => row <= point.row).length,
  }));
  return { series, points, label: choice.describe(series), ...details };
}

function machinesSection(seriesList) {
  const lanes = unique(seriesList.map((series) => series.lane)).filter((lane) => SITE.setups[lane].length);
  const describe = (lane) => remarks(SITE.setups[lane].map((fact) => fact.join(" ")));
  const rows = lanes.map((lane) => h(".trouble", SITE.lanes[lane], describe(lane)));
  return rows.length > 0 && section("Measured on", null, null, h(".card.rows", rows));
}

function overlayNote(count) {
  return (
    count > MAX_LINES &&
    h("p.lead", `The first ${MAX_LINES} of ${count} lines are drawn. Choose fewer values to see others.`)
  );
}

function rangePanel(all, shown, seriesList, query) {
  if (all.length < 2) return null;
  const [from, to] = [shown[0], shown.at(-1)];
  const selected = query.has("from") || query.has("to");
  const reset = h("button", { type: "button", onclick: () => goHere({ from: null, to: null }) }, "Show all");
  const compare = h("a.button", { href: link("compare", { base: from.hash, head: to.hash }) }, "Compare the ends");
  const cases = seriesList.filter((series) => !series.removed && !series.muted);
  const bisectable = selected && from !== to && cases.length > 0;
  return section(
    "Range",
    null,
    !selected && "Drag over the chart or choose two ends, to zoom in.",
    h(
      ".toolbar",
      commitField("From", all, commitName(from), (text) => ({ from: text })),
      commitField("To", all, commitName(to), (text) => ({ to: text })),
      selected && [compare, reset],
    ),
    bisectable && step("Find what changed in it", bisectCommand(from, to, cases)),
  );
}

function troubleSection(lines) {
  const troubled = lines.filter((line) => line.points.at(-1)?.state > State.MEASURED);
  function row({ series, points, reason }) {
    const { state, commit } = points.at(-1);
    const when = h("span", state === State.FAILED ? "failed at " : "skipped at ", commitChip(commit));
    return h(
      ".trouble",
      caseName(series),
      remarks(laneNote(series.lane), when, !reason && "no reason was recorded"),
      reasonText(reason),
    );
  }
  return troubled.length > 0 && section("Without a newest value", null, null, h(".card.rows", troubled.map(row)));
}

function changesSection(lines, commits) {
  const changes = lines.flatMap((line) =>
    line.changes.map(([, hash, change]) => ({ line, change, commit: commits.find(hash) })),
  );
  changes.sort((a, b) => b.commit.place - a.commit.place || b.commit.date - a.commit.date);
  function row({ line, change, commit }) {
    const title = placeTitle(change, commits.find(change.previous), commit);
    return changeRow({ ...change, lane: null }, title, formatDate(commit.date), lines.length > 1 && line.label);
  }
  if (lines.every((line) => line.series.muted)) return section("Changes", null, "None are reported while it is muted.");
  if (!changes.length)
    return section(
      "Changes",
      null,
      `None of ${formatPercent(lines[0].series.threshold ?? SITE.threshold)} or more was found.`,
    );
  return section("Changes", changes.length, null, pagedCard(changes, row, 10));
}

function breaksSection(lines) {
  const breaks = new Map();
  for (const line of lines) {
    for (const { point, reason } of breaksOf(line))
      breaks.set(point.commit.hash + reason, { commit: point.commit, reason });
  }
  const row = ({ commit, reason }) =>
    h(".trouble", commitChip(commit), " ", reason, " ", h("span.quiet", formatDate(commit.date)));
  const newestFirst = [...breaks.values()].sort((a, b) => b.commit.place - a.commit.place);
  return (
    breaks.size > 0 &&
    section(
      "Breaks",
      breaks.size,
      "Values on the two sides of a break can't be compared.",
      pagedCard(newestFirst, row, 5),
    )
  );
}

/** The breaks that have results on both sides, each with the first point after it. */
function breaksOf({ series, points, breakReasons }) {
  return series.breaks
    .map((row, index) => ({ point: points.find((point) => point.row >= row), reason: breakReasons[index] }))
    .filter(({ point }) => point && point !== points[0]);
}
