// Downloading a chart's values.

const CSV_COLUMNS = [
  "benchmark",
  "machine",
  "commit",
  "tags",
  "date",
  "subject",
  "state",
  "value",
  "unit",
  "low_quartile",
  "high_quartile",
  "ops_per_second",
];
const STATE_NAMES = ["absent", "measured", "failed", "skipped"];

/** A spreadsheet runs text that starts like a formula, even in quotes. A leading apostrophe keeps it text. */
function csvCell(value) {
  if (typeof value !== "string") return Number.isFinite(value) ? String(value) : "";
  return `"${(/^(\s*[=+\-@]|[\t\r\n])/.test(value) ? `'${value}` : value).replaceAll('"', '""')}"`;
}

/** No more digits than tiles.py stores. */
function csvRow(series, { commit, state, value, low, high }) {
  const rounded = (number, digits) => Number(number?.toPrecision(digits));
  const rate = series.unit === "seconds" ? rounded(shownValue(value, series), 7) : null;
  const date = new Date(commit.date * 1000).toISOString().replace(".000", "");
  const where = [series.label, SITE.lanes[series.lane], commit.hash, commit.tags.join(" "), date, commit.subject];
  return [...where, STATE_NAMES[state], value, series.unit, rounded(low, 3), rounded(high, 3), rate];
}

function csvButton(seriesList, isWanted) {
  async function download() {
    const points = await Promise.all(seriesList.map(loadPoints));
    const rows = seriesList.flatMap((series, index) =>
      points[index].filter((point) => isWanted(point.commit)).map((point) => csvRow(series, point)),
    );
    const text = [CSV_COLUMNS, ...rows].map((row) => `${row.map(csvCell).join(",")}\r\n`).join("");
    const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" })); // Excel needs the mark to read UTF-8
    h("a", { href, download: `${seriesList[0].name.replace(/[^\w.-]+/g, "_").slice(0, 100)}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  return h("button.last", { type: "button", onclick: download }, "Download CSV");
}
