// Checks what a run said to Kusto: a JSON list on standard input, which has the script that it deployed.
import { readFileSync } from "node:fs";

import { checkRequests } from "./parser.js";

/** @type {string[]} */
const requests = JSON.parse(readFileSync(0, "utf8"));
const script = requests.find((text) => text.includes(".create-merge")) ?? "";
checkRequests(script, [...new Set(requests)].filter((text) => text !== script));
