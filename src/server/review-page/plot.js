// A small step plot over a question's history. Each period is as wide as its share of the decisions.
// The drawing stretches to any width, so its labels are HTML.
import { make } from "./dom.js";

/** @typedef {import("./quality.js").Period} Period */
/**
 * @typedef {object} Plot
 * @property {string} summary what a screen reader says
 * @property {number} top the greatest value shown
 * @property {(value: number) => string} format
 * @property {(period: Period) => number | null} value
 * @property {(period: Period) => (number | null)[]} [interval] its low and high ends
 * @property {number | null} [limit] drawn as a dashed line
 */

const SIZE = 1000;

/** @type {(tag: string, attributes: Record<string, string>) => SVGElement} */
function makeSvg(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** @type {(history: Period[], plot: Plot) => HTMLElement} */
export function plotElement(history, { summary, top, format, value, interval, limit }) {
  const total = history.reduce((sum, { decisions }) => sum + decisions, 0);
  const paths = { versions: "", interval: "", limit: "", value: "" };
  /** @param {number} v */
  const y = (v) => SIZE * (1 - Math.min(v / top, 1));
  let left = 0;

  for (const [i, period] of history.entries()) {
    const right = left + (SIZE * period.decisions) / total;
    const [v, [low = null, high = null]] = [value(period), interval?.(period) ?? []];
    const joins = i > 0 && value(history[i - 1]) !== null;

    if (i > 0 && period.version !== history[i - 1].version) paths.versions += `M${left} 0V${SIZE}`;
    if (low !== null && high !== null)
      paths.interval += `M${left} ${y(low)}V${y(high)}H${right}V${y(low)}Z`;
    if (v !== null) paths.value += `${joins ? "L" : "M"}${left} ${y(v)}H${right}`;
    left = right;
  }
  if (limit) paths.limit = `M0 ${y(limit)}H${SIZE}`;

  const svg = makeSvg("svg", { viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: "none" });
  svg.append(...Object.entries(paths).map(([name, d]) => makeSvg("path", { class: name, d })));
  const ticks = [top, top / 2, 0].map((tick) => make("span", {}, format(tick)));
  const ends = ["0", `${total.toLocaleString("en")} answers`].map((end) => make("span", {}, end));
  return make(
    "div",
    { className: "plot", role: "img", ariaLabel: summary },
    make("div", { className: "y" }, ...ticks),
    svg,
    make("div", { className: "x" }, ...ends),
  );
}
