// What is drawn in a history chart: values, spread, levels, changes, failures, breaks and tags.

const SIGNS = {
  regression: ["M-1.2-.9H1.2L0 1.2Z", "regression"],
  improvement: ["M-1.2 .9H1.2L0-1.2Z", "improvement"],
  changed: ["M0-1.25L1.25 0L0 1.25L-1.25 0Z", "changed"],
  failed: ["M-1.2-.8l.4-.4l.8.8l.8-.8l.4.4l-.8.8l.8.8l-.4.4l-.8-.8l-.8.8l-.4-.4l.8-.8Z", "regression"],
  skipped: ["M-1-.25H1V.25H-1Z", "quiet"],
};

const CROWDED_SPACING = 6; // pixels between commits, under which points are drawn small and unjoined

function upright(pen, x) {
  return [
    [pen.x(x), 0],
    [pen.x(x), pen.height],
  ];
}

/** Breaks and tags, with as many of their names as fit above the chart. Breaks have the first claim. */
function drawLandmarks(pen, lines, xOf) {
  const [ink, quiet] = ["text", "quiet"].map(themeColour);
  const taken = [[-Infinity, pen.textWidth(shownUnit(lines[0].series.unit)) - 52]]; // by the unit
  function name(text, x, colour) {
    const width = pen.textWidth(text);
    const left = Math.max(Math.min(x - width / 2, pen.width - width), 0);
    if (taken.some(([from, to]) => left < to + 10 && left + width > from - 10)) return;
    taken.push([left, left + width]);
    pen.text(text, left, -9, colour);
  }
  const breaks = new Map();
  for (const line of lines) {
    for (const { point, reason } of breaksOf(line)) {
      const x = (pen.x(point.x) + pen.x(line.points[line.points.indexOf(point) - 1].x)) / 2;
      breaks.set(point.commit, [x, reason]);
    }
  }
  for (const [x, reason] of breaks.values()) {
    pen.line(
      [
        [x, 0],
        [x, pen.height],
      ],
      quiet,
      { dash: [5, 4] },
    );
    name(reason.length > 32 ? `${reason.slice(0, 31)}…` : reason, x, ink);
  }
  for (const [commit, x] of xOf) {
    if (!commit.tags.length) continue;
    pen.line(upright(pen, x), quiet, { alpha: 0.25 });
    name(commit.tags[0], pen.x(x), quiet);
  }
}

function drawLine(pen, { series, points, levels }, index, spacing) {
  const crowded = spacing < CROWDED_SPACING;
  const colour = themeColour(`line-${index}`);
  const measured = points.filter((point) => Number.isFinite(point.y)).sort((a, b) => a.x - b.x);
  const at = (point, value = point.value) => [pen.x(point.x), pen.y(shownValue(value, series))];
  for (const point of measured.filter(({ low, high }) => Number.isFinite(low + high))) {
    pen.line([at(point, point.low), at(point, point.high)], colour, { width: crowded ? 2 : 7, alpha: 0.2 });
  }
  for (const stretch of crowded ? [] : unique(measured.map((point) => point.stretch))) {
    pen.line(
      measured.filter((point) => point.stretch === stretch).map((point) => at(point)),
      colour,
      { alpha: 0.35 },
    );
  }
  pen.shapes(
    MARKERS[index],
    measured.map((point) => at(point)),
    crowded ? 1.7 : 3.4,
    colour,
    crowded ? 0.45 : 1,
  );
  for (const [start, stop, value] of levels) {
    const inside = measured.filter((point) => point.row >= start && point.row < stop);
    if (!inside.length || value == null) continue;
    const [[left, y], [right]] = [at(inside[0], value), at(inside.at(-1), value)];
    const overhang = Math.min(spacing / 2, 12);
    pen.line(
      [
        [left - overhang, y],
        [right + overhang, y],
      ],
      colour,
      { width: 2 },
    );
  }
}

function signsOf({ points, changes }) {
  const standing = changes.filter(([row, , change]) => change.status !== "refuted" && row >= points[0]?.row);
  return [
    ...standing.map(([row, , change]) => ({
      sign: change.kind,
      point: points.find((point) => point.row >= row),
      change,
    })),
    ...points
      .filter((point) => point.state > State.MEASURED)
      .map((point) => ({ sign: point.state === State.FAILED ? "failed" : "skipped", point })),
  ].filter(({ point }) => point);
}

function drawSigns(pen, line) {
  const signs = signsOf(line);
  for (const [sign, [path, colour]] of Object.entries(SIGNS)) {
    const centres = signs
      .filter((one) => one.sign === sign)
      .map(({ point, change }) => [
        pen.x(point.x),
        change ? pen.y(shownValue(point.value ?? change.after, line.series)) - 14 : pen.height - 6,
      ]);
    pen.shapes(path, centres, ["failed", "skipped"].includes(sign) ? 3.5 : 5, themeColour(colour));
  }
}
