// The histogram of run lengths, and the runs of one of its bars.

import { brief, draw, erase } from "../chart.js";
import { button, byId, chip, count, fill, moment, note, panel, table } from "../common.js";
import * as address from "./address.js";
import { pageOf, showPager } from "./devices.js";
import { around, asText } from "./timeline.js";

/** @type {Replies["lengths"] | undefined} */
let lengths;

const isShown = () => address.view() === "lengths";
const flags = () => address.flags("goal", "min-dwell");

/** Without a choice, it is the status with the most runs. */
function chosenStatus() {
  const total = (/** @type {{ runs: number[] }} */ { runs }) => runs.reduce((sum, more) => sum + more);
  const all = lengths?.statuses ?? [];
  return all.find(({ status }) => status === address.get("of")) ?? all.toSorted((a, b) => total(b) - total(a))[0];
}

/** @param {number} band */
function nameOf(band) {
  const [from, to] = lengths?.edges.slice(band) ?? [];
  return to ? `${from} to ${to}` : `${from} or more`;
}

function showHistogram() {
  const chosen = chosenStatus();
  if (!lengths || !chosen) {
    erase(byId("histogram"));
    fill("bands");
    return fill(
      "lengths-statuses",
      note(lengths ? "No device has changed its status twice, so no run has a known length." : ""),
    );
  }
  const { status, colour, runs } = chosen;
  const choices = lengths.statuses.map((own, at) => {
    const choose = () => address.set({ of: own.status, band: "", "runs-page": "" });
    return button(chip(own.status, own.colour), choose, { id: `of-${at}`, ariaPressed: `${own === chosen}` });
  });
  fill("lengths-statuses", ...choices);
  const open = (/** @type {number} */ band) => address.set({ of: status, band: `${band}`, "runs-page": "" });
  const plot = draw(
    byId("histogram"),
    `The runs of ${status} by their length. The buttons below have the same figures.`,
    {
      height: 170,
      padding: [10, 0, 0, 0],
      legend: { show: false },
      cursor: { x: false, y: false, points: { show: false }, drag: { x: false, y: false } },
      scales: { x: { time: false, range: [-0.5, runs.length - 0.5] }, y: { range: [0, Math.max(1, ...runs) * 1.05] } },
      axes: [
        { size: 8, grid: { show: false }, ticks: { show: false }, values: () => [] },
        { size: 64, values: (_, ticks) => ticks.map(brief) },
      ],
      series: [{}, { fill: colour, width: 0, paths: uPlot.paths.bars?.({ size: [0.85] }), points: { show: false } }],
    },
    [[...runs.keys()], runs],
  );
  plot.over.onclick = () => open(plot.cursor.idx ?? 0);
  const bands = runs.map((number, band) => {
    const label = `${nameOf(band).replace(" ", "\n")}\n${brief(number)}`;
    const ariaLabel = `${nameOf(band)}: ${count(number)} runs`;
    return button(label, () => open(band), {
      id: `band-${band}`,
      ariaLabel,
      ariaPressed: `${address.get("band") === `${band}`}`,
    });
  });
  fill("bands", ...bands);
}

const askLengths = panel(
  "lengths",
  "lengths",
  "Measuring every run…",
  () => (isShown() ? { flags: flags() } : null),
  (reply) => {
    lengths = reply;
    address.notify();
  },
);

const askRuns = panel(
  "runs",
  "runs",
  "Finding those runs…",
  () =>
    isShown() && lengths && address.get("band")
      ? { flags: flags(), status: address.get("of"), band: pageOf("band"), page: pageOf("runs-page") }
      : null,
  (reply) => {
    const knowsTruth = reply.rows.some((run) => run.is_real !== null);
    const rows = reply.rows.map((run, at) => {
      const [from, to] = asText(around(run));
      const show = () => address.set({ view: "devices", device: run.device, from, to });
      const truth = run.is_real === null ? "too recent to judge" : run.is_real ? "real" : "false";
      return [
        button(run.device, show, { id: `run-${at}`, className: "link" }),
        moment(run.from),
        run.lasted,
        ...(knowsTruth ? [truth] : []),
      ];
    });
    fill("runs-title", `Runs of ${address.get("of")} that lasted ${nameOf(pageOf("band"))}`);
    showPager("runs-pager", reply, "runs-page");
    fill(
      "runs-table",
      rows.length
        ? table(["device", "began", "lasted", ...(knowsTruth ? ["it was"] : [])], rows)
        : note("There is no such run."),
    );
  },
);

address.follow(() => {
  askLengths();
  askRuns();
  byId("runs").hidden = !address.get("band");
  if (isShown()) showHistogram();
});
