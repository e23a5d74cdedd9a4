// Any two commits side by side, from stored results. They were not measured in pairs, so this gives no verdicts.

async function comparePage(query) {
  const [catalog, commits] = await Promise.all([loadCatalog(), loadHistory()]);
  if (commits.measured.length < 2) {
    return {
      title: "Compare",
      content: emptyState(
        "Nothing to compare yet",
        "It takes results at two commits:",
        commandBox(trackCommand(["walk"])),
      ),
    };
  }
  const unknown = ["base", "head"]
    .map((name) => query.get(name))
    .find((name) => name && commits.find(name)?.place == null);
  if (unknown) return missingPage(`No results are stored for the commit ${unknown}.`);
  const head = commits.find(query.get("head")) ?? commits.measured.at(-1);
  const base = commits.find(query.get("base")) ?? commits.measured[previousPlace(catalog, head.place)];
  const pairs = (await Promise.all(Object.values(catalog.lanes).map((lane) => loadPairs(lane, base, head)))).flat();
  pairs.sort((a, b) => b.stepped - a.stepped || a.broken - b.broken || b.distance - a.distance);

  const [list, count, more] = [h(".card.rows"), h("p.lead", { role: "status" }), h("div")];
  function redraw(text) {
    const matches = searchFor(text);
    const found = pairs.filter(({ series }) => matches(series.label));
    const stepped = found.filter((pair) => pair.stepped).length;
    const order = stepped
      ? `${stepped.toLocaleString("en")} with a detected change between the two. Those come first, then the largest differences.`
      : "none with a detected change between the two. The largest differences come first.";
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
  noteHere({ base: base.hash, head: head.hash });
  return {
    title: `${commitName(base)} and ${commitName(head)}`,
    content: [
      h(".page-head", h("h1", `${commitName(base)} → ${commitName(head)} `, tag("unpaired", null, "warning"))),
      h(
        ".toolbar",
        commitField("Base", commits.measured, base, "base"),
        commitField("Head", commits.measured, head, "head"),
        swap,
      ),
      h(
        "p.lead",
        "These values come from separate runs, so a difference may be noise. For a verdict, measure the two in pairs:",
      ),
      commandBox(trackCommand(["compare", revision(base), revision(head)])),
      h(".toolbar.spaced", searchField(query, redraw)),
      count,
      list,
      more,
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
      return { series, cells, ratio, broken, stepped, distance: Math.min(Math.abs(Math.log(ratio)), 1e3) || 0 };
    })
    .filter(({ cells }) => cells.some(({ state }) => state === State.MEASURED || state === State.FAILED));
}

function pairRow({ series, cells, ratio, broken, stepped }, base, head) {
  const [before, after] = cells.map(({ value }) => value);
  const text = ({ state, value }) => (state === State.MEASURED ? formatValue(value, series) : STATE_NAMES[state]);
  const rose = after > before;
  const kind =
    series.direction === "unknown"
      ? "changed"
      : rose === (series.direction === "higher")
        ? "improvement"
        : "regression";
  const telling = stepped && Math.abs(Math.log(ratio)) >= Math.log(1 + SITE.threshold);
  return findingRow({
    title: h("a", { href: seriesLink(series, { from: base.hash, to: head.hash }) }, caseName(series)),
    notes: laneNote(series.lane),
    spark: sparkline(series.spark),
    levels: before != null && after != null ? formatLevels({ ...series, before, after }) : cells.map(text).join(" → "),
    size:
      !Number.isNaN(ratio) &&
      (telling ? sizePill(kind, ratio, kindWord(kind, series.unit)) : sizePill("neutral", ratio, "")),
    status: broken
      ? tag("not comparable", "A break lies between the two")
      : stepped && tag("change found", "The history shows a change between the two"),
  });
}
