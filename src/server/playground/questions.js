// The form in which questions are edited.
import { find, fromTemplate } from "./dom.js";

/** @typedef {"choice" | "score" | "noul"} Type */
/** @typedef {{name: string, description: string}} Option */
/** @typedef {{id: string, type: Type, instructions: string, options: Option[]}} Question */
/** @typedef {{field: HTMLElement, message: string}} Fault */
/**
 * As a request has it.
 * @typedef {{type: Type, instructions?: string, criteria?: Record<string, string | null>}} Written
 */

const TYPE_TITLES = { choice: "choice", score: "score", noul: "yes/no" };
const MOST_OPTIONS = { choice: 255, score: 10, noul: 2 };
const NOUL_SIDES = ["true", "false"];

const list = find("#questions", HTMLElement);

/** @type {(root: ParentNode, name: string) => HTMLTextAreaElement} */
const field = (root, name) => find(`[name=${name}]`, HTMLTextAreaElement, root);

const cards = () => [...list.querySelectorAll("fieldset")];

/** @param {ParentNode} card */
const optionRows = (card) => [...card.querySelectorAll(".option")];

/** @param {HTMLElement} card */
const typeOf = (card) => /** @type {Type} */ (card.dataset.type);

/** @param {Element} element */
const announceChange = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));

/** Spacing that cannot be seen must not make a name differ. @param {{value: string}} typed */
const words = ({ value }) => value.replace(/[\s\u200b]+/g, " ").trim();

/** @type {(type: Type, index: number, count: number) => string} */
function sideTitle(type, index, count) {
  if (type === "noul") return index === 0 ? "yes" : "no";
  if (index === 0) return "lowest";
  return index === count - 1 ? "highest" : "";
}

/** @param {HTMLElement} card */
function labelOptions(card) {
  const type = typeOf(card);

  optionRows(card).forEach((row, index, { length }) => {
    const side = sideTitle(type, index, length);
    const name = type === "choice" ? words(field(row, "name")) || "the option" : side;

    find(".side", HTMLElement, row).textContent = side;
    field(row, "description").ariaLabel =
      type === "score" ? `Level ${index + 1} of ${length}` : `Meaning of ${name}`;
  });
  find(".add", HTMLElement, card).hidden = optionRows(card).length >= MOST_OPTIONS[type];
}

/**
 * What is removed leaves a line that brings it back, and that takes the rest of a double click.
 * @type {(element: HTMLElement, title: () => string) => void}
 */
function makeRemovable(element, title) {
  const remove = find(".remove", HTMLElement, element);

  remove.addEventListener("click", ({ detail }) => {
    if (detail > 1) return;

    const line = fromTemplate("#removed");
    const undo = find("button", HTMLElement, line);

    find("span", HTMLElement, line).textContent = `Removed ${title()}`;
    undo.addEventListener("click", () => {
      line.replaceWith(element);
      remove.focus();
      announceChange(element);
    });
    element.replaceWith(line);
    undo.focus();
    announceChange(line);
  });
}

/** @type {(card: HTMLElement, option: Option) => HTMLElement} */
function addOption(card, { name, description }) {
  const row = fromTemplate("#option");
  const type = typeOf(card);

  Object.assign(field(row, "name"), { value: name, hidden: type !== "choice" });
  field(row, "description").value = description;
  field(row, "description").placeholder =
    type === "score" ? "this level, in words" : "what it means (optional)";
  find(".side", HTMLElement, row).hidden = type === "choice";
  find(".remove", HTMLElement, row).hidden = type === "noul";
  makeRemovable(row, () => words(field(row, type === "score" ? "description" : "name")));
  find(".options", HTMLElement, card).append(row);
  return row;
}

/** @param {Question} question */
function addCard({ id, type, instructions, options }) {
  const card = fromTemplate("#question");
  const add = find(".add", HTMLElement, card);

  card.dataset.type = type;
  card.ariaLabel = `Question: ${TYPE_TITLES[type]}`;
  field(card, "id").value = id;
  field(card, "instructions").value = instructions;
  find(".type", HTMLElement, card).textContent = TYPE_TITLES[type];
  makeRemovable(card, () => words(field(card, "instructions")) || words(field(card, "id")));
  for (const option of options) addOption(card, option);

  add.textContent = type === "score" ? "+ level" : "+ option";
  add.addEventListener("click", () => {
    const row = addOption(card, { name: "", description: "" });
    find("textarea:not([hidden])", HTMLElement, row).focus();
    announceChange(card);
  });
  card.addEventListener("input", () => labelOptions(card));
  labelOptions(card);
  list.append(card);
  return card;
}

/** @type {(written: Record<string, Written>) => Question[]} */
export function fromWritten(written) {
  return Object.entries(written).map(([id, { type, instructions = "", criteria = {} }]) => {
    const names = type === "noul" ? NOUL_SIDES : Object.keys(criteria);
    const options = names.map((name) => ({ name, description: criteria[name] ?? "" }));
    return { id, type, instructions, options };
  });
}

/** @param {Question[]} questions */
export function showQuestions(questions) {
  list.replaceChildren();
  questions.forEach(addCard);
}

/** @param {Type} type */
export function addQuestion(type) {
  const taken = new Set(readQuestions().map(({ id }) => id));
  const names = type === "noul" ? NOUL_SIDES : ["", ""];
  const options = names.map((name) => ({ name, description: "" }));
  let number = 1;

  while (taken.has(`question_${number}`)) number++;
  const card = addCard({ id: `question_${number}`, type, instructions: "", options });
  field(card, "instructions").focus();
  announceChange(card);
}

/** @returns {Question[]} */
export function readQuestions() {
  return cards().map((card) => ({
    id: words(field(card, "id")),
    type: typeOf(card),
    instructions: field(card, "instructions").value,
    options: optionRows(card).map((row, index) => ({
      name: typeOf(card) === "score" ? String(index) : words(field(row, "name")),
      description: field(row, "description").value,
    })),
  }));
}

/** @type {(fields: HTMLTextAreaElement[], ifBlank: string, plural: string) => Fault | undefined} */
function findBlankOrRepeat(fields, ifBlank, plural) {
  const seen = new Set();

  for (const typed of fields) {
    const name = words(typed);
    if (!name) return { field: typed, message: ifBlank };
    if (seen.has(name))
      return { field: typed, message: `Two ${plural} are called “${name}”. Change one.` };
    seen.add(name);
  }
  return undefined;
}

/** @type {(card: HTMLElement) => Fault | undefined} */
function findCardFault(card) {
  const rows = optionRows(card);
  const fields = (/** @type {string} */ name) => rows.map((row) => field(row, name));

  if (typeOf(card) === "noul") {
    const asked = field(card, "instructions");
    const message = "Write the question, such as “Is this spam?”";
    return [asked, ...fields("description")].some(words) ? undefined : { field: asked, message };
  }

  const isScore = typeOf(card) === "score";
  const plural = isScore ? "levels" : "options";
  const add = find(".add", HTMLElement, card);
  if (rows.length < 2)
    return { field: add, message: `It needs at least two ${plural} to choose from. Add another.` };
  return isScore
    ? findBlankOrRepeat(fields("description"), "Describe this level, or remove it.", plural)
    : findBlankOrRepeat(fields("name"), "Name this option, or remove it.", plural);
}

/** The first thing that must change before the questions are worth asking. */
export function findFault() {
  const ids = cards().map((card) => field(card, "id"));

  if (ids.length === 0)
    return { field: find("#add button", HTMLElement), message: "Add a question to ask." };
  return (
    findBlankOrRepeat(ids, "Give this question a short name.", "questions") ??
    cards().map(findCardFault).find(Boolean)
  );
}
