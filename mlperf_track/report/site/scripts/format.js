// How values, changes and commits read. The numbers agree with model/units.py and report/text.py.

const PREFIXES = [
  ["T", 1e12],
  ["G", 1e9],
  ["M", 1e6],
  ["k", 1e3],
];
const DURATIONS = [
  ["s", 1],
  ["ms", 1e-3],
  ["µs", 1e-6],
  ["ns", 1e-9],
];
const compareText = new Intl.Collator("en", { numeric: true }).compare;

function caseLabel({ name, params }) {
  return params.length ? `${name}(${params.join(", ")})` : name;
}

function shownUnit(unit) {
  return unit === "seconds" ? "ops/s" : unit;
}

/** Timings are stored as seconds per call of `ops` operations. */
function shownValue(value, { unit, ops }) {
  return unit === "seconds" ? ops / value : value;
}

function withPrefix(value, digits = 3) {
  if (!Number.isFinite(value)) return [Number.isNaN(value) ? "–" : "∞", ""];
  const size = Math.abs(Number(value.toPrecision(digits)));
  const [prefix, scale] = PREFIXES.find(([, least]) => size >= least && size < 1e15) ?? ["", 1];
  return [value === 0 ? "0" : (value / scale).toPrecision(digits), prefix];
}

function formatShown(value, unit) {
  const [number, prefix] = withPrefix(value);
  return unit === "bytes" ? `${number} ${prefix}B` : `${number}${prefix} ${shownUnit(unit)}`.trim();
}

function formatValue(value, measure) {
  return value == null ? "–" : formatShown(shownValue(value, measure), measure.unit);
}

function formatLevels(finding) {
  if (finding.before == null && finding.after == null) return "";
  const [before, after] = [finding.before, finding.after].map((value) => formatValue(value, finding));
  const unit = ` ${shownUnit(finding.unit)}`;
  return `${before.endsWith(unit) && after.endsWith(unit) ? before.slice(0, -unit.length) : before} → ${after}`;
}

function formatDuration(seconds) {
  if (seconds == null) return "–";
  const size = Math.abs(Number(seconds.toPrecision(3)));
  const [unit, scale] = DURATIONS.find(([, least]) => size >= least) ?? DURATIONS.at(-1);
  return seconds === 0 ? "0" : `${Number((seconds / scale).toPrecision(3))} ${unit}`.replace("-", "−");
}

function signedDuration(seconds) {
  return (seconds > 0 ? "+" : "") + formatDuration(seconds);
}

/** New over old, on one scale for every size: `×1.12`, `÷40.0`. */
function formatRatio(ratio) {
  if (!(ratio > 0 && ratio < Infinity)) return ratio === 0 ? "×0" : "–";
  return (ratio >= 1 ? "×" : "÷") + formatFactor(ratio);
}

/** Whichever way it goes. */
function formatFactor(ratio) {
  const factor = Math.max(ratio, 1 / ratio) * (1 + 1e-12); // a half rounds up, as in text.py
  if (factor >= 1e6) return factor.toExponential(0).replace(/\+(\d)$/, "+0$1");
  const decimals = factor < 1.0995 ? 3 : factor < 9.995 ? 2 : factor < 99.95 ? 1 : 0;
  return decimals ? factor.toFixed(decimals) : Math.round(factor).toLocaleString("en");
}

/** A speedup as the ratio of the shown values, so that twice the memory reads ×2.00. */
function shownRatio(speedup, { unit, direction }) {
  if (speedup == null) return NaN;
  return unit !== "seconds" && direction === "lower" ? 1 / speedup : speedup;
}

function formatInterval(finding) {
  if (!finding.interval || finding.interval.includes(null)) return "";
  const ends = finding.interval.map((end) => shownRatio(end, finding));
  return ends
    .sort((a, b) => a - b)
    .map(formatRatio)
    .join(" to ");
}

function formatPercent(share) {
  return `${Number((100 * share).toPrecision(2)).toLocaleString("en")}%`;
}

function counted(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
}

function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

function formatDate(seconds) {
  return seconds ? new Date(seconds * 1000).toISOString().slice(0, 10) : "";
}

function commitName(commit) {
  return commit.tags[0] ?? commit.hash.slice(0, 8);
}

/** A release's commit is generated, so its author says nothing. */
function authorOf(commit) {
  return !SITE.releases && commit.author;
}

/** A parameter is a Python repr. A plain string reads better without its quotes. */
function unquoted(param) {
  return /^u?'[^'\\]+'$/.test(param) ? param.slice(param.indexOf("'") + 1, -1) : param;
}
