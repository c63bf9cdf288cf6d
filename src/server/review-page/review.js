// The review page: it shows the queue's first question, takes keys, and keeps the daemon told.
import { contentElement, plainText } from "./content.js";
import { Refusal, call } from "./daemon.js";
import { find, make } from "./dom.js";
import { optionPicker } from "./options.js";
import { unsentKeys } from "./outbox.js";
import { showQuality } from "./quality.js";
import { Queue } from "./queue.js";

const POLL_MS = 3000;
const QUALITY_MS = 10_000;
const TIMEOUT_MS = 30_000;
const EXCERPT_LENGTH = 200;

/** @param {string} selector */
const element = (selector) => find(selector, HTMLElement);
const reviewer = find("#reviewer", HTMLInputElement);
const keyInput = find("#key", HTMLInputElement);

/** @type {import("./queue.js").Send} */
function send(path, init = {}) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const key = sessionStorage.getItem("umpire-key") ?? "";
  return call(path, key, { method: init.body ? "POST" : "GET", signal, ...init });
}

const queue = new Queue(send);
/** Why the last call failed. @type {Refusal | undefined} */
let failure;
/** @type {{item?: import("./queue.js").Held, index?: number, picker?: import("./options.js").Picker}} */
let shown = {};
let isSyncing = false;
let qualityDue = 0;

const view = () => (location.hash === "#quality" ? "quality" : "review");
const needsKey = () => ["authentication_error", "permission_error"].includes(failure?.type ?? "");

/** Setting the same text again would have it read out again. @type {(selector: string, text: string) => void} */
function write(selector, text) {
  if (element(selector).textContent !== text) element(selector).textContent = text;
}

function problemText() {
  if (!failure) return queue.refused && `A label was not saved. ${queue.refused}`;
  const kept = unsentKeys().length > 0 ? " Your labels are kept in this browser until then." : "";

  if (failure.type === "no_store")
    return "This server stores nothing, so there is nothing to review. Start it with --store FILE.";
  if (failure.status === 401) return "This server does not know that key.";
  if (needsKey() && !sessionStorage.getItem("umpire-key"))
    return "This server needs an API key with the review scope.";
  if (needsKey())
    return "That key may not review. In the server's key file, it needs the review scope.";
  return `${failure.message} Trying again every few seconds.${kept}`;
}

function showQuestion() {
  const item = queue.items.at(0);
  if (item === shown.item && item?.next === shown.index) return;
  const isNewText = item !== shown.item;

  shown = { item, index: item?.next };
  element("#item").hidden = !item;
  if (!item) return;

  const { instructions, options } = item.questions[item.next];
  const title = make("div", { id: "instructions", tabIndex: -1 }, contentElement(instructions));
  const count = item.questions.length;
  shown.picker = optionPicker(options, label);
  element("#question").replaceChildren(title, shown.picker.element);
  write("#position", count > 1 ? `Question ${item.next + 1} of ${count}` : "Question");
  if (isNewText) {
    element("#state").replaceChildren(contentElement(item.state));
    element("#state").scrollTop = 0;
  }
  if (view() === "review") scrollTo(0, 0);
  // A screen reader then reads what is new, and the arrows scroll a long text.
  if (document.activeElement !== reviewer)
    (isNewText ? element("#state") : title).focus({ preventScroll: true });
}

function idleText() {
  if (!queue.isDry) return "Loading…";
  const others =
    (queue.left?.count ?? 0) > 0 ? " What is left was skipped, or is with others." : "";
  return `Nothing to review.${others} New texts will appear here.`;
}

function countsText() {
  const { left, done, skipped } = queue;
  const unsent = failure ? unsentKeys().length : 0;

  return [
    left && `${left.count.toLocaleString("en")}${left.orMore ? "+" : ""} left`,
    `${done.toLocaleString("en")} done`,
    skipped.size > 0 && `${skipped.size} skipped`,
    unsent > 0 && `${unsent} to send`,
  ]
    .filter(Boolean)
    .join(" · ");
}

function show() {
  const item = queue.items.at(0);

  for (const name of ["review", "quality"]) {
    element(`#${name}`).hidden = name !== view();
    element(`[href="#${name}"]`).ariaCurrent = name === view() ? "page" : null;
  }
  write("#problem", problemText());
  element("#problem").hidden = !problemText();
  showQuestion();
  if (element("#unlock").hidden === needsKey()) {
    element("#unlock").hidden = !needsKey();
    keyInput.focus();
  }

  element("#idle").hidden = Boolean(item || failure);
  write("#idle p", idleText());
  element("#revisit").hidden = queue.skipped.size === 0;
  element("footer").hidden = !queue.left && unsentKeys().length === 0;
  find("#undo", HTMLButtonElement).disabled = queue.steps.length === 0;
  find("#skip", HTMLButtonElement).disabled = !item;
  element("#skip-text").hidden = !item || item.questions.length === 1;
  write("#counts", countsText());
}

async function refreshQuality() {
  if (document.hidden || view() !== "quality" || Date.now() < qualityDue) return false;
  showQuality(element("#quality"), (await send("v1/quality")).body);
  qualityDue = Date.now() + QUALITY_MS;
  return true;
}

/** Calls the daemon until nothing is left to do, or a call fails. The next poll tries again. */
async function sync() {
  show();
  if (isSyncing || needsKey()) return;
  isSyncing = true;
  try {
    // A page that nobody is looking at leases nothing.
    while (
      (await queue.sync(!document.hidden && view() === "review")) ||
      (await refreshQuality())
    ) {
      failure = undefined;
      show();
    }
    failure = undefined;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    failure = error;
  } finally {
    isSyncing = false;
    show();
  }
}

function poll() {
  if (queue.items.length <= 1) queue.isDry = false;
  sync();
}

/** @type {(verb: string, step?: import("./queue.js").Step) => void} */
function report(verb, step) {
  if (!step) return;
  const excerpt = plainText(step.item.state).slice(0, EXCERPT_LENGTH);
  const what = make("bdi", {}, step.option?.title ?? "");
  element("#last").replaceChildren(make("b", {}, verb, what), " ", make("bdi", {}, excerpt));
  if (queue.items.length === 0) poll();
  else sync();
}

/** @param {import("./items.js").Option} option */
function label(option) {
  queue.label(option, reviewer.value.trim());
  report("Labelled: ", queue.steps.at(-1));
}

/** @param {"question" | "text"} what */
function skip(what) {
  if (queue.items.length === 0) return;
  queue.skip(what);
  report("Skipped", queue.steps.at(-1));
}

function undo() {
  const step = queue.undo(reviewer.value.trim());
  report(step?.option ? "Undone: " : "Skip undone", step);
}

/** Whether the key was one of ours. @param {KeyboardEvent} event */
function press({ key, target, shiftKey, repeat }) {
  const isEditing = target instanceof HTMLInputElement && target.value !== "";

  // A key that is held down must not answer one question after another.
  if (repeat && !["ArrowUp", "ArrowDown"].includes(key)) return key === "Enter";
  if (key === "ArrowLeft" && !isEditing) undo();
  else if (key === "ArrowRight" && !isEditing) skip(shiftKey ? "text" : "question");
  else return shown.picker?.press(key);
  return true;
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (view() !== "review" || event.target === keyInput || event.target === reviewer) return;
  if (press(event)) event.preventDefault();
});
element("#undo").addEventListener("click", undo);
element("#skip").addEventListener("click", () => skip("question"));
element("#skip-text").addEventListener("click", () => skip("text"));
element("#revisit").addEventListener("click", () => {
  queue.skipped.clear();
  poll();
});
element("#unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("umpire-key", keyInput.value.trim());
  keyInput.value = "";
  failure = undefined;
  poll();
});

reviewer.value = localStorage.getItem("umpire-reviewer") ?? "";
reviewer.addEventListener("input", () => localStorage.setItem("umpire-reviewer", reviewer.value));
reviewer.addEventListener("keyup", ({ key }) => key === "Enter" && reviewer.blur());

addEventListener("hashchange", () => {
  qualityDue = 0;
  poll();
});
addEventListener("pagehide", () => queue.leave());
addEventListener("online", poll);
document.addEventListener("visibilitychange", () => document.hidden || poll());
setInterval(poll, POLL_MS);
poll();
