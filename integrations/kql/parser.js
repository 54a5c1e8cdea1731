// Checks a script with Microsoft's parser, command by command, against a database that holds only
// what the commands before have created. It adds rules of Kusto's that the parser does not know.

import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
require("@kusto/language-service-next/bridge.js");
require("@kusto/language-service-next");

const { GlobalState, KustoCode, Symbols, Syntax } = Kusto.Language;

/** @typedef {Kusto.Language.Syntax.SyntaxNode} Node */
/** @typedef {Kusto.Language.Symbols.TableSymbol} Table */
/** @typedef {Kusto.Language.Symbols.DatabaseSymbol} Database */

const POLICY_KEYS = "IsEnabled,IsTransactional,Query,Source";
/** Those of Kusto's list for views that a pipeline could want. */
const VIEW_AGGREGATIONS = ["arg_max", "arg_min", "avg", "count", "max", "min", "sum", "take_any"];

/**
 * Throws the script's first problem. Returns the names that it creates.
 * @param {string} script
 */
export function check(script) {
  return names(deploy(script));
}

/**
 * Runs scripts one after another on a database that has these tables, each as `Name(columns)`.
 * Returns the names that are there at the end.
 * @param {string[]} tables
 * @param {string[]} scripts
 */
export function checkBeside(tables, scripts) {
  /** @type {(text: string) => Table} */
  const table = (text) => new Symbols.TableSymbol.$ctor7(text.split("(")[0], text.slice(text.indexOf("(")), null);
  let database = new Symbols.DatabaseSymbol.ctor("db", tables.map(table));
  for (const script of scripts) database = deploy(script, database);
  return names(database);
}

/** @type {(database: Database) => string[]} */
const names = (database) => items(database.Members).map((member) => member.Name);

/**
 * Throws the first problem of commands and queries that follow the script.
 * @param {string} script
 * @param {string[]} requests
 */
export function checkRequests(script, requests) {
  const database = deploy(script);
  for (const request of requests) analyze(request, database);
}

/**
 * @param {string} script
 * @param {Database} database
 */
function deploy(script, database = new Symbols.DatabaseSymbol.ctor("db", [])) {
  const existing = names(database);
  // Kusto's own tools split at blank lines. The first block is the `.execute` around the others.
  for (const block of script.split("\n\n").slice(1)) {
    if (!/^[^/\n]/m.test(block)) continue;
    const command = analyze(block, database).Syntax;
    const text = bare(command);
    if (text.startsWith(".drop ")) {
      const members = items(database.Members).filter((member) => member.Name !== subject(command));
      database = new Symbols.DatabaseSymbol.ctor("db", members);
      continue;
    }
    const created = apply(command, database, existing);
    // These verbs fail on a name that is taken, where the others alter what has it.
    const isTaken = created.some((symbol) => names(database).includes(symbol.Name));
    demand(!isTaken || !/^\.(set|create) (?!ifnotexists)/.test(text), `${created[0]?.Name} exists`);
    if (!isTaken) database = database.AddMembers(created);
  }
  return database;
}

/**
 * Parses the script as the one command that it is, which takes seconds, and decodes its strings.
 * @param {string} script
 */
export function strings(script) {
  const whole = KustoCode.Parse(script);
  refuseDiagnostics(whole);
  const literals = all(whole.Syntax, Syntax.LiteralExpression);
  return literals.map((literal) => literal.LiteralValue).filter((text) => typeof text === "string");
}

/**
 * Checks what is particular to a kind of command, and returns the symbols that it creates.
 * @param {Node} command
 * @param {Database} database
 * @param {string[]} existing The names that were there before the script.
 * @returns {Kusto.Language.Symbols.Symbol[]}
 */
function apply(command, database, existing) {
  const [{ CommandKind: kind }] = all(command, Syntax.CustomCommand);
  const created = all(command, Syntax.NameDeclaration)[0]?.SimpleName;
  if (kind === "CreateMergeTable") {
    const text = bare(command);
    return [new Symbols.TableSymbol.$ctor7(created, text.slice(text.indexOf("(")), null)];
  }
  if (kind === "SetTable" || kind === "SetOrAppendTable") {
    const made = result(bare(command).split("<|")[1], database);
    if (kind === "SetTable") return [made.WithName(created)];
    const held = schema(database.GetTable(created));
    demand(schema(made) === held, `a backfill makes (${schema(made)}), but ${created} has (${held})`);
  }
  if (kind === "CreateOrAlterFunction" || kind === "CreateFunction") {
    const [parameters] = all(command, Syntax.FunctionParameters);
    const [body] = all(command, Syntax.FunctionBody);
    return [new Symbols.FunctionSymbol.$ctor16(created, bare(parameters), `${body}`, null)];
  }
  if (/^Create.*MaterializedView$/.test(kind)) return [view(created, command, database)];
  if (kind === "AlterTablePolicyUpdate") checkPolicies(command, database, existing);
  if (kind === "CreateOrAlterTableIngestionMapping") checkMapping(command, database);
  return [];
}

/**
 * @param {string} name
 * @param {Node} command
 * @param {Database} database
 */
function view(name, command, database) {
  const [{ Expression: query }] = all(command, Syntax.FunctionBody);
  const [summarize] = all(query, Syntax.SummarizeOperator);
  demand(summarize?.End === query.End, `${name} must end with its only summarize`);
  for (const call of all(summarize.Aggregates, Syntax.FunctionCallExpression)) {
    const aggregation = call.Name.SimpleName;
    demand(VIEW_AGGREGATIONS.includes(aggregation), `${aggregation} is not allowed in a view`);
  }
  const parent = database.GetMaterializedView(subject(command));
  const canBuildOn = !parent || parent.MaterializedViewQuery.includes("summarize take_any(*) by");
  demand(canBuildOn, `${name} needs a take_any(*) view beneath it`);
  const text = bare(command);
  demand(!text.includes("backfill") || text.includes(" async "), "a backfill must be async");
  const columns = result(`${query}`, database).Columns;
  return new Symbols.MaterializedViewSymbol.$ctor2(name, columns, `${query}`, null);
}

/**
 * @param {Node} command
 * @param {Database} database
 * @param {string[]} existing
 */
function checkPolicies(command, database, existing) {
  const target = database.GetTable(subject(command));
  for (const policy of json(command)) {
    demand(Object.keys(policy).sort().join() === POLICY_KEYS, `a policy needs ${POLICY_KEYS}`);
    const isSafe = policy.IsTransactional || existing.includes(policy.Source);
    demand(policy.IsEnabled && isSafe, "a policy on our own table must be on and transactional");
    demand(database.GetTable(policy.Source), `no table ${policy.Source} to be a policy's source`);
    const [made, held] = [schema(result(policy.Query, database)), schema(target)];
    demand(made === held, `a policy makes (${made}), but ${target.Name} has (${held})`);
  }
}

/**
 * @param {Node} command
 * @param {Database} database
 */
function checkMapping(command, database) {
  const mapped = json(command).map((entry) => entry.Column);
  const columns = items(database.GetTable(subject(command)).Columns).map((column) => column.Name);
  demand(mapped.join() === columns.join(), `the mapping fills ${mapped}, not ${columns}`);
}

/**
 * @param {string} text
 * @param {Database} database
 */
function analyze(text, database) {
  const code = KustoCode.ParseAndAnalyze(text, GlobalState.Default.WithDatabase(database));
  refuseDiagnostics(code);
  return code;
}

/** @param {Kusto.Language.KustoCode} code */
function refuseDiagnostics(code) {
  const [first] = items(code.GetDiagnostics());
  demand(!first, `${first?.Message} At: ${code.Text.slice(first?.Start).split("\n")[0]}`);
}

/** @type {(query: string, database: Database) => Table} */
const result = (query, database) => /** @type {Table} */ (analyze(query, database).ResultType);

/** @type {(table: Table) => string} */
const schema = (table) => items(table.Columns).map((c) => `${c.Name}: ${c.Type.Name}`).join(", ");

/** Without comments. @type {(node: Node) => string} */
const bare = (node) => node.ToString(Syntax.IncludeTrivia.Minimal);

/** The table or view that a command works on. @type {(command: Node) => string} */
const subject = (command) => all(command, Syntax.NameReference)[0].SimpleName;

/** A command's last literal. @type {(command: Node) => Record<string, string>[]} */
const json = (command) => JSON.parse(all(command, Syntax.LiteralExpression).at(-1).LiteralValue);

/** @type {<T>(node: Node, type: {prototype: T}) => T[]} */
const all = (node, type) => items(node.GetDescendants(type));

/** @type {<T>(list: System.Collections.Generic.IReadOnlyList$1<T>) => T[]} */
const items = (list) => /** @type {any} */ (Bridge).toArray(list);

/** @type {(condition: unknown, problem: string) => void} */
function demand(condition, problem) {
  if (!condition) throw new Error(problem);
}
