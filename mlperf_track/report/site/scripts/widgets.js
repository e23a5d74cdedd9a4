// The small parts that several views share.

const SPARK = { width: 104, height: 26, margin: 3, heights: 40 }; // `heights` as in sparklines.py

/** `step` is the index of the first point at a new level, which is drawn in the colour of `kind`. */
function sparkline(text = "", step = null, kind = "") {
  const { width, height, margin, heights } = SPARK;
  const points = [...text].map((character, index) => [
    text.length > 1 ? margin + ((width - 2 * margin) * index) / (text.length - 1) : width - margin,
    height - margin - ((height - 2 * margin) * (character.charCodeAt(0) - 48)) / (heights - 1),
  ]);
  const line = (part, name) => svg("polyline", { class: name, points: part.join(" ") });
  const dot = points[step ?? points.length - 1];
  return svg(
    "svg",
    { class: `spark ${kind}`, viewBox: `0 0 ${width} ${height}`, "aria-hidden": "true" },
    line(points, "whole"),
    step != null && line(points.slice(Math.max(step - 1, 0)), "after"),
    dot && svg("circle", { cx: dot[0], cy: dot[1], r: 2.2 }),
  );
}

function kindWord(kind, unit) {
  const words = unit === "seconds" ? ["slower", "faster"] : ["worse", "better"];
  return { regression: words[0], improvement: words[1] }[kind] ?? "changed";
}

/** The size of a change with its meaning in a word, so that the colour only repeats it. */
function sizePill(kind, ratio, word) {
  const saysWhichWay = ["slower", "faster", "worse", "better"].includes(word) && ratio > 0 && ratio < Infinity;
  const size = saysWhichWay ? `${formatFactor(ratio)}×` : formatRatio(ratio);
  return h(`span.size.${kind}`, !Number.isNaN(ratio) && h("b", size), " ", word);
}

function changePill(change) {
  const kind = change.status === "refuted" ? "neutral" : change.kind;
  return sizePill(kind, shownRatio(change.speedup, change), kindWord(change.kind, change.unit));
}

function tag(text, title = null, style = "plain") {
  return h(`span.tag.${style}`, { title }, text);
}

function statusTags(change) {
  const meanings = {
    candidate: "Seen in the history, and not yet measured in pairs",
    confirmed: "Measured in pairs against the parent commit",
    refuted: "Paired measurement showed no such change",
  };
  return [
    tag(change.status, meanings[change.status], change.status),
    change.drift && tag("drift", "Spread over a range of commits"),
    change.undone && tag("undone", "A later change took it back"),
    change.removed && tag("removed", "Its commit is no longer on the branch"),
    change.triage?.accepted && tag("accepted", "A maintainer accepted it"),
  ];
}

/** Long names wrap at their dots, slashes and double colons. */
function breakable(name) {
  return name.split(/(?<=[./]|::)/).map((part) => [part, h("wbr")]);
}

function caseName({ name, params }) {
  return h("span.case", breakable(name), params.length > 0 && h("span.params", `(${params.join(", ")})`));
}

function laneNote(lane) {
  return Object.keys(SITE.lanes).length > 1 && SITE.lanes[lane];
}

/** A line of remarks, with dots between them. */
function remarks(...parts) {
  const shown = present(parts);
  return (
    shown.length > 0 &&
    h(
      ".remarks",
      shown.map((part, index) => [h("span", part, index < shown.length - 1 && "\u00a0·"), " "]),
    )
  );
}

function commitChip(commit) {
  return h("a.commit-chip", { href: commitLink(commit), title: commit.subject }, commitName(commit));
}

/** One line of a list of findings. */
function findingRow({ title, notes, spark, levels, size, status }) {
  return h(
    ".finding",
    h(".what", title, remarks(notes)),
    h(".picture", spark),
    h(".levels", levels),
    h(".amount", size),
    h(".status", status),
  );
}

function changeRow(change, title, ...notes) {
  return findingRow({
    title,
    notes: [laneNote(change.lane), notes, change.triage?.note && h("q", change.triage.note)],
    spark: sparkline(change.spark, change.step, change.status === "refuted" ? "" : change.kind),
    levels: formatLevels(change),
    size: changePill(change),
    status: statusTags(change),
  });
}

function changeLink(change, commit) {
  return h("a", { href: seriesLink(change, { at: commit.hash }) }, caseName(change));
}

function section(title, count, explanation, ...content) {
  const heading = h("h2", title, count != null && h("span.count", count.toLocaleString("en")));
  return h("section", heading, explanation && h("p.lead", explanation), content);
}

function foldedSection(title, count, explanation, ...content) {
  const element = section(title, count, explanation, content);
  const [heading, ...rest] = element.children;
  setChildren(element, h("details.fold", h("summary", heading), rest));
  return element;
}

function notice(text) {
  return h("p.notice", { role: "alert" }, text);
}

function table(titles, rows) {
  return h(
    ".scrolls",
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          titles.map((title) => h("th", title)),
        ),
      ),
      h("tbody", rows),
    ),
  );
}

function bullets(items, selector = "ul") {
  const elements = items.map((item) => h("li", item));
  return h(selector, elements);
}

function emptyState(title, ...content) {
  return h(
    ".empty",
    h("h1", title),
    content.map((part) => (typeof part === "string" ? h("p", part) : part)),
  );
}
