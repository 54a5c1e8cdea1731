// The page of `explore`. Each part follows the address, and changes it.

import { ask, byId, fill, say } from "../common.js";
import * as address from "./address.js";
import "./controls.js";
import { warnOf } from "./costs.js";
import "./devices.js";
import "./exports.js";
import { saveAnswersIn } from "./labels.js";
import "./lengths.js";

const tabs = [.../** @type {NodeListOf<HTMLButtonElement>} */ (document.querySelectorAll("nav button"))];

function showView() {
  for (const tab of tabs) {
    const isShown = tab.value === address.view();
    tab.ariaCurrent = `${isShown}`;
    byId(`view-${tab.value}`).hidden = !isShown;
  }
}

try {
  const about = await ask("about", {});
  document.title = `dwellbench explore ${about.name}`;
  fill("title", `explore ${about.name}`);
  fill("summary", `${about.summary}. Times are in UTC.`);
  warnOf(about.warnings);
  saveAnswersIn(about.answers);
  for (const tab of tabs) {
    const show = () => address.set({ view: tab.value });
    tab.onclick = show;
    // Pressing it takes a value that was just typed, whose figures may move the tab before the click ends.
    tab.onpointerdown = (event) => {
      if (event.button === 0) show();
    };
  }
  address.follow(showView);
  address.start(about);
} catch (error) {
  say("costs", "failed", /** @type {Error} */ (error).message);
}
