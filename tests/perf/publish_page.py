"""Measure what each view of a published site loads, and how soon it shows, from localhost with an empty cache.

It also checks the front page's commits, on a desktop and a phone, against the costs in `detect`'s JSON.

    python tests/perf/publish_page.py path/to/html
"""

import argparse
import json
import shutil
import statistics
import threading
from collections import defaultdict
from pathlib import Path

from playwright.sync_api import sync_playwright

from mlperf_track.report.site.server import site_server

# Resolves with the milliseconds from the start of navigation to the frame after the view is in the page.
WATCH = """
window.shown = new Promise((resolve) => {
  const check = () => document.querySelector("main h1")
    ? requestAnimationFrame(() => resolve(performance.now()))
    : requestAnimationFrame(check);
  check();
});
"""
LOADED = """["navigation", "resource"]
  .flatMap((type) => performance.getEntriesByType(type))
  .reduce((sum, entry) => sum + entry.transferSize, 0)"""


def load(browser, url):
    with browser.new_page() as page:
        page.add_init_script(WATCH)
        page.goto(url)
        seconds = page.evaluate("window.shown") / 1000
        links = page.locator("main a").evaluate_all("(links) => links.map((link) => link.hash)")
        return seconds, page.evaluate(LOADED), links


def costliest_commits(site):
    costs, confirmed = defaultdict(lambda: defaultdict(float)), set()
    for change in json.loads((site / "changes.json").read_text())["changes"]:
        if change["cost"]:
            own, name = costs[change["commit"]], change["benchmark"].partition("(")[0]
            own[name] = max(own[name], change["cost"])
            confirmed |= {change["commit"]} if change["status"] == "confirmed" else set()
    return sorted(costs, key=lambda commit: (commit in confirmed, sum(costs[commit].values())), reverse=True)[:10]


def check_front_page(browser, url, expected):
    for width in (1280, 390):
        with browser.new_page(viewport={"width": width, "height": 800}) as page:
            page.goto(url)
            page.wait_for_selector("main h1")
            titles = page.locator(".lists > section").first.locator(".commit-title")
            shown = [link.partition("hash=")[2] for link in titles.evaluate_all("(all) => all.map((a) => a.hash)")]
            fits = page.evaluate("document.documentElement.scrollWidth") <= width
            print(f"{width} px: {len(shown)} commits, the same as detect's: {shown == expected}, fits: {fits}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("site", type=Path)
    parser.add_argument("--repeat", type=int, default=3)
    arguments = parser.parse_args()
    with site_server(arguments.site, port=0) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        check_front_page(browser, server.url, costliest_commits(arguments.site))
        links = load(browser, server.url)[2]
        routes = {"front page": "", "benchmarks": "#/benchmarks", "compare": "#/compare", "search": "#/?q=time"}
        for view in ("benchmark", "commit"):  # those of the first change, after the link to the newest commit
            routes[view] = next((link for link in links[1:] if link.startswith(f"#/{view}?")), "")
        for name, route in routes.items():
            times, sizes, _ = zip(*(load(browser, server.url + route) for _ in range(arguments.repeat)), strict=True)
            print(f"{name}: {max(sizes) / 1000:,.0f} KB, shown in {statistics.median(times):.2f} s", flush=True)
        server.shutdown()


if __name__ == "__main__":
    main()
