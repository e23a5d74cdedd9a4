// A differential flame graph, drawn by d3-flame-graph. Width is time, and colour is how that time changed.

const FLAME_ROW = 20; // pixels
const CHANGED_STRENGTH = 0.5; // of the colour, which is full only for what is gone or new
const FLAME_WIDTHS = {
  Both: (own) => Math.max(...own), // so that what went and what came are in one picture
  Before: (own) => own[0],
  After: (own) => own[1],
};
const FLAME_KEY = { "− gone": [1, 0], "less time": [4, 1], "the same": [1, 1], "more time": [1, 4], "+ new": [0, 1] };

/** From the stored frames, which come callers first. */
function frameTree(frames) {
  const callers = [];
  for (const [depth, name, file, seconds, paths, lines] of frames) {
    const frame = { name, file, seconds, paths, lines, callees: [] };
    callers[depth - 1]?.callees.push(frame);
    callers[depth] = frame;
  }
  return callers[0];
}

/** As the library reads it. */
function flameData(frame, widthOf) {
  const own = frame.seconds.map((total, side) => frame.callees.reduce((rest, one) => rest - one.seconds[side], total));
  const children = frame.callees.map((one) => flameData(one, widthOf)).filter(({ value }) => value > 0);
  const value = children.reduce((sum, child) => sum + child.value, Math.max(widthOf(own), 0));
  const [before, after] = frame.seconds;
  return { name: (!after ? "− " : !before ? "+ " : "") + frame.name, frame, value, children };
}

function flameColour({ seconds: [before, after] }) {
  const change = (after - before) / Math.max(before, after);
  const tone = change > 0 ? "regression" : "improvement";
  const strength = before && after ? CHANGED_STRENGTH * Math.abs(change) : 1;
  return `color-mix(in srgb, var(--flame-${tone}) ${Math.round(100 * strength)}%, var(--flame-same))`;
}

function sourceLink({ paths, lines }, side, commit) {
  if (!SITE.fileUrl || !paths[side]) return null;
  const parts = { commit: commit.hash, version: commitName(commit), path: paths[side] };
  const encoded = (_, name) => parts[name].split("/").map(encodeURIComponent).join("/");
  const href = `${SITE.fileUrl.replace(/\{(commit|version|path)\}/g, encoded)}#L${lines[side]}`;
  return h("a", { href, rel: "noreferrer" }, `Source at ${commitName(commit)} ↗`);
}

function frameTimes({ seconds: [before, after] }) {
  const time = (seconds) => (seconds ? formatDuration(seconds) : "not seen");
  return `${time(before)} → ${time(after)}`;
}

function frameFacts(frame, sides) {
  const difference = frame.seconds[1] - frame.seconds[0];
  return [
    h("div", h("code", breakable(frame.name)), " ", h("b", signedDuration(difference))),
    remarks(
      frameTimes(frame),
      frame.file,
      sides.map((commit, side) => sourceLink(frame, side, commit)),
    ),
  ];
}

/** `sides` are the base and the head. Nothing loads until it has a width, which it lacks in a folded card. */
function flameGraph(key, sides) {
  const [picture, facts, found] = [h(".flame"), h(".frame-facts", { "aria-live": "polite" }), h("span.quiet")];
  const search = h("input", { type: "search", placeholder: "A function or a file", oninput: () => highlight() });
  const matches = (frame) => searchFor(search.value)(frame.name, frame.file);
  const choices = Object.keys(FLAME_WIDTHS).map((name) => toggleButton(name, name, name === "Both", () => draw(name)));
  let root, chart, chosenWidth;

  function highlight() {
    const term = search.value.trim();
    chart?.search(term);
    if (!term) found.textContent = "";
  }
  function draw(width = chosenWidth ?? "Both") {
    if (!root) return;
    chosenWidth = width;
    for (const button of choices) button.ariaPressed = String(button.textContent === width);
    chart?.destroy();
    chart = flamegraph()
      .width(picture.clientWidth)
      .cellHeight(FLAME_ROW)
      .inverted(true)
      .transitionDuration(0)
      .minFrameSize(1)
      .resetHeightOnZoom(true)
      .setLabelHandler(({ data }) => `${data.name}\n${frameTimes(data.frame)}`)
      .setColorMapper((node) => (node.highlight ? "var(--flame-found)" : flameColour(node.data.frame)))
      .setSearchMatch(({ data }, term) => Boolean(term) && matches(data.frame))
      .setSearchHandler((nodes) => (found.textContent = `· ${nodes.length} found`))
      .onClick(({ data }) => setChildren(facts, frameFacts(data.frame, sides)));
    d3.select(picture).datum(flameData(root, FLAME_WIDTHS[width])).call(chart);
    setChildren(facts, frameFacts(root, sides));
    highlight();
  }
  async function fit() {
    if (!picture.clientWidth || picture.clientWidth === chart?.width()) return;
    const [frames] = await Promise.all([loadJson(key), loadScript(SITE.flameLibrary)]);
    root = frameTree(frames);
    draw();
  }
  /** For the keyboard, and for frames too thin to click. */
  let visited = -1;
  search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !chart) return;
    const nodes = d3
      .select(picture)
      .datum()
      .descendants()
      .filter((node) => node.highlight);
    if (nodes.length) chart.zoomTo(nodes[++visited % nodes.length]);
  });
  new ResizeObserver(() => fit().catch((error) => setChildren(picture, notice(error.message)))).observe(picture);

  const swatch = ([text, seconds]) =>
    h("span", h("i.swatch", { style: `background: ${flameColour({ seconds })}` }), text);
  return [
    h(
      ".toolbar",
      h(".switch", { role: "group", "aria-label": "Widths" }, choices),
      h("button", { type: "button", onclick: () => chart?.resetZoom() }, "Zoom out"),
      h("label.field.wide", h("span", "Search the stacks, and press Enter to zoom ", found), search),
    ),
    facts,
    picture,
    h(".key", Object.entries(FLAME_KEY).map(swatch)),
  ];
}
