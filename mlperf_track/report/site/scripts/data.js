// Loading what `publish` wrote. Each part is a script that calls `receivePart`, since file:// allows no fetch.

const SITE = JSON.parse(document.getElementById("site").textContent);
const State = { ABSENT: 0, MEASURED: 1, FAILED: 2, SKIPPED: 3 };
const SHORTEST_HASH = 4; // as in git
const receivedParts = new Map();

function receivePart(key, base64) {
  receivedParts.set(key, base64);
}

/** Remembers each result by its first argument. A failure is tried again. */
function remembered(load) {
  const results = new Map();
  return (key, ...rest) => {
    if (!results.has(key)) {
      results.set(key, load(key, ...rest));
      results.get(key).catch(() => results.delete(key));
    }
    return results.get(key);
  };
}

const loadScript = remembered((src) => {
  const script = h("script", { src });
  return new Promise((resolve, reject) => {
    script.onload = resolve;
    script.onerror = () => reject(new Error("Some data is missing. If the site was published again, reload the page."));
    document.head.append(script);
  }).finally(() => script.remove());
});

const loadBytes = remembered(async (key) => {
  await loadScript(`mlperf-track-site/${key}.js`);
  const text = atob(receivedParts.get(key));
  receivedParts.delete(key);
  const packed = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
});

const loadJson = remembered(async (key) => JSON.parse(new TextDecoder().decode(await loadBytes(key))));

/** Every commit that the site names. Those with results have a `place` in `measured`, oldest first. */
const loadHistory = remembered(async () => {
  const { commits, measured: count, files, ranked, axes, sweeps } = await loadJson(SITE.commits);
  const measured = commits.slice(0, count);
  measured.forEach((commit, place) => (commit.place = place));
  const byHash = new Map(commits.map((commit) => [commit.hash, commit]));
  /** By a tag, or by a start of its hash that no other shares. */
  function find(typed) {
    const name = typed?.trim() ?? "";
    const exact = byHash.get(name) ?? commits.find((commit) => commit.tags.includes(name));
    if (exact || name.length < SHORTEST_HASH) return exact;
    const [found, rival] = commits.filter((commit) => commit.hash.startsWith(name.toLowerCase()));
    return rival ? undefined : found;
  }
  const tagged = commits.filter((commit) => commit.tags.length);
  return { measured, tagged, find, files, ranked, axes: new Map(axes), sweeps: new Map(sweeps) };
});

function oldestFirst(one, other) {
  return one.place - other.place;
}

async function loadFindings(commit) {
  const none = { changes: [], failures: [], watch: [], comparisons: [], ranges: [], explanations: [] };
  if (commit.file == null) return none;
  return { ...none, ...(await loadJson((await loadHistory()).files[commit.file]))[commit.hash] };
}

const loadCatalog = remembered(async () => {
  const { lanes, shards } = await loadJson(SITE.catalog);
  for (const [id, lane] of Object.entries(lanes)) {
    lane.widths = {};
    for (const series of lane.series) {
      Object.assign(series, { lane: id, label: caseLabel(series) });
      lane.widths[series.shard] = (lane.widths[series.shard] ?? 0) + 1;
    }
  }
  return { lanes, shards, series: Object.values(lanes).flatMap((lane) => lane.series) };
});

/** A series' fitted levels, changes, reasons and source code. */
async function loadDetails(series) {
  const shard = await loadJson((await loadCatalog()).shards[series.shard]);
  return { ...shard.lanes[series.lane][series.slot], code: new Map(Object.entries(shard.code)).get(series.name) };
}

/** Every row at which a series was measured, failed or was skipped. */
async function loadPoints(series) {
  const [{ lanes }, { measured }] = await Promise.all([loadCatalog(), loadHistory()]);
  const lane = lanes[series.lane];
  const tiles = await Promise.all(lane.blocks.map((_, block) => loadTile(lane, series.shard, block)));
  const points = [];
  lane.blocks.forEach(([start, stop], block) => {
    for (let row = start; row < stop; row++) {
      const cell = tiles[block](series.slot, row - start);
      if (cell.state !== State.ABSENT) points.push({ ...cell, row, commit: measured[lane.commits[row]] });
    }
  });
  return points;
}

/** Some series of one lane at one row. */
async function loadRow(lane, seriesList, row) {
  const block = lane.blocks.findIndex(([, stop]) => row < stop);
  const tiles = await Promise.all(seriesList.map((series) => loadTile(lane, series.shard, block)));
  return seriesList.map((series, index) => tiles[index](series.slot, row - lane.blocks[block][0]));
}
