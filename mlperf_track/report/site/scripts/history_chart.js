// A benchmark's values over commits or dates, with what was found in them.

const TOOLTIP_GAP = 14; // pixels from the pointer

function historyChart({ lines, commits, byDate, scale, marked }) {
  const ordered = byDate ? [...commits].sort((a, b) => a.date - b.date) : commits;
  const xs = ordered.map((commit, index) => (byDate ? commit.date : index));
  const xOf = new Map(ordered.map((commit, index) => [commit, xs[index]]));
  const shown = lines.map((line) => ({
    ...line,
    points: line.points
      .filter((point) => xOf.has(point.commit))
      .map((point) => ({ ...point, x: xOf.get(point.commit) })),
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
    const inside = ordered.slice(from, to + 1).sort(oldestFirst);
    drawn.setSelect({ width: 0, height: 0 }, false);
    if (inside.length > 1) goHere({ from: inside[0].hash, to: inside.at(-1).hash });
  }
  function openOnClick(drawn) {
    let pressed; // a tap only reads the values, since a finger can't hover
    drawn.over.addEventListener("pointerdown", (event) => (pressed = event));
    drawn.over.addEventListener("click", (event) => {
      if (pressed?.pointerType === "mouse" && Math.abs(event.clientX - pressed.clientX) < 4)
        location.hash = commitLink(ordered[current]);
    });
  }
  const plot = makePlot({
    element,
    xs,
    xRange: [xs[0] - margin, xs.at(-1) + margin],
    xAxis: byDate ? { space: 80 } : indexAxis(labels, 92),
    time: byDate,
    values: shown.flatMap((line) => line.points.map((one) => one.y)),
    unit: lines[0].series.unit,
    scale,
    cursor: { drag: { x: true, y: false, setScale: false, dist: 4 } },
    hooks: {
      ready: [openOnClick, (drawn) => addTooltip(drawn, shown, ordered)],
      setSelect: [zoom],
      setCursor: [({ cursor }) => cursor.idx != null && cursor.left >= 0 && point(cursor.idx)],
    },
    draw(pen) {
      if (xOf.has(marked)) pen.line(upright(pen, xOf.get(marked)), themeColour("accent"), { width: 10, alpha: 0.13 });
      drawLandmarks(pen, shown, byDate || !SITE.releases ? xOf : new Map());
      shown.forEach((line, index) => drawLine(pen, line, index, pen.width / xs.length));
      shown.forEach((line) => drawSigns(pen, line));
    },
  });
  return { ...plot, element: [element, chartKey(shown), readout.element] };
}

function hasConfirmedTiming(line) {
  return line.series.unit === "seconds" && signsOf(line).some(({ change }) => change?.status === "confirmed");
}

function chartKey(lines) {
  const used = new Set(lines.flatMap(signsOf).map(({ sign }) => sign));
  const has = (test) => lines.some(test);
  return h(
    ".key",
    has(hasConfirmedTiming) && h("span", "points are medians; a confirmed change counts rare slow calls too"),
    has((line) => line.levels.length) && h("span", h("i.level"), "fitted level"),
    has((line) => line.points.some(({ low }) => Number.isFinite(low))) &&
      h("span", h("i.spread"), "middle half of the samples"),
    has((line) => breaksOf(line).length) && h("span", h("i.break"), "break"),
    Object.entries(SIGNS).map(([sign, shape]) => used.has(sign) && h("span", shapeIcon(...shape), sign)),
  );
}

function isUnreached({ unreached }, { position }) {
  return unreached.some(([first, last]) => first <= position && position <= last);
}

/** A commit, and each line's value there. */
function valuesAt(lines, commit) {
  function describe(line) {
    const { series, points } = line;
    const point = points.find((one) => one.commit === commit);
    if (!point && isUnreached(line, commit)) return h("span.quiet", "not reached");
    if (point?.state !== State.MEASURED)
      return h("span.quiet", ["not measured", "", "failed", "skipped"][point?.state ?? 0]);
    const perCall = series.unit === "seconds" && h("span.quiet", ` ${formatDuration(point.value)} a call`);
    return h("span", h("b", formatValue(point.value, series)), perCall);
  }
  const row = (line, index) =>
    h("li", lineIcon(index), h("span.name", { title: line.label }, line.label), describe(line));
  return [
    h(".at", commitChip(commit), h("span.quiet", formatDate(commit.date)), h("span.name", commit.subject)),
    h("ul", lines.map(row)),
  ];
}

/** The values at the cursor. It is also the legend. */
function chartReadout(lines) {
  const element = h(".readout.values", { "aria-live": "polite" });
  let shownCommit;
  function show(commit) {
    if (commit !== shownCommit) setChildren(element, valuesAt(lines, (shownCommit = commit)));
  }
  return { element, show };
}

/** The same beside the pointer, on the side that has more room. */
function addTooltip(plot, lines, commits) {
  const element = plot.over.appendChild(h(".tooltip.values", { role: "tooltip", hidden: true }));
  plot.over.addEventListener("pointerleave", () => (element.hidden = true));
  plot.over.addEventListener("pointermove", (event) => {
    element.hidden = event.pointerType === "touch" || event.buttons > 0;
    const area = plot.over.getBoundingClientRect();
    const [x, y] = [event.clientX - area.left, event.clientY - area.top];
    setChildren(element, valuesAt(lines, commits[plot.posToIdx(x)]));
    const left = x < area.width / 2 ? x + TOOLTIP_GAP : x - TOOLTIP_GAP - element.offsetWidth;
    const top = Math.min(y + TOOLTIP_GAP, area.height - element.offsetHeight);
    element.style.translate = `${Math.max(left, 0)}px ${Math.max(top, 0)}px`;
  });
}
