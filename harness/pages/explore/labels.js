// Labelling: one run at a time, in its context.

import { ask, byId, chip, count, field, fill, moment, panel, say } from "../common.js";
import * as address from "./address.js";
import { answered, currentAdvice } from "./costs.js";
import { around, asText, showTimeline } from "./timeline.js";

/** @type {Record<string, Answer>} */
const KEYS = { y: "yes", n: "no", u: "unknown" };

/** @type {Replies["labels"] | undefined} */
let sample;
/** @type {import("./timeline.js").Period | null} The window that the reader has moved to. */
let moved = null;
/** The key of the run whose timeline is shown. No other can be answered. */
let seen = "";
let isSaving = false;
let file = "";
/** @type {string[]} The keys of the runs that were answered on this page, in order. */
const answeredHere = [];

/** @param {string | null} path There is none if the truth is known. */
export function saveAnswersIn(path) {
  file = path ?? "";
  byId("labels-tab").hidden = !path;
}

const isShown = () => address.view() === "labels";
const flags = () => address.flags("goal", "min-dwell");
const current = () => sample?.runs.find((run) => run.answer === null);

/** @param {Replies["labels"]} reply */
function take(reply) {
  [sample, moved] = [reply, null];
  const chosen = field("draw-status").value;
  fill(
    "draw-status",
    new Option("every status", ""),
    ...reply.statuses.map((status) => new Option(status, status, false, status === chosen)),
  );
  address.notify();
}

/**
 * @param {object} change
 * @param {() => void} [onSaved]
 */
async function save(change, onSaved) {
  if (isSaving) return;
  isSaving = true;
  try {
    take(await ask("labels", { flags: flags(), change }));
    onSaved?.();
    say("labels", "");
    answered();
  } catch (error) {
    say("labels", "failed", `${/** @type {Error} */ (error).message}\nNothing was saved.`);
  }
  isSaving = false;
}

/** @param {Answer} answer */
function give(answer) {
  const key = seen;
  if (current()?.key === key) save({ answer: { key, answer } }, () => answeredHere.push(key));
}

/** Takes back the last answer of this page, or else the one above the run that is asked about. */
function undo() {
  const run = current();
  const key = answeredHere.at(-1) ?? sample?.runs.slice(0, run && sample.runs.indexOf(run)).at(-1)?.key;
  if (key) save({ answer: { key, answer: null } }, () => answeredHere.pop());
}

/** @param {number} decided */
function enough(decided) {
  const advice = currentAdvice();
  if (!address.get("goal")) return "State a goal, and this page says when you have labelled enough.";
  if (byId("advice").ariaBusy === "true") return "Working out whether that is enough…";
  if (byId("advice").classList.contains("failed")) return "The goals could not be judged.";
  if (!advice || decided === 0 || advice.labels_needed === null) return "That is not enough yet to settle the goals.";
  if (advice.labels_needed > 0) return `About ${count(advice.labels_needed)} more answers should help.`;
  return "That is enough: more answers are unlikely to change the recommendation.";
}

const askSample = panel(
  "labels",
  "labels",
  "Reading the answers so far…",
  () => (isShown() ? { flags: flags() } : null),
  take,
);

const askContext = panel(
  "context",
  "timeline",
  "Going through this device's rows…",
  () => {
    const run = isShown() ? current() : undefined;
    return run
      ? { flags: flags(), device: run.device, window: asText(moved ?? around(run)), as_sent: true, key: run.key }
      : null;
  },
  (reply) => {
    const run = current();
    if (!run) return;
    seen = run.key;
    fill(
      "question",
      `Was ${run.device} really `,
      chip(run.status, run.colour),
      ` at ${moment(run.from)}? It said so for ${run.lasted}.`,
    );
    /** @param {typeof moved} period */
    const moveTo = (period) => {
      moved = period;
      askContext();
    };
    showTimeline("context-timeline", reply, moveTo, [Date.parse(run.from), Date.parse(run.to)]);
  },
);

address.follow(() => {
  askSample();
  askContext();
  if (!sample) return;
  const { runs } = sample;
  const given = (/** @type {Answer} */ answer) => runs.filter((run) => run.answer === answer).length;
  const [yes, no, unknown] = Object.values(KEYS).map(given);
  byId("asking").hidden = !current();
  byId("drawing").hidden = current() !== undefined;
  byId("undo").hidden = yes + no + unknown === 0;
  fill("drawing-title", runs.length ? "Every run of the sample has its answer" : "Which runs were real?");
  const tally = runs.length
    ? `${yes + no + unknown} of ${runs.length} are answered: ${yes} real, ${no} false and ${unknown} unknown. `
    : "";
  fill("tally", `${tally}Each answer is saved at once to ${file}.`);
  fill("enough", enough(yes + no));
});

for (const answer of Object.values(KEYS)) byId(`answer-${answer}`).onclick = () => give(answer);
byId("undo").onclick = undo;
byId("draw").onclick = () => save({ draw: { status: field("draw-status").value || null } });
document.addEventListener("keydown", (event) => {
  const isTyping = /** @type {Element} */ (event.target).matches("input:not([type=range]), textarea, select");
  if (!isShown() || isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (key in KEYS) give(KEYS[key]);
  if (key === "z") undo();
});
