// One device's timeline, which can be zoomed and moved.

import { brief, draw, erase, FIRST, INK, WRONG, write } from "../chart.js";
import { button, fill, make, moment, note, table } from "../common.js";

/** @typedef {[from: number, to: number]} Period */
/** @typedef {{ name: string, paint: (brush: Brush) => void }} Lane */
/** @typedef {(from: number, to: number, colour: string, inset: number, label?: string) => void} Brush */

const LANE_PX = 23;
const AXIS_PX = 128;
const MOST_STATUSES = 8;
const MOST_SENSORS = 3;
const SHORTEST_MS = 2000;
const OFFLINE = "#9aa4b0";

/** @type {Map<string, HTMLElement[]>} The hosts of the charts that each timeline has. */
const charts = new Map();

/** @param {string} name */
const shortened = (name) => (name.length > 12 ? `${name.slice(0, 11)}…` : name);

/**
 * @param {Replies["timeline"]} reply
 * @param {boolean} asSent
 * @returns {Lane[]}
 */
function lanesOf({ timeline, colours }, asSent) {
  const { episodes, readings, outages, changes } = timeline;
  const colour = (/** @type {string} */ status) => new Map(colours).get(status) ?? INK;
  /** @type {<Own extends Stretch>(name: string, all: Own[], fault: (own: Own) => boolean) => Lane} */
  const stretches = (name, all, isWrong) => ({
    name,
    paint(brush) {
      for (const { from, to, status } of all) brush(Date.parse(from), Date.parse(to), colour(status), 3, status);
      for (const { from, to } of all.filter(isWrong)) brush(Date.parse(from), Date.parse(to), WRONG, 0, "✗");
    },
  });
  const start = Date.parse(timeline.from);
  const read = readings.filter((own) => own.right_ms.length + own.flaps_ms.length > 0).slice(0, MOST_STATUSES);
  /** @type {Lane[]} */
  const sent = read.map(({ status, right_ms, flaps_ms }) => ({
    name: `sent ${shortened(status)}`,
    paint(brush) {
      for (const offset of right_ms) brush(start + offset, start + offset, colour(status), 8);
      for (const offset of flaps_ms) brush(start + offset, start + offset, WRONG, 3);
    },
  }));
  /** @type {Lane} */
  const offline = {
    name: "offline",
    paint(brush) {
      for (const [from, to] of outages) brush(Date.parse(from), Date.parse(to), OFFLINE, 7);
    },
  };
  const truth = stretches("really", episodes, ({ outcome }) => outcome === "missed" || outcome === "unseen");
  const output = stretches(asSent ? "it said" : "reported", changes, (change) => change.is_false);
  return [...(episodes.length ? [truth] : []), ...sent, offline, output];
}

/**
 * @param {Plot} plot
 * @param {Lane[]} lanes
 */
function paintLanes(plot, lanes) {
  const { ctx, bbox } = plot;
  const height = bbox.height / lanes.length;
  const across = (/** @type {number} */ time) =>
    Math.min(Math.max(plot.valToPos(time, "x", true), bbox.left), bbox.left + bbox.width);
  for (const [row, lane] of lanes.entries()) {
    const top = bbox.top + row * height;
    lane.paint((from, to, colour, inset, label) => {
      const [left, margin] = [across(from), inset * devicePixelRatio];
      const width = Math.max(across(to) - left, 1.5 * devicePixelRatio);
      /** @type {[number, number]} */
      const middle = [left + width / 2, top + height / 2];
      ctx.save();
      Object.assign(ctx, { fillStyle: colour, strokeStyle: colour, lineWidth: 2 * devicePixelRatio });
      if (label === "✗") {
        ctx.strokeRect(left, top + devicePixelRatio, width, height - 2 * devicePixelRatio);
      } else {
        ctx.fillRect(left, top + margin, width, height - 2 * margin);
        if (label && (label.length * 9 + 8) * devicePixelRatio < width) write(plot, label, middle, "#fff", "center");
      }
      ctx.restore();
    });
  }
}

/**
 * @param {string} id The element that holds it.
 * @param {Replies["timeline"]} reply
 * @param {(period: Period | null) => void} moveTo
 * @param {Period} [judged] This run is being labelled.
 */
export function showTimeline(id, reply, moveTo, judged) {
  const { timeline, values, events } = reply;
  const [from, to] = [timeline.from, timeline.to].map(Date.parse);
  const [first, last] = reply.whole.map(Date.parse);
  /** Shifts by a share of the window and scales it, but stays within the data. */
  const move = (/** @type {number} */ shift, /** @type {number} */ scale) => {
    const width = Math.min(Math.max((to - from) * scale, SHORTEST_MS), last - first);
    const start = Math.min(Math.max((from + to - width) / 2 + shift * (to - from), first), last - width);
    moveTo([start, start + width]);
  };
  /** @type {[label: string, key: string, act: () => void][]} */
  const actions = [
    ["← Earlier", "ArrowLeft", () => move(-0.5, 1)],
    ["Later →", "ArrowRight", () => move(0.5, 1)],
    ["+ Closer", "+", () => move(0, 0.4)],
    ["− Wider", "-", () => move(0, 2.5)],
    ["Reset", "0", () => moveTo(null)],
  ];
  const sensors = values.slice(0, MOST_SENSORS);
  const hosts = [...sensors, "lanes"].map(() => make("div"));
  charts.get(id)?.forEach(erase);
  charts.set(id, hosts);

  const isSimulated = timeline.episodes.length > 0;
  const key = judged
    ? "The run in question is shaded and framed."
    : isSimulated
      ? "Tall red marks are false readings. A red frame is a real change that was missed, or a reported one that was false."
      : "Tall red marks are readings that the dwell hid.";
  const more = events.total > events.rows.length ? `, the first ${events.rows.length} of ${events.total}` : "";
  const wasOpen = document.getElementById(`${id}-events`)?.hasAttribute("open");
  const list = make(
    "details",
    { id: `${id}-events`, open: wasOpen, className: "scrolls" },
    make("summary", {}, `As a list${more}`),
    table(events.columns, events.rows),
  );
  const buttons = actions.map(([label, key, act], at) =>
    button(label, act, { id: `${id}-move-${at}`, title: `Key: ${key}` }),
  );
  const title = make(
    "h3",
    {},
    timeline.device,
    make("span", { className: "note" }, ` ${moment(from)} to ${moment(to)}`),
  );
  const unshown =
    values.length > MOST_SENSORS ? ` The first ${MOST_SENSORS} of ${values.length} sensors are shown.` : "";
  const parts = [
    make("div", { className: "bar" }, title, ...buttons),
    ...hosts,
    note(`${key} Drag across to zoom in.${unshown}`),
  ];
  const whole = make(
    "div",
    { id: `${id}-frame`, className: "timeline", tabIndex: -1 },
    ...parts,
    ...(judged ? [] : [list]),
  );
  whole.onkeydown = (event) => {
    const action = actions.find(([, key]) => key === event.key && !event.ctrlKey && !event.altKey && !event.metaKey);
    if (action) event.preventDefault();
    action?.[2]();
  };
  fill(id, whole);

  /** @param {Plot} plot */
  const shade = (plot) => {
    if (!judged || judged[0] > to || judged[1] < from) return;
    const [left, right] = judged.map((time) => plot.valToPos(Math.min(Math.max(time, from), to), "x", true));
    /** @type {[number, number, number, number]} */
    const frame = [left - 3, plot.bbox.top, right - left + 6, plot.bbox.height];
    plot.ctx.save();
    Object.assign(plot.ctx, { fillStyle: "#ffd54a33", strokeStyle: INK, lineWidth: devicePixelRatio });
    plot.ctx.fillRect(...frame);
    plot.ctx.strokeRect(...frame);
    plot.ctx.restore();
  };
  /** @param {Plot} plot */
  const zoom = (plot) => {
    const { left, width } = plot.select;
    const [start, end] = [left, left + width].map((place) => plot.posToVal(place, "x"));
    if (width > 4) moveTo([start, Math.max(end, start + SHORTEST_MS)]);
  };
  /** @type {Pick<PlotOptions, "legend" | "cursor" | "padding">} */
  const shared = {
    legend: { show: false },
    padding: [6, 24, 0, 0],
    cursor: { y: false, points: { show: false }, drag: { setScale: false } },
  };
  const x = { range: /** @type {Period} */ ([from, Math.max(to, from + 1)]) };
  for (const [at, [sensor, points]] of sensors.entries()) {
    const name = sensor || "value";
    /** @param {Plot} plot */
    const named = (plot) => write(plot, shortened(name), [0, plot.bbox.top + plot.bbox.height / 2], INK, "left");
    draw(
      hosts[at],
      `The values of ${name}`,
      {
        ...shared,
        height: sensors.length > 1 ? 58 : 80,
        scales: { x },
        axes: [
          { size: 6, space: 90, values: () => [] },
          {
            size: AXIS_PX,
            space: 18,
            values: (_, ticks) => ticks.map((tick) => (Math.abs(tick) < 1e5 ? `${tick}` : brief(tick))),
          },
        ],
        series: [{}, { stroke: FIRST, width: 1, points: { size: 3 } }],
        hooks: { draw: [shade, named], setSelect: [zoom] },
      },
      [points.map(([offset]) => from + offset), points.map(([, value]) => value)],
    );
  }
  const lanes = lanesOf(reply, judged !== undefined);
  const clock = (/** @type {number} */ time) =>
    moment(time).slice(to - from > 864e5 ? 5 : 11, to - from > 12e5 ? 16 : 19);
  draw(
    hosts[sensors.length],
    `What ${timeline.device} sent and what was reported`,
    {
      ...shared,
      height: lanes.length * LANE_PX + 34,
      scales: { x, y: { range: [0, lanes.length], dir: -1 } },
      axes: [
        { size: 28, space: 90, values: (_, ticks) => ticks.map(clock) },
        {
          size: AXIS_PX,
          grid: { show: false },
          ticks: { show: false },
          splits: () => lanes.map((_, row) => row + 0.5),
          values: () => lanes.map((lane) => lane.name),
        },
      ],
      series: [{}, { show: true }],
      hooks: { draw: [(plot) => paintLanes(plot, lanes), shade], setSelect: [zoom] },
    },
    [
      [from, to],
      [null, null],
    ],
  );
}

/**
 * Returns a window that shows a run with what came before and after it.
 * @param {{ from: string, to: string }} run
 * @returns {Period}
 */
export function around(run) {
  const [from, to] = [run.from, run.to].map(Date.parse);
  const margin = Math.max(5 * 60_000, to - from);
  return [from - margin, to + margin];
}

/** @param {Period} period */
export function asText(period) {
  return period.map((time) => new Date(time).toISOString());
}
