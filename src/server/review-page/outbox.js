// Feedback that the daemon has not yet acknowledged. It outlives the tab, and holds no state's text.
// Each entry has its own key, so two tabs cannot overwrite each other's.

const PREFIX = `umpire-unsent ${new URL(".", document.baseURI).pathname} `;

/** Oldest first, which is the order to send them in: a later one may undo an earlier. */
export function unsentKeys() {
  return Object.keys(localStorage)
    .filter((key) => key.startsWith(PREFIX))
    .sort();
}

/** @param {object} feedback */
export function addUnsent(feedback) {
  const newest = parseInt(unsentKeys().at(-1)?.slice(PREFIX.length) ?? "0");
  const key = `${PREFIX}${Math.max(Date.now(), newest + 1)} ${Math.random()}`;
  localStorage.setItem(key, JSON.stringify(feedback));
}

/** @param {(body: string) => Promise<unknown>} send An entry stays if this throws. */
export async function sendOldest(send) {
  const [key] = unsentKeys();
  const body = localStorage.getItem(key);
  if (body) await send(body);
  localStorage.removeItem(key);
}
