// Why a case changed: where the time went, what else moved, and whether the answer changed.

const FIRST_FUNCTIONS = 10;

function explanationCard(explanation, commits, open) {
  const { evidence: measured, output_changed: outputChanged } = explanation;
  const part = (title, items, draw) => items.length > 0 && [h("h3", title), draw(items)];
  const output = outputChanged == null ? "Not comparable." : `The output ${outputChanged ? "changed" : "is the same"}.`;
  return h(
    "details.card.explanation",
    { open },
    h(
      "summary",
      caseName(explanation),
      h("span.quiet", ` against ${commitName(commits.find(explanation.base))} `),
      measured && [verdictPill(measured), " "],
      outputChanged && tag("output changed", null, "warning"),
    ),
    measured && remarks(formatLevels(measured), formatInterval(measured), measured.machine, measured.env_name),
    part("Commits behind this release", explanation.source_commits, (all) => h("ul.plain", all.map(sourceCommit))),
    explanation.stacks && [
      h("h3", "Call stacks"),
      h("p.lead", "Each function lies below its caller, as wide as its time for one operation. Click one to zoom in."),
      flameGraph(explanation.stacks, [explanation.base, explanation.head].map(commits.find)),
    ],
    h("h3", "Where the time went"),
    h("p.lead", shareText(explanation)),
    explanation.functions.length > 0 && timeDifference(explanation.functions, "Function", "Own time"),
    part("Edited functions, with all that they call", explanation.edited, (all) =>
      timeDifference(all, "Function", "Total time"),
    ),
    part("Operators", explanation.operators, (all) => timeDifference(all, "Operator", "Own time")),
    h("h3", "Output"),
    h("p", output),
    explanation.output_example && h("pre", { tabindex: 0 }, explanation.output_example),
    part("Dependencies that moved", explanation.dependencies, (all) => differenceTable("Package", all)),
    part("System", explanation.system, (all) => differenceTable("Setting", all)),
    part("Notes", explanation.notes, bullets),
  );
}

function shareText({ functions, profiled, explained_share: share }) {
  if (!functions.length) return profiled ? "No function stands out." : "No profile was taken.";
  const explained = share == null ? "" : ` Together they explain ${Math.floor(100 * share)}% of the measured change.`;
  return `Each function's own time for one operation.${explained}`;
}

function callsText({ before, after, calls_before, calls_after }) {
  const [from, to] = [calls_before, calls_after].map((count) => Number(count.toPrecision(3)).toLocaleString("en"));
  return before != null && after != null && from !== to && `${from} → ${to} calls`;
}

function sourceCommit(commit) {
  const name = commit.hash.slice(0, 10);
  const chip = SITE.sourceUrl
    ? h("a.commit-chip", { href: SITE.sourceUrl + encodeURIComponent(commit.hash), rel: "noreferrer" }, name)
    : h("span.commit-chip", name);
  return h("li", chip, " ", commit.subject, remarks(commit.author, formatDate(commit.date)));
}

/** Bars from a shared zero: to the right for more time, to the left for less. */
function timeDifference(functions, title, measure) {
  const differenceOf = ({ before, after }) => (after ?? 0) - (before ?? 0);
  const differences = functions.map(differenceOf);
  const [least, most] = [Math.min(0, ...differences), Math.max(0, ...differences)];
  const percent = (seconds) => `${(100 * seconds) / (most - least || 1)}%`;
  function row(one) {
    const difference = differenceOf(one);
    const kind = difference > 0 ? "regression" : "improvement";
    const time = (seconds) => (seconds == null ? "not run" : formatDuration(seconds));
    return h(
      ".function",
      h(
        ".what",
        h("code", breakable(one.name)),
        one.before == null && [" ", tag("new")],
        one.after == null && [" ", tag("gone")],
        remarks(
          one.file,
          one.touched && h("span.touched", "file changed"),
          one.native && `in ${one.native}`,
          callsText(one),
        ),
      ),
      h(
        ".bars",
        { "aria-hidden": "true" },
        h("i.zero", { style: `left: ${percent(-least)}` }),
        h(`i.bar.${kind}`, {
          style: `left: ${percent(Math.min(difference, 0) - least)}; width: ${percent(Math.abs(difference))}`,
        }),
      ),
      h(".times", h("b", signedDuration(difference)), remarks(`${time(one.before)} → ${time(one.after)}`)),
    );
  }
  const list = h(".functions");
  return [
    h(
      ".function.heads",
      h(".what", title),
      h(".bars", h("span", least < 0 && "← less time"), h("span", most > 0 && "more time →")),
      h(".times", `${measure}: change`, h("div", "before → after")),
    ),
    list,
    fillInPages(list, functions, row, FIRST_FUNCTIONS),
  ];
}

function differenceTable(title, differences) {
  const anyAlone = differences.some(({ speedup }) => speedup != null);
  const row = ({ name, before, after, speedup }) =>
    h(
      "tr",
      h("th", { scope: "row" }, name),
      [before, after].map((value) => h("td", value ?? h("span.quiet", "absent"))),
      anyAlone && h("td", speedup == null ? h("span.quiet", "not measured") : formatRatio(speedup)),
    );
  return table(present([title, "Before", "After", anyAlone && "Speed, moved alone"]), differences.map(row));
}
