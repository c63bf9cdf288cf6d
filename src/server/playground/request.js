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
/** @typedef {{indent: string, none: string, key(key: string): string, raw(text: string, margin: string): string}} Syntax */

/** What this gives for a string is a literal in Python and JavaScript too. */
const quote = JSON.stringify;

/** @type {Syntax} */
const JSON_SYNTAX = {
  indent: "  ",
  none: "null",
  key: quote,
  raw: (text, margin) => text.replaceAll("\n", `\n${margin}`),
};

/** @type {Syntax} */
const PYTHON = { indent: "    ", none: "None", key: quote, raw: (t) => `json.loads(${quote(t)})` };

/** @type {Syntax} */
const JAVASCRIPT = {
  ...JSON_SYNTAX,
  key: (key) => (key === "__proto__" ? `[${quote(key)}]` : quote(key)),
  raw: (text) => `JSON.parse(${quote(text)})`,
};

/** @type {(value: unknown, syntax: Syntax, margin?: string) => string} */
function write(value, syntax, margin = "") {
  if (value instanceof RawJson) return syntax.raw(value.text, margin);
  if (Array.isArray(value)) return `[${value.map((item) => quote(item)).join(", ")}]`;
  if (!(value instanceof Map)) return value === null ? syntax.none : quote(value);

  const inner = margin + syntax.indent;
  const lines = [...value].map(
    ([k, v]) => `\n${inner}${syntax.key(k)}: ${write(v, syntax, inner)}`,
  );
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

/**
 * The key is named, never included.
 * @type {Record<string, (request: Value, url: string, needsKey: boolean) => string>}
 */
export const SNIPPETS = {
  // A quoted here-document expands nothing, and no line of valid JSON is the bare word that ends it.
  curl: (request, url, needsKey) => `curl '${url.replaceAll("'", "%27")}' \\
  -H 'Content-Type: application/json' \\${needsKey ? `\n  -H "Authorization: Bearer $UMPIRE_API_KEY" \\` : ""}
  --data-binary @- <<'JSON'
${asJson(request)}
JSON
`,

  Python: (request, url, needsKey) => `import json${needsKey ? "\nimport os" : ""}
from urllib.request import Request, urlopen

url = ${quote(url)}
headers = {"Content-Type": "application/json"}${needsKey ? `\nheaders["Authorization"] = "Bearer " + os.environ["UMPIRE_API_KEY"]` : ""}
request = ${write(request, PYTHON)}

with urlopen(Request(url, json.dumps(request).encode(), headers)) as response:
    print(json.dumps(json.load(response), indent=2))
`,

  JavaScript: (request, url, needsKey) => `const url = ${quote(url)};
const headers = { "Content-Type": "application/json" };${needsKey ? `\nheaders.Authorization = "Bearer " + process.env.UMPIRE_API_KEY;` : ""}
const request = ${write(request, JAVASCRIPT)};

const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(request) });
if (!response.ok) throw new Error(await response.text());
console.log(JSON.stringify(await response.json(), null, 2));
`,
};
