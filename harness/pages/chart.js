// The colours and the sizing that all charts share. uPlot draws them.

export const INK = "#1c2530";
export const DIM = "#5b6775";
/** These two stay apart for readers who confuse red and green, and are no status's colour. */
export const FIRST = "#1c2530";
export const SECOND = "#a3245c";
export const WRONG = "#d02121";
export const FONT = "12px system-ui, sans-serif";

/** @type {WeakMap<Element, Plot>} */
const drawn = new WeakMap();
const resizing = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const plot = drawn.get(target);
    if (plot && target.clientWidth > 0 && target.clientWidth !== plot.width) {
      plot.setSize({ width: target.clientWidth, height: plot.height });
    }
  }
});

/**
 * Draws a chart as wide as its host, in place of the one that was there.
 * @param {HTMLElement} host
 * @param {string} description It is for readers who cannot see the chart.
 * @param {Omit<PlotOptions, "width">} options
 * @param {PlotData} data
 */
export function draw(host, description, options, data) {
  erase(host);
  const lines = { stroke: "#e1e5ea", width: 1 };
  const axes = options.axes?.map((axis) => ({
    stroke: DIM,
    font: FONT,
    labelFont: FONT,
    grid: lines,
    ticks: lines,
    ...axis,
  }));
  const tzDate = (/** @type {number} */ time) => uPlot.tzDate(new Date(time), "Etc/UTC");
  const plot = new uPlot({ width: host.clientWidth || 800, ms: 1, tzDate, ...options, axes }, data, host);
  Object.assign(plot.ctx.canvas, { role: "img", ariaLabel: description });
  drawn.set(host, plot);
  resizing.observe(host);
  return plot;
}

/** @param {HTMLElement} host */
export function erase(host) {
  drawn.get(host)?.destroy();
  drawn.delete(host);
  resizing.unobserve(host);
}

/**
 * Draws a line from the bottom to the top of a chart, with a name beside its upper end.
 * @param {Plot} plot
 * @param {number} x
 * @param {string} name
 * @param {number} row Names in different rows do not run into each other.
 * @param {number[]} dash
 */
export function rule(plot, x, name, row, dash) {
  const { ctx, bbox } = plot;
  const across = plot.valToPos(x, "x", true);
  const side = across > bbox.left + bbox.width * 0.8 ? -1 : 1;
  ctx.save();
  Object.assign(ctx, { strokeStyle: DIM, lineWidth: devicePixelRatio });
  ctx.setLineDash(dash.map((length) => length * devicePixelRatio));
  ctx.strokeRect(across, bbox.top, 0, bbox.height);
  ctx.restore();
  const top = bbox.top + (8 + 15 * row) * devicePixelRatio;
  write(plot, name, [across + 5 * side * devicePixelRatio, top], INK, side > 0 ? "left" : "right");
}

/**
 * @param {Plot} plot
 * @param {string} text
 * @param {[number, number]} place In the pixels of the canvas.
 * @param {string} fillStyle
 * @param {CanvasTextAlign} textAlign
 */
export function write({ ctx }, text, place, fillStyle, textAlign) {
  ctx.save();
  const font = `600 ${12 * devicePixelRatio}px system-ui, sans-serif`;
  Object.assign(ctx, { font, fillStyle, textAlign, textBaseline: "middle" });
  ctx.fillText(text, ...place);
  ctx.restore();
}

/**
 * Writes a number briefly, such as 1.2M.
 * @param {number | null} value
 */
export function brief(value) {
  return value?.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 }) ?? "";
}
