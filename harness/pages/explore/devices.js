// The table of devices, and the timeline of the chosen one.

import { button, byId, count, field, fill, note, panel, table } from "../common.js";
import * as address from "./address.js";
import { asText, showTimeline } from "./timeline.js";

const COLUMNS = [
  ["device", "device"],
  ["readings", "readings"],
  ["transitions", "changes as sent"],
  ["changes", "changes reported"],
  ["false", "false"],
  ["missed", "missed"],
];

/**
 * Fills in the buttons that turn the pages of a table.
 * @param {string} id
 * @param {Paged<unknown>} paged
 * @param {string} key The address holds the page under this key.
 */
export function showPager(id, { total, page, pages }, key) {
  /** @type {(label: string, to: number) => HTMLElement} */
  const turn = (label, to) => {
    const isPossible = to >= 0 && to < pages;
    return button(label, () => isPossible && address.set({ [key]: `${to}` }), {
      id: `${id}-${label}`,
      ariaDisabled: `${!isPossible}`,
    });
  };
  fill(
    id,
    `${count(total)} in all; page ${count(page + 1)} of ${count(pages)}`,
    turn("Previous", page - 1),
    turn("Next", page + 1),
  );
}

/** @param {string} key */
export function pageOf(key) {
  return Math.max(0, Number.parseInt(address.get(key), 10) || 0);
}

const sorting = () => ({ sort: address.get("sort") || "transitions", descending: !address.get("rising") });
const isShown = () => address.view() === "devices";

function markChosen() {
  for (const row of byId("devices-table").querySelectorAll("tbody tr")) {
    row.classList.toggle("chosen", row.firstChild?.textContent === address.get("device"));
  }
}

const askTable = panel(
  "devices",
  "devices",
  "Counting each device's changes…",
  () =>
    isShown()
      ? { flags: address.flags("goal"), search: address.get("search"), ...sorting(), page: pageOf("page") }
      : null,
  (reply) => {
    const { sort, descending } = sorting();
    const known = COLUMNS.slice(0, 1 + (reply.rows[0]?.figures.filter((figure) => figure !== null).length ?? 0));
    const heads = known.map(([key, name]) => {
      const rises = key === sort ? descending : key === "device";
      const arrow = key === sort ? (descending ? " ▼" : " ▲") : "";
      return button(name + arrow, () => address.set({ sort: key, rising: rises ? "1" : "", page: "" }), {
        id: `sort-${key}`,
        className: "link",
      });
    });
    const rows = reply.rows.map(({ device, figures }, at) => [
      button(device, () => address.set({ device, from: "", to: "" }), { id: `device-${at}`, className: "link" }),
      ...figures.filter((figure) => figure !== null).map(count),
    ]);
    fill("devices-table", rows.length ? table(heads, rows, "numbers") : note("No device has that in its name."));
    showPager("devices-pager", reply, "page");
    markChosen();
    if (!address.get("device") && reply.rows.length) address.set({ device: reply.rows[0].device });
  },
);

const askTimeline = panel(
  "device",
  "timeline",
  "Going through this device's rows…",
  () => {
    const [device, from, to] = ["device", "from", "to"].map(address.get);
    return isShown() && device
      ? { flags: address.flags("goal"), device, window: from && to ? [from, to] : null, as_sent: false }
      : null;
  },
  (reply) => {
    showTimeline("device-timeline", reply, (period) => {
      const [from, to] = period ? asText(period) : ["", ""];
      address.set({ from, to });
    });
  },
);

field("search").oninput = () => address.set({ search: field("search").value, page: "" });

address.follow(() => {
  if (field("search").value !== address.get("search")) field("search").value = address.get("search");
  askTable();
  askTimeline();
  markChosen();
});
