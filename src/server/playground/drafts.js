// What was typed stays in this browser until it is changed. The API key is never kept.

/** @type {Map<string, unknown>} For when the browser's storage is full or switched off. */
const unsaved = new Map();

/** @param {string} name */
const keyOf = (name) => `umpire-playground:${name}`;

/** @type {(name: string) => unknown} */
export function loadDraft(name) {
  if (unsaved.has(name)) return unsaved.get(name);
  try {
    return JSON.parse(localStorage.getItem(keyOf(name)) ?? "null");
  } catch {
    return null;
  }
}

/**
 * Whether it will outlast the page. A null deletes it.
 * @type {(name: string, draft: unknown) => boolean}
 */
export function saveDraft(name, draft) {
  try {
    if (draft === null) localStorage.removeItem(keyOf(name));
    else localStorage.setItem(keyOf(name), JSON.stringify(draft));
    unsaved.delete(name);
  } catch {
    unsaved.set(name, draft);
  }
  return !unsaved.has(name);
}
