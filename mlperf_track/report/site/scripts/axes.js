// The charts' scales, ranges and ticks.

const LOG_SCALE_FROM = 30; // lines this many times apart can't share a linear axis
const SMALLEST_SPAN = 0.2; // of the values' size, so that slight noise looks slight

/** "log" or "linear", as asked or as suits the lines. Null where some value allows no log scale. */
function scaleOf(query, valuesByLine) {
  const lines = valuesByLine
    .map((values) => values.filter(Number.isFinite).sort((a, b) => a - b))
    .filter((values) => values.length);
  if (!lines.length || lines.some((values) => values[0] <= 0)) return null;
  if (["log", "linear"].includes(query.get("scale"))) return query.get("scale");
  const typical = lines.flatMap((values) => [0.1, 0.9].map((share) => values[Math.floor(share * values.length)]));
  return Math.max(...typical) / Math.min(...typical) > LOG_SCALE_FROM ? "log" : "linear";
}

function scaleSwitch(scale) {
  return scale && switchGroup("Scale", "scale", { linear: "Linear", log: "Log" }, scale);
}

function valueRange(values, log) {
  const known = values
    .filter(Number.isFinite)
    .map(log ? Math.log : Number)
    .sort((a, b) => a - b);
  if (!known.length) return log ? [1, 10] : [0, 1];
  const [low, high] = [known[0], known.at(-1)];
  const span = Math.max(high - low, SMALLEST_SPAN * (log ? 1 : Math.max(-low, high))) || 1;
  const range = [-0.62, 0.62].map((share) => (low + high) / 2 + share * span);
  return log ? range.map(Math.exp) : [low >= 0 && high > 0 ? Math.max(range[0], 0) : range[0], range[1]];
}

function logTicks(low, high) {
  const decades = Math.log10(high / low);
  if (decades < 1) {
    const power = 10 ** Math.floor(Math.log10((high - low) / 7));
    const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (power * factor) <= 7);
    const ticks = Array.from({ length: 8 }, (_, index) => (Math.ceil(low / step) + index) * step);
    return ticks.filter((tick) => tick <= high);
  }
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power += Math.ceil(decades / 8)) {
    ticks.push(...(decades < 3 ? [1, 2, 5] : [1]).map((factor) => factor * 10 ** power));
  }
  return ticks.filter((tick) => tick >= low && tick <= high);
}

function valueTick(value) {
  const [number, prefix] = withPrefix(value, 4);
  return `${Number(number)}${prefix}`;
}

/** Ticks at whole indexes, as many as have room for their labels. */
function indexAxis(labels, labelWidth) {
  return {
    splits(plot) {
      const every = Math.ceil((labels.length * labelWidth) / (plot.bbox.width / uPlot.pxRatio));
      return [...labels.keys()].filter((index) => index % every === Math.floor(every / 2));
    },
    values: (_, ticks) => ticks.map((index) => labels[index]),
    filter: (_, ticks) => ticks,
  };
}
