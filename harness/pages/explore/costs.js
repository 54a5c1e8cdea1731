// What the chosen dwell costs, what the others would, and what the goals recommend.

import { brief, draw, FIRST, rule, SECOND } from "../chart.js";
import { button, byId, chip, count, field, fill, make, note, panel, table, tile } from "../common.js";
import * as address from "./address.js";

const MARKS = { met: "✓", inconclusive: "?", broken: "✗" };
const ALL = "all statuses";

/** @type {Replies["costs"] | undefined} */
let costs;
/** @type {Replies["advice"] | undefined} */
let advice;
/** @type {string[]} */
let inputWarnings = [];
/** A dwell that was typed, and is no stop of the slider by itself. */
let typedDwell = "";
/** @type {Map<string, string>} How the server writes each typed dwell, such as 2m for 120s. */
const spellings = new Map();
/** It grows with every answer on a run, since the figures rest on those. */
let answers = 0;

/** @param {string[]} warnings */
export function warnOf(warnings) {
  inputWarnings = warnings;
}

export function answered() {
  answers += 1;
  address.notify();
}

export function answerCount() {
  return answers;
}

export function currentAdvice() {
  return address.get("goal") ? advice : undefined;
}

const askCosts = panel(
  "costs",
  "costs",
  "Trying every dwell on every device…",
  () => ({ flags: [...address.flags("min-dwell"), ...(typedDwell ? [["min-dwell", typedDwell]] : [])], answers }),
  (reply) => {
    costs = reply;
    spellings.set(typedDwell, reply.chosen);
    address.notify();
  },
);

const askAdvice = panel(
  "advice",
  "advice",
  "Holding every setting against the goals…",
  () => ({ flags: address.flags("min-dwell"), answers }),
  (reply) => {
    advice = reply;
  },
);

/** @param {Shown | null | undefined} figure */
function text(figure) {
  return figure?.text ?? "-";
}

/**
 * @param {Replies["costs"]} costs
 * @param {Stop} stop
 * @param {string} status
 */
function showFigures({ devices, stops, statuses, ...costs }, stop, status) {
  const line = stop.lines.find((own) => own.status === status);
  const to = status && ` to ${status}`;
  const goals = { met: "✓ met", inconclusive: "? unsure", broken: "✗ not met" };
  fill(
    "figures",
    tile("Changes", count(stop.changes), `of any status; ${count(stops[0].changes)} with a dwell of 0s`),
    tile("Pages a day", text(line?.pages), `one for each change${to}, on ${count(devices)} devices`),
    tile("False a day", text(line?.false_daily), `reported changes${to} that did not happen`),
    tile("Missed a day", text(line?.missed_daily), `${text(line?.miss_rate)} of the real changes${to}`),
    ...(stop.delay ? [tile("Delay", stop.delay, "for 19 of 20 real changes, of any status")] : []),
    ...(stop.standing
      ? [
          tile(
            "Goals",
            goals[stop.standing],
            stop.standing === "inconclusive" ? "the evidence cannot tell yet" : "by this setting, on this data",
          ),
        ]
      : []),
  );
  byId("assumed").hidden = !line?.is_assumed;
  const colours = new Map(statuses);
  const rows = stop.lines.map((own) => [
    own.status ? chip(own.status, colours.get(own.status)) : ALL,
    count(own.reported),
    ...[own.pages, own.false_daily, own.missed_daily, own.miss_rate].map(text),
  ]);
  const columns = ["changes to", "reported", "pages a day", "false a day", "missed a day", "share missed"];
  fill(
    "by-status",
    rows.length ? table(columns, rows, "numbers") : note("No row has a status, so there is no change to report."),
  );

  const sentences = [`The lookback drops ${count(costs.duplicates)} rows as copies.`];
  if (costs.copies) {
    const [late, lost] = costs.copies.map(count);
    sentences.push(`${late} copies came too late and count twice, and ${lost} real readings were taken for copies.`);
    if (costs.is_lookback_untested) sentences.push("The data is too short to test so long a lookback.");
  } else {
    sentences.push(
      "The file does not say when each message arrived, or has no message ids, so it cannot test a lookback.",
    );
  }
  fill("copies", sentences.join(" "));
  fill(
    "basis",
    costs.basis.join(" "),
    " The last minutes of the data are too recent to judge, so only the figure for changes counts them.",
  );
}

/**
 * @param {Stop[]} stops
 * @param {number} chosen
 * @param {string} status
 */
function showCurve(stops, chosen, status) {
  const lines = stops.map((stop) => stop.lines.find((line) => line.status === status));
  /** @type {(key: "false_daily" | "missed_daily") => (number | null)[][]} */
  const ends = (key) =>
    /** @type {const} */ (["high", "low"]).map((end) => lines.map((line) => line?.[key]?.[end] ?? null));
  const [falses, missed] = [ends("false_daily"), ends("missed_daily")];
  const pick = currentAdvice()?.recommendation;
  const picked = stops.findIndex((stop) => pick?.standing === "met" && stop.dwell === pick.pick?.min_dwell);
  /** @type {(label: string, stroke: string, dash: number[]) => import("uplot").Series[]} */
  const pair = (label, stroke, dash) => [
    { label, stroke, dash, width: 2, points: { show: false } },
    { label: "", stroke, dash, width: 2, points: { show: false } },
  ];
  /** @param {Plot} plot */
  const marks = (plot) => {
    rule(plot, chosen, `now: ${stops[chosen].dwell}`, 0, []);
    if (picked >= 0) rule(plot, picked, `★ recommended: ${stops[picked].dwell}`, 1, [4, 4]);
  };
  const most = Math.max(1, ...[...falses[0], ...missed[0]].map(Number));
  const decades = Array.from({ length: Math.ceil(Math.log10(most * 3)) }, (_, power) => 10 ** power);
  const plot = draw(
    byId("curve"),
    "False and missed changes a day under each dwell. The slider gives the same figures.",
    {
      height: 250,
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
      scales: { x: { time: false, range: [-0.4, stops.length - 0.6] }, y: { distr: 4, range: [0, most * 3] } },
      axes: [
        {
          size: 50,
          grid: { show: false },
          splits: () => [...stops.keys()],
          values: () => stops.map(({ dwell, standing }) => `${dwell}\n${standing ? MARKS[standing] : ""}`),
        },
        {
          size: 48,
          label: "changes a day",
          splits: () => [0, ...decades],
          filter: (_, ticks) => ticks,
          values: (_, ticks) => ticks.map(brief),
        },
      ],
      series: [{}, ...pair("false", FIRST, []), ...pair("missed", SECOND, [7, 4])],
      bands: [
        { series: [1, 2], fill: `${FIRST}22` },
        { series: [3, 4], fill: `${SECOND}22` },
      ],
      hooks: { draw: [marks] },
    },
    [[...stops.keys()], ...falses, ...missed],
  );
  plot.over.onclick = () => address.set({ "min-dwell": stops[plot.cursor.idx ?? chosen].dwell });
  const missedKey = make("b", {}, "╍╍ missed");
  missedKey.style.color = SECOND;
  const falseKey = make("b", {}, "━━ false");
  falseKey.style.color = FIRST;
  const ranges = [falses, missed].some(([high, low]) => `${high}` !== `${low}`) ? " Shading is a range." : "";
  const goals = stops[0].standing ? " ✓ meets the goals, ✗ does not, and ? is unsure." : "";
  fill(
    "curve-key",
    falseKey,
    " and ",
    missedKey,
    ` changes, of ${status || ALL}. Each line of the grid is ten times the one below.${ranges}${goals}`,
  );
}

function showAdvice() {
  const answer = currentAdvice()?.recommendation;
  if (!answer)
    return fill("advice-content", note(address.get("goal") ? "" : "State a goal, and a setting is recommended here."));
  const { standing, headline, reason, pick, confirmation } = answer;
  const parts = [make("h3", { className: standing }, headline)];
  const findings = ((confirmation ?? pick)?.findings ?? []).map((it) =>
    make("li", {}, make("b", { className: it.standing }, MARKS[it.standing]), ` ${it.goal}`),
  );
  /** @type {Node[]} */
  const more = [make("ul", {}, ...findings)];
  if (pick && Object.keys(pick.min_dwell_by_group).length === 0) {
    const setting = { "min-dwell": pick.min_dwell, ...(advice?.advises_lookback ? { lookback: pick.lookback } : {}) };
    const label = standing === "met" ? "Use this setting" : "Show the most promising";
    more.push(button(label, () => address.set(setting), { id: "use", className: "primary" }));
  }
  const why = make(
    "details",
    { id: "why", open: byId("advice").querySelector("details")?.open ?? false },
    make("summary", {}, "Why"),
    note(reason),
    note(
      reason.includes("seed")
        ? "A seed is one random fleet of this kind. A setting is chosen on one, and must hold on another."
        : "",
    ),
  );
  fill("advice-content", ...parts, ...more, why);
}

address.follow(() => {
  const dwell = address.get("min-dwell");
  const spelt = spellings.get(dwell) ?? dwell;
  if (spelt !== dwell) return address.set({ "min-dwell": spelt });
  const chosen = costs?.stops.findIndex((stop) => stop.dwell === dwell) ?? -1;
  // After a dwell that was refused, the figures must be asked for again.
  if (chosen < 0 || byId("costs").classList.contains("failed")) typedDwell = dwell;
  askCosts();
  if (address.get("goal") || advice?.recommendation || byId("advice").classList.contains("failed"))
    askAdvice().then((hasAsked) => hasAsked && address.notify());
  showAdvice();
  const warnings = [
    ...inputWarnings.map((warning) => `When the input was read: ${warning}`),
    ...(costs?.warnings ?? []),
  ];
  Object.assign(byId("warned"), { hidden: warnings.length === 0, textContent: `⚠ Warnings: ${warnings.length}` });
  fill("warnings", ...warnings.map((warning) => make("p", { className: "warning" }, `⚠ ${warning}`)));
  if (!costs || chosen < 0) return;

  const { stops, statuses } = costs;
  const names = statuses.map(([name]) => name);
  const named = names.find((name) => name && address.get("goal").toUpperCase().includes(` ${name}`));
  const status = names.find((name) => (name || ALL) === address.get("status")) ?? named ?? names[0] ?? "";
  const options = names.map((name) => new Option(name || ALL, name || ALL, false, name === status));
  fill("status", ...options);
  Object.assign(field("dwell-slider"), { max: stops.length - 1, value: chosen, disabled: false, ariaValueText: dwell });
  showFigures(costs, stops[chosen], status);
  if (address.view() === "tradeoff") showCurve(stops, chosen, status);
});

field("dwell-slider").oninput = () =>
  address.set({ "min-dwell": costs?.stops[field("dwell-slider").valueAsNumber].dwell ?? "" });
field("status").onchange = () => address.set({ status: field("status").value });
byId("warned").onclick = () => byId("warnings").focus();
