import { answerCard } from "./answers.js";
import { ASK_URL, Refusal, call } from "./daemon.js";
import { fillChips, find, make } from "./dom.js";
import { saveJob, startJobs, state, stateIsJson } from "./jobs.js";
import { addQuestion, findFault, readQuestions } from "./questions.js";
import { RawJson, SNIPPETS, asJson, buildRequest } from "./request.js";
import { learnFrom, offerModels, readSettings, startSettings } from "./settings.js";

const RETRY_MS = 1000;
const COPIED_MS = 1500;

const form = find("#request", HTMLFormElement);
const results = find("#results", HTMLElement);
const answers = find("#answers", HTMLElement);
const status = find("#status", HTMLElement);
const problem = find("#problem", HTMLElement);
const snippet = find("#snippet", HTMLElement);
const unlock = find("#unlock", HTMLFormElement);
const keyInput = find("#key", HTMLInputElement);
const keyProblem = find("#key-problem", HTMLElement);
const faultNote = make("p", { id: "fault", className: "notice", role: "alert" });

let key = "";
let language = "curl";
let asking = new AbortController();

/** The state, and what is wrong with it if it should be JSON. */
function readState() {
  try {
    return { value: stateIsJson.checked ? new RawJson(state.value) : state.value };
  } catch (error) {
    const message = `This is not JSON. Mend it, or untick “Send as JSON”. ${error}`;
    return { value: state.value, fault: { field: state, message } };
  }
}

function readRequest() {
  return buildRequest({ ...readSettings(), state: readState().value, questions: readQuestions() });
}

function showSnippet() {
  snippet.textContent = SNIPPETS[language](readRequest(), ASK_URL);
}

/** The answers or errors on show, and any on their way, are no longer those of the form. */
function markEdited() {
  asking.abort();
  results.className = "stale";
  status.textContent = "Edited: ask again";
  problem.hidden = true;
  faultNote.remove();
  showSnippet();
}

/** @param {string} text */
function clearAnswers(text) {
  answers.replaceChildren();
  results.className = "";
  status.textContent = text;
}

/** What to change, in the page's terms. The server's own words name fields and flags. */
function advise(/** @type {Refusal} */ { status, type, message }) {
  if (status === 413 || type === "max_tokens_exceeded")
    return "This is too long for the model. Shorten the text or the options, or ask fewer questions at once.";
  if (message.includes("cannot tell yes from no"))
    return "This model cannot answer a yes/no question. Choose another model, or make it a choice.";
  return [429, 529].includes(status) ? "The server is busy. Ask again in a moment." : "";
}

/** @param {unknown} error */
function showProblem(error) {
  if (!(error instanceof Refusal)) throw error;

  const needsKey = [401, 403].includes(error.status) && error.message.includes("API key");
  const advice = advise(error);

  clearAnswers(needsKey ? "Enter the API key above" : "");
  problem.replaceChildren(
    ...(advice
      ? [advice, make("small", {}, `The server said: ${error.message}`)]
      : [error.message]),
  );
  problem.hidden = needsKey;
  unlock.hidden = !needsKey;
  keyProblem.hidden = !key;
  keyProblem.textContent =
    error.status === 401
      ? "The server does not know this key. Check it, and try again."
      : error.message;
  if (needsKey) {
    keyInput.select();
    unlock.scrollIntoView({ block: "nearest" });
  }
}

/** @param {import("./questions.js").Fault} fault */
function showFault({ field, message }) {
  faultNote.textContent = message;
  (field.closest(".row, .heading") ?? field).after(faultNote);
  clearAnswers(message);
}

/** Gives what must change first, if it could not be asked. */
async function ask() {
  const fault = readState().fault ?? findFault();

  markEdited();
  if (fault) {
    showFault(fault);
    return fault;
  }

  const questions = readQuestions();
  const { signal } = (asking = new AbortController());
  status.textContent = "Asking…";
  try {
    const init = { method: "POST", body: asJson(readRequest()), signal };
    const { body, milliseconds } = await call(ASK_URL, key, init);
    const time = `${Math.round(milliseconds)} ms`;

    answers.replaceChildren(...questions.map((q) => answerCard(q, body.answers[q.id])));
    results.className = "";
    status.textContent = `${body.model} · ${body.usage.input_tokens} tokens · ${time}`;
    learnFrom(questions.map((q) => body.answers[q.id].x_umpire));
    showSnippet();
  } catch (error) {
    if (!signal.aborted) showProblem(error);
  }
  return undefined;
}

/** Asks, and brings the answers into sight. Gives a fault as ask() does. */
async function askAndReveal() {
  const fault = await ask();
  const isEdited = results.className === "stale";

  if (!fault && !isEdited && unlock.hidden) status.scrollIntoView({ block: "nearest" });
  return fault;
}

async function connect() {
  try {
    offerModels((await call("v1/models", key)).body.models);
  } catch (error) {
    showProblem(error);
    if (unlock.hidden) setTimeout(connect, RETRY_MS); // such as while the models load
    return;
  }
  if (!unlock.hidden) state.focus();
  unlock.hidden = true;
  await ask();
}

/** @param {HTMLElement} button */
async function copySnippet(button) {
  try {
    await navigator.clipboard.writeText(snippet.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // Browsers offer the clipboard only on HTTPS and localhost.
    getSelection()?.selectAllChildren(snippet);
    button.textContent = "Selected: press Ctrl+C";
  }
  setTimeout(() => (button.textContent = "Copy"), COPIED_MS);
}

function listen() {
  const copy = find("#copy", HTMLElement);

  for (const part of ["#text", "#editor"])
    find(part, HTMLElement).addEventListener("input", () => {
      saveJob();
      markEdited();
    });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const fault = await askAndReveal();
    fault?.field.focus();
    if (fault) faultNote.scrollIntoView({ block: "nearest" });
  });
  document.addEventListener("keydown", (event) => {
    const inName = event.target instanceof Element && event.target.matches(".row textarea");

    if (event.key === "Enter" && !event.isComposing && (inName || event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      form.requestSubmit();
    }
  });
  for (const type of /** @type {const} */ (["choice", "score", "noul"]))
    find(`#add [value=${type}]`, HTMLElement).addEventListener("click", () => addQuestion(type));

  unlock.addEventListener("submit", (event) => {
    event.preventDefault();
    key = keyInput.value.trim();
    connect();
  });
  copy.addEventListener("click", () => copySnippet(copy));
}

fillChips(find("#languages", HTMLElement), Object.keys(SNIPPETS), String, (chosen) => {
  language = chosen;
  showSnippet();
});
startJobs(askAndReveal);
startSettings(markEdited, ask);
showSnippet();
listen();
await connect();
