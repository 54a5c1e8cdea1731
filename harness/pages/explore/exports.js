// The chosen setting, in a form to take away.

import { byId, field, fill, framed, make, panel } from "../common.js";
import * as address from "./address.js";
import { answerCount } from "./costs.js";

const link = /** @type {HTMLAnchorElement} */ (byId("save"));
const kind = () => address.get("kind") || "command";

const askExport = panel(
  "exports",
  "export",
  "Writing it…",
  () => (address.view() === "exports" ? { flags: address.flags(), kind: kind(), answers: answerCount() } : null),
  ({ file, text }) => {
    URL.revokeObjectURL(link.href);
    const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
    Object.assign(link, { href, download: file, textContent: `Save as ${file}`, hidden: false });
    fill("exported", kind() === "report" ? framed(text) : make("pre", { id: "exported-text", tabIndex: 0 }, text));
  },
);

field("kind").onchange = () => address.set({ kind: field("kind").value });

address.follow(() => {
  field("kind").value = kind();
  askExport();
  // What the link holds is of an earlier setting.
  if (byId("exports").ariaBusy === "true") link.hidden = true;
});
