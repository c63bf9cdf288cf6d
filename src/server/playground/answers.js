// An answer as a card: what was chosen, each model's probabilities, and the verdict.
import { make, prose } from "./dom.js";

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
  low_confidence: "It is less sure than the threshold asks.",
  disagreement: "The two models give different answers.",
  check_failed: "The second model did not answer. The server's log says why.",
  uncalibrated:
    "Nobody has measured how often this answer is wrong. Run `umpire calibrate` on texts that you have labelled, or set a threshold here.",
  no_threshold: "Calibration found no safe threshold. Label more texts, and calibrate again.",
  truncated: "Part of the text was not read. Shorten it.",
  windowed: "The text was too long to read at once, and was read in parts. Shorten it if you can.",
  unsupported_language:
    "The model does not read this language. Choose one that does, such as `minilm-multilingual`. If it is not in the list, add it to `umpire serve`.",
  unknown_tokens: "The model cannot read some of the text's characters. Try another model.",
  empty_state: "There is no text. Type or paste one.",
  off_format: "The model wanted to say something other than the options. Reword them, or add one.",
  quoted_text: "The answer changes if the quoted or hidden text is read too.",
  unfamiliar: "The text is unlike those that the model was calibrated on.",
  stale: "Audits show too many mistakes. Labelling on the review page will end this.",
  unclear_question: "The question is blank, or lacks two options that differ.",
};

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

/** @type {(question: Question, view: View) => import("./questions.js").Option} */
const pick = ({ options }, { probabilities: p }) =>
  options.reduce((best, option) => (p[option.name] > p[best.name] ? option : best));

/** @type {(p: number, series: string, isPick: boolean) => HTMLElement} */
function bar(p, series, isPick) {
  const fill = make("span", {});
  fill.style.width = `${p * 100}%`;
  const track = make("span", { className: "track" }, fill);
  const className = `bar ${series}${isPick ? " pick" : ""}`;
  return make(
    "td",
    {},
    make("div", { className }, track, make(isPick ? "b" : "span", {}, percent(p))),
  );
}

/** The last view is the answer. @type {(question: Question, views: View[]) => HTMLElement} */
function table(question, views) {
  const series = views.length > 1 ? ["first", "second", "pooled"] : ["pooled"];
  const picks = views.map((view) => pick(question, view));
  const titles = views.map(({ model }) => make("th", { scope: "col" }, model));
  const rows = question.options.map((option) =>
    make(
      "tr",
      { className: option === picks.at(-1) ? "chosen" : "" },
      make("th", { scope: "row", dir: "auto" }, optionTitle(question, option)),
      ...views.map((view, i) =>
        bar(view.probabilities[option.name], series[i], option === picks[i]),
      ),
    ),
  );
  const head = make("thead", {}, make("tr", {}, make("td", {}), ...titles));
  const body = make("tbody", {}, ...rows);
  return views.length > 1
    ? make("table", { className: "pair" }, head, body)
    : make("table", {}, body);
}

/**
 * A figure and its limit, with as many decimals as the limit has and as tell the two apart.
 * @type {(value: number, limit: number, decimals: number) => string[]}
 */
function apart(value, limit, decimals) {
  const isRounded = Math.abs(Number(limit.toFixed(decimals)) - limit) > 1e-9;
  const looksEqual = value.toFixed(decimals) === limit.toFixed(decimals) && value !== limit;

  return (isRounded && decimals < 3) || (looksEqual && decimals < 6)
    ? apart(value, limit, decimals + 1)
    : [value.toFixed(decimals), limit.toFixed(decimals)];
}

/** @param {Answer} answer */
function limits({ noul = 0, confidence = Math.abs(2 * noul - 1), x_umpire: x }) {
  const side = noul > 0.5 ? x.yes_above : x.no_below;
  const texts = [];

  if (side !== undefined) {
    const [has, needs] = apart(100 * noul, 100 * side, 0);
    texts.push(`chance of yes ${has}% (needs ${noul > 0.5 ? "at least" : "at most"} ${needs}%)`);
  }
  if (x.min_confidence !== undefined) {
    const [has, needs] = apart(confidence, x.min_confidence, 2);
    texts.push(`confidence ${has} (needs ${needs})`);
  }
  return texts.length > 0 ? texts : [`confidence ${confidence.toFixed(2)}`];
}

/**
 * Two scores pass the check when they are close, even if they favour different levels.
 * @type {(question: Question, verdict: Verdict) => string | false}
 */
function crossCheck(question, { check, models = [] }) {
  if (check !== "agreed") return check === "skipped" && "not cross-checked";
  return pick(question, models[0]) === pick(question, models[1])
    ? "both models agree"
    : "the models pick different levels, but their scores are close";
}

/** @type {(question: Question, answer: Answer) => string} */
function facts(question, answer) {
  const { score, x_umpire: x } = answer;

  return [
    ...limits(answer),
    score !== undefined &&
      `score ${score.toFixed(2)}, from 0 (lowest) to ${question.options.length - 1} (highest)`,
    crossCheck(question, x),
    x.cleaned && `set aside: ${x.cleaned.join(", ").replaceAll("_", " ")}`,
    x.windows > 1 && `read in ${x.windows} parts`,
    x.tokens_dropped > 0 && `${x.tokens_dropped} tokens unread`,
    !["default", "none"].includes(x.calibration) && `calibration ${x.calibration}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** @type {(question: Question, answer: Answer) => HTMLElement} */
export function answerCard(question, answer) {
  const { verdict, reasons, models = [] } = answer.x_umpire;
  const { noul = 0, probabilities = { true: noul, false: 1 - noul } } = answer;
  const together = { model: "together", probabilities };

  return make(
    "article",
    { className: "card answer" },
    make(
      "header",
      {},
      make("h3", { dir: "auto" }, question.instructions.trim() || question.id),
      make("span", { className: `verdict ${verdict}` }, verdict),
      make("strong", { dir: "auto" }, optionTitle(question, pick(question, together))),
    ),
    table(question, models.length > 1 ? [...models, together] : [together]),
    ...reasons.map((reason) =>
      make(
        "p",
        { className: "reason" },
        ...prose(REASONS[reason] ?? ""),
        " ",
        make("small", {}, reason),
      ),
    ),
    make("p", { className: "facts" }, facts(question, answer)),
  );
}
