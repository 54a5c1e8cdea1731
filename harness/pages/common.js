// What every page is built from. Text only ever enters a page as text nodes, never as markup.

/** @typedef {Node | string} Content */

/** A panel says that it is working once it has been for so many milliseconds. */
const PATIENCE_MS = 150;

/**
 * @template {keyof Replies} Question
 * @param {Question} question
 * @param {object} request
 * @returns {Promise<Replies[Question]>}
 */
export async function ask(question, request) {
  const asking = fetch(`${location.origin}/api/${question}`, { method: "POST", body: JSON.stringify(request) });
  const response = await asking.catch(() => {
    throw new Error("dwellbench does not answer. Its command has ended, or cannot be reached.");
  });
  if (!response.ok) {
    const why = await response.text();
    throw new Error(why.charAt(0).toUpperCase() + why.slice(1));
  }
  return response.json();
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<Omit<HTMLElementTagNameMap[Tag], "innerHTML" | "outerHTML">>} properties
 * @param {Content[]} children
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function field(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * Replaces what an element holds. Whatever had the keyboard's focus or was scrolled stays so, if
 * it has an id.
 * @param {string} id
 * @param {Content[]} children
 */
export function fill(id, ...children) {
  const host = byId(id);
  const focused = host.contains(document.activeElement) ? document.activeElement?.id : undefined;
  const scrolled = host.querySelector(".table")?.scrollTop;
  host.replaceChildren(...children);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  if (scrolled) host.querySelector(".table")?.scrollTo(0, scrolled);
}

/**
 * @param {Content} label
 * @param {() => void} onclick
 * @param {Partial<HTMLButtonElement>} properties
 */
export function button(label, onclick, properties = {}) {
  return make("button", { type: "button", onclick, ...properties }, label);
}

/** @param {string} text */
export function note(text) {
  return make("p", { className: "note" }, text);
}

/**
 * @param {string} status
 * @param {string | undefined} colour
 */
export function chip(status, colour) {
  const element = make("span", { className: status && "chip" }, status);
  element.style.background = status && (colour ?? "#5b6775");
  return element;
}

/**
 * @param {Content} name
 * @param {string} value
 * @param {string} meaning
 */
export function tile(name, value, meaning) {
  return make("div", {}, make("dt", {}, name), make("dd", {}, make("b", {}, value), meaning));
}

/**
 * @param {Content[]} columns
 * @param {Content[][]} rows
 * @param {string} className
 */
export function table(columns, rows, className = "") {
  const head = make("tr", {}, ...columns.map((name) => make("th", { scope: "col" }, name)));
  const body = rows.map((row) => make("tr", {}, ...row.map((cell) => make("td", {}, cell))));
  const parts = [make("thead", {}, head), make("tbody", {}, ...body)];
  return make("div", { className: "table" }, make("table", { className }, ...parts));
}

/**
 * Shows a report in a frame that runs no script. Its links would leave the report, so they are hidden.
 * @param {string} html
 */
export function framed(html) {
  const frame = make("iframe", { title: "The report", srcdoc: `${html}<style>nav { display: none; }</style>` });
  frame.setAttribute("sandbox", "");
  return frame;
}

/** @param {number} value */
export function count(value) {
  return value.toLocaleString("en-US");
}

/**
 * Writes a time in UTC, to the second.
 * @param {string | number} time
 */
export function moment(time) {
  return new Date(time).toISOString().replace("T", " ").slice(0, -5);
}

/**
 * Says in a panel that it is working, that it has failed, or nothing.
 * @param {string} id
 * @param {"slow" | "failed" | ""} state
 * @param {string} text
 */
export function say(id, state, text = "") {
  const panel = byId(id);
  panel.className = `panel ${state}`;
  /** @type {HTMLElement} */ (panel.querySelector(":scope > .state")).textContent = text;
}

/**
 * Returns a function that brings a panel up to date. One question is out at a time, and only the
 * answer to the newest is shown. The function says whether it asked any.
 * @template {keyof Replies} Question
 * @param {string} id
 * @param {Question} question
 * @param {string} working What the panel says while it waits.
 * @param {() => object | null} request It gives null if nothing is to be asked.
 * @param {(reply: Replies[Question]) => void} show
 */
export function panel(id, question, working, request, show) {
  let asked = "";
  let isBusy = false;
  const wanted = () => JSON.stringify(request());
  return async () => {
    let hasAsked = false;
    while (!isBusy && wanted() !== asked && wanted() !== "null") {
      [asked, isBusy, hasAsked] = [wanted(), true, true];
      byId(id).ariaBusy = "true";
      const timer = setTimeout(() => say(id, "slow", working), PATIENCE_MS);
      try {
        const reply = await ask(question, JSON.parse(asked));
        if ([asked, "null"].includes(wanted())) {
          say(id, "");
          show(reply);
        } else {
          asked = "";
        }
      } catch (error) {
        say(id, "failed", /** @type {Error} */ (error).message);
      }
      clearTimeout(timer);
      [byId(id).ariaBusy, isBusy] = ["false", false];
    }
    return hasAsked;
  };
}
