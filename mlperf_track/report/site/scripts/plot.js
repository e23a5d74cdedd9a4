// What both charts share: uPlot gives the axes, the cursor and the selection, and the data is drawn over them.

const MARKERS = [
  // Each line has its own shape as well as its own colour. SVG paths around the origin, of radius about 1.
  "M1 0A1 1 0 1 1-1 0A1 1 0 1 1 1 0",
  "M-.9-.9H.9V.9H-.9Z",
  "M0-1.25L1.25 0L0 1.25L-1.25 0Z",
  "M-.4-1.2h.8v.8h.8v.8h-.8v.8h-.8v-.8h-.8v-.8h.8Z",
  "M-.9-1.1L1.2 0L-.9 1.1Z",
  "M.9-1.1L-1.2 0L.9 1.1Z",
  "M-1.1-1.1H1.1L.2 0L1.1 1.1H-1.1L-.2 0Z",
  "M-1.4-.5H1.4V.5H-1.4Z",
];
const MAX_LINES = MARKERS.length;
const PLOT_FONT = `12px ${getComputedStyle(document.body).fontFamily}`;

/** A theme colour as the canvas needs it. */
function themeColour(name) {
  const probe = document.body.appendChild(h("span", { style: `color: var(--${name})` }));
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

function shapeIcon(path, colour) {
  return svg(
    "svg",
    { class: "marker", viewBox: "-1.5 -1.5 3 3", "aria-hidden": "true" },
    svg("path", { d: path, style: `fill: var(--${colour})` }),
  );
}

function lineIcon(index) {
  return shapeIcon(MARKERS[index], `line-${index}`);
}

/** `draw` gets a pen. The plot follows its element's width and the theme until `leave`. */
function makePlot({ element, xs, xRange, xAxis, time = false, values, unit, scale, draw, cursor = {}, hooks = {} }) {
  let plot, observer;
  const size = () => ({ width: element.clientWidth, height: element.clientWidth < 560 ? 280 : 380 });
  const redraw = () => plot.redraw(false, true);
  const nameUnit = (pen) =>
    pen.text(shownUnit(unit), Math.max(-pen.textWidth(shownUnit(unit)) - 5, -52), -9, themeColour("quiet"));
  function mounted() {
    const log = scale === "log";
    const axis = { font: PLOT_FONT, stroke: () => themeColour("quiet"), ticks: { show: false } };
    const options = {
      ...size(),
      padding: [22, 12, 0, 0],
      legend: { show: false },
      tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
      scales: { x: { time, range: xRange }, y: { distr: log ? 3 : 1, range: valueRange(values, log) } },
      series: [{}, { paths: () => null, points: { show: false } }],
      axes: [
        { ...axis, size: 44, grid: { show: false }, ...xAxis },
        {
          ...axis,
          size: 54,
          gap: 8,
          space: 44,
          grid: { stroke: () => themeColour("grid"), width: 1 },
          values: (_, ticks) => ticks.map(valueTick),
          ...(log && { splits: (_, __, low, high) => logTicks(low, high), filter: (_, ticks) => ticks }),
        },
      ],
      cursor: { y: false, points: { show: false }, drag: { x: false, setScale: false }, ...cursor },
      hooks: { ...hooks, draw: [draw, nameUnit].map((step) => (drawn) => withPen(drawn, step)) },
    };
    plot = new uPlot(options, [xs, xs.map(() => 1)], element);
    observer = new ResizeObserver(() => plot.width !== element.clientWidth && plot.setSize(size()));
    observer.observe(element);
    addEventListener("themechange", redraw);
  }
  function leave() {
    removeEventListener("themechange", redraw);
    observer.disconnect();
    plot.destroy();
  }
  return { mounted, leave, current: () => plot };
}

/** Drawing in CSS pixels from the top left of the plotting area. */
function withPen(plot, draw) {
  const { ctx, bbox } = plot;
  const ratio = uPlot.pxRatio;
  const trace = (points) => (ctx.beginPath(), points.forEach(([x, y]) => ctx.lineTo(x, y)));
  const ink = (colour, alpha) => Object.assign(ctx, { strokeStyle: colour, fillStyle: colour, globalAlpha: alpha });
  const pen = {
    width: bbox.width / ratio,
    height: bbox.height / ratio,
    x: (value) => plot.valToPos(value, "x"),
    y: (value) => Math.min(Math.max(plot.valToPos(value, "y"), 0), pen.height),
    line(points, colour, { width = 1, alpha = 1, dash = [] } = {}) {
      ink(colour, alpha).lineWidth = width;
      ctx.setLineDash(dash);
      trace(points);
      ctx.stroke();
    },
    area(points, colour, alpha) {
      ink(colour, alpha);
      trace(points);
      ctx.fill();
    },
    shapes(path, centres, radius, colour, alpha = 1) {
      const [one, all] = [new Path2D(path), new Path2D()];
      for (const [e, f] of centres) all.addPath(one, { a: radius, d: radius, e, f });
      ink(colour, alpha).fill(all);
    },
    textWidth: (text) => ctx.measureText(text).width,
    text: (text, x, y, colour) => ink(colour, 1).fillText(text, x, y),
  };
  ctx.save();
  ctx.setTransform(ratio, 0, 0, ratio, bbox.left, bbox.top);
  Object.assign(ctx, { font: PLOT_FONT, textAlign: "left", textBaseline: "alphabetic", lineJoin: "round" });
  draw(pen);
  ctx.restore();
}
