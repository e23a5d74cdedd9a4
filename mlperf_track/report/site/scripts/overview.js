// The front page: what needs attention, the most important first.

let overviewContent; // kept, so that going back finds the lists as long as they were

function overviewPage() {
  overviewContent ??= present(SITE.seriesCount ? overview() : noResults());
  return { title: "Changes", content: overviewContent };
}

function noResults() {
  const state = emptyState(
    "No results yet",
    "Measure the history, find its changes and publish this site again:",
    commandBox(trackCommand(["walk"])),
    "Or bring results from pytest-benchmark or github-action-benchmark:",
    commandBox(`${trackCommand(["import", "FILE"])} && ${trackCommand(["publish"])}`),
  );
  const { comparisons } = SITE.overview;
  return [state, comparisons.length > 0 && overviewSection(comparisons, "Compared commits", comparedRow), dataNotes()];
}

function overview() {
  const threshold = formatPercent(SITE.threshold);
  const sections = [
    ["regressions", "Open regressions", commitGroup],
    ["improvements", "Improvements", commitGroup],
    ["changed", "Changed", commitGroup, "Their units don't say which way is better. Set higher_is_better to decide."],
    ["watch", "To watch", watchRow, "The newest results left their level, too briefly to tell."],
    ["failing", "Failing", troubleRow],
    ["skipped", "Skipped", troubleRow, "A case without a reason may simply not have been selected for the run."],
    ["noisy", "Too noisy", noisyRow, `These series could hide a change of ${threshold}.`],
    ["comparisons", "Other measured commits", comparedRow, "Compared or explained, with no change in the history."],
    ["settled", "Settled", commitGroup, "Changes that were undone, accepted or refuted."],
  ].filter(([name]) => SITE.overview[name].length);
  const drawn = new Map(sections.map(([name, ...rest]) => [name, overviewSection(SITE.overview[name], ...rest)]));
  return [headline(), totals(drawn), [...drawn.values()], dataNotes()];
}

function headline() {
  const calm = SITE.commitCount > 1 ? "No open regressions" : "Nothing to compare yet";
  const { count, length } = SITE.overview.regressions;
  const where = counted(length, SITE.releases ? "release" : "commit");
  return h(
    ".page-head",
    h("h1", count ? `${counted(count, "open regression")} at ${where}` : calm),
    remarks(
      `${counted(SITE.seriesCount, "series", "series")} over ${counted(SITE.commitCount, SITE.releases ? "release" : "commit")}`,
      SITE.newest && h("span", "newest ", commitChip(SITE.newest), " ", formatDate(SITE.newest.date)),
      `threshold ${formatPercent(SITE.threshold)}`,
    ),
  );
}

function totals(sections) {
  const names = {
    regressions: "Regressions",
    improvements: "Improvements",
    watch: "To watch",
    failing: "Failing",
    skipped: "Skipped",
    noisy: "Too noisy",
  };
  function jump(name) {
    const heading = sections.get(name).querySelector("h2");
    heading.tabIndex = -1;
    heading.focus({ preventScroll: true });
    heading.scrollIntoView();
  }
  const total = ([name, title]) =>
    h(
      `button.total.${name}`,
      { type: "button", disabled: !sections.has(name), onclick: () => jump(name) },
      h("b", SITE.overview[name].count.toLocaleString("en")),
      h("span", title),
    );
  return h(".totals", Object.entries(names).map(total));
}

function overviewSection({ count, length, first, pages }, title, draw, explanation) {
  const list = h(draw === commitGroup ? ".groups" : ".card.rows", first.map(draw));
  let loaded = 0;
  async function nextPage() {
    const items = await loadJson(pages[loaded]);
    loaded++;
    return items.map(draw);
  }
  return section(title, count, explanation, list, moreButton(list, length, nextPage));
}

function commitGroup({ commit, count, changes }) {
  const unmeasured = Math.min(...changes.map((change) => change.unmeasured ?? 0));
  const doubt = unmeasured > 0 && `or one of the ${counted(unmeasured, "unmeasured commit")} before it`;
  const why = changes.find((change) => change.why)?.why;
  return h(
    "article.card.rows",
    commitHeading(commit, doubt),
    changes.map((change) => changeRow(change, changeLink(change, commit))),
    why && h("a.rest", { href: commitLink(commit) }, why),
    count > changes.length &&
      h("a.rest", { href: commitLink(commit) }, `${(count - changes.length).toLocaleString("en")} more here`),
  );
}

function watchRow(item) {
  return findingRow({
    title: changeLink(item, item.commit),
    notes: [laneNote(item.lane), h("span", "since ", commitChip(item.commit))],
    spark: sparkline(item.spark),
    levels: formatLevels(item),
    size: sizePill("neutral", shownValue(item.after, item) / shownValue(item.before, item), "so far"),
  });
}

function noisyRow(item) {
  return findingRow({
    title: h("a", { href: seriesLink(item) }, caseName(item)),
    notes: laneNote(item.lane),
    spark: sparkline(item.spark),
    levels: item.smallest == null ? "can show no change" : `shows ${formatPercent(item.smallest)} or more`,
  });
}

function troubleRow(item) {
  return h(
    ".trouble",
    h("a", { href: seriesLink(item) }, caseName(item)),
    item.count > 1 && h("span.quiet", ` and ${counted(item.count - 1, "more case")}`),
    remarks(laneNote(item.lane), h("span", "since ", commitChip(item.since)), !item.reason && "no reason was recorded"),
    reasonText(item.reason),
  );
}

/** A reason is a summary line, then any detail, such as a traceback. */
function reasonText(reason) {
  const [summary, ...detail] = reason.trim().split("\n");
  if (!detail.length) return summary && h(".reason", summary);
  return h("details.reason", h("summary", summary), h("pre", detail.join("\n")));
}

function comparedRow({ commit, verdicts }) {
  return h(
    ".trouble",
    commitHeading(
      commit,
      Object.entries(verdicts).map(([verdict, count]) => `${count} ${verdict}`),
    ),
  );
}

function dataNotes() {
  const leftOut = Object.entries(SITE.leftOut).filter(([, count]) => count);
  const notes = [...SITE.warnings, ...leftOut.map(([why, count]) => `${counted(count, "value")} left out: ${why}`)];
  const list = bullets(notes, "ul.card.notes");
  return notes.length > 0 && section("Notes on the data", null, `${counted(SITE.valuesRead, "value")} read.`, list);
}
