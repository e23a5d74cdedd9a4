// The list of all series: searched, filtered and sorted.

const SERIES_FILTERS = {
  open: ["Open regression", (series) => series.open],
  changed: ["Any change", (series) => series.change],
  failing: ["Failing", (series) => series.state === State.FAILED && !series.removed],
  skipped: ["Skipped", (series) => series.state === State.SKIPPED && !series.removed],
  current: ["In the suite", (series) => !series.removed],
  removed: ["Removed", (series) => series.removed],
  muted: ["Muted", (series) => series.muted],
};
const SERIES_ORDERS = {
  name: null, // the catalog's own order, which keeps parameters as the benchmark lists them
  latest: (series) => (series.latest == null ? null : shownValue(series.latest, series)),
  change: (series) => series.change?.speedup,
};

function familyOf(series) {
  return series.name.match(/^[^\s:]+\.py\b|^[^\s.:]*/)[0]; // a file, a module or a program
}

async function benchmarksPage(query) {
  const all = (await loadCatalog()).series;
  if (!all.length) return { title: "Benchmarks", content: noResults() };
  const facets = [
    ["family", "Family", familyOf],
    ["device", "Device", (series) => series.device],
    ["lane", "Machine", (series) => series.lane, (lane) => SITE.lanes[lane]],
  ];
  const chosenTest = SERIES_FILTERS[query.get("state")]?.[1] ?? (() => true);
  const stateTest = (series) => chosenTest(series) && (!series.muted || query.get("state") === "muted");
  const passes = (series) =>
    facets.every(([name, , valueOf]) => !query.get(name) || query.get(name) === valueOf(series));
  const listed = sortSeries(
    all.filter((series) => passes(series) && stateTest(series)),
    query.get("sort") ?? "name",
  );

  const [body, count, more] = [h("tbody"), h("p.lead", { role: "status" }), h("div")];
  function redraw(text) {
    const matches = searchFor(text);
    const found = listed.filter((series) => matches(seriesText(series)));
    count.textContent = found.length ? counted(found.length, "series", "series") : "No series matches.";
    setChildren(more, fillInPages(body, found, seriesRow));
  }
  redraw(query.get("q"));

  const filters = facets.map(([name, label, valueOf, textOf = String]) => {
    const options = unique(all.map(valueOf))
      .sort(compareText)
      .map((value) => [value, textOf(value)]);
    return filterField(label, name, options, query);
  });
  const stateOptions = Object.entries(SERIES_FILTERS).map(([name, [text]]) => [name, text]);
  const states = filterField("Show", "state", stateOptions, query);
  const sort = query.get("sort") ?? "name";
  const head = h(
    "tr",
    sortHeader("name", "Benchmark", sort),
    h("th", "History"),
    sortHeader("latest", "Latest", sort),
    sortHeader("change", "Last change", sort),
  );
  return {
    title: "Benchmarks",
    content: [
      h(".page-head", h("h1", "Benchmarks")),
      h(".toolbar", searchField(query, redraw), filters, states),
      count,
      h(".card", h("table.listing", h("thead", head), body)),
      more,
    ],
  };
}

/** `sort` is a column's name, after a minus sign for descending. Series without a value come last either way. */
function sortSeries(list, sort) {
  const sign = sort.startsWith("-") ? -1 : 1;
  const valueOf = SERIES_ORDERS[sort.replace("-", "")];
  // Absent devices and larger sizes can be most of a suite, and would bury what was measured.
  const neverRan = (series) => series.latest == null && series.state === State.SKIPPED;
  const byName = (a, b) => sign * (a.name === b.name ? 0 : compareText(a.name, b.name));
  if (!valueOf) return list.sort((a, b) => neverRan(a) - neverRan(b) || byName(a, b));
  return list.sort((a, b) => (valueOf(a) == null) - (valueOf(b) == null) || sign * (valueOf(a) - valueOf(b)) || 0);
}

function sortHeader(name, title, sort) {
  const order = { [name]: "ascending", [`-${name}`]: "descending" }[sort];
  const onclick = () => goHere({ sort: sort === name ? `-${name}` : name });
  return h("th", { "aria-sort": order }, h("button", { type: "button", "data-key": `sort ${name}`, onclick }, title));
}

function seriesRow(series) {
  const state = { [State.FAILED]: "failing", [State.SKIPPED]: "skipped" }[series.state];
  const flags = present([series.removed ? "removed" : state, series.muted && "muted"]);
  return h(
    "tr",
    h(
      "td",
      h("a", { href: seriesLink(series) }, caseName(series)),
      flags.map((flag) => [" ", tag(flag)]),
      remarks(laneNote(series.lane)),
    ),
    h("td", sparkline(series.spark)),
    h("td", series.latest != null && formatValue(series.latest, series)),
    h("td", series.change && changePill({ ...series, ...series.change })),
  );
}
