// A benchmark's values over commits or dates, with what was found in them.

const SIGNS = {
  regression: ["M-1.2-.9H1.2L0 1.2Z", "regression"],
  improvement: ["M-1.2 .9H1.2L0-1.2Z", "improvement"],
  changed: ["M0-1.25L1.25 0L0 1.25L-1.25 0Z", "changed"],
  failed: ["M-1.2-.8l.4-.4l.8.8l.8-.8l.4.4l-.8.8l.8.8l-.4.4l-.8-.8l-.8.8l-.4-.4l.8-.8Z", "regression"],
  skipped: ["M-1-.25H1V.25H-1Z", "quiet"],
};
const CROWDED_SPACING = 6; // pixels between commits, under which points are drawn small and unjoined

function historyChart({ lines, commits, byDate, scale, marked }) {
  const ordered = byDate ? [...commits].sort((a, b) => a.date - b.date) : commits;
  const xs = ordered.map((commit, index) => (byDate ? commit.date : index));
  const xOf = new Map(ordered.map((commit, index) => [commit, xs[index]]));
  const shown = lines.map((line) => ({
    ...line,
    points: line.points.filter((point) => xOf.has(point.commit)).map((point) => ({ ...point, x: xOf.get(point.commit) })),
  }));
  const margin = byDate ? Math.max((xs.at(-1) - xs[0]) / 40, 3600) : Math.max(xs.length / 100, 0.5);
  const labels = ordered.map((commit) => `${commitName(commit).slice(0, 14)}\n${formatDate(commit.date)}`);
  const readout = chartReadout(shown);
  let current = ordered.includes(marked) ? ordered.indexOf(marked) : ordered.length - 1;
  const point = (index) => readout.show(ordered[(current = index)]);
  point(current);

  const element = h(".plot", {
    tabindex: 0,
    role: "application",
    "data-key": "chart",
    "aria-label": "Chart. The arrow keys move between commits, and Enter opens one.",
    onkeydown(event) {
      const stride = event.shiftKey ? 10 : 1;
      const next = { ArrowLeft: current - stride, ArrowRight: current + stride, Home: 0, End: Infinity }[event.key];
      if (event.key === "Enter") location.hash = commitLink(ordered[current]);
      if (next == null || event.altKey || event.metaKey) return;
      event.preventDefault();
      point(Math.min(Math.max(next, 0), ordered.length - 1));
      plot.current().setCursor({ left: plot.current().valToPos(xs[current], "x"), top: 1 }, false);
    },
  });
  function zoom(drawn) {
    const { left, width } = drawn.select;
    const [from, to] = [left, left + width].map((position) => drawn.posToIdx(position));
    const inside = ordered.slice(from, to + 1).sort((a, b) => a.place - b.place);
    drawn.setSelect({ width: 0, height: 0 }, false);
    if (inside.length > 1) goHere({ from: inside[0].hash, to: inside.at(-1).hash });
  }
  function openOnClick(drawn) {
    let pressed; // a tap only reads the values, since a finger can't hover
    drawn.over.addEventListener("pointerdown", (event) => (pressed = event));
    drawn.over.addEventListener("click", (event) => {
      if (pressed?.pointerType === "mouse" && Math.abs(event.clientX - pressed.clientX) < 4) location.hash = commitLink(ordered[current]);
    });
  }
  const plot = makePlot({
    element,
    xs,
    xRange: [xs[0] - margin, xs.at(-1) + margin],
    xAxis: byDate ? { space: 80 } : indexAxis(labels, 92),
    time: byDate,
    values: shown.flatMap((line) => line.points.map((one) => one.y)),
    scale,
    cursor: { drag: { x: true, y: false, setScale: false, dist: 4 } },
    hooks: { ready: [openOnClick], setSelect: [zoom], setCursor: [({ cursor }) => cursor.idx != null && cursor.left >= 0 && point(cursor.idx)] },
    draw(pen) {
      if (xOf.has(marked)) pen.line(upright(pen, xOf.get(marked)), themeColour("accent"), { width: 10, alpha: 0.13 });
      drawLandmarks(pen, shown, byDate || !SITE.releases ? xOf : new Map());
      shown.forEach((line, index) => drawLine(pen, line, index, pen.width / xs.length < CROWDED_SPACING));
      shown.forEach((line) => drawSigns(pen, line));
    },
  });
  return { ...plot, element: [element, chartKey(shown), readout.element] };
}

function upright(pen, x) {
  return [[pen.x(x), 0], [pen.x(x), pen.height]];
}

/** Breaks and tags, with as many of their names as fit above the chart. Breaks have the first claim. */
function drawLandmarks(pen, lines, xOf) {
  const [ink, quiet] = ["text", "quiet"].map(themeColour);
  const taken = [];
  function name(text, x, colour) {
    const width = pen.textWidth(text);
    const left = Math.max(Math.min(x - width / 2, pen.width - width), 0);
    if (taken.some(([from, to]) => left < to + 10 && left + width > from - 10)) return;
    taken.push([left, left + width]);
    pen.text(text, left, -7, colour);
  }
  const breaks = new Map();
  for (const line of lines) {
    for (const { point, reason } of breaksOf(line)) {
      const x = (pen.x(point.x) + pen.x(line.points[line.points.indexOf(point) - 1].x)) / 2;
      breaks.set(point.commit, [x, reason]);
    }
  }
  for (const [x, reason] of breaks.values()) {
    pen.line([[x, 0], [x, pen.height]], quiet, { dash: [5, 4] });
    name(reason.length > 32 ? `${reason.slice(0, 31)}…` : reason, x, ink);
  }
  for (const [commit, x] of xOf) {
    if (!commit.tags.length) continue;
    pen.line(upright(pen, x), quiet, { alpha: 0.25 });
    name(commit.tags[0], pen.x(x), quiet);
  }
}

function drawLine(pen, { series, points, levels }, index, crowded) {
  const colour = themeColour(`line-${index}`);
  const measured = points.filter((point) => Number.isFinite(point.y)).sort((a, b) => a.x - b.x);
  const at = (point, value = point.value) => [pen.x(point.x), pen.y(shownValue(value, series))];
  for (const point of measured.filter(({ low, high }) => Number.isFinite(low + high))) {
    pen.line([at(point, point.low), at(point, point.high)], colour, { width: crowded ? 2 : 7, alpha: 0.2 });
  }
  for (const stretch of crowded ? [] : unique(measured.map((point) => point.stretch))) {
    pen.line(measured.filter((point) => point.stretch === stretch).map((point) => at(point)), colour, { alpha: 0.35 });
  }
  pen.shapes(MARKERS[index], measured.map((point) => at(point)), crowded ? 1.7 : 3.4, colour, crowded ? 0.45 : 1);
  for (const [start, stop, value] of levels) {
    const inside = measured.filter((point) => point.row >= start && point.row < stop);
    if (!inside.length || value == null) continue;
    const [[left, y], [right]] = [at(inside[0], value), at(inside.at(-1), value)];
    const overhang = crowded ? 1 : 9;
    pen.line([[left - overhang, y], [right + overhang, y]], colour, { width: 2 });
  }
}

function signsOf({ points, changes }) {
  const standing = changes.filter(([row, , change]) => change.status !== "refuted" && row >= points[0]?.row);
  return [
    ...standing.map(([row, , change]) => ({ sign: change.kind, point: points.find((point) => point.row >= row), change })),
    ...points.filter((point) => point.state > State.MEASURED).map((point) => ({ sign: point.state === State.FAILED ? "failed" : "skipped", point })),
  ].filter(({ point }) => point);
}

function drawSigns(pen, line) {
  const signs = signsOf(line);
  for (const [sign, [path, colour]] of Object.entries(SIGNS)) {
    const centres = signs
      .filter((one) => one.sign === sign)
      .map(({ point, change }) => [pen.x(point.x), change ? pen.y(shownValue(change.after, line.series)) - 14 : pen.height - 6]);
    pen.shapes(path, centres, ["failed", "skipped"].includes(sign) ? 3.5 : 5, themeColour(colour));
  }
}

function chartKey(lines) {
  const used = new Set(lines.flatMap(signsOf).map(({ sign }) => sign));
  const has = (test) => lines.some(test);
  return h(
    ".key",
    has((line) => line.levels.length) && h("span", h("i.level"), "fitted level"),
    has((line) => line.points.some(({ low }) => Number.isFinite(low))) && h("span", h("i.spread"), "middle half of the samples"),
    has((line) => breaksOf(line).length) && h("span", h("i.break"), "break"),
    Object.entries(SIGNS).map(([sign, shape]) => used.has(sign) && h("span", shapeIcon(...shape), sign)),
  );
}

/** The commit under the cursor, and each line's value there. It is also the legend. */
function chartReadout(lines) {
  const element = h(".readout", { "aria-live": "polite" });
  function describe({ series, points }, commit) {
    const point = points.find((one) => one.commit === commit);
    if (point?.state !== State.MEASURED) return h("span.quiet", ["not measured", "", "failed", "skipped"][point?.state ?? 0]);
    const perCall = series.unit === "seconds" && h("span.quiet", ` ${formatDuration(point.value)} a call`);
    return h("span", h("b", formatValue(point.value, series)), perCall);
  }
  let shownCommit;
  function show(commit) {
    if (commit === shownCommit) return;
    shownCommit = commit;
    const row = (line, index) => h("li", lineIcon(index), h("span.name", { title: line.label }, line.label), describe(line, commit));
    setChildren(element, h(".at", commitChip(commit), h("span.quiet", formatDate(commit.date)), h("span.name", commit.subject)), h("ul", lines.map(row)));
  }
  return { element, show };
}
