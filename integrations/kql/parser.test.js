import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { check, checkBeside, strings } from "./parser.js";

/** @type {(path: string) => string} */
const beside = (path) => fileURLToPath(new URL(path, import.meta.url));

const DWELLBENCH = process.env.DWELLBENCH ?? beside("../../target/release/dwellbench");
const NAMES = "Raw Route Routed Telemetry Alarms Quarantine Kept Current Rollup Runs Changes Flapping Dwellbench";

/** @type {(...args: string[]) => string} */
const exported = (...args) =>
  execFileSync(DWELLBENCH, ["export", "kql", ...args], { encoding: "utf8" });

const factory = exported("factory");

for (const flags of [
  [],
  ["--lookback", "1h30m", "--min-dwell", "2.5s", "--group-dwell", "pump=7us"],
  ["--lookback", "0", "--min-dwell", "0", "--raw-retention", "0", "--hot-cache", "0"],
  ["--lookback", "unlimited", "--min-dwell", "unlimited", "--hot-cache", "unlimited"],
  ["--pipeline", beside("rules.toml"), "--lookback-column", "arrival", "--update"],
]) {
  test(`the script for ${["factory", ...flags].join(" ")} is sound`, () => {
    assert.deepEqual(check(exported("factory", ...flags)), NAMES.split(" "));
  });
}

const COLUMNS = ["device_id=Machine", "timestamp=ts", "status=body.state", "value=body.a,body.b"];
const FLAGS = [...COLUMNS, "event_id=", "arrival=", "kind=", "sensor="].map((it) => `--column=${it}`);

test("a deployment on an existing table is sound, and its undoing leaves only that table", () => {
  const flags = ["factory", "--source", "Raw", ...FLAGS, "--where=Site=north"];
  const source = "Raw(Machine: string, ts: long, Site: string, body: dynamic)";
  const scripts = [exported(...flags, "--backfill", "7d"), exported(...flags, "--undo")];
  assert.deepEqual(checkBeside([source], scripts), ["Raw"]);
  assert.throws(() => checkBeside([source.replace("ts:", "stamp:")], scripts), /'ts'/);
});

for (const name of ["Raw", "Telemetry", "Kept", "Changes"]) {
  test(`the script and its undoing stop at a table called ${name} that is there already`, () => {
    const tables = [`${name}(mine: string)`];
    assert.throws(() => checkBeside(tables, [factory]), new RegExp(`${name} exists`));
    assert.throws(() => checkBeside(tables, [exported("factory", "--undo")]), /Dwellbench/);
  });
}

test("a batching policy and a maximum age are carried over", () => {
  const script = exported("dashboard");
  assert.deepEqual(check(script), NAMES.split(" "));
  const policy = strings(script).find((text) => text.includes("MaximumBatchingTimeSpan"));
  const expected = { MaximumBatchingTimeSpan: "00:00:30", MaximumRawDataSizeMB: 100 };
  assert.deepEqual(JSON.parse(policy ?? ""), expected);
  const read = '    materialized_view("Kept", 2m)';
  assert.throws(() => check(script.replace(read, read.replace("Kept", "Lost"))));
});

test("hostile settings come back from the parser as the text that they were", () => {
  const prefix = "7 Süd-where.";
  const script = exported(beside("hostile.toml"), "--prefix", prefix);
  assert.deepEqual(check(script), NAMES.split(" ").map((name) => prefix + name));
  const decoded = strings(script);
  for (const text of [
    'A"]);\n\n.DROP TABLE RAW\n//',
    "```'\\",
    "{{ x }}\u2028\u0085\u0000\t😀é",
    '", 0s, true, 1d) }\r\n.drop table Raw',
  ]) {
    assert.ok(decoded.includes(text), JSON.stringify(text));
  }
});

/** What is broken, how, and what the check must say. @type {[string, string, string, RegExp][]} */
const FAULTS = [
  ["bad syntax", "| where begins", "| where begins and", /Missing expression/],
  ["an unknown column", "| where begins", "| where began", /'began' does not refer/],
  ["an unknown table", "table Alarms policy caching", "table Alarm policy caching", /'Alarm'/],
  ["a wrong type", "future_limit = 5m", 'future_limit = "5m"', /operator '>' is not defined/],
  ["an argument too many", "(as_of, window, devices)", "(as_of, window, devices, 1)", /argument/],
  ["policy JSON that is none", '"IsEnabled": true,', '"IsEnabled": true', /JSON/],
  ["a misspelt policy key", "IsEnabled", "Enabled", /a policy needs/],
  ["a policy that can lose rows", 'Transactional": true', 'Transactional": false', /transactional/],
  ["a policy without a source", '"Source": "Raw"', '"Source": "Row"', /no table Row/],
  ["a policy with a column too many", " | project-away fate", "", /but Telemetry has/],
  ["a policy's columns out of order", "sensor, value, fate", "value, sensor, fate", /Routed has/],
  ["a mapping to no column", '"Column": "value"', '"Column": "reading"', /the mapping fills/],
  ["stdev in a view", "avg(value)", "stdev(value)", /stdev is not allowed/],
  ["a view that goes on", "value) by device_id", "value) by device_id | take 1", /must end/],
  ["a view over arg_min", "take_any(*) by", "arg_min(arrival, *) by", /beneath it/],
  ["a backfill that blocks", "with (lookback", "with (backfill = true, lookback", /async/],
];

for (const [fault, sound, broken, problem] of FAULTS) {
  test(`the check finds ${fault}`, () => {
    assert.throws(() => check(factory.replace(sound, broken)), problem);
  });
}
