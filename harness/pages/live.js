// The live view of a load.

import { brief, DIM, draw, FIRST, rule, SECOND } from "./chart.js";
import { ask, byId, count, fill, framed, note, say, table, tile } from "./common.js";

const EVERY_MS = 1000;
/** More marks than this would hide the lines. */
const MOST_MARKS = 20;

/** @param {number | null | undefined} seconds */
function wall(seconds) {
  if (seconds === null || seconds === undefined) return "-";
  if (seconds >= 120) return `${brief(seconds / 60)} min`;
  return seconds >= 1 || seconds === 0 ? `${brief(seconds)} s` : `${brief(seconds * 1000)} ms`;
}

/**
 * @param {string} id
 * @param {Replies["live"]["journal"]} journal
 * @param {[key: Exclude<keyof Point, "at">, label: string, stroke: string, dash: number[]][]} lines
 * @param {(value: number | null) => string} unit
 */
function chart(id, { points, events }, lines, unit) {
  const shown = lines.filter(([key], at) => at === 0 || points.some((point) => point[key] !== null));
  /** @param {Plot} plot */
  const marks = (plot) => {
    const [first, last] = [points[0]?.at ?? 0, points.at(-1)?.at ?? 0];
    for (const [at, [second]] of [...events.entries()].slice(-MOST_MARKS)) {
      if (second <= last) rule(plot, Math.max(first, second), `${at + 1}`, at % 2, [2, 3]);
    }
  };
  const series = shown.map(([, label, stroke, dash]) => ({
    label,
    stroke,
    dash,
    width: 2,
    points: { show: points.length < 8 },
  }));
  draw(
    byId(id),
    `${shown.map(([, label]) => label).join(", ")}, over the time of the load`,
    {
      height: 190,
      cursor: { show: false },
      legend: { live: false },
      scales: { x: { time: false }, y: { range: (_, __, most) => [0, most * 1.15 || 1] } },
      axes: [
        { size: 28, values: (_, ticks) => ticks.map(wall) },
        { size: 64, values: (_, ticks) => ticks.map(unit) },
      ],
      series: [{}, ...series],
      hooks: { draw: [marks] },
    },
    [points.map((point) => point.at), ...shown.map(([key]) => points.map((point) => point[key]))],
  );
}

/** @param {Replies["live"]} reply */
function show({ title, journal, report }) {
  const { activity, done, points, events, layers, agents } = journal;
  const last = points.findLast((point) => point.rate !== null);
  document.title = `${report ? "Done" : `${Math.floor(done * 100)}%`}: dwellbench ${title}`;
  fill("title", title);
  fill("activity", report ? "The command has ended. This is its verdict." : `${activity}…`);
  Object.assign(byId("done"), { value: done, hidden: report !== null });
  const isSeenLater = points.some((point) => point.visible !== null);
  const schedule = last?.asked
    ? `lately; the schedule asks for ${brief(last.asked)}`
    : "as fast as the target takes them";
  fill(
    "figures",
    tile("Rows sent", count(journal.rows_acked), "and confirmed by the target"),
    tile("Rows a second", last ? brief(last.rate) : "-", last ? schedule : "none has been sent yet"),
    tile("Until confirmed", wall(last?.ack), "for 99% of the latest rows"),
    tile("Until visible", wall(last?.visible), isSeenLater ? "until a query shows them" : "not measured apart here"),
    tile("Backlog", wall(last?.backlog), "the wait of the oldest row"),
    tile("Errors", count(journal.errors), "connections that were lost"),
  );
  chart(
    "rate",
    journal,
    [
      ["rate", "sent", FIRST, []],
      ["asked", "schedule", SECOND, [6, 4]],
    ],
    brief,
  );
  chart(
    "latency",
    journal,
    [
      ["ack", "until confirmed", FIRST, []],
      ["visible", "until visible", SECOND, [6, 4]],
      ["backlog", "backlog", DIM, [2, 3]],
    ],
    wall,
  );

  const listed = events.map(([second, text], at) => [`${at + 1}`, wall(second), text]).reverse();
  fill(
    "events",
    events.length ? table(["mark", "after", "event"], listed) : note("No stage, fault or trial has begun."),
  );
  const columns = ["layer", "rows in", "rows out", "speed on one core", "memory"];
  fill(
    "layers",
    layers.length
      ? table(columns, layers, "numbers")
      : note("The target has not reported on its layers. Only dwellbench's own engine does."),
  );
  byId("agents-section").hidden = agents.length === 0;
  fill("agents", table(["agent", "rows sent", "backlog"], agents, "numbers"));
  if (report) {
    fill("verdict", framed(report));
    byId("verdict").hidden = false;
  }
}

async function refresh() {
  try {
    const reply = await ask("live", {});
    say("live", "");
    show(reply);
    if (reply.report) return;
  } catch (error) {
    say("live", "failed", `${/** @type {Error} */ (error).message} Its terminal says how the load ended.`);
  }
  setTimeout(refresh, EVERY_MS);
}

refresh();
