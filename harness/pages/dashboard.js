// The dashboard of a running engine.

import { ask, byId, chip, count, field, fill, make, moment, note, say, table, tile } from "./common.js";

/** A large fleet takes a while, so the pause between two refreshes grows with that time. */
const LEAST_PAUSE_MS = 2000;
const PAUSES_PER_REFRESH = 10;

/** @type {Record<TileName, [title: string, whenEmpty: string]>} */
const TILES = {
  alerts: ["Alerts of the last hour", "No alert has fired."],
  changes: ["Changes of the last hour", "No status has changed."],
  flapping: ["Flapping: devices that keep changing", "No device is flapping."],
  silent: ["Silent: devices that have stopped sending", "No device has fallen silent."],
  levels: ["Levels: recent averages, the worst first", "No sensor has sent a value lately."],
  current: ["Latest readings, the rarest status first", "No device has sent a reading."],
};
const HEADINGS = new Map([
  ["device_id", "device"],
  ["changed_at", "at"],
  ["timestamp", "at"],
  ["previous_status", "before"],
  ["last_seen", "last heard"],
  ["transitions", "changes as sent"],
  ["count", "readings"],
  ["mean", "average"],
  ["subject", "about"],
]);
const TIMES = ["changed_at", "timestamp", "last_seen", "at", "since"];

/** @param {Replies["tiles"]} reply */
function show({ title, now, statuses, tiles }) {
  document.title = `dwellbench ${title}`;
  fill("title", title);
  fill("now", now ? `As of ${moment(now)} UTC by the fleet's clock` : "No row has arrived yet.");
  const present = statuses.filter(({ devices }) => devices > 0).sort((a, b) => b.devices - a.devices);
  const tiled = present.slice(0, 12).map(({ status, devices, colour }) => {
    return tile(status ? chip(status, colour) : "No status", count(devices), "devices, by their latest reading");
  });
  fill("statuses", ...tiled);

  const colours = new Map(statuses.map(({ status, colour }) => [status, colour]));
  /** @type {(column: string, text: string) => Node | string} */
  const cell = (column, text) => {
    if (text && TIMES.includes(column)) {
      const isToday = now !== null && moment(text).slice(0, 10) === moment(now).slice(0, 10);
      return make("time", { dateTime: text, title: text }, moment(text).slice(isToday ? 11 : 0));
    }
    if (column === "mean")
      return Number(text).toLocaleString("en-US", {
        maximumFractionDigits: 2,
        maximumSignificantDigits: 3,
        roundingPriority: "morePrecision",
      });
    if (column === "level" && ["warning", "critical"].includes(text.toLowerCase()))
      return make("b", { className: "broken" }, `▲ ${text}`);
    return column.endsWith("status") || (column === "subject" && colours.has(text))
      ? chip(text, colours.get(text))
      : text;
  };
  for (const name of /** @type {TileName[]} */ (Object.keys(TILES))) {
    const { columns, rows, total, refusal } = tiles[name];
    const [heading, whenEmpty] = TILES[name];
    const filled = [...columns.keys()].filter((at) => rows.some((row) => row[at]));
    const listed = table(
      filled.map((at) => HEADINGS.get(columns[at]) ?? columns[at]),
      rows.map((row) => filled.map((at) => cell(columns[at], row[at]))),
    );
    Object.assign(listed, { id: `${name}-rows`, tabIndex: 0 });
    const shown = total > rows.length ? `the first ${rows.length} of ${count(total)}` : count(total);
    const empty = field("search").value ? "Nothing fits the search." : whenEmpty;
    const body = refusal ? note(`This is not available: ${refusal}`) : total ? listed : note(empty);
    byId(name).className = "scrolls";
    fill(name, make("h2", {}, heading, make("span", { className: "note" }, total ? ` (${shown})` : "")), body);
  }
}

let timer = 0;
let isBusy = false;

async function refresh() {
  if (isBusy) return;
  clearTimeout(timer);
  isBusy = true;
  const [began, search] = [performance.now(), field("search").value];
  let pause = LEAST_PAUSE_MS;
  try {
    show(await ask("tiles", { search }));
    say("dashboard", "");
    pause = Math.max(pause, PAUSES_PER_REFRESH * (performance.now() - began));
  } catch (error) {
    say(
      "dashboard",
      "failed",
      `${/** @type {Error} */ (error).message}\nWhat is shown is out of date. The page keeps trying.`,
    );
  }
  isBusy = false;
  if (search !== field("search").value) refresh();
  else timer = setTimeout(() => field("pause").checked || refresh(), pause);
}

field("search").oninput = refresh;
field("pause").onchange = () => field("pause").checked || refresh();
refresh();
