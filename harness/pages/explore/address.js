// The page's state, which lives in its address. The setting stands there as the command's flags.

/** These keys say what is looked at. Every other one is a flag. */
const VIEW_KEYS = [
  "view",
  "status",
  "device",
  "from",
  "to",
  "search",
  "sort",
  "rising",
  "page",
  "of",
  "band",
  "runs-page",
  "kind",
];
/** Browsers refuse to change the address as often as a slider moves. */
const WRITE_AFTER_MS = 100;

let state = new URLSearchParams();
let defaults = new URLSearchParams();
let timer = 0;
/** @type {(() => void)[]} */
const listeners = [];

/** @param {Replies["about"]} about */
export function start(about) {
  defaults = new URLSearchParams(about.defaults);
  window.onhashchange = () => {
    state = new URLSearchParams(location.hash.slice(1) || about.flags);
    notify();
  };
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/**
 * Returns the values of a key, or else those that the scenario gives it.
 * @param {string} key
 */
export function all(key) {
  return (state.has(key) ? state : defaults).getAll(key);
}

/**
 * Returns the values that the scenario gives a key.
 * @param {string} key
 */
export function given(key) {
  return defaults.getAll(key);
}

/** @param {string} key */
export function get(key) {
  return all(key)[0] ?? "";
}

/**
 * An empty value takes its key out.
 * @param {Record<string, string | string[]>} changes
 * @param {boolean} isSingle No further change is about to follow, so the address is written at once.
 */
export function set(changes, isSingle = false) {
  for (const [key, values] of Object.entries(changes)) {
    state.delete(key);
    for (const value of [values].flat().filter(Boolean)) state.append(key, value);
  }
  clearTimeout(timer);
  // The dwell is always written, since an empty address stands for the flags of the command.
  const written = new URLSearchParams([
    ["min-dwell", get("min-dwell")],
    ...[...state].filter(([key]) => key !== "min-dwell"),
  ]);
  const write = () => history.replaceState(null, "", `#${written}`);
  if (isSingle || "view" in changes) write();
  else timer = setTimeout(write, WRITE_AFTER_MS);
  notify();
}

/**
 * @param {string[]} without
 * @returns {Flags}
 */
export function flags(...without) {
  const own = [...state].filter(([key]) => !VIEW_KEYS.includes(key) && !without.includes(key));
  return own.sort(([a], [b]) => a.localeCompare(b));
}

export function view() {
  return get("view") || "tradeoff";
}

/** @param {() => void} listener It is called whenever the state has changed. */
export function follow(listener) {
  listeners.push(listener);
}

export function notify() {
  for (const listener of listeners) listener();
}
