// The front page: a short list of what to do, and behind it every list in full.

const FILTERS = ["q", "show", "status", "lane", "sort"];
const TOTALS = ["regressions", "failing", "watch", "improvements"];
const FIRST_CARDS = 10;

async function overviewPage(query) {
  if (!SITE.seriesCount && !query.has("show")) return { title: "Changes", content: noResults() };
  const lists = h(".lists");
  const toolbar = h(".toolbar.filters", searchField(query, search), filterFields(query));
  let searches = 0;
  async function redraw() {
    const turn = ++searches;
    lists.setAttribute("aria-busy", "true");
    const filtered = FILTERS.some((name) => query.get(name));
    toolbar.classList.toggle("resting", !filtered);
    const drawn = filtered ? await foundSections(new URLSearchParams(query)) : firstSections();
    if (turn !== searches) return;
    setChildren(lists, drawn);
    lists.removeAttribute("aria-busy");
  }
  function search(text) {
    query.set("q", text);
    redraw().catch((error) => setChildren(lists, notice(error.message)));
  }
  await redraw();
  return { title: "Changes", content: [headline(query), totals(query), toolbar, lists, dataNotes()] };
}

function noResults() {
  const state = emptyState(
    "No results yet",
    "Measure the history, find its changes and publish this site again:",
    commandBox(trackCommand(["walk"])),
    "Or bring results from pytest-benchmark or github-action-benchmark:",
    commandBox(`${trackCommand(["import", "FILE"])} && ${trackCommand(["publish"])}`),
  );
  return [state, firstSections(), dataNotes()];
}

function countOf(name) {
  return SITE.overview[name]?.count ?? 0;
}

function headline(query) {
  const { count, length, first } = SITE.overview.regressions ?? {};
  const failing = countOf("failing") > 0 && counted(countOf("failing"), "failing case");
  const all = count && `${counted(count, "open regression")} at ${counted(length, commitNoun())}`;
  const isShortened = first?.length > 1 && first.length < length && !FILTERS.some((name) => query.get(name));
  const calm = SITE.commitCount > 1 ? "No open regressions" : "Nothing to compare yet";
  const title = isShortened
    ? `The ${counted(first.length, commitNoun())} that cost most today`
    : all || failing || calm;
  return h(
    ".page-head",
    h("h1", title),
    remarks(
      isShortened && all,
      `${counted(SITE.seriesCount, "series", "series")} over ${counted(SITE.commitCount, commitNoun())}`,
      SITE.newest && h("span", "newest ", commitChip(SITE.newest), " ", formatDate(SITE.newest.date)),
      `threshold ${formatPercent(SITE.threshold)}`,
    ),
    SITE.unfinished && notice("The last walk did not finish, so more may have changed. Walk again to go on."),
  );
}

function totals(query) {
  function total(name) {
    const chosen = query.get("show") === name;
    const href = countOf(name) > 0 && link("", { show: chosen ? null : name });
    const content = [h("b", countOf(name).toLocaleString("en")), h("span", SECTIONS.get(name).title)];
    return h(`a.total.${name}`, { href, "aria-current": chosen && "true", "data-key": `total ${name}` }, content);
  }
  return h(".totals", TOTALS.map(total));
}

function filterFields(query) {
  const shown = [...SECTIONS].filter(([name]) => SITE.overview[name]).map(([name, { title }]) => [name, title]);
  const statuses = ["confirmed", "candidate"].map((status) => [status, capitalised(status)]);
  const lanes = Object.entries(SITE.lanes);
  const orders = [...CARD_ORDERS].map(([name, { title }]) => [name, title]);
  return [
    filterField("Show", "show", shown, query),
    filterField("Status", "status", statuses, query),
    lanes.length > 1 && filterField("Machine", "lane", lanes, query),
    selectField("Sort by", orders, query.get("sort") ?? "", (sort) => goHere({ sort: sort || null })),
  ];
}

function listElement(name) {
  return h([changeCard, failureCard].includes(SECTIONS.get(name).draw) ? ".groups" : ".card.rows");
}

/** From what is in `index.html` alone. */
function firstSections() {
  return [...SECTIONS].map(([name, { title, lead, draw, folded }]) => {
    if (!SITE.overview[name]) return null;
    const { count, length, first } = SITE.overview[name];
    const list = listElement(name);
    setChildren(list, first.map(draw));
    const others = name === "regressions" ? "with smaller and older ones" : "in full";
    const rest = length > first.length && h("a.button.more", { href: link("", { show: name }) }, `The list ${others}`);
    return (folded ? foldedSection : section)(title, count, lead, list, rest);
  });
}

async function foundSections(query) {
  const names = [...SECTIONS.keys()].filter(
    (name) => SITE.overview[name] && [name, ""].includes(query.get("show") ?? ""),
  );
  const found = await Promise.all(names.map((name) => findItems(name, query)));
  const sections = names.map((name, index) => {
    const { title, lead, draw } = SECTIONS.get(name);
    const [items, list] = [found[index], listElement(name)];
    const count = items.reduce((sum, item) => sum + (item.count ?? 1), 0);
    const first = list.matches(".groups") ? FIRST_CARDS : PAGE_LENGTH;
    return items.length > 0 && section(title, count, lead, list, fillInPages(list, items, draw, first));
  });
  return sections.some(Boolean) ? sections : h("p.card.blank", { role: "status" }, "Nothing matches.");
}

function dataNotes() {
  const leftOut = Object.entries(SITE.leftOut).filter(([why]) => why !== "not selected");
  const notes = [...SITE.warnings, ...leftOut.map(([why, count]) => `${counted(count, "value")} left out: ${why}`)];
  const list = bullets(notes, "ul.card.notes");
  return notes.length > 0 && section("Notes on the data", null, `${counted(SITE.valuesRead, "value")} read.`, list);
}
