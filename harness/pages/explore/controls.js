// The form beside the figures. Each of its named fields is a flag.

import { byId, field } from "../common.js";
import * as address from "./address.js";

const LOOKBACKS = ["0s", "1m", "10m", "30m", "1h", "3h", "6h", "12h", "1d", "7d"];
const DAMPING = ["damp-above", "damp-window", "damp-dwell"];

const fields = [.../** @type {NodeListOf<HTMLInputElement>} */ (byId("controls").querySelectorAll("[name]"))];
/** What the address last said of each field. Unless that changes, the field keeps what was typed. */
const written = new Map();

/**
 * A rule of the scenario cannot be removed, so a field that was emptied shows it again.
 * @param {Record<string, string | string[]>} changes
 */
function set(changes) {
  for (const input of fields) if (input.name in changes) written.delete(input);
  address.set(changes, true);
}

/** @param {HTMLInputElement} input */
function take({ name, value }) {
  const lines = value.split("\n").map((line) => line.trim());
  if (name === "status-dwell") {
    const statusOf = (/** @type {string} */ line) => line.split("=")[0].trim().toUpperCase();
    lines.push(...address.given(name).filter((rule) => !lines.some((line) => statusOf(line) === statusOf(rule))));
  }
  if (!DAMPING.includes(name)) return set({ [name]: lines });
  // Damping takes all three or none, so a half-typed rule waits.
  const values = DAMPING.map((key) => [key, field(key).value.trim()]);
  if (new Set(values.map(([, text]) => text === "")).size === 1) set(Object.fromEntries(values));
}

for (const input of fields) input.onchange = () => take(input);
byId("controls").onsubmit = (event) => event.preventDefault();

const slider = field("lookback-slider");
slider.max = `${LOOKBACKS.length - 1}`;
slider.oninput = () => address.set({ lookback: LOOKBACKS[slider.valueAsNumber] });

address.follow(() => {
  for (const input of fields) {
    const text = address.all(input.name).join("\n");
    if (written.get(input) === text) continue;
    written.set(input, text);
    input.value = text;
    if (text && byId("further").contains(input)) byId("further").setAttribute("open", "");
  }
  const lookback = address.get("lookback");
  slider.ariaValueText = lookback;
  if (LOOKBACKS.includes(lookback)) slider.valueAsNumber = LOOKBACKS.indexOf(lookback);
});
