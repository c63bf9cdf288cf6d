// A question's options as buttons: each with its key if they are few, else under a filter.
import { percent } from "./answers.js";
import { find, fromTemplate, make } from "./dom.js";

/** @typedef {import("./items.js").Option} Option */
/** @typedef {(option: Option) => void} Choose */
/** @typedef {{element: HTMLElement, press: (key: string) => boolean}} Picker */

const DIGITS = [..."1234567890"];

/** Levels called "5 stars" to "1 star" keep their own digits. @param {Option[]} options */
function keysOf(options) {
  if (typeof options[0].label === "boolean") return ["y", "n"];
  const own = options.map(({ title }) => /^\d\b/.exec(title)?.[0] ?? "");
  return !own.includes("") && new Set(own).size === own.length ? own : DIGITS;
}

/** @param {Option[]} options */
function likeliestFirst(options) {
  return options.toSorted((a, b) => (b.probability ?? 0) - (a.probability ?? 0));
}

/** @type {(option: Option, options: Option[], choose: Choose, key?: string) => HTMLElement} */
function optionButton(option, options, choose, key) {
  const { title, description, probability } = option;
  const words = make("span", { className: "words" }, make("b", { dir: "auto" }, title));
  const button = make("button", { type: "button", className: "option" }, words);

  if (description) words.append(" ", make("span", { dir: "auto" }, description));
  if (key) {
    button.ariaKeyShortcuts = key;
    button.prepend(make("kbd", { ariaHidden: "true" }, key.toUpperCase()));
  }
  if (probability !== undefined) {
    const isPick = options.every((other) => (other.probability ?? 0) <= probability);
    const text = `${isPick ? "model: " : ""}${percent(probability)}`;
    button.append(make("span", { className: isPick ? "odds pick" : "odds" }, text));
  }
  // The second click of a double click would answer the next question unread.
  button.addEventListener("click", ({ detail }) => detail < 2 && choose(option));
  return button;
}

/** @type {(options: Option[], choose: Choose) => Picker} */
function keyedPicker(options, choose) {
  const keys = keysOf(options);
  const buttons = options.map((option, i) => optionButton(option, options, choose, keys[i]));

  return {
    element: make("div", { className: "options" }, ...buttons),
    press(key) {
      const option = options[keys.indexOf(key.toLowerCase())];
      if (option) choose(option);
      return Boolean(option);
    },
  };
}

/** Without case, accents or underscores. @param {string} text */
function simplify(text) {
  const bare = text.normalize("NFKD").replace(/\p{Diacritic}/gu, "");
  return bare
    .toLowerCase()
    .replace(/[\s_-]+/g, " ")
    .trim();
}

/** The options that have all the typed words, best first. @type {(options: Option[], typed: string) => Option[]} */
function matching(options, typed) {
  const query = simplify(typed);
  const words = query.split(" ");
  /** @param {Option} option */
  const rank = ({ title, description }) => {
    const [name, all] = [simplify(title), simplify(`${title} ${description}`)];
    return [
      title === typed,
      name === query,
      words.every((word) => ` ${name}`.includes(` ${word}`)),
      words.every((word) => name.includes(word)),
      words.every((word) => all.includes(word)),
    ].indexOf(true);
  };

  return options
    .map((option) => ({ option, rank: typed ? rank(option) : 0 }))
    .filter(({ rank }) => rank >= 0)
    .sort((a, b) => a.rank - b.rank)
    .map(({ option }) => option);
}

/** @type {(options: Option[], choose: Choose) => Picker} */
function filteredPicker(options, choose) {
  const sorted = likeliestFirst(options);
  const element = fromTemplate("#filtered");
  const filter = find("input", HTMLInputElement, element);
  const hint = find(".hint", HTMLElement, element);
  const list = find(".options", HTMLElement, element);
  /** What Enter picks. @type {Option | undefined} */
  let first;

  function update() {
    const shown = matching(sorted, filter.value);
    first = filter.value.trim() || sorted[0].probability !== undefined ? shown[0] : undefined;
    list.replaceChildren(...shown.map((option) => optionButton(option, sorted, choose)));
    list.firstElementChild?.classList.toggle("first", Boolean(first));
    list.scrollTop = 0;
    if (first) hint.textContent = `Enter picks ${first.title}`;
    else hint.textContent = shown.length > 0 ? "Type, then press Enter" : "No option matches";
  }

  /** @param {string} key */
  function press(key) {
    const focused = document.activeElement;
    const isOnOption = list.contains(focused);

    if (key === "Enter" && !focused?.matches("a, button")) {
      if (first) choose(first);
    } else if (key === "ArrowDown" && (isOnOption || focused === filter)) {
      const next = isOnOption ? focused?.nextElementSibling : list.children[first ? 1 : 0];
      if (next instanceof HTMLElement) next.focus();
    } else if (key === "ArrowUp" && isOnOption) {
      const previous = focused?.previousElementSibling;
      (previous instanceof HTMLElement ? previous : filter).focus();
    } else if (key === "Escape") {
      filter.value = "";
      update();
    } else {
      // The browser then types the key there.
      if (/^(\S|Backspace)$/u.test(key)) filter.focus();
      return false;
    }
    return true;
  }

  filter.placeholder = `Type to filter ${options.length} options`;
  filter.addEventListener("input", update);
  update();
  return { element, press };
}

/** `press` says whether it used the key. @type {(options: Option[], choose: Choose) => Picker} */
export function optionPicker(options, choose) {
  return (options.length > DIGITS.length ? filteredPicker : keyedPicker)(options, choose);
}
