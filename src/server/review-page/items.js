// The reply of GET /v1/reviews, as items whose questions all have a list of options.
import { parseAsWritten, plainText } from "./content.js";

/** @typedef {import("./content.js").Content} Content */
/** @typedef {{noul?: number, probabilities?: Record<string, number>}} Answer */
/**
 * @typedef {object} Option
 * @property {string | number | boolean} label what feedback calls it
 * @property {string} title
 * @property {string} description
 * @property {number} [probability] the model's, unless its answer is withheld
 *
 * @typedef {object} Question
 * @property {string} id
 * @property {Content} instructions
 * @property {Option[]} options
 *
 * @typedef {object} Item
 * @property {string} id
 * @property {Content} state
 * @property {Question[]} questions
 */

/** @type {(question: Map<string, Content>, answer?: Answer) => Option[]} */
function optionsOf(question, { noul, probabilities } = {}) {
  const criteria = question.get("criteria");
  const described = criteria instanceof Map ? criteria : new Map();

  if (question.get("type") === "noul")
    return [true, false].map((label) => ({
      label,
      title: label ? "Yes" : "No",
      description: plainText(described.get(String(label))),
      probability: label || noul === undefined ? noul : 1 - noul,
    }));
  if (Array.isArray(criteria))
    return criteria.map((level, label) => ({
      label,
      title: plainText(level),
      description: "",
      probability: probabilities?.[label],
    }));
  return [...described].map(([label, description]) => ({
    label,
    title: label,
    description: plainText(description),
    probability: probabilities?.[label],
  }));
}

/** @type {(body: {items: {id: string, answers: Record<string, Answer>}[]}, text: string) => Item[]} */
export function readItems(body, text) {
  const written = parseAsWritten(text).get("items");

  return body.items.map(({ id, answers }, index) => ({
    id,
    state: written[index].get("mail") ?? written[index].get("state"),
    questions: [...written[index].get("questions")].map(([name, question]) => ({
      id: name,
      instructions: question.get("instructions") || name,
      options: optionsOf(question, answers[name]),
    })),
  }));
}
