// Which models are asked, and how sure they must be.
import { find } from "./dom.js";
import { loadDraft, saveDraft } from "./drafts.js";

/** @typedef {{first: string, second: string, minConfidence: number | null}} Settings */

const SLIDER_REST_MS = 200;

const first = find("#model", HTMLSelectElement);
const second = find("#second-model", HTMLSelectElement);
const slider = find("#threshold", HTMLInputElement);
const reset = find("#threshold-reset", HTMLElement);
const floorNote = find("#floor", HTMLElement);

/**
 * Until the slider is moved, the server's own thresholds, fitted ones too, apply alone.
 * @type {Settings}
 */
const chosen = Object.assign({ first: "", second: "", minConfidence: null }, loadDraft("settings"));

/** Served names that are pairs already. Only their answers show it. */
const pairs = new Set();
let sliderTimer = 0;

export function readSettings() {
  const model = [first.value, second.value].filter(Boolean).join("+");
  return { model, minConfidence: chosen.minConfidence };
}

function offerSecondModels() {
  const isPair = pairs.has(first.value);
  const names = isPair ? [] : [...first.options].map(({ value }) => value);
  const others = names.filter((name) => name !== first.value && !pairs.has(name));

  second.replaceChildren(
    new Option(isPair ? "its own" : "no other", ""),
    ...others.map((name) => new Option(name, name, false, name === chosen.second)),
  );
  second.disabled = others.length === 0;
}

/** @param {{name: string, description: string}[]} models */
export function offerModels(models) {
  first.replaceChildren(
    ...models.map(({ name, description }) =>
      Object.assign(new Option(name, name, false, name === chosen.first), { title: description }),
    ),
  );
  offerSecondModels();
}

/** @param {number} value */
const asText = (value) => value.toFixed(6).replace(/0{1,4}$/, "");

/** @param {number | null} value */
function setMinConfidence(value) {
  chosen.minConfidence = value;
  slider.value = String(value ?? slider.defaultValue);
  slider.className = value === null ? "unset" : "";
  find("#threshold-text", HTMLElement).textContent = value === null ? "automatic" : asText(value);
  reset.hidden = value === null;
  floorNote.hidden = true;
}

/**
 * Answers show what the list of models does not: a pair, and a threshold that cannot be lowered.
 * @param {import("./answers.js").Verdict[]} verdicts
 */
export function learnFrom(verdicts) {
  const floor = Math.min(...verdicts.map(({ min_confidence = 0 }) => min_confidence));
  const asked = chosen.minConfidence;

  if (!second.value && verdicts.some(({ check }) => check)) {
    pairs.add(first.value);
    offerSecondModels();
  }
  if (asked !== null && floor > asked) setMinConfidence(floor);
  floorNote.hidden = asked === null || verdicts.every((v) => (v.min_confidence ?? 0) <= asked);
  floorNote.textContent =
    floor > (asked ?? 1)
      ? `This server needs at least ${asText(floor)}, so the threshold cannot go lower.`
      : "This server needs more for some questions. Each answer says how much.";
}

/** @type {(edited: () => void, ask: () => void) => void} */
export function startSettings(edited, ask) {
  const change = (wait = 0) => {
    saveDraft("settings", chosen);
    edited();
    clearTimeout(sliderTimer);
    sliderTimer = window.setTimeout(ask, wait);
  };

  first.addEventListener("change", () => {
    Object.assign(chosen, { first: first.value, second: "" });
    offerSecondModels();
    change();
  });
  second.addEventListener("change", () => {
    Object.assign(chosen, { first: first.value, second: second.value });
    change();
  });
  slider.addEventListener("input", () => {
    setMinConfidence(slider.valueAsNumber);
    change(SLIDER_REST_MS);
  });
  reset.addEventListener("click", () => {
    setMinConfidence(null);
    slider.focus();
    change();
  });
  setMinConfidence(chosen.minConfidence);
}
