// Calls to the daemon. Paths are relative, so the page also works under a proxy's prefix.

export const ASK_URL = new URL("v1/systemone", document.baseURI).href;

export class Refusal extends Error {
  /** @param {number} status 0 if there was no reply @param {string} message */
  constructor(status, message, type = "") {
    super(message);
    this.status = status;
    this.type = type;
  }
}

/**
 * @param {string} url
 * @param {string} key
 * @param {RequestInit} init
 * @throws {Refusal}
 */
export async function call(url, key, init = {}) {
  const headers = new Headers(init.body ? { "Content-Type": "application/json" } : {});
  if (key) headers.set("Authorization", `Bearer ${key}`);

  const start = performance.now();
  const response = await fetch(url, { ...init, headers }).catch(() => {
    throw new Refusal(0, "The server does not answer. Is `umpire serve` still running?");
  });
  const text = await response.text().catch(() => "");
  const body = await new Response(text).json().catch(() => null);

  if (!response.ok || !body) {
    const message = body?.error?.message ?? `The server's reply (${response.status}) is not JSON.`;
    throw new Refusal(response.status, message, body?.detail?.error_type);
  }
  return { body, text, milliseconds: performance.now() - start };
}
