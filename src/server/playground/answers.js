// An answer as a card: what was chosen, each model's probabilities, and the verdict.
import { make } from "./dom.js";

/** @typedef {import("./questions.js").Question} Question */
/** @typedef {{model: string, probabilities: Record<string, number>}} View */
/**
 * The parts of reply.schema.json that are shown.
 * @typedef {object} Answer
 * @property {number} [noul]
 * @property {number} [score]
 * @property {number} [confidence]
 * @property {Record<string, number>} [probabilities]
 * @property {Verdict} x_umpire
 *
 * @typedef {object} Verdict
 * @property {"confident" | "review"} verdict
 * @property {string[]} reasons
 * @property {number} [min_confidence]
 * @property {number} [yes_above]
 * @property {number} [no_below]
 * @property {string} calibration
 * @property {number} windows
 * @property {number} tokens_dropped
 * @property {string[]} [cleaned]
 * @property {string} [check]
 * @property {View[]} [models]
 */

/** @type {Record<string, string>} */
const REASONS = {
  low_confidence: "The answer is less sure than the threshold asks.",
  disagreement: "The two models give different answers.",
  check_failed: "The second model did not answer.",
  uncalibrated: "No error rate is known for this question: calibrate it, or set a threshold.",
  no_threshold: "Calibration found no threshold that reaches its error rate.",
  truncated: "Part of the text was not read.",
  windowed: "The text was too long to read at once, and was read in parts.",
  unsupported_language: "The model does not read this language.",
  unknown_tokens: "The model cannot read some of the text's characters.",
  empty_state: "There is no text.",
  off_format: "The model wanted to say something other than the options.",
  quoted_text: "The answer changes if the quoted or hidden text is read too.",
  unfamiliar: "The text is unlike the rows that were calibrated on.",
  stale: "Audits show too many mistakes, and no new version has passed yet.",
  unclear_question: "The question is blank, or lacks two options that differ.",
};

/** @type {Record<string, string>} */
const CHECKS = { agreed: "both models agree", skipped: "not cross-checked" };

/** @param {number} p */
export function percent(p) {
  if (p > 0 && p < 0.005) return "<1%";
  return p >= 0.995 && p < 1 ? ">99%" : `${Math.round(p * 100)}%`;
}

/** @type {(question: Question, option: import("./questions.js").Option) => string} */
function optionTitle({ type }, { name, description }) {
  if (type === "noul") return name === "true" ? "yes" : "no";
  return type === "score" ? description : name;
}

/** @type {(p: number, series: string) => HTMLElement} */
function bar(p, series) {
  const fill = make("span", {});
  fill.style.width = `${p * 100}%`;
  const track = make("span", { className: "track" }, fill);
  return make("td", {}, make("div", { className: `bar ${series}` }, track, percent(p)));
}

/** @type {(question: Question, views: View[], chosen: string) => HTMLElement} */
function table(question, views, chosen) {
  const series = views.length > 1 ? ["first", "second", "pooled"] : ["pooled"];
  const titles = views.map(({ model }) => make("th", { scope: "col", title: model }, model));
  const rows = question.options.map((option) =>
    make(
      "tr",
      { className: option.name === chosen ? "chosen" : "" },
      make("th", { scope: "row", dir: "auto" }, optionTitle(question, option)),
      ...views.map((view, i) => bar(view.probabilities[option.name], series[i])),
    ),
  );
  const head = make("thead", {}, make("tr", {}, make("td", {}), ...titles));
  const body = make("tbody", {}, ...rows);
  return views.length > 1
    ? make("table", { className: "pair" }, head, body)
    : make("table", {}, body);
}

/** @param {Answer} answer */
function facts({ noul = 0, score, confidence = Math.abs(2 * noul - 1), x_umpire: x }) {
  const needs = x.min_confidence === undefined ? "" : ` (needs ${x.min_confidence.toFixed(2)})`;

  return [
    score !== undefined && `score ${score.toFixed(2)}`,
    `confidence ${confidence.toFixed(2)}${needs}`,
    x.yes_above !== undefined && `yes from ${percent(x.yes_above)}`,
    x.no_below !== undefined && `no up to ${percent(x.no_below)}`,
    x.check && CHECKS[x.check],
    x.cleaned && `set aside: ${x.cleaned.join(", ").replaceAll("_", " ")}`,
    x.windows > 1 && `read in ${x.windows} windows`,
    x.tokens_dropped > 0 && `${x.tokens_dropped} tokens unread`,
    !["default", "none"].includes(x.calibration) && `calibration ${x.calibration}`,
  ].filter(Boolean);
}

/** @type {(question: Question, answer: Answer) => HTMLElement} */
export function answerCard(question, answer) {
  const { verdict, reasons, models = [] } = answer.x_umpire;
  const { noul = 0, probabilities = { true: noul, false: 1 - noul } } = answer;
  const together = { model: "together", probabilities };
  const chosen = question.options.reduce((best, option) =>
    probabilities[option.name] > probabilities[best.name] ? option : best,
  );

  return make(
    "article",
    { className: "card answer" },
    make(
      "header",
      {},
      make("h3", {}, question.id),
      make("strong", { dir: "auto" }, optionTitle(question, chosen)),
      make("span", { className: `verdict ${verdict}` }, verdict),
    ),
    table(question, models.length > 1 ? [...models, together] : [together], chosen.name),
    ...reasons.map((reason) =>
      make("p", { className: "reason" }, make("code", {}, reason), ` ${REASONS[reason] ?? ""}`),
    ),
    make("p", { className: "facts" }, facts(answer).join(" · ")),
  );
}
