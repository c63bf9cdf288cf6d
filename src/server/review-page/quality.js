// The quality view: for each question, how it is doing in words, and three plots.
import { find, make } from "./dom.js";
import { plotElement } from "./plot.js";

/**
 * The parts of Quality, in review.schema.json, that are shown.
 * @typedef {Record<"error" | "low" | "high", number | null> & {count: number, wrong: number}} Audited
 *
 * @typedef {object} Period
 * @property {string} time
 * @property {number | null} version
 * @property {number} decisions
 * @property {number} automated
 * @property {Audited} audited
 * @property {number} drift
 *
 * @typedef {object} Question
 * @property {string} key
 * @property {string} id
 * @property {string} instructions
 * @property {"collecting" | "serving" | "stale"} state
 * @property {number | null} max_error
 * @property {number} audit_rate
 * @property {number} decisions
 * @property {number | null} automated
 * @property {Audited} audited
 * @property {{score: number, alarm: boolean}} drift
 * @property {{all: number}} labels
 * @property {{number: number, created: string, labels: number} | null} version
 * @property {Period[]} history
 */

const ERROR_SCALES = [0.02, 0.05, 0.1, 0.2, 0.5];

/** @param {number | null} p */
const percent = (p) => (p === null ? "–" : `${Number((p * 100).toFixed(1))}%`);
/** @type {(n: number, noun: string) => string} */
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
/** @param {string} time */
const when = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
/** @param {Audited} audited */
const range = ({ low, high }) => `${percent(low)} to ${percent(high)}`;

/** @param {Question} question */
function versionText({ state, version, labels, decisions }) {
  const totals = `There are ${count(decisions, "answer")} and ${count(labels.all, "label")} so far.`;
  if (!version)
    return `No version has been learnt yet, so the model answers as it was set up. ${totals}`;

  const standing = state === "stale" ? "still answers, but is no longer trusted" : "is in force";
  const source = `It was learnt from ${count(version.labels, "label")} on ${when(version.created)}.`;
  return `Version ${version.number} ${standing}. ${source} ${totals}`;
}

/** @param {Question} question */
function warnings({ state, drift, audit_rate, audited, max_error }) {
  const isOver = max_error !== null && (audited.low ?? 0) > max_error;
  return [
    state === "stale" &&
      "Fallback: the audits showed too many wrong answers. Every answer now goes to review, until a new version passes. Labelling is what ends this.",
    state !== "stale" && isOver && "The audited error is clearly above its target.",
    drift.alarm &&
      `Drift alarm: recent texts are unlike those that were learnt from. ${percent(audit_rate)} of texts are now audited.`,
  ].filter((text) => text !== false);
}

/** @type {(title: string, figure: string, caption: string, plot: HTMLElement) => HTMLElement} */
function panel(title, figure, caption, plot) {
  const heading = make("h3", {}, `${title} `, make("b", {}, figure));
  return make("figure", {}, heading, plot, make("figcaption", {}, caption));
}

/** @param {Question} question */
function automatedPanel({ automated, history }) {
  const plot = plotElement(history, {
    summary: "The share automated over time",
    top: 1,
    format: percent,
    value: (period) => period.automated,
  });
  const caption =
    "Of the last thousand or so answers, those that needed no review. Thin upright lines are new versions.";
  return panel("Automated", percent(automated), caption, plot);
}

/** @param {Question} question */
function errorPanel({ audited, max_error, history }) {
  // A period with a few audits has a huge interval, which is cut off and does not set the scale.
  const errors = history.map(({ audited }) => audited.error ?? 0);
  const needed = Math.max(2 * (max_error ?? 0), audited.high ?? 0, ...errors);
  const plot = plotElement(history, {
    summary: "The audited error over time",
    top: ERROR_SCALES.find((top) => top >= needed) ?? 1,
    format: percent,
    value: (period) => period.audited.error,
    interval: (period) => [period.audited.low, period.audited.high],
    limit: max_error,
  });
  const found =
    audited.count > 0
      ? `${audited.wrong} wrong of ${count(audited.count, "automated answer")} checked at random. The true error is likely ${range(audited)} (95% interval, shaded).`
      : "No automated answer has been checked lately.";
  const target =
    max_error === null ? "There is no target." : `Target: ${percent(max_error)} (dashed).`;
  return panel("Audited error", percent(audited.error), `${found} ${target}`, plot);
}

/** @param {Question} question */
function driftPanel({ drift, history }) {
  const plot = plotElement(history, {
    summary: "Drift over time",
    top: 2,
    format: String,
    value: (period) => period.drift,
    limit: 1,
  });
  const caption = "How far recent texts are from those learnt from. An alarm begins at 1 (dashed).";
  return panel("Drift", drift.score.toFixed(2), caption, plot);
}

/** @param {Period[]} history */
function historyTable(history) {
  const titles = ["Hour or day", "Version", "Answers", "Automated", "Audited error", "Drift"];
  const rows = history
    .toReversed()
    .map(({ time, version, decisions, automated, audited, drift }) => [
      when(time),
      String(version ?? "–"),
      decisions.toLocaleString("en"),
      percent(automated),
      audited.count > 0 ? `${audited.wrong} of ${audited.count} (${range(audited)})` : "–",
      drift.toFixed(2),
    ]);
  /** @type {(tag: "th" | "td", cells: string[]) => HTMLElement} */
  const row = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  return make("table", {}, row("th", titles), ...rows.map((cells) => row("td", cells)));
}

/** @type {(question: Question, isOpen: boolean) => HTMLElement} */
function questionCard(question, isOpen) {
  const { key, id, instructions, history } = question;
  const details = make("details", { open: isOpen }, make("summary", {}, "The plots as a table"));
  const addTable = () => details.children.length === 1 && details.append(historyTable(history));
  const panels = [automatedPanel, errorPanel, driftPanel].map((panelOf) => panelOf(question));

  details.addEventListener("toggle", addTable);
  if (isOpen) addTable();
  return make(
    "article",
    { className: "card", id: `question-${key}` },
    make("h2", {}, make("bdi", {}, instructions), " ", make("code", {}, id)),
    ...warnings(question).map((text) => make("p", { className: "notice" }, text)),
    make("p", { className: "version" }, versionText(question)),
    make("div", { className: "panels" }, ...panels),
    details,
  );
}

/** Open tables stay open. @type {(parent: HTMLElement, quality: {learning: boolean, questions: Question[]}) => void} */
export function showQuality(parent, { learning, questions }) {
  const focused = document.activeElement?.closest("article")?.id;
  const cards = questions.map((question) =>
    questionCard(question, Boolean(parent.querySelector(`#question-${question.key} [open]`))),
  );

  parent.replaceChildren(...cards);
  if (cards.length === 0)
    parent.append(make("p", { className: "card" }, "Nothing has been asked yet."));
  if (learning)
    parent.prepend(make("p", { className: "quiet" }, "Learning from the latest labels…"));
  for (const card of cards)
    if (card.id === focused) find("summary", HTMLElement, card).focus({ preventScroll: true });
}
