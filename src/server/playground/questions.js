// The form in which questions are edited.
import { find, fromTemplate } from "./dom.js";

/** @typedef {"choice" | "score" | "noul"} Type */
/** @typedef {{name: string, description: string}} Option */
/** @typedef {{id: string, type: Type, instructions: string, options: Option[]}} Question */
/**
 * As a request has it.
 * @typedef {{type: Type, instructions?: string, criteria?: Record<string, string | null>}} Written
 */

const TYPE_TITLES = { choice: "choice", score: "score, lowest first", noul: "yes/no" };
const NOUL_SIDES = ["true", "false"];

const list = find("#questions", HTMLElement);

/** @type {(root: ParentNode, name: string) => HTMLInputElement} */
const input = (root, name) => find(`[name=${name}]`, HTMLInputElement, root);

/** @param {ParentNode} card */
const optionRows = (card) => [...card.querySelectorAll(".option")];

/** @param {Element} element */
const announceChange = (element) => element.dispatchEvent(new Event("input", { bubbles: true }));

/** @param {HTMLElement} card */
function labelOptions(card) {
  optionRows(card).forEach((row, index) => {
    if (card.dataset.type === "score") input(row, "name").value = String(index);
    input(row, "description").ariaLabel = `Meaning of ${input(row, "name").value || "the option"}`;
  });
}

/** @type {(card: HTMLElement, option: Option) => HTMLElement} */
function addOption(card, { name, description }) {
  const row = fromTemplate("#option");
  const remove = find(".remove", HTMLElement, row);

  Object.assign(input(row, "name"), { value: name, disabled: card.dataset.type !== "choice" });
  input(row, "description").value = description;
  input(row, "description").required = card.dataset.type === "score";
  remove.hidden = card.dataset.type === "noul";
  remove.addEventListener("click", () => {
    row.remove();
    find(".add", HTMLElement, card).focus();
    announceChange(card);
  });
  find(".options", HTMLElement, card).append(row);
  labelOptions(card);
  return row;
}

/** @param {Question} question */
function addCard({ id, type, instructions, options }) {
  const card = fromTemplate("#question");
  const add = find(".add", HTMLElement, card);

  card.dataset.type = type;
  card.ariaLabel = `Question: ${TYPE_TITLES[type]}`;
  input(card, "id").value = id;
  find(".type", HTMLElement, card).textContent = TYPE_TITLES[type];
  find("textarea", HTMLTextAreaElement, card).value = instructions;
  for (const option of options) addOption(card, option);

  add.textContent = type === "score" ? "+ level" : "+ option";
  add.hidden = type === "noul";
  add.addEventListener("click", () => {
    find("input:enabled", HTMLElement, addOption(card, { name: "", description: "" })).focus();
    announceChange(card);
  });
  find(".remove", HTMLElement, card).addEventListener("click", () => {
    card.remove();
    find("#add button", HTMLElement).focus();
    announceChange(list);
  });
  card.addEventListener("input", () => labelOptions(card));
  list.append(card);
  return card;
}

/** @param {Record<string, Written>} questions */
export function showQuestions(questions) {
  list.replaceChildren();
  for (const [id, { type, instructions = "", criteria = {} }] of Object.entries(questions)) {
    const names = type === "noul" ? NOUL_SIDES : Object.keys(criteria);
    const options = names.map((name) => ({ name, description: criteria[name] ?? "" }));
    addCard({ id, type, instructions, options });
  }
}

/** @param {Type} type */
export function addQuestion(type) {
  const taken = new Set(readQuestions().map(({ id }) => id));
  const names = type === "noul" ? NOUL_SIDES : ["", ""];
  const options = names.map((name) => ({ name, description: "" }));
  let number = 1;

  while (taken.has(`question_${number}`)) number++;
  const card = addCard({ id: `question_${number}`, type, instructions: "", options });
  find("textarea", HTMLElement, card).focus();
  announceChange(card);
}

/**
 * A repeated key would silently replace the earlier one in the request.
 * @param {HTMLInputElement[]} names
 */
function refuseRepeats(names) {
  const seen = new Set();
  for (const name of names) {
    name.setCustomValidity(seen.has(name.value) ? "This name is already in use." : "");
    seen.add(name.value);
  }
}

/** @returns {Question[]} */
export function readQuestions() {
  const cards = [...list.querySelectorAll("fieldset")];

  refuseRepeats(cards.map((card) => input(card, "id")));
  return cards.map((card) => {
    refuseRepeats(optionRows(card).map((row) => input(row, "name")));
    return {
      id: input(card, "id").value,
      type: /** @type {Type} */ (card.dataset.type),
      instructions: find("textarea", HTMLTextAreaElement, card).value,
      options: optionRows(card).map((row) => ({
        name: input(row, "name").value,
        description: input(row, "description").value,
      })),
    };
  });
}
