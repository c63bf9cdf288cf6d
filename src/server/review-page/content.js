// A state, instructions or a description: a string or any JSON, which is always shown as text.
import { make } from "./dom.js";

/** @typedef {unknown} Content A string, boolean or null, or an array or map of content. */

const STRING_OR_NUMBER = /("[^"]*")(\s*:)?|-?\d[\d.eE+-]*/g;

// More than this waits behind a button, so that a huge state cannot freeze the page.
const CHARACTERS_AT_ONCE = 50_000;
const ENTRIES_AT_ONCE = 200;

/**
 * JSON.parse alone would sort keys such as "5" and "4", and round long integers.
 * Here objects become maps, in their own order, and numbers the strings that spelt them.
 * @param {string} json
 */
export function parseAsWritten(json) {
  // A pattern that stepped over escaped quotes would overflow the stack on a long string.
  const plain = json.replace(/\\["\\]/g, (escape) => (escape[1] === '"' ? "\\u0022" : "\\u005c"));
  const marked = plain.replace(STRING_OR_NUMBER, (token, string, colon) => {
    if (!string) return `"${token}"`;
    return colon ? `"_${token.slice(1)}` : token;
  });
  return JSON.parse(marked, (_, value) =>
    value?.constructor === Object
      ? new Map(Object.entries(value).map(([key, inner]) => [key.slice(1), inner]))
      : value,
  );
}

/** The content's words, on one line. @type {(content: Content) => string} */
export function plainText(content) {
  if (content instanceof Map)
    return [...content].map(([key, value]) => `${key}: ${plainText(value)}`).join("; ");
  return Array.isArray(content) ? content.map(plainText).join("; ") : String(content ?? "");
}

/**
 * @param {HTMLElement} parent
 * @param {{length: number, step: number, unit: string}} size
 * @param {(start: number, end: number) => (Node | string)[]} part
 */
function fillInParts(parent, { length, step, unit }, part, start = 0) {
  const end = start + step;
  parent.append(...part(start, end));
  if (end < length) {
    const title = `Show more (${(length - end).toLocaleString("en")} ${unit} left)`;
    const more = make("button", { type: "button", className: "link more" }, title);
    more.addEventListener("click", () => {
      more.remove();
      fillInParts(parent, { length, step, unit }, part, end);
    });
    parent.append(more);
  }
  return parent;
}

/** @type {(content: Content) => HTMLElement} */
export function contentElement(content) {
  if (!(content instanceof Map || Array.isArray(content))) {
    const text = String(content);
    const size = { length: text.length, step: CHARACTERS_AT_ONCE, unit: "characters" };
    if (!text.trim()) return make("div", { className: "quiet" }, "(empty)");
    return fillInParts(make("div", { className: "text", dir: "auto" }), size, (start, end) => [
      text.slice(start, end),
    ]);
  }

  const entries = [...content.entries()];
  const size = { length: entries.length, step: ENTRIES_AT_ONCE, unit: "entries" };
  if (entries.length === 0) return contentElement("");
  return fillInParts(make(content instanceof Map ? "dl" : "ol", {}), size, (start, end) =>
    entries
      .slice(start, end)
      .flatMap(([key, value]) =>
        typeof key === "string"
          ? [make("dt", { dir: "auto" }, key), make("dd", {}, contentElement(value))]
          : [make("li", {}, contentElement(value))],
      ),
  );
}
