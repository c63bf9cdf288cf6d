import { answerCard } from "./answers.js";
import { ASK_URL, Refusal, call } from "./daemon.js";
import { fillChips, find } from "./dom.js";
import { addQuestion, readQuestions, showQuestions } from "./questions.js";
import { RawJson, SNIPPETS, asJson, buildRequest } from "./request.js";

/**
 * @typedef {object} Preset
 * @property {string} title
 * @property {string} note
 * @property {string | object} state
 * @property {Parameters<typeof showQuestions>[0]} questions
 */

const RETRY_MS = 1000;
const SLIDER_REST_MS = 200;
const COPIED_MS = 1500;

const form = find("#request", HTMLFormElement);
const state = find("#state", HTMLTextAreaElement);
const stateIsJson = find("#state-is-json", HTMLInputElement);
const model = find("#model", HTMLSelectElement);
const secondModel = find("#second-model", HTMLSelectElement);
const threshold = find("#threshold", HTMLInputElement);
const thresholdReset = find("#threshold-reset", HTMLElement);
const results = find("#results", HTMLElement);
const answers = find("#answers", HTMLElement);
const status = find("#status", HTMLElement);
const problem = find("#problem", HTMLElement);
const snippet = find("#snippet", HTMLElement);
const unlock = find("#unlock", HTMLFormElement);
const keyInput = find("#key", HTMLInputElement);

let key = "";
let language = "curl";
let asking = new AbortController();
let sliderTimer = 0;

/** Served names that are pairs already. Only their answers show it. */
const pairs = new Set();

/** Until the slider is moved, the server's own thresholds, fitted ones too, apply alone. */
let minConfidence = /** @type {number | null} */ (null);

function readState() {
  state.setCustomValidity("");
  try {
    return stateIsJson.checked ? new RawJson(state.value) : state.value;
  } catch (error) {
    state.setCustomValidity(`This is not JSON. ${error}`);
    return state.value;
  }
}

function readRequest() {
  return buildRequest({
    model: [model.value, secondModel.value].filter(Boolean).join("+"),
    state: readState(),
    questions: readQuestions(),
    minConfidence,
  });
}

function showSnippet() {
  snippet.textContent = SNIPPETS[language](readRequest(), ASK_URL, key !== "");
}

/** The answers on show, and any on their way, are no longer those of the form. */
function markEdited() {
  asking.abort();
  results.className = "stale";
  status.textContent = "Edited: ask again";
  state.classList.toggle("json", stateIsJson.checked);
  showSnippet();
}

/** @param {unknown} error */
function showProblem(error) {
  if (!(error instanceof Refusal)) throw error;

  const needsKey = [401, 403].includes(error.status) && error.message.includes("API key");
  answers.replaceChildren();
  results.className = "";
  status.textContent = "";
  problem.textContent = error.message;
  problem.hidden = needsKey && !key;
  unlock.hidden = !needsKey;
  if (needsKey) keyInput.select();
}

async function ask() {
  markEdited();
  if (!form.reportValidity()) return;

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
    problem.hidden = true;
    if (!secondModel.value && body.answers[questions[0].id].x_umpire.check) {
      pairs.add(model.value);
      offerSecondModels();
    }
  } catch (error) {
    if (!signal.aborted) showProblem(error);
  }
}

function offerSecondModels() {
  const isPair = pairs.has(model.value);
  const names = isPair ? [] : [...model.options].map(({ value }) => value);
  const others = names.filter((name) => name !== model.value && !pairs.has(name));

  secondModel.replaceChildren(
    new Option(isPair ? "its own" : "no other", ""),
    ...others.map((name) => new Option(name, name)),
  );
  secondModel.disabled = others.length === 0;
}

async function connect() {
  try {
    /** @type {{name: string, description: string}[]} */
    const models = (await call("v1/models", key)).body.models;

    model.replaceChildren(
      ...models.map((m) => Object.assign(new Option(m.name, m.name), { title: m.description })),
    );
  } catch (error) {
    showProblem(error);
    if (unlock.hidden) setTimeout(connect, RETRY_MS); // such as while the models load
    return;
  }
  if (!unlock.hidden) state.focus();
  unlock.hidden = true;
  offerSecondModels();
  await ask();
}

/** @param {Preset} preset */
function showPreset(preset) {
  stateIsJson.checked = typeof preset.state !== "string";
  state.value = stateIsJson.checked ? JSON.stringify(preset.state, null, 2) : String(preset.state);
  showQuestions(preset.questions);
  find("#note", HTMLElement).textContent = preset.note;
}

/** @param {number | null} value */
function setMinConfidence(value) {
  minConfidence = value;
  threshold.value = String(value ?? threshold.defaultValue);
  find("#threshold-text", HTMLElement).textContent = value?.toFixed(2) ?? "default";
  thresholdReset.hidden = value === null;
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

  form.addEventListener("input", markEdited);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    await ask();
    status.scrollIntoView({ block: "nearest" });
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      form.requestSubmit();
    }
  });
  for (const type of /** @type {const} */ (["choice", "score", "noul"]))
    find(`#add [value=${type}]`, HTMLElement).addEventListener("click", () => addQuestion(type));

  model.addEventListener("change", offerSecondModels);
  model.addEventListener("change", ask);
  secondModel.addEventListener("change", ask);
  threshold.addEventListener("input", () => {
    setMinConfidence(threshold.valueAsNumber);
    clearTimeout(sliderTimer);
    sliderTimer = window.setTimeout(ask, SLIDER_REST_MS);
  });
  thresholdReset.addEventListener("click", () => {
    setMinConfidence(null);
    threshold.focus();
    ask();
  });

  unlock.addEventListener("submit", (event) => {
    event.preventDefault();
    key = keyInput.value.trim();
    connect();
  });
  copy.addEventListener("click", () => copySnippet(copy));
}

/** @type {Preset[]} */
const presets = await (await fetch("presets.json")).json();

fillChips(
  find("#presets", HTMLElement),
  presets,
  ({ title }) => title,
  (preset) => {
    showPreset(preset);
    ask();
  },
);
fillChips(find("#languages", HTMLElement), Object.keys(SNIPPETS), String, (chosen) => {
  language = chosen;
  showSnippet();
});
showPreset(presets[0]);
setMinConfidence(null);
showSnippet();
listen();
await connect();
