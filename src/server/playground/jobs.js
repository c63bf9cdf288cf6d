// The text and the questions. Each job starts as an example, and keeps the edits made to it.
import { fillChips, find } from "./dom.js";
import { loadDraft, saveDraft } from "./drafts.js";
import { fromWritten, readQuestions, showQuestions } from "./questions.js";

/**
 * @typedef {object} Job
 * @property {string} title
 * @property {string} note
 * @property {string | object} state
 * @property {Parameters<typeof fromWritten>[0]} questions
 */
/** @typedef {{text: string, isJson: boolean, questions: ReturnType<typeof readQuestions>}} Draft */

/** @type {Job} */
const YOUR_OWN = {
  title: "Your own",
  note: "Paste a text, and add a question. What you type is kept in this browser.",
  state: "",
  questions: {},
};

export const state = find("#state", HTMLTextAreaElement);
export const stateIsJson = find("#state-is-json", HTMLInputElement);
const note = find("#note span", HTMLElement);
const restore = find("#restore", HTMLElement);

/** @type {Job[]} */
const jobs = [...(await (await fetch("presets.json")).json()), YOUR_OWN];
let job = jobs.find(({ title }) => title === loadDraft("job")) ?? jobs[0];

/** The draft that the example has just replaced. */
let discarded = /** @type {Draft | null} */ (null);

/** @returns {Draft} */
function example() {
  const isJson = typeof job.state !== "string";
  const text = isJson ? JSON.stringify(job.state, null, 2) : String(job.state);
  return { text, isJson, questions: fromWritten(job.questions) };
}

/** @returns {Draft} */
const read = () => ({ text: state.value, isJson: stateIsJson.checked, questions: readQuestions() });

/** Keeps the form as it is now. */
export function saveJob() {
  const draft = read();
  const isEdited = JSON.stringify(draft) !== JSON.stringify(example());
  const isKept = saveDraft(`job:${job.title}`, isEdited ? draft : null);

  if (isEdited) discarded = null;
  if (!isEdited) note.textContent = job.note;
  else if (isKept) note.textContent = "Your edits are kept in this browser.";
  else note.textContent = "This browser cannot keep your edits: copy them before you leave.";
  restore.textContent = discarded ? "Undo" : "Start over";
  restore.hidden = !isEdited && !discarded;
  state.classList.toggle("json", stateIsJson.checked);
}

/** @param {Draft} draft */
function show({ text, isJson, questions }) {
  state.value = text;
  stateIsJson.checked = isJson;
  showQuestions(questions);
  saveJob();
}

/** @param {Job} chosen */
function open(chosen) {
  job = chosen;
  discarded = null;
  saveDraft("job", job.title);
  show(/** @type {Draft | null} */ (loadDraft(`job:${job.title}`)) ?? example());
}

/** @param {() => void} replaced called when the form has a new text and questions */
export function startJobs(replaced) {
  const choose = (/** @type {Job} */ chosen) => {
    open(chosen);
    replaced();
  };

  fillChips(find("#jobs", HTMLElement), jobs, ({ title }) => title, choose, job);
  restore.addEventListener("click", () => {
    const next = discarded ?? example();
    discarded = discarded ? null : read();
    show(next);
    replaced();
  });
  open(job);
}
