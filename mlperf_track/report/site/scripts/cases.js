// Which of a benchmark's series to overlay. Each parameter, the machine and the unit is an axis with some values chosen.

const MAX_CHIPS = 16; // an axis with more values lists only the chosen ones

/** The names of a series' parameters. Older results may have fewer, or none recorded. */
function axisNames(series) {
  return series.params.map((_, index) => {
    const name = series.axes[index];
    return name && series.axes.indexOf(name) === index ? name : `param${index + 1}`;
  });
}

/** A series' value on each axis, by the axis' key in the URL. */
function coordinatesOf(series) {
  const own = axisNames(series).map((name, index) => [name, series.params[index]]);
  const parameters = series.sweep ? Object.entries(series.sweep.params) : own;
  return new Map([
    ...parameters.map(([name, value]) => [`p-${name}`, value]),
    ["lane", series.lane],
    ["unit", series.unit],
  ]);
}

function chooseCases(family, query, catalog) {
  const coordinates = new Map(family.map((series) => [series, coordinatesOf(series)]));
  const keys = unique([...coordinates.values()].flatMap((one) => [...one.keys()])).sort(
    (a, b) => b.startsWith("p-") - a.startsWith("p-"),
  );
  const axes = keys.map((key) => ({
    key,
    isParameter: key.startsWith("p-"),
    title: key === "lane" ? "machine" : key.replace("p-", ""),
    values: unique(family.map((series) => coordinates.get(series).get(key))).filter((value) => value != null),
    textOf: key === "lane" ? (lane) => SITE.lanes[lane] : unquoted,
  }));
  const label = caseLabel({ name: query.get("name"), params: query.getAll("case") });
  const linked = family.findLast((series) => (query.has("case") || series.sweep) && series.label === label);
  const usual = coordinates.get(linked || usualSeries(family, catalog));
  const overlaid = axes.filter((axis) => axis.isParameter).at(-1);
  for (const axis of axes) {
    const asked = query.getAll(axis.key).filter((value) => axis.values.includes(value));
    const everything = !linked && axis.key !== "unit" && (family.length <= MAX_LINES || axis === overlaid);
    const working = axis.values.filter((value) =>
      family.some((series) => series.latest != null && coordinates.get(series).get(axis.key) === value),
    );
    axis.chosen = [asked, everything ? working : [], [usual.get(axis.key) ?? axis.values[0]]].find(
      (values) => values.length,
    );
  }
  const others = (free) => axes.filter((axis) => axis !== free);
  return {
    axes,
    valueOn: (axis, series) => coordinates.get(series).get(axis.key),
    /** The series with a chosen value on each axis that they have, apart from `free`. */
    matching(free) {
      const fits = (series, axis) =>
        !coordinates.get(series).has(axis.key) || axis.chosen.includes(coordinates.get(series).get(axis.key));
      return family
        .filter((series) => others(free).every((axis) => fits(series, axis)))
        .sort((a, b) => a.removed - b.removed);
    },
    /** What tells a series from the others that are drawn. */
    describe(series, free) {
      const own = others(free).filter((axis) => coordinates.get(series).has(axis.key));
      const telling = own.filter((axis) => axis.chosen.length > 1);
      const parameters = own.filter((axis) => axis.isParameter);
      const named = [telling, parameters, own.filter((axis) => axis.key === "lane")].find((some) => some.length);
      return named
        .map((axis) => (axis.isParameter ? `${axis.title}=` : "") + axis.textOf(coordinates.get(series).get(axis.key)))
        .join(", ");
    },
  };
}

/** The first working case on the machine with the newest results. */
function usualSeries(family, catalog) {
  const rank = (series) => (series.removed || series.latest == null ? -1 : catalog.lanes[series.lane].commits.at(-1));
  return family.reduce((best, series) => (rank(series) > rank(best) ? series : best));
}

function casePicker({ axes }, sweptAxis) {
  const everyChoice = Object.fromEntries(axes.map((axis) => [axis.key, axis.chosen]));
  const choose = (axis, values) => goHere({ ...everyChoice, case: null, [axis.key]: values });
  function chip(axis, value) {
    const pressed = axis.chosen.includes(value);
    const kept = axis.key === "unit" ? [] : axis.chosen; // one chart has one unit
    const toggled = axis.values.filter((one) => (one === value ? !pressed : kept.includes(one)));
    return toggleButton(axis.key + value, axis.textOf(value), pressed, () => toggled.length && choose(axis, toggled));
  }
  function chips(axis) {
    const isAll = axis.chosen.length === axis.values.length;
    const all = h(
      "button.plain",
      { type: "button", "data-key": axis.key, onclick: () => choose(axis, isAll ? axis.values[0] : axis.values) },
      isAll ? "first only" : "all",
    );
    const listed = axis.values.length > MAX_CHIPS ? axis.chosen : axis.values;
    const others = axis.values.filter((value) => !listed.includes(value)).map((value) => [value, axis.textOf(value)]);
    const add = (value) => choose(axis, [...axis.chosen, value]);
    const list = h(
      ".chips",
      { role: "group", "aria-label": axis.title },
      listed.map((value) => chip(axis, value)),
      others.length > 0 &&
        selectField(`Add a ${axis.title}`, [["", `Add one of ${others.length}`], ...others], "", add),
      axis.key !== "unit" && all,
    );
    return [h("span.axis", axis.title), list];
  }
  const choosable = axes.filter((axis) => axis !== sweptAxis && axis.values.length > 1);
  return choosable.length > 0 && h(".picker", choosable.map(chips));
}
