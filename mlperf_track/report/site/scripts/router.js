// Every view is a URL of the form `#/view?name=value`.

const KEPT_VISITS = 20;
const visits = new Map(); // by the id in a history entry's state, so that Back finds a view as it was left
let shownVisit = null;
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

function subjectOf({ view, query }) {
  return [view, query.get("name"), query.get("hash")].join();
}

/** While another view loads, the controls of the one that is still shown must not edit its URL. */
function isHere() {
  return shownVisit?.subject === subjectOf(currentRoute());
}

function goHere(values) {
  if (isHere()) location.hash = linkHere(values);
}

/** Record a change that the view has drawn itself, such as a letter typed, without a step for the back button. */
function noteHere(values) {
  if (!isHere()) return;
  history.replaceState(history.state, "", linkHere(values));
  if (history.state?.visit === shownVisit.id) shownVisit.hash = location.hash;
}

/** A view gives `{title, content}`, `mounted` and `leave` if it draws once it has a width, and values for the `url`. */
async function loadVisit(views, id) {
  const [hash, route] = [location.hash, currentRoute()];
  if (visits.get(id)?.hash === hash) return visits.get(id);
  const visit = { id, hash, view: route.view, subject: subjectOf(route), scroll: history.state.scroll };
  try {
    return {
      ...visit,
      page: await (views.get(route.view) ?? (() => missingPage("There is no such page.")))(route.query),
    };
  } catch (error) {
    return {
      ...visit,
      failed: true,
      page: { title: "Error", content: emptyState("This page can't be shown", error.message) },
    };
  }
}

async function showRoute(views) {
  const render = ++renderCount;
  document.querySelector("main").setAttribute("aria-busy", "true");
  if (!history.state?.visit) history.replaceState({ visit: Math.random() }, "");
  const visit = await loadVisit(views, history.state.visit);
  if (render !== renderCount) return;
  if (visit.hash !== location.hash) return showRoute(views); // the reader typed on while it loaded
  showVisit(visit);
  visits.delete(visit.id);
  if (!visit.failed) visits.set(visit.id, visit);
  if (visits.size > KEPT_VISITS) visits.delete(visits.keys().next().value);
}

function showVisit(visit) {
  const { page, view } = visit;
  const main = document.querySelector("main");
  const [previous, focusKey] = [shownVisit, document.activeElement?.dataset.key];
  if (previous) previous.scroll = scrollY;
  previous?.page.leave?.();
  shownVisit = visit;
  setChildren(main, page.content);
  main.removeAttribute("aria-busy");
  page.mounted?.();
  if (page.url) noteHere(page.url);
  document.title = `${page.title} · ${SITE.project}`;
  for (const tab of document.querySelectorAll(".top nav a")) {
    tab.setAttribute("aria-current", tab.dataset.views.split(" ").includes(view || "overview") ? "page" : "false");
  }

  const stayed = previous?.subject === visit.subject;
  const control = stayed && [...main.querySelectorAll("[data-key]")].find((one) => one.dataset.key === focusKey);
  if (previous) (control || main).focus({ preventScroll: true });
  const keepsPlace = stayed && (view !== "" || control); // a link to one list of the front page starts at its top
  scrollTo(0, visit.scroll ?? (keepsPlace ? previous.scroll : 0));
}

function startRouter(views) {
  history.scrollRestoration = "manual";
  addEventListener("hashchange", () => showRoute(views));
  // For coming back from another site, which loads the page anew. Browsers limit how often the state may change.
  let pause;
  addEventListener("scroll", () => {
    clearTimeout(pause);
    pause = setTimeout(() => {
      if (history.state?.visit === shownVisit?.id) history.replaceState({ ...history.state, scroll: scrollY }, "");
    }, 150);
  });
  showRoute(views);
}

function missingPage(message) {
  return { title: "Not found", content: emptyState("Not found", message, h("a", { href: "#/" }, "Go to the changes")) };
}
