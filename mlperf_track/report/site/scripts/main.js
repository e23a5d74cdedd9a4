// The theme, the keyboard and the start.

const THEME_KEY = "mlperf-track-theme";

/** Storage throws where it is blocked. The theme then lasts as long as the page. */
function tryStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  const announce = () => dispatchEvent(new Event("themechange"));
  root.style.colorScheme = tryStorage((storage) => storage.getItem(THEME_KEY)) ?? "";
  system.addEventListener("change", announce);
  document.getElementById("theme").addEventListener("click", () => {
    const usual = system.matches ? "dark" : "light";
    const next = (root.style.colorScheme || usual) === "dark" ? "light" : "dark";
    root.style.colorScheme = next === usual ? "" : next;
    tryStorage((storage) => storage.setItem(THEME_KEY, root.style.colorScheme));
    announce();
  });
}

function startKeyboard() {
  document.getElementById("skip").addEventListener("click", () => document.querySelector("main").focus());
  addEventListener("keydown", (event) => {
    const search = document.querySelector("main input[type=search]");
    if (event.key !== "/" || !search || event.target.matches("input, select") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    search.focus();
  });
}

startTheme();
startKeyboard();
document.getElementById("published").textContent =
  `Published by mlperf-track, ${new Date(SITE.publishedAt * 1000).toISOString().slice(0, 16).replace("T", " ")} UTC`;
startRouter(
  new Map([
    ["", overviewPage],
    ["benchmarks", benchmarksPage],
    ["benchmark", benchmarkPage],
    ["commit", commitPage],
    ["compare", comparePage],
  ]),
);
