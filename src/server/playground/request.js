// A request, written as JSON or as a program that sends it. Objects are Maps, because plain ones
// reorder keys such as "2" and "1", and the order of options can move probabilities.

// eslint-disable-next-line @typescript-eslint/no-extraneous-class -- told apart by instanceof
export class RawJson {
  /** @param {string} text JSON, kept as typed: parsing would round its long numbers */
  constructor(text) {
    JSON.parse(text);
    this.text = text.trim();
  }
}

/** @typedef {string | number | null | RawJson | string[] | Map<string, unknown>} Value */
/** @typedef {{indent: string, none: string, raw(text: string, margin: string): string}} Syntax */

/** What this gives for a string is a literal in Python too. */
const quote = JSON.stringify;

/** @type {Syntax} */
const JSON_SYNTAX = {
  indent: "  ",
  none: "null",
  raw: (text, margin) => text.replaceAll("\n", `\n${margin}`),
};

/** @type {Syntax} */
const PYTHON = { indent: "    ", none: "None", raw: (t) => `json.loads(${quote(t)})` };

/** @type {(value: unknown, syntax: Syntax, margin?: string) => string} */
function write(value, syntax, margin = "") {
  if (value instanceof RawJson) return syntax.raw(value.text, margin);
  if (Array.isArray(value)) return `[${value.map((item) => quote(item)).join(", ")}]`;
  if (!(value instanceof Map)) return value === null ? syntax.none : quote(value);

  const inner = margin + syntax.indent;
  const lines = [...value].map(([k, v]) => `\n${inner}${quote(k)}: ${write(v, syntax, inner)}`);
  return `{${lines.join(",")}\n${margin}}`;
}

/** @param {import("./questions.js").Question} question */
function questionValue({ type, instructions, options }) {
  const kept = type === "noul" ? options.filter(({ description }) => description) : options;
  const criteria =
    type === "score"
      ? kept.map(({ description }) => description)
      : new Map(kept.map(({ name, description }) => [name, description || null]));
  const value = /** @type {Map<string, Value>} */ (new Map([["type", type]]));

  if (instructions) value.set("instructions", instructions);
  if (kept.length > 0) value.set("criteria", criteria);
  return value;
}

/**
 * @param {object} parts
 * @param {string} parts.model
 * @param {string | RawJson} parts.state
 * @param {import("./questions.js").Question[]} parts.questions
 * @param {number | null} parts.minConfidence
 */
export function buildRequest({ model, state, questions, minConfidence }) {
  const request = /** @type {Map<string, Value>} */ (new Map());

  if (model) request.set("model", model);
  request.set("state", state);
  request.set("questions", new Map(questions.map((q) => [q.id, questionValue(q)])));
  if (minConfidence !== null) request.set("x_umpire", new Map([["min_confidence", minConfidence]]));
  return request;
}

/** @param {Value} request */
export const asJson = (request) => write(request, JSON_SYNTAX);

/** JSON has a backtick or a "${" only in a string, where it may be escaped. @param {string} json */
const forTemplate = (json) => json.replaceAll("`", "\\u0060").replaceAll("${", "\\u0024{");

/**
 * The key is named, never included. A server that has no keys ignores it.
 * @type {Record<string, (request: Value, url: string) => string>}
 */
export const SNIPPETS = {
  // A quoted here-document expands nothing, and no line of valid JSON is the bare word that ends it.
  curl: (request, url) => `curl '${url.replaceAll("'", "%27")}' \\
  -H 'Content-Type: application/json' \\
  -H "Authorization: Bearer \${UMPIRE_API_KEY:-none}" \\
  --data-binary @- <<'JSON'
${asJson(request)}
JSON
`,

  Python: (request, url) => `import json
import os
from urllib.request import Request, urlopen

url = ${quote(url)}
key = os.environ.get("UMPIRE_API_KEY", "none")
headers = {"Content-Type": "application/json", "Authorization": f"Bearer {key}"}
request = ${write(request, PYTHON)}

with urlopen(Request(url, json.dumps(request).encode(), headers)) as response:
    print(json.dumps(json.load(response), indent=2))
`,

  JavaScript: (request, url) => `const url = ${quote(url)};
const key = process.env.UMPIRE_API_KEY ?? "none";
const headers = { "Content-Type": "application/json", Authorization: "Bearer " + key };
// Text, because an object would sort options that are numbers, and round long numbers.
const body = String.raw\`${forTemplate(asJson(request))}\`;

const response = await fetch(url, { method: "POST", headers, body });
if (!response.ok) throw new Error(await response.text());
console.log(JSON.stringify(await response.json(), null, 2));
`,
};
