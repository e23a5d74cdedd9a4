// Every view is a URL of the form `#/view?name=value`.

const scrollPositions = new Map();
let shownRoute = null;
let renderCount = 0;

/** A list gives one parameter for each of its values, and null gives none. */
function link(view, values = {}, base = "") {
  const query = new URLSearchParams(base);
  for (const [name, value] of Object.entries(values)) {
    query.delete(name);
    for (const one of [value].flat()) if (one != null) query.append(name, one);
  }
  return `#/${view}${query.size ? "?" : ""}${query}`;
}

function commitLink(commit) {
  return link("commit", { hash: commit.hash });
}

function seriesLink(series, values = {}) {
  return link("benchmark", { name: series.name, case: series.params, lane: series.lane, unit: series.unit, ...values });
}

function currentRoute() {
  const [, path, search] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  const query = new URLSearchParams(search);
  if (path.startsWith("/")) return { view: path.slice(1), query };
  if (["", "regressions"].includes(path)) return { view: "", query };
  if (path === "summarylist") return { view: "benchmarks", query };
  // A link into asv's site: `#benchmark.name?p-size=1&commits=old-new`.
  query.set("name", new URLSearchParams(`name=${path}`).get("name"));
  if (query.has("commits")) query.set("at", query.get("commits").split("-").at(-1));
  return { view: "benchmark", query };
}

/** The current URL with some values changed. */
function linkHere(values) {
  const { view, query } = currentRoute();
  return link(view, values, query);
}

function goHere(values) {
  location.hash = linkHere(values);
}

/** Record a change that the view has drawn itself, such as a letter typed, without a step for the back button. */
function noteHere(values) {
  history.replaceState(history.state, "", linkHere(values));
}

/** A view gives `{title, content}`, and `mounted` and `leave` if it draws once it has a width. */
async function showRoute(views) {
  const { view, query } = currentRoute();
  const main = document.querySelector("main");
  const render = ++renderCount;
  main.setAttribute("aria-busy", "true");
  let page;
  try {
    page = await (views.get(view) ?? (() => missingPage("There is no such page.")))(query);
  } catch (error) {
    page = { title: "Error", content: emptyState("This page can't be shown", error.message) };
  }
  if (render !== renderCount) return;

  const subject = [view, query.get("name"), query.get("hash")].join();
  const [previous, scrolled, focusKey] = [shownRoute, scrollY, document.activeElement?.dataset.key];
  previous?.leave?.();
  shownRoute = { subject, leave: page.leave };
  setChildren(main, page.content);
  page.mounted?.();
  main.removeAttribute("aria-busy");
  document.title = `${page.title} · ${SITE.project}`;
  for (const tab of document.querySelectorAll(".top nav a")) {
    tab.setAttribute("aria-current", tab.dataset.views.split(" ").includes(view || "overview") ? "page" : "false");
  }

  const stayed = previous?.subject === subject;
  const control = stayed && [...main.querySelectorAll("[data-key]")].find((one) => one.dataset.key === focusKey);
  if (previous) (control || main).focus({ preventScroll: true });
  if (!history.state) history.replaceState({ visit: Math.random() }, "");
  shownRoute.visit = history.state.visit;
  scrollTo(0, stayed ? scrolled : (scrollPositions.get(shownRoute.visit) ?? 0));
}

function startRouter(views) {
  history.scrollRestoration = "manual";
  addEventListener("hashchange", () => {
    scrollPositions.set(shownRoute?.visit, scrollY);
    showRoute(views);
  });
  showRoute(views);
}

function missingPage(message) {
  return { title: "Not found", content: emptyState("Not found", message, h("a", { href: "#/" }, "Go to the changes")) };
}
