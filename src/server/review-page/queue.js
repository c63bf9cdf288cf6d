// The items that this page has leased, and the reviewer's steps through their questions.
// A step takes effect at once; sync() tells the daemon afterwards, one call at a time.
import { Refusal } from "./daemon.js";
import { readItems } from "./items.js";
import { addUnsent, sendOldest, unsentKeys } from "./outbox.js";

/** @typedef {import("./items.js").Option} Option */
/** @typedef {import("./items.js").Item & {next: number, labelled: number, expires: number}} Held */
/** @typedef {{item: Held, index: number, option?: Option}} Step It has no option if it was a skip. */
/** @typedef {(path: string, init?: RequestInit) => ReturnType<typeof import("./daemon.js").call>} Send */

// Few, as nobody else can review an item while it is leased.
const FETCH_BELOW = 4;
const FETCH_COUNT = 5;
const RELEASE_COUNT = 100;
const UNDO_STEPS = 100;
const WAITING_COUNTED_TO = 10_000;

export class Queue {
  /** The first is on show. @type {Held[]} */
  items = [];
  /** @type {Step[]} */
  steps = [];
  /** The daemon offers these again when nothing else waits. @type {Set<string>} */
  skipped = new Set();
  /** Items whose questions have all been labelled here. */
  done = 0;
  /** Whether the last fetch brought nothing new. */
  isDry = false;
  /** Why the daemon last refused a label for good. */
  refused = "";

  /** @type {string[]} */
  #toRelease = [];
  /** @type {{waiting: number, done: number} | undefined} */
  #counted;
  #send;

  /** @param {Send} send */
  constructor(send) {
    this.#send = send;
  }

  /** The daemon's last count, less what has been done here since. */
  get left() {
    if (!this.#counted) return undefined;
    const { waiting, done } = this.#counted;
    if (waiting >= WAITING_COUNTED_TO) return { count: waiting, orMore: true };
    return { count: Math.max(waiting - (this.done - done), this.items.length), orMore: false };
  }

  /** @param {Option} option @param {string} reviewer */
  label(option, reviewer) {
    const [item] = this.items;
    this.#sendLabel(item, option.label, reviewer);
    if (++item.labelled === item.questions.length) this.done++;
    this.#advance(item.next + 1, option);
  }

  /** @param {"question" | "text"} what */
  skip(what) {
    const [item] = this.items;
    this.#advance(what === "text" ? item.questions.length : item.next + 1);
  }

  /** @param {string} reviewer */
  undo(reviewer) {
    const step = this.steps.pop();
    if (!step) return undefined;
    const { item, index, option } = step;

    item.next = index;
    this.items = [item, ...this.items.filter(({ id }) => id !== item.id)];
    this.skipped.delete(item.id);
    this.#toRelease = this.#toRelease.filter((id) => id !== item.id);
    if (option) {
      this.#sendLabel(item, null, reviewer);
      if (item.labelled-- === item.questions.length) this.done--;
    }
    return step;
  }

  /** Hands every item back, in a request that outlives the page. */
  leave() {
    const ids = [...this.items.splice(0).map(({ id }) => id), ...this.#toRelease.splice(0)];
    const body = JSON.stringify({ ids: ids.slice(0, RELEASE_COUNT) });
    // If this fails, the leases end by themselves.
    if (ids.length > 0) this.#send("v1/reviews/release", { body, keepalive: true }).catch(() => {});
  }

  /**
   * Makes the most pressing call, and says whether there was one. One that throws can be made again.
   * Labels go first, or a fetch could bring back what has just been labelled.
   * @param {boolean} mayFetch
   */
  async sync(mayFetch) {
    if (unsentKeys().length > 0) await sendOldest((body) => this.#postFeedback(body));
    else if (this.#toRelease.length > 0) await this.#releaseSkipped();
    else if (mayFetch && !this.isDry && this.items.length < FETCH_BELOW) await this.#fetch();
    else return false;
    return true;
  }

  /** @type {(item: Held, label: Option["label"] | null, reviewer: string) => void} */
  #sendLabel({ id, questions, next }, label, reviewer) {
    addUnsent({ id, labels: { [questions[next].id]: label }, reviewer: reviewer || undefined });
    this.refused = "";
  }

  /** @param {number} next @param {Option} [option] */
  #advance(next, option) {
    const [item] = this.items;

    this.steps = [...this.steps.slice(1 - UNDO_STEPS), { item, index: item.next, option }];
    item.next = next;
    if (next < item.questions.length) return;
    if (item.labelled < item.questions.length) {
      this.skipped.add(item.id);
      this.#toRelease.push(item.id);
    }
    // After a long break, others may hold the rest.
    const rest = this.items.slice(1);
    this.items = rest.filter(({ expires }) => expires > Date.now());
    if (this.items.length < rest.length) this.isDry = false;
  }

  /** @param {string} body */
  async #postFeedback(body) {
    try {
      await this.#send("v1/feedback", { body });
    } catch (error) {
      // Such as a text that has since been forgotten. It must not hold up the labels behind it.
      if (!(error instanceof Refusal && ["not_found", "api_usage_error"].includes(error.type)))
        throw error;
      this.refused = error.message;
    }
  }

  async #releaseSkipped() {
    const ids = this.#toRelease.slice(0, RELEASE_COUNT);
    await this.#send("v1/reviews/release", { body: JSON.stringify({ ids, skip: true }) });
    this.#toRelease = this.#toRelease.filter((id) => !ids.includes(id));
  }

  async #fetch() {
    const [done, asked, heldBefore] = [this.done, Date.now(), [...this.items]];
    const { body, text } = await this.#send(`v1/reviews?limit=${FETCH_COUNT}`);
    const expires = asked + body.lease_seconds * 1000;

    this.#counted = { waiting: body.waiting, done };
    this.isDry = true;
    for (const item of readItems(body, text)) {
      if (this.skipped.has(item.id)) {
        this.#toRelease.push(item.id);
      } else if (![...heldBefore, ...this.items].some(({ id }) => id === item.id)) {
        this.items.push({ ...item, next: 0, labelled: 0, expires });
        this.isDry = false;
      }
    }
  }
}
