// One parameter along the horizontal axis, at one commit.

function isNumeric(axis) {
  return axis.values.every((value) => Number.isFinite(Number(unquoted(value))));
}

/** One that gives a curve: on a machine without a GPU, `device` would give a single point. */
function defaultAxis(choice, sweepable) {
  const measuredValues = (axis) =>
    unique(choice.matching(axis).flatMap((series) => (series.latest == null ? [] : choice.valueOn(axis, series))));
  const curves = sweepable.filter((axis) => measuredValues(axis).length > 1);
  return curves.find(isNumeric) ?? curves[0] ?? sweepable.at(-1);
}

/** A search measures single cases, so the newest commit with a value may have only that one. */
function newestCurve(commits, points, stepOf) {
  const steps = new Map(commits.map((commit) => [commit, new Set()]));
  for (const [series, own] of points) {
    for (const { commit, state } of own) if (state === State.MEASURED) steps.get(commit).add(stepOf(series));
  }
  return commits.findLast((commit) => steps.get(commit).size > 1) ?? commits.at(-1);
}

async function sweepView(choice, sweepable, query, commits) {
  const axis = sweepable.find((one) => one.title === query.get("along")) ?? defaultAxis(choice, sweepable);
  const steps = isNumeric(axis) ? [...axis.values].sort((a, b) => unquoted(a) - unquoted(b)) : axis.values;
  const matching = choice.matching(axis).filter((series) => choice.valueOn(axis, series) != null);
  const points = new Map(await Promise.all(matching.map(async (series) => [series, await loadPoints(series)])));
  const measured = [...points.values()].flat().filter((point) => point.state === State.MEASURED);
  const choices = unique(measured.map((point) => point.commit)).sort(oldestFirst);
  const asked = commits.find(query.get("at"));
  const commit = choices.includes(asked)
    ? asked
    : newestCurve(choices, points, (series) => choice.valueOn(axis, series));
  const along = selectField(
    "Along",
    sweepable.map(({ title }) => [title, title]),
    axis.title,
    (title) => goHere({ along: title }),
  );
  if (!commit)
    return {
      sweptAxis: axis,
      chart: [h(".toolbar", along), h("p.blank", "No result has this combination of values.")],
    };

  const byLabel = new Map();
  for (const series of matching) {
    const label = choice.describe(series, axis);
    const point = points.get(series).find((one) => one.commit === commit);
    if (!byLabel.has(label))
      byLabel.set(
        label,
        steps.map(() => null),
      );
    if (point)
      byLabel.get(label)[steps.indexOf(choice.valueOn(axis, series))] = {
        ...point,
        series,
        y: shownValue(point.value, series),
      };
  }
  const hasValues = ([, cells]) => cells.some((cell) => cell?.state === State.MEASURED);
  const fullFirst = [...byLabel].sort((a, b) => hasValues(b) - hasValues(a));
  const lines = fullFirst.slice(0, MAX_LINES).map(([label, cells]) => ({ label, cells }));
  const values = lines.map(({ cells }) => cells.map((cell) => cell?.y));
  const scale = scaleOf(query, values);
  const labels = steps.map((step) => unquoted(step).slice(0, 20));
  const element = h(".plot", { role: "img", "aria-label": `A chart of the table below, along ${axis.title}` });
  const plot = makePlot({
    element,
    xs: [...steps.keys()],
    xRange: [-0.5, steps.length - 0.5],
    xAxis: { ...indexAxis(labels, 14 + 7 * Math.max(...labels.map((label) => label.length))), size: 30 },
    values: values.flat(),
    unit: matching[0].unit,
    scale,
    cursor: { show: false },
    draw: (pen) => lines.forEach((line, index) => drawSweep(pen, line, index, isNumeric(axis))),
  });
  return {
    ...plot,
    sweptAxis: axis,
    tools: [scaleSwitch(scale), csvButton(matching, (one) => one === commit)],
    chart: [
      asked?.place != null && asked !== commit && notice(`These cases have no value at ${commitName(asked)}.`),
      h(
        ".toolbar",
        along,
        commitField("At", choices, commitName(commit), (at) => ({ at })),
      ),
      element,
      sweepTable(axis, steps, lines),
      overlayNote(byLabel.size),
    ],
  };
}

function drawSweep(pen, { cells }, index, ordered) {
  const colour = themeColour(`line-${index}`);
  const centres = [];
  cells.forEach((cell, step) => {
    if (!Number.isFinite(cell?.y)) return;
    const at = (value) => [pen.x(step), pen.y(shownValue(value, cell.series))];
    centres.push(at(cell.value));
    if (Number.isFinite(cell.low + cell.high))
      pen.line([at(cell.low), at(cell.high)], colour, { width: 7, alpha: 0.2 });
  });
  pen.line(centres, colour, ordered ? { width: 2 } : { alpha: 0.35 });
  pen.shapes(MARKERS[index], centres, 4, colour);
}

function sweepTable(axis, steps, lines) {
  const text = (cell) =>
    cell?.state === State.MEASURED
      ? formatValue(cell.value, cell.series)
      : ["–", "", "failed", "skipped"][cell?.state ?? 0];
  const row = (step, index) =>
    h(
      "tr",
      h("th", { scope: "row" }, unquoted(step)),
      lines.map(({ cells }) => h("td", text(cells[index]))),
    );
  return table([axis.title, ...lines.map(({ label }, index) => [lineIcon(index), " ", label])], steps.map(row));
}
