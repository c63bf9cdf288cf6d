// Elements are built here and never parsed from strings, so no text can become markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Words of ours, with what is in backticks as code. @param {string} text */
export function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? make("code", {}, part) : part));
}

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} root
 */
export function find(selector, type, root = document) {
  const element = root.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${selector}`);
  return element;
}

/** @param {string} selector of a template */
export function fromTemplate(selector) {
  const { content } = find(selector, HTMLTemplateElement);
  return find("*", HTMLElement, document.importNode(content, true));
}

/**
 * Fills a group with a button for each item, of which the last one used shows as pressed.
 * @template T
 * @param {HTMLElement} group
 * @param {T[]} items
 * @param {(item: T) => string} title
 * @param {(item: T) => void} choose
 * @param {T} pressed at first
 */
export function fillChips(group, items, title, choose, pressed = items[0]) {
  const chips = items.map((item) => {
    const chip = make(
      "button",
      { type: "button", ariaPressed: String(item === pressed) },
      title(item),
    );
    chip.addEventListener("click", () => {
      for (const other of chips) other.ariaPressed = String(other === chip);
      choose(item);
    });
    return chip;
  });
  group.replaceChildren(...chips);
}
